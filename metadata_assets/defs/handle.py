"""A recipe as Dagster definitions see it. Dagster is told its name, and never its content."""

from collections.abc import Callable
from dataclasses import dataclass

import dagster as dg

from metadata_assets.common.errors import IngestError
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.steps import StepResult
from metadata_assets.recipes.loading import load_recipe
from metadata_assets.recipes.recipe import Recipe
from metadata_assets.store.store import Store

RECIPE_TAG = "metadata-assets/recipe"
CATCH_UP_TAG = "metadata-assets/catch-up"  # read what is due, instead of re-reading the range
PATIENT_TAG = "metadata-assets/patient"
HINT_TAG = "metadata-assets/hint"
REASON_TAG = "metadata-assets/reason"


@dataclass(frozen=True)
class RecipeHandle:
    recipe: Recipe
    fixed_pipeline: Pipeline | None = None
    on_result: Callable[[StepResult], None] = lambda _: None

    def pipeline(self) -> Pipeline:
        """Reads the file anew, so that a long-lived sensor and its runs agree after an edit."""
        if self.fixed_pipeline:
            return self.fixed_pipeline
        try:
            recipe = load_recipe(self.recipe.path)
            if recipe.name == self.recipe.name:
                pipeline = Pipeline(recipe, Store())
                pipeline.record()
                return pipeline
            problem = f"{recipe.path} has a new name. Reload the definitions."
        except IngestError as error:
            problem = str(error)
        raise dg.Failure(problem, allow_retries=False)

    def key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey([self.recipe.slug, name])

    def name(self, suffix: str) -> str:
        return f"{self.recipe.slug}_{suffix}"
