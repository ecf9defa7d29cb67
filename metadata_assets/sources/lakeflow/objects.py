"""The tables, schemas and reports that a definition lists."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    model_validator,
)

from metadata_assets.sources.lakeflow.settings import Columns, Json, Name, Settings, Trimmed
from metadata_assets.sources.lakeflow.table_configuration import TableConfiguration

NO_SOURCE_TABLE = "N/A"  # what streaming and file sources write


def _url(text: str) -> str:
    try:
        urlsplit(text)
    except ValueError:
        raise ValueError("is not a URL. Copy it from the report's page.") from None
    return text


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
    source_catalog: Trimmed | None = None
    source_schema: Trimmed | None = None
    connector_options: ConnectorOptions | None = None


class TableSpec(ConnectorObjectSpec):
    source_table: Trimmed | None = None
    destination_table: Trimmed | None = None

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
