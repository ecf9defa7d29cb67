"""Options of the `datahub-rest` sink."""

from typing import Annotated, Literal

from pydantic import Field

from metadata_assets.common.datahub_api import DataHubApi
from metadata_assets.common.options import AnyCase


class RestSinkConfig(DataHubApi):
    ignored_options = DataHubApi.ignored_options | {
        "endpoint",
        "max_pending_requests",
        "min_process_interval_seconds",
    }

    mode: Annotated[Literal["SYNC", "ASYNC", "ASYNC_BATCH"], AnyCase] = Field(
        "SYNC",
        description="SYNC waits until DataHub has stored each write. The other two wait only "
        "until it has queued it, and so miss later failures. All three send batches.",
    )
    max_threads: int = Field(15, ge=1, le=512, description="Requests in flight at once.")
    max_per_batch: int = Field(200, ge=1, le=200, description="Proposals in each request.")
