"""A pipeline as a dataFlow, with a dataJob for each pair of tables."""

from collections.abc import Iterator
from dataclasses import dataclass

from metadata_assets.common.report import Report
from metadata_assets.model import urns
from metadata_assets.model.aspects import DataPlatformInstance, FineGrainedLineage, Status
from metadata_assets.model.batch import Proposal
from metadata_assets.sources.lakeflow.aspects import DataFlowInfo, DataJobInfo, DataJobInputOutput
from metadata_assets.sources.lakeflow.config import LakeflowConfig
from metadata_assets.sources.lakeflow.definition import QUERY_BASED
from metadata_assets.sources.lakeflow.lookups import Lookups
from metadata_assets.sources.lakeflow.origins import Origins
from metadata_assets.sources.lakeflow.pairs import WHOLE_SCHEMA, TablePair, table_pairs
from metadata_assets.sources.lakeflow.parsing import ParsedPipeline
from metadata_assets.sources.lakeflow.platforms import DATABRICKS
from metadata_assets.sources.lakeflow.properties import (
    connector_type,
    pair_properties,
    pipeline_properties,
)

MAX_ID_BYTES = 200  # DataHub refuses long URNs, and a job's holds two ids


@dataclass(frozen=True)
class Deployment:
    """What only the workspace knows about a pipeline."""

    pipeline_id: str | None = None
    url: str | None = None
    source_type: str | None = None


def flow_urn(identity: str, config: LakeflowConfig) -> str:
    instance = config.platform_instance
    flow_id = _urn_id(f"{instance}.{identity}" if instance else identity, MAX_ID_BYTES * 3 // 4)
    return f"{urns.PREFIX}dataFlow:({DATABRICKS},{flow_id},{config.env})"


def _urn_id(name: str, limit: int) -> str:
    escaped = urns.escape(name.strip())
    if len(escaped.encode()) <= limit:
        return escaped
    start = escaped.encode()[: limit - 33].decode(errors="ignore").rpartition("%")
    return f"{start[0] or start[2]}_{urns.guid({'name': name})}"


class PipelineMapper:
    def __init__(
        self,
        pipeline: ParsedPipeline,
        deployment: Deployment,
        config: LakeflowConfig,
        lookups: Lookups,
        report: Report,
    ) -> None:
        self._pipeline = pipeline
        self._deployment = deployment
        self._config = config
        self._lookups = lookups
        self._report = report
        self._flow = flow_urn(pipeline.declaration.identity, config)
        self._origins = Origins(pipeline, deployment.source_type, config, lookups, report)
        self.jobs_with_stand_ins: set[str] = set()

    def proposals(self) -> Iterator[Proposal]:
        pipeline, deployment, config = self._pipeline, self._deployment, self._config
        self._origins.check()
        properties = pipeline_properties(pipeline, deployment.pipeline_id, self._origins)
        name, instance = pipeline.declaration.name, config.platform_instance
        yield DataFlowInfo(name, properties, config.env, deployment.url).of(self._flow)
        yield DataPlatformInstance(
            urns.platform_urn(DATABRICKS),
            urns.platform_instance_urn(DATABRICKS, instance) if instance else None,
        ).of(self._flow)
        yield Status(removed=False).of(self._flow)

        needs_cursor = connector_type(pipeline, self._origins) == QUERY_BASED
        for pair in table_pairs(pipeline, deployment.pipeline_id, self._lookups, self._report):
            if needs_cursor and not pair.configuration.cursor_columns:
                message = "A query-based table has no query_based_connector_config.cursor_columns"
                self._report.warn(message, f"{name}: {pair.source}")
            yield from self._job(pair)

    def _job(self, pair: TablePair) -> Iterator[Proposal]:
        source, destination = pair.source, pair.destination
        job_id = _urn_id(f"{source}_to_{destination}", MAX_ID_BYTES)
        job = f"{urns.PREFIX}dataJob:({self._flow},{job_id})"
        yield DataJobInfo(
            f"{source} to {destination}",
            {"string": "COMMAND"},
            self._flow,
            pair_properties(pair),
            self._config.env,
            self._deployment.url,
        ).of(job)
        yield self._lineage(pair, job).of(job)
        yield Status(removed=False).of(job)

    def _lineage(self, pair: TablePair, job: str) -> DataJobInputOutput:
        config, origin = self._config, self._origins.of(pair.source_catalog)
        if origin.is_stand_in:
            self.jobs_with_stand_ins.add(job)
        if origin.lacks_database(pair.source_catalog):
            self._report.warn(
                "A source table has no database, so its URN will not match its own connector's",
                f"{self._pipeline.declaration.name}: {pair.source}: add source_catalog, or set "
                "the connection's `database` under `connections`",
            )
        inputs = [
            origin.table_urn(pair.source_catalog, pair.source_schema, table)
            for table in pair.source_tables
        ]
        if pair.destination_table == WHOLE_SCHEMA:
            return DataJobInputOutput(inputs, [])
        output = urns.dataset_urn(
            DATABRICKS, pair.destination, config.env, config.platform_instance
        )
        if not (config.include_column_lineage and inputs):
            return DataJobInputOutput(inputs, [output])
        tables = self._lookups.tables(pair.spec.destination_catalog, pair.spec.destination_schema)
        table = tables.get(pair.destination_table.lower()) if tables else None
        columns = [
            FineGrainedLineage(
                "FIELD_SET",
                "FIELD",
                [urns.field_urn(inputs[0], origin.column(read))],
                [urns.field_urn(output, written)],
            )
            for read, written in pair.columns(table.columns if table else None)
        ]
        return DataJobInputOutput(inputs, [output], columns or None)
