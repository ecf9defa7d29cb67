"""An asset for each Lakeflow Connect pipeline that a recipe opts in. It starts an update."""

import logging
from collections import Counter

import dagster as dg
from pydantic import Field

from metadata_assets.common.errors import IngestError
from metadata_assets.common.report import Report
from metadata_assets.defs.handle import RecipeHandle
from metadata_assets.defs.presentation import plain
from metadata_assets.model.urns import guid
from metadata_assets.pipeline.steps import explain
from metadata_assets.recipes.recipe import Recipe, slug
from metadata_assets.sources.lakeflow.config import LakeflowConfig
from metadata_assets.sources.lakeflow.files import read_definitions
from metadata_assets.sources.lakeflow.refreshing import refresh
from metadata_assets.store.store import Store

logger = logging.getLogger("metadata_assets")


class UpdateConfig(dg.Config):
    full_refresh: bool = Field(
        False,
        description="Clear the tables and load them again. "
        "Refused outside the pipeline's full_refresh_window.",
    )
    tables: list[str] = Field([], description="Update only these destination tables.")


def pipeline_assets(handle: RecipeHandle, store: Store) -> list[dg.AssetsDefinition]:
    names = sorted(set(_pipeline_names(handle.recipe, store)))
    uses = Counter(map(slug, names))
    return [
        _pipeline_asset(handle, name, slug(name) if uses[slug(name)] == 1 else _distinct(name))
        for name in names
    ]


def _distinct(name: str) -> str:
    return f"{slug(name)}_{guid({'name': name})[:8]}"


def _pipeline_names(recipe: Recipe, store: Store) -> list[str]:
    """Loading definitions never contacts the workspace: its names come from the last run."""
    config: LakeflowConfig = recipe.source.config
    if config.pipeline_assets is not True:
        return config.pipeline_assets or []
    if not config.path:
        record = store.state(recipe.name).record()
        seen = record.memory.get("pipelines", {}).values() if record else ()
        return [entry["name"] for entry in seen if "last_modified" in entry]
    try:
        declared = read_definitions(config, Report(), user=None).pipelines
    except IngestError as error:  # the recipe's own asset must still load, and report it
        logger.error(recipe.scrub(str(error)))
        return []
    return [d.name for d in declared if config.pipeline_pattern.allows(d.name)]


def _pipeline_asset(handle: RecipeHandle, name: str, key: str) -> dg.AssetsDefinition:
    @dg.asset(
        key=[handle.recipe.slug, "pipelines", key],
        description=f"The tables that the Lakeflow Connect pipeline {plain(name)} writes. "
        "Materializing starts an update, and follows it to its end.",
        group_name=handle.name("pipelines"),
        kinds={"databricks"},
    )
    def update(
        context: dg.AssetExecutionContext, config: UpdateConfig
    ) -> dg.MaterializeResult[None]:
        recipe = handle.pipeline().recipe
        try:
            if not recipe.source.config.pipeline_assets:
                raise IngestError("The recipe no longer sets pipeline_assets. Reload definitions.")
            outcome = refresh(
                recipe.source.config,
                name,
                lambda line: context.log.info(recipe.scrub(line)),
                full_refresh=config.full_refresh,
                tables=config.tables,
            )
        except Exception as error:
            problem = recipe.scrub(explain(error))
        else:
            return dg.MaterializeResult(
                metadata={
                    "pipeline id": outcome.pipeline_id,
                    "update id": outcome.update_id,
                    "state": outcome.state,
                    "full refresh": config.full_refresh,
                    "update": dg.MetadataValue.url(outcome.url),
                }
            )
        # Raised out here, because Dagster would record the unscrubbed error as its context.
        raise dg.Failure(problem, allow_retries=False)

    return update
