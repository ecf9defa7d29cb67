"""Every definition for a set of recipes."""

import logging
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import dagster as dg

from metadata_assets.defs.assets import broken_recipe_asset
from metadata_assets.defs.executors import configured_executor
from metadata_assets.defs.handle import RecipeHandle
from metadata_assets.defs.recipe_defs import runnable_definitions
from metadata_assets.defs.schedules import recipe_schedule
from metadata_assets.defs.sensors import recipe_sensor
from metadata_assets.defs.standby import standby_sensor
from metadata_assets.defs.verify_check import destination_spec, verify_check
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.planning import has_published
from metadata_assets.recipes.loading import BrokenRecipe, load_recipes
from metadata_assets.recipes.recipe import Recipe, slug
from metadata_assets.store.store import Store

AnyPath = str | PathLike[str]

logger = logging.getLogger("metadata_assets")


def build_definitions(recipes: AnyPath | Iterable[AnyPath]) -> dg.Definitions:
    """Assets, jobs, checks and sensors for recipe files or folders, ready to merge.

    A broken recipe becomes an asset that shows its error, and the others still load.
    """
    store = Store()
    parts: list[dg.Definitions] = []
    broken: dict[str, str] = {}
    for loaded in load_recipes(recipe_paths(recipes)):
        if isinstance(loaded, Recipe):
            try:
                parts.append(_recipe_definitions(loaded, store))
                continue
            except dg.DagsterInvalidDefinitionError as error:  # such as a cron field out of range
                loaded = BrokenRecipe(loaded.path, f"{loaded.path}: {error}")
        logger.error(loaded.problem)
        broken[slug(loaded.path.name)] = loaded.problem
    assets = [broken_recipe_asset(name, problem) for name, problem in broken.items()]
    return dg.Definitions.merge(dg.Definitions(assets=assets), dg.Definitions(), *parts)


def recipe_paths(recipes: AnyPath | Iterable[AnyPath]) -> list[Path]:
    paths = [recipes] if isinstance(recipes, str | PathLike) else recipes
    return [Path(path).absolute() for path in paths]


def _recipe_definitions(recipe: Recipe, store: Store) -> dg.Definitions:
    handle = RecipeHandle(recipe)
    runnable = runnable_definitions(handle, configured_executor())
    may_start = not recipe.writes_remotely or has_published(Pipeline(recipe, store))
    sensor_is_on = may_start and not recipe.schedule
    sensors = [recipe_sensor(handle, list(runnable.jobs or ()), on=sensor_is_on)]
    if not sensor_is_on:
        sensors.append(standby_sensor(handle))
    automation = dg.Definitions(
        assets=[destination_spec(handle)] if recipe.sink else [],
        asset_checks=[verify_check(handle)] if recipe.sink else [],
        sensors=sensors,
        schedules=[recipe_schedule(handle, recipe.schedule, on=may_start)]
        if recipe.schedule
        else [],
    )
    return dg.Definitions.merge(runnable, automation, _lakeflow_definitions(handle, store))


def _lakeflow_definitions(handle: RecipeHandle, store: Store) -> dg.Definitions:
    if handle.recipe.source_type != "lakeflow":
        return dg.Definitions()
    from metadata_assets.defs.lakeflow import pipeline_assets

    return dg.Definitions(assets=pipeline_assets(handle, store))
