"""The `datahub` source: another DataHub instance, copied aspect for aspect."""

from collections.abc import Collection, Sequence
from functools import cached_property

import pyarrow as pa

from metadata_assets.common.errors import IngestError
from metadata_assets.common.report import Report
from metadata_assets.sources.base import Source, Stream
from metadata_assets.sources.datahub.config import DataHubSourceConfig
from metadata_assets.sources.datahub.filters import AspectFilter
from metadata_assets.sources.datahub.table import AspectTable

_OPTIONS_THAT_SHAPE_OUTPUT = {
    "database_table_name",
    "drop_duplicate_schema_fields",
    "exclude_aspects",
    "include_all_versions",
    "include_instance_data",
    "include_soft_deleted_entities",
    "preserve_system_metadata",
    "urn_pattern",
}


class DataHubSource(Source[DataHubSourceConfig]):
    config_type = DataHubSourceConfig
    kind = "datahub"
    mirrors = True

    @cached_property
    def filter(self) -> AspectFilter:
        return AspectFilter(self.config)

    @cached_property
    def _table(self) -> AspectTable | None:
        connection = self.config.database_connection
        return AspectTable(self.config, connection) if connection else None

    def identity(self) -> str:
        if self._table:
            return self._table.database.address
        kafka = self.config.kafka_connection
        return kafka.bootstrap if kafka else ""

    def streams(self) -> Sequence[Stream]:
        streams: list[Stream] = []
        return streams

    def check(self, report: Report) -> None:
        if self._table:
            try:
                self._table.try_reading()
            except IngestError as error:
                report.fail(str(error))

    def soft_deleted(self, urns: Collection[str]) -> set[str]:
        """Which of these entities are soft-deleted at the source now."""
        return self._table.soft_deleted(urns) if self._table else set()

    def selection(self) -> str:
        return self.config.model_dump_json(include=_OPTIONS_THAT_SHAPE_OUTPUT)

    def selects(self, batch: pa.RecordBatch) -> pa.BooleanArray:
        return self.filter.allows(batch["urn"], batch["aspect"])

    @property
    def keeps_history(self) -> bool:
        return self.config.include_all_versions

    @property
    def rows_in_flight(self) -> int | None:
        return self.config.commit_state_interval or None
