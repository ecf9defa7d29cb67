"""A recipe's jobs. A run covers one partition range, so each stream has its own."""

from typing import Any

import dagster as dg

from metadata_assets.defs.assets import PUBLISHED
from metadata_assets.defs.handle import RECIPE_TAG, RecipeHandle

PUBLISH = "publish"


def job_name(handle: RecipeHandle, stream: str | None) -> str:
    """The job that reads a stream and publishes or, without a stream, only publishes."""
    return handle.name(f"{stream or PUBLISH}_job")


def recipe_jobs(handle: RecipeHandle, executor: dg.ExecutorDefinition) -> list[Any]:
    streams = [stream.name for stream in handle.recipe.source.streams()]
    return [_job(handle, stream, executor) for stream in [*streams, None]]


def _job(handle: RecipeHandle, stream: str | None, executor: dg.ExecutorDefinition) -> Any:
    assets = [stream, PUBLISHED] if stream else [PUBLISHED]
    return dg.define_asset_job(
        job_name(handle, stream),
        selection=dg.AssetSelection.assets(*map(handle.key, assets)),
        description=f"Read {stream}, then publish." if stream else "Publish what the log holds.",
        executor_def=executor,
        tags={RECIPE_TAG: handle.recipe.slug},
    )
