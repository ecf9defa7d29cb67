"""How a table is ingested, and how one level of settings overrides another."""

from typing import Annotated, Self

from pydantic import (
    Field,
    model_validator,
)

from metadata_assets.sources.lakeflow.settings import Columns, Known, Member, Settings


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
