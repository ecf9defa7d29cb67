"""The `datahub` source: another DataHub instance, copied aspect for aspect."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.common.datahub_api import DataHubApi
from metadata_assets.common.errors import IngestError, RecipeError
from metadata_assets.common.report import Report
from metadata_assets.model.batch import make_batch
from metadata_assets.sources.base import Source, Stream
from metadata_assets.sources.datahub.api import EntityApi
from metadata_assets.sources.datahub.api_stream import ApiStream
from metadata_assets.sources.datahub.config import DataHubSourceConfig
from metadata_assets.sources.datahub.filters import AspectFilter
from metadata_assets.sources.datahub.reconciliation import PassSchedule, ReconciliationStream
from metadata_assets.sources.datahub.rows import REMOVED
from metadata_assets.sources.datahub.table import AspectTable
from metadata_assets.sources.datahub.table_stream import TableStream, warn_of_missing_index

if TYPE_CHECKING:
    from metadata_assets.sources.datahub.kafka_stream import TimeseriesStream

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

    def __init__(self, config: DataHubSourceConfig, datahub_api: DataHubApi | None = None) -> None:
        super().__init__(config, datahub_api)
        self._table = self._api = None
        if config.database_connection:
            self._table = AspectTable(config, config.database_connection)
        elif config.pull_from_datahub_api:
            if datahub_api is None:
                raise RecipeError(
                    "pull_from_datahub_api needs a top-level datahub_api section, with the "
                    "server and token of the instance to read."
                )
            self._api = EntityApi(datahub_api, config.max_workers)

    @cached_property
    def filter(self) -> AspectFilter:
        return AspectFilter(self.config)

    @cached_property
    def _timeseries(self) -> "TimeseriesStream | None":
        if not (connection := self.config.kafka_connection):
            return None
        from metadata_assets.sources.datahub.kafka_stream import TimeseriesStream

        return TimeseriesStream(self.config, connection, self.soft_deleted)

    def identity(self) -> str:
        if self._table:
            return self._table.database.address
        if self._api:
            return self._api.address
        kafka = self.config.kafka_connection
        return kafka.bootstrap if kafka else ""

    def streams(self) -> Sequence[Stream]:
        config, schedule = self.config, PassSchedule(self.config)
        streams: list[Stream] = []
        if self._table:
            streams.append(TableStream(self._table, config, schedule))
        if self._api:
            streams.append(ApiStream(self._api, config))
        if self._table and not config.stateful_ingestion.reads_everything:
            streams.append(ReconciliationStream(self._table, config, schedule))
        if self._timeseries:
            streams.append(self._timeseries)
        return streams

    def check(self, report: Report) -> None:
        try:
            if self._table:
                self._table.try_reading()
                report.note("Database", f"can read {self._table.name}")
                warn_of_missing_index(self._table, report)
            if self._api:
                self._api.soft_deleted(next(self._api.urns_of("dataset"))[:1])
                report.note("API", "can list and read datasets")
        except IngestError as error:
            report.fail(str(error))
        if self._timeseries:
            self._timeseries.check(report)

    def soft_deleted(self, urns: Collection[str]) -> set[str]:
        """Which of these entities are soft-deleted at the source now."""
        reader = self._table or self._api
        return reader.soft_deleted(urns) if reader else set()

    def selection(self) -> str:
        return self.config.model_dump_json(include=_OPTIONS_THAT_SHAPE_OUTPUT)

    def selects(self, batch: pa.RecordBatch) -> pa.BooleanArray:
        # A logged removal goes out whatever the filters, and a revival despite exclude_aspects.
        return pc.or_(self._allows(batch), _is_removal(batch))

    def forwards(self, batch: pa.RecordBatch) -> pa.BooleanArray | None:
        removals = _is_removal(batch)
        return pc.and_not(removals, self._allows(batch)) if removals.true_count else None

    def _allows(self, batch: pa.RecordBatch) -> pa.BooleanArray:
        is_status = pc.equal(batch["aspect"], "status")
        return self.filter.allows(batch["urn"], pc.if_else(is_status, "", batch["aspect"]))

    @property
    def is_whole_catalog(self) -> bool:
        return bool(self._table or self._api)

    @property
    def keeps_history(self) -> bool:
        return self.config.include_all_versions

    @property
    def rows_in_flight(self) -> int | None:
        return self.config.commit_state_interval or None


def _is_removal(batch: pa.RecordBatch) -> pa.BooleanArray:
    digest = make_batch([""], ["status"], [REMOVED])["digest"][0]
    return pc.and_(pc.equal(batch["aspect"], "status"), pc.equal(batch["digest"], digest))
