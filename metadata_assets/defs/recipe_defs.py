"""The assets and jobs of one recipe."""

import warnings

import dagster as dg

from metadata_assets.defs.assets import publishing_asset, stream_asset
from metadata_assets.defs.fan_out import NO_VALUES_KEY, NoValuesIOManager, fanned_out_asset
from metadata_assets.defs.handle import RecipeHandle
from metadata_assets.defs.io_manager import IO_MANAGER_KEY, ParquetLogIOManager
from metadata_assets.defs.jobs import recipe_jobs
from metadata_assets.sources.base import Stream

# One object for all, because Dagster merges definitions only if their resources are identical.
_RESOURCES = {IO_MANAGER_KEY: ParquetLogIOManager(), NO_VALUES_KEY: NoValuesIOManager()}


def runnable_definitions(
    handle: RecipeHandle, executor: dg.ExecutorDefinition = dg.in_process_executor
) -> dg.Definitions:
    def asset(stream: Stream) -> dg.AssetsDefinition:
        fans_out = executor is not dg.in_process_executor and stream.has_independent_windows
        return fanned_out_asset(handle, stream) if fans_out else stream_asset(handle, stream)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*backfill_policy", dg.BetaWarning)
        streams = list(map(asset, handle.recipe.source.streams()))
    return dg.Definitions(
        assets=[*streams, publishing_asset(handle)],
        jobs=recipe_jobs(handle, executor),
        resources=_RESOURCES,
    )
