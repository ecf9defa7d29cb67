"""From a pipeline's objects to pairs of source and destination tables."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from metadata_assets.common.report import Report
from metadata_assets.sources.lakeflow.lookups import Lookups
from metadata_assets.sources.lakeflow.objects import (
    ConnectorObjectSpec,
    ObjectSpec,
    ReportSpec,
    SchemaSpec,
    TableSpec,
)
from metadata_assets.sources.lakeflow.parsing import DefinitionError, ParsedPipeline
from metadata_assets.sources.lakeflow.table_configuration import TableConfiguration

WHOLE_SCHEMA = "*"

_HISTORY_COLUMNS = ("__start_at", "__end_at")
_PIPELINE_TABLE_PREFIXES = ("__materialization_", "event_log_")


@dataclass(frozen=True, slots=True)
class TablePair:
    spec: SchemaSpec | TableSpec | ReportSpec
    source_catalog: str | None
    source_schema: str | None
    source_tables: list[str]  # several for a stream's topics; none if they cannot be told
    destination_table: str  # or WHOLE_SCHEMA, where the tables cannot be listed
    configuration: TableConfiguration  # after inheritance
    copies_columns: bool = True

    @property
    def source(self) -> str:
        table = "+".join(self.source_tables) or WHOLE_SCHEMA
        return ".".join(filter(None, (self.source_catalog, self.source_schema, table)))

    @property
    def destination(self) -> str:
        spec = self.spec
        name = f"{spec.destination_catalog}.{spec.destination_schema}.{self.destination_table}"
        return name.lower()

    def columns(self, existing: list[str] | None) -> list[tuple[str, str]]:
        """Source and destination names, given the destination's columns if it has any yet."""
        configuration = self.configuration
        if not self.copies_columns:
            return []
        included = {name.lower(): name for name in configuration.include_columns or ()}
        left_out = {name.lower() for name in configuration.exclude_columns or ()}
        left_out.update(_HISTORY_COLUMNS, [(configuration.source_metadata_column or "").lower()])
        return [
            (included.get(name.lower(), name), name)
            for name in existing or included.values()
            if name.lower() not in left_out and (not included or name.lower() in included)
        ]


class Inheritance:
    """A table overrides its schema's object, if there is one, which overrides the pipeline."""

    def __init__(self, pipeline: ParsedPipeline) -> None:
        self._of_pipeline = pipeline.definition.table_configuration or TableConfiguration()
        self._of_schemas = {
            _source_schema(spec): self._of_pipeline.overridden_by(spec.table_configuration)
            for item in pipeline.objects.values()
            if (spec := item.whole_schema)
        }

    def of(self, spec: ObjectSpec) -> TableConfiguration:
        inherited = self._of_pipeline
        if isinstance(spec, TableSpec):
            inherited = self._of_schemas.get(_source_schema(spec), inherited)
        return inherited.overridden_by(spec.table_configuration)


def table_pairs(
    pipeline: ParsedPipeline, pipeline_id: str | None, lookups: Lookups, report: Report
) -> Iterator[TablePair]:
    """`pipeline_id` is None unless the pipeline is deployed in the recipe's workspace."""
    inheritance = Inheritance(pipeline)
    named = {item.destination for item in pipeline.objects.values()}
    sharing = Counter(
        _destination_schema(item.whole_schema)
        for item in pipeline.objects.values()
        if item.whole_schema
    )
    for place, item in pipeline.objects.items():
        spec = item.spec
        configuration = inheritance.of(spec)
        if isinstance(spec, ReportSpec):
            name = urlsplit(spec.source_url).path.strip("/").rpartition("/customreport2/")[2]
            yield TablePair(spec, None, None, [name], spec.destination_table, configuration)
        elif isinstance(spec, TableSpec):
            pair = _pair(spec, spec.source_name, spec.destination_name, configuration)
            if not pair.source_tables:
                report.warn("The object names no source table or topic, so it has no input", place)
            yield pair
        else:
            is_alone = sharing[_destination_schema(spec)] == 1
            tables = _tables_of(spec, pipeline, pipeline_id, lookups, is_alone=is_alone)
            if isinstance(tables, str):
                report.warn("A whole schema's tables cannot be listed", f"{place}: {tables}")
                yield _pair(spec, None, WHOLE_SCHEMA, configuration)
                continue
            for table in tables:
                pair = _pair(spec, None if spec.fanout_options else table, table, configuration)
                if pair.destination not in named:
                    yield pair


def _pair(
    spec: SchemaSpec | TableSpec,
    source_table: str | None,
    destination_table: str,
    configuration: TableConfiguration,
) -> TablePair:
    options, streams = spec.connector_options, None
    if options and options.kafka_options:
        streams = options.kafka_options.topics or []
    elif options and options.rabbitmq_options:
        streams = [options.rabbitmq_options.queue]
    return TablePair(
        spec,
        spec.source_catalog,
        spec.source_schema,
        list(filter(None, [source_table])) if streams is None else list(dict.fromkeys(streams)),
        destination_table,
        configuration,
        copies_columns=streams is None,
    )


def _tables_of(
    spec: SchemaSpec,
    pipeline: ParsedPipeline,
    pipeline_id: str | None,
    lookups: Lookups,
    *,
    is_alone: bool,
) -> list[str] | str:
    """The names of a whole schema's tables, or why they cannot be known."""
    catalog, schema = spec.source_catalog, spec.source_schema
    is_foreign = pipeline.definition.ingest_from_uc_foreign_catalog
    if is_foreign and catalog and schema and (foreign := lookups.tables(catalog, schema)):
        return sorted(table.name for table in foreign.values())
    if pipeline_id is None:
        return "a file does not list them. Deploy the pipeline, and give the recipe workspace_url"
    if not is_alone:
        return "several source schemas share its destination schema. List their tables instead"
    written = lookups.tables(spec.destination_catalog, spec.destination_schema)
    if written is None:
        raise DefinitionError(
            f"{pipeline.declaration.name}: the tables of {_destination_schema(spec)} cannot be "
            "listed. Grant BROWSE on the catalog, or USE CATALOG, USE SCHEMA and SELECT."
        )
    marker = pipeline_id.replace("-", "_")
    names = [
        table.name
        for table in written.values()
        if table.pipeline_id == pipeline_id
        and not (table.name.startswith(_PIPELINE_TABLE_PREFIXES) and marker in table.name)
    ]
    return sorted(names) or "the pipeline has written none yet. They appear after its first update"


def _source_schema(spec: ConnectorObjectSpec) -> tuple[str | None, str | None]:
    return spec.source_catalog, spec.source_schema


def _destination_schema(spec: ObjectSpec) -> str:
    return f"{spec.destination_catalog}.{spec.destination_schema}".lower()
