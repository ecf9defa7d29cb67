"""A pipeline's settings as the REST API spells them. Unknown keys and enum values are kept."""

from dataclasses import dataclass
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from metadata_assets.common.options import OneOrMany

CDC = "CDC"
QUERY_BASED = "QUERY_BASED"
DAYS = ("MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY")
NO_SOURCE_TABLE = "N/A"  # what streaming and file sources write

Json = dict[str, Any]


@dataclass(frozen=True)
class Known:
    """Marks a field as an enum. Databricks adds members, so another value is only reported."""

    values: tuple[str, ...]


def _url(text: str) -> str:
    try:
        urlsplit(text)
    except ValueError:
        raise ValueError("is not a URL. Copy it from the report's page.") from None
    return text


Name = Annotated[str, Field(min_length=1)]
Member = Annotated[str, AfterValidator(str.upper)]
Columns = Annotated[list[Name] | None, OneOrMany]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="allow",
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        serialize_by_alias=True,
        defer_build=True,
    )

    def as_json(self) -> Json:
        return self.model_dump(exclude_unset=True)


class QueryBasedConfig(Settings):
    cursor_columns: Columns = None
    deletion_condition: str | None = None
    hard_deletion_sync_min_interval_in_seconds: int | None = Field(None, ge=0)


class AutoFullRefreshPolicy(Settings):
    enabled: bool
    min_interval_hours: int = Field(24, ge=0)


class ReportParameter(Settings):
    key: str | None = None
    value: str | None = None


class WorkdayReportParameters(Settings):
    parameters: dict[str, str] | None = None
    incremental: bool | None = None
    report_parameters: list[ReportParameter] | None = None


# Each pair is one setting: a table that gives either half inherits neither.
_ALTERNATIVES = (
    ("include_columns", "exclude_columns"),
    ("clustering_columns", "enable_auto_clustering"),
)


class TableConfiguration(Settings):
    scd_type: Annotated[Member | None, Known(("SCD_TYPE_1", "SCD_TYPE_2", "APPEND_ONLY"))] = None
    primary_keys: Columns = None
    sequence_by: Columns = None
    include_columns: Columns = None
    exclude_columns: Columns = None
    row_filter: str | None = None
    query_based_connector_config: QueryBasedConfig | None = None
    auto_full_refresh_policy: AutoFullRefreshPolicy | None = None
    clustering_columns: Columns = None
    enable_auto_clustering: bool | None = None
    table_properties: dict[str, str] | None = None
    source_metadata_column: str | None = None
    salesforce_include_formula_fields: bool | None = None
    workday_report_parameters: WorkdayReportParameters | None = None

    @model_validator(mode="after")
    def _check_alternatives(self) -> Self:
        for first, second in _ALTERNATIVES:
            if getattr(self, first) and getattr(self, second):
                raise ValueError(f"{first} and {second} exclude each other. Keep one.")
        return self

    def overridden_by(self, narrower: "TableConfiguration | None") -> "TableConfiguration":
        if narrower is None:
            return self
        given = {name: value for name, value in narrower if value not in (None, [], "")}
        for pair in _ALTERNATIVES:
            if any(given.get(name) for name in pair):
                given = dict.fromkeys(pair) | given
        return self.model_copy(update=given)

    @property
    def cursor_columns(self) -> list[str] | None:
        query = self.query_based_connector_config
        return query.cursor_columns if query else None


class KafkaOptions(Settings):
    topics: Columns = None
    topic_pattern: str | None = None
    starting_offset: str | None = None
    max_offsets_per_trigger: int | None = None
    client_config: Json | None = None
    key_transformer: Json | None = None
    value_transformer: Json | None = None


class RabbitmqOptions(Settings):
    queue: Name


class ConnectorOptions(Settings):
    """Only the options that name a source are typed further. The rest is Databricks's to check."""

    adobe_analytics_options: Json | None = None
    api_source_connector_options: Json | None = None
    confluence_options: Json | None = None
    gdrive_options: Json | None = None
    google_ads_options: Json | None = None
    jira_options: Json | None = None
    kafka_options: KafkaOptions | None = None
    linkedin_ads_options: Json | None = None
    marketo_options: Json | None = None
    meta_ads_options: Json | None = None
    onedrive_options: Json | None = None
    outlook_options: Json | None = None
    rabbitmq_options: RabbitmqOptions | None = None
    reddit_ads_options: Json | None = None
    sharepoint_options: Json | None = None
    smartsheet_options: Json | None = None
    tiktok_ads_options: Json | None = None
    zendesk_support_options: Json | None = None

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if len(given := sorted(self.model_fields_set & type(self).model_fields.keys())) > 1:
            raise ValueError(f"holds {' and '.join(given)}. Keep one connector's options.")
        return self

    @property
    def connector(self) -> str | None:
        names = [name for name in sorted(self.model_fields_set) if name.endswith("_options")]
        return names[0].removesuffix("_options") if names else None


class ObjectSpec(Settings):
    destination_catalog: Name
    destination_schema: Name
    table_configuration: TableConfiguration | None = None


class ConnectorObjectSpec(ObjectSpec):
    source_catalog: str | None = None
    source_schema: str | None = None
    connector_options: ConnectorOptions | None = None


class TableSpec(ConnectorObjectSpec):
    source_table: str | None = None
    destination_table: str | None = None

    @model_validator(mode="after")
    def _check_named(self) -> Self:
        if not self.destination_name:
            raise ValueError("names no table. Add source_table or destination_table.")
        return self

    @property
    def source_name(self) -> str | None:
        return None if self.source_table == NO_SOURCE_TABLE else self.source_table

    @property
    def destination_name(self) -> str:
        return self.destination_table or self.source_name or ""


