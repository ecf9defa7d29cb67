"""Running a command over several recipes, so that one's failure does not stop the rest."""

from collections.abc import Callable, Iterable
from pathlib import Path

from metadata_assets.cli.terminal import (
    EXIT_OK,
    EXIT_UNDELIVERED,
    EXIT_USAGE,
    complain,
    say,
)
from metadata_assets.common.errors import RecipeError
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.steps import explain
from metadata_assets.recipes.loading import BrokenRecipe, load_recipes
from metadata_assets.store.store import Store


def for_each_recipe(paths: Iterable[Path], command: Callable[[Pipeline], bool]) -> int:
    """`command` says whether all went well. Returns the worst exit code."""
    codes = [EXIT_OK]
    for recipe in load_recipes(paths):
        if isinstance(recipe, BrokenRecipe):
            complain(recipe.problem)
            codes.append(EXIT_USAGE)
            continue
        say(recipe.name, "bold")
        try:
            codes.append(EXIT_OK if command(Pipeline(recipe, Store())) else EXIT_UNDELIVERED)
        except Exception as error:
            complain(recipe.scrub(explain(error)))
            codes.append(EXIT_USAGE if isinstance(error, RecipeError) else EXIT_UNDELIVERED)
    return max(codes)
