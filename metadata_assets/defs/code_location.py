"""The module that `workspace.yaml` loads."""

import os

import dagster as dg

from metadata_assets.defs.definitions import build_definitions
from metadata_assets.defs.executors import configured_executor
from metadata_assets.examples.install import install_examples
from metadata_assets.store.home import RECIPES_VARIABLE, home_folder


@dg.definitions
def defs() -> dg.Definitions:
    recipes = os.environ.get(RECIPES_VARIABLE) or install_examples(home_folder() / "examples")
    # The job behind the UI's Materialize button takes its executor from here.
    executor = dg.Definitions(executor=configured_executor())
    return dg.Definitions.merge(build_definitions(recipes), executor)