class FanoutOptions(Settings):
    fanout_by: str | None = None
    transforms: list[Json] | None = None


class SchemaSpec(ConnectorObjectSpec):
    fanout_options: FanoutOptions | None = None


class ReportSpec(ObjectSpec):
    source_url: Annotated[Name, AfterValidator(_url)]
    destination_table: Name


class IngestionObject(Settings):
    whole_schema: SchemaSpec | None = Field(None, alias="schema")
    table: TableSpec | None = None
    report: ReportSpec | None = None

    @model_validator(mode="after")
    def _check_one(self) -> Self:
        if sum(map(bool, (self.whole_schema, self.table, self.report))) != 1:
            raise ValueError("must hold exactly one of schema, table and report.")
        return self

    @property
    def spec(self) -> SchemaSpec | TableSpec | ReportSpec:
        spec = self.table or self.whole_schema or self.report
        assert spec
        return spec

    @property
    def destination(self) -> str:
        """The object's identity within a pipeline: Unity Catalog's name for what it writes."""
        spec = self.spec
        if isinstance(spec, SchemaSpec):
            table = f"* from {'.'.join(filter(None, [spec.source_catalog, spec.source_schema]))}"
        else:
            table = spec.destination_name if isinstance(spec, TableSpec) else spec.destination_table
        return f"{spec.destination_catalog}.{spec.destination_schema}.{table}".lower()


class SlotConfig(Settings):
    slot_name: str | None = None
    publication_name: str | None = None


class PostgresConfig(Settings):
    slot_config: SlotConfig | None = None


class SourceCatalogConfig(Settings):
    source_catalog: str | None = None
    postgres: PostgresConfig | None = None


class GoogleAdsConfig(Settings):
    manager_account_id: str | None = None


class ApiSourceConfig(Settings):
    configs: Json | None = None


class SourceConfiguration(Settings):
    catalog: SourceCatalogConfig | None = None
    google_ads_config: GoogleAdsConfig | None = None
    api_source_connector_config: ApiSourceConfig | None = None


class StagingOptions(Settings):
    catalog_name: Name
    schema_name: Name
    volume_name: str | None = None


class RefreshWindow(Settings):
    start_hour: int = Field(ge=0, le=23)
    days_of_week: Annotated[list[Member], OneOrMany, Known(DAYS)] = []
    time_zone_id: str = "UTC"


class IngestionDefinition(Settings):
    connection_name: str | None = None
    ingestion_gateway_id: str | None = None
    ingest_from_uc_foreign_catalog: bool = False
    connector_type: Annotated[Member | None, Known((CDC, QUERY_BASED))] = None
    objects: list[Any] = Field(min_length=1)  # parsed one by one, so that a bad one costs one
    table_configuration: TableConfiguration | None = None
    source_configurations: list[SourceConfiguration] = []
    data_staging_options: StagingOptions | None = None
    full_refresh_window: RefreshWindow | None = None
    netsuite_jar_path: str | None = None
    source_type: Any = None  # output only

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        sources = ("connection_name", "ingestion_gateway_id", "ingest_from_uc_foreign_catalog")
        if len(given := [name for name in sources if getattr(self, name)]) != 1:
            raise ValueError(
                f"needs exactly one of {', '.join(sources)}, "
                f"but has {' and '.join(given) or 'none'}."
            )
        if self.ingestion_gateway_id and self.connector_type == QUERY_BASED:
            raise ValueError("a gateway means CDC. Remove connector_type, or use connection_name.")
        return self

    @property
    def is_combined_cdc(self) -> bool:
        return bool(self.connection_name) and self.connector_type == CDC

    def effective_connector_type(self, *, is_database: bool) -> str | None:
        """None for an application, where Databricks states no default."""
        if self.ingestion_gateway_id:
            return self.connector_type or CDC
        queried = is_database or self.ingest_from_uc_foreign_catalog
        return self.connector_type or (QUERY_BASED if queried else None)


class ConnectionParameters(Settings):
    source_catalog: str | None = None


class GatewayDefinition(Settings):
    connection_name: str | None = None
    connection_id: str | None = None  # deprecated
    gateway_storage_catalog: Name
    gateway_storage_schema: Name
    gateway_storage_name: str | None = None
    connection_parameters: ConnectionParameters | None = None

    @model_validator(mode="after")
    def _check_connection(self) -> Self:
        if not (self.connection_name or self.connection_id):
            raise ValueError("names no connection. Add connection_name.")
        return self


class PipelineSpec(Settings):
    id: str | None = None
    name: str | None = None
    catalog: str | None = None
    schema_name: str | None = Field(None, alias="schema")
    target: str | None = None
    channel: Member | None = None
    continuous: bool | None = None
    development: bool | None = None
    photon: bool | None = None
    serverless: bool | None = None
    ingestion_definition: IngestionDefinition | None = None
    gateway_definition: GatewayDefinition | None = None

    @property
    def staging(self) -> StagingOptions | None:
        """Where changes are staged: as given, else in the pipeline's own schema."""
        if self.ingestion_definition and self.ingestion_definition.data_staging_options:
            return self.ingestion_definition.data_staging_options
        schema = self.schema_name or self.target
        if self.catalog and schema:
            return StagingOptions(catalog_name=self.catalog, schema_name=schema)
        return None
