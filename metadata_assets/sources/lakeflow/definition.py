"""A pipeline's settings, as the REST API spells them."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    model_validator,
)

from metadata_assets.common.options import OneOrMany
from metadata_assets.sources.lakeflow.settings import Json, Known, Member, Name, Settings, Trimmed
from metadata_assets.sources.lakeflow.table_configuration import TableConfiguration

CDC = "CDC"
QUERY_BASED = "QUERY_BASED"
DAYS = ("MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY")


class SlotConfig(Settings):
    slot_name: str | None = None
    publication_name: str | None = None


class PostgresConfig(Settings):
    slot_config: SlotConfig | None = None


class SourceCatalogConfig(Settings):
    source_catalog: Trimmed | None = None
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
    connection_name: Trimmed | None = None
    ingestion_gateway_id: Trimmed | None = None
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
    source_catalog: Trimmed | None = None


class GatewayDefinition(Settings):
    connection_name: Trimmed | None = None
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
    catalog: Trimmed | None = None
    schema_name: Trimmed | None = Field(None, alias="schema")
    target: Trimmed | None = None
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
