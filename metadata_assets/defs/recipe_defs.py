"""The assets and jobs of one recipe."""

import warnings

import dagster as dg

from metadata_assets.defs.assets import publishing_asset, stream_asset
from metadata_assets.defs.handle import RecipeHandle
from metadata_assets.defs.io_manager import IO_MANAGER_KEY, ParquetLogIOManager
from metadata_assets.defs.jobs import recipe_jobs

# One object for all, because Dagster merges definitions only if their resources are identical.
_RESOURCES = {IO_MANAGER_KEY: ParquetLogIOManager()}


def runnable_definitions(handle: RecipeHandle) -> dg.Definitions:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*backfill_policy", dg.BetaWarning)
        streams = [stream_asset(handle, stream) for stream in handle.recipe.source.streams()]
    return dg.Definitions(
        assets=[*streams, publishing_asset(handle)], jobs=recipe_jobs(handle), resources=_RESOURCES
    )
