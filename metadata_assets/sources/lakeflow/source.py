"""The `lakeflow` source."""

from collections.abc import Sequence
from pathlib import Path

from metadata_assets.common.http import public_url
from metadata_assets.common.options import as_typed
from metadata_assets.common.report import Report
from metadata_assets.sources.base import (
    Json,
    Poll,
    ReadContext,
    Reading,
    SnapshotStream,
    Source,
    Stream,
    Unreadable,
    Window,
)
from metadata_assets.sources.lakeflow.config import LakeflowConfig
from metadata_assets.sources.lakeflow.file_set import fingerprint
from metadata_assets.sources.lakeflow.polling import find_change
from metadata_assets.sources.lakeflow.reader import Reader

_NOT_SHAPING_OUTPUT = {
    "client_id",
    "client_secret",
    "path",
    "pipeline_assets",
    "stateful_ingestion",
    "timeout_seconds",
    "token",
}


class PipelineStream(SnapshotStream):
    description = "Lakeflow Connect pipelines, their table pairs with lineage, and their updates."

    def __init__(self, config: LakeflowConfig) -> None:
        self._config = config

    def read(self, window: Window, context: ReadContext) -> Reading:
        return Reader(self._config, context.report, context.memory, context.log).read()

    def poll(self, windows: Sequence[Window], context: ReadContext, cursor: Json) -> Poll:
        config, memory = self._config, context.memory
        if "pipelines" not in memory:
            return Poll(True, "The pipelines have not been read yet.")
        if config.path and fingerprint(Path(config.path)) != memory.get("files"):
            return Poll(True, "The definition's files have changed.")
        if config.workspace_url and (change := find_change(config, memory["pipelines"], cursor)):
            return Poll(True, change)
        return Poll(False, "No changed definition or ended update was seen.")


class LakeflowSource(Source[LakeflowConfig]):
    config_type = LakeflowConfig
    kind = "databricks"

    def identity(self) -> str:
        if self.config.path:
            return as_typed(self.config.path)
        return public_url(self.config.workspace_url or "")

    def streams(self) -> Sequence[Stream]:
        return [PipelineStream(self.config)]

    def check(self, report: Report) -> None:
        """Read every definition, which tries each permission, but only its latest update."""
        brief = self.config.model_copy(update={"max_updates": min(self.config.max_updates, 1)})
        for item in Reader(brief, report, memory={}, log=None).read():
            if isinstance(item, Unreadable):
                report.fail("A definition cannot be read", item.reason)

    def selection(self) -> str:
        return self.config.model_dump_json(exclude=_NOT_SHAPING_OUTPUT)
