"""The settings that are published. This is an allow list: any other setting may hold a secret."""

from collections.abc import Mapping

from metadata_assets.common.http import public_url
from metadata_assets.sources.lakeflow.definition import CDC, DAYS
from metadata_assets.sources.lakeflow.objects import ReportSpec, SchemaSpec, TableSpec
from metadata_assets.sources.lakeflow.origins import Origins
from metadata_assets.sources.lakeflow.pairs import TablePair
from metadata_assets.sources.lakeflow.parsing import ParsedPipeline
from metadata_assets.sources.lakeflow.table_configuration import TableConfiguration

DEFAULT_VOLUME = "__databricks_ingestion_gateway_staging_data-{}"

Values = dict[str, object]


def connector_type(pipeline: ParsedPipeline, origins: Origins) -> str | None:
    is_database = bool(origins.platform and origins.platform.is_database)
    return pipeline.definition.effective_connector_type(is_database=is_database)


def pipeline_properties(
    pipeline: ParsedPipeline, pipeline_id: str | None, origins: Origins
) -> dict[str, str]:
    spec, definition = pipeline.spec, pipeline.definition
    values: Values = {
        "pipeline_id": pipeline_id,
        "catalog": spec.catalog,
        "schema": spec.schema_name or spec.target,
        "channel": spec.channel,
        "continuous": bool(spec.continuous),
        "serverless": spec.serverless,
        "connection_name": origins.connection_name,
        "ingestion_gateway_id": definition.ingestion_gateway_id,
        "gateway_name": origins.gateway.get("name"),
        "ingest_from_uc_foreign_catalog": definition.ingest_from_uc_foreign_catalog or None,
        "source_platform": origins.platform and origins.platform.name,
        "connector_type": connector_type(pipeline, origins),
        "netsuite_jar_path": definition.netsuite_jar_path,
    }
    if values["connector_type"] == CDC:
        values["cdc_mode"] = "combined" if definition.is_combined_cdc else "gateway"
    if (definition.is_combined_cdc or definition.data_staging_options) and (
        staging := spec.staging
    ):
        has_default = definition.is_combined_cdc and pipeline_id
        values["staging_catalog"] = staging.catalog_name
        values["staging_schema"] = staging.schema_name
        values["staging_volume"] = staging.volume_name or (
            DEFAULT_VOLUME.format(pipeline_id) if has_default else None
        )
    if window := definition.full_refresh_window:
        values["full_refresh_start_hour"] = window.start_hour
        values["full_refresh_days"] = window.days_of_week or list(DAYS)
        values["full_refresh_time_zone"] = window.time_zone_id
    for source in definition.source_configurations:
        catalog = source.catalog
        if catalog and catalog.postgres and (slot := catalog.postgres.slot_config):
            prefix = f"{catalog.source_catalog}." if catalog.source_catalog else ""
            values[f"{prefix}slot_name"] = slot.slot_name
            values[f"{prefix}publication_name"] = slot.publication_name
        if source.google_ads_config:
            values["manager_account_id"] = source.google_ads_config.manager_account_id
    defaults = _table_settings(definition.table_configuration or TableConfiguration())
    return _as_text(values | defaults)


def pair_properties(pair: TablePair) -> dict[str, str]:
    values: Values = {"source": pair.source, "destination": pair.destination}
    return _as_text(values | _object_settings(pair.spec) | _table_settings(pair.configuration))


def _object_settings(spec: SchemaSpec | TableSpec | ReportSpec) -> Values:
    if isinstance(spec, ReportSpec):
        return {"object_type": "report", "source_url": public_url(spec.source_url)}
    values: Values = {"object_type": "table" if isinstance(spec, TableSpec) else "schema"}
    if options := spec.connector_options:
        values["connector"] = options.connector
        values["topic_pattern"] = options.kafka_options and options.kafka_options.topic_pattern
    if isinstance(spec, SchemaSpec) and spec.fanout_options:
        values["fanout_by"] = spec.fanout_options.fanout_by
    return values


def _table_settings(table: TableConfiguration) -> Values:
    values: Values = {
        "scd_type": table.scd_type or "SCD_TYPE_1",
        "primary_keys": table.primary_keys,
        "sequence_by": table.sequence_by or table.cursor_columns,
        "include_columns": table.include_columns,
        "exclude_columns": table.exclude_columns,
        "row_filter": table.row_filter,
        "clustering_columns": table.clustering_columns,
        "enable_auto_clustering": table.enable_auto_clustering,
        "source_metadata_column": table.source_metadata_column,
        "salesforce_include_formula_fields": table.salesforce_include_formula_fields,
    }
    if query := table.query_based_connector_config:
        values |= vars(query)
    if policy := table.auto_full_refresh_policy:
        values["auto_full_refresh"] = policy.enabled
        if policy.enabled:
            values["auto_full_refresh_min_interval_hours"] = policy.min_interval_hours
    for name, value in sorted((table.table_properties or {}).items()):
        values[f"table_properties.{name}"] = value
    return values


def _as_text(values: Mapping[str, object]) -> dict[str, str]:
    """Leaves out what is unset, and references that have no value."""
    texts = {name: _text(value) for name, value in values.items() if value is not None}
    return {name: text for name, text in texts.items() if text and "${" not in text}


def _text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)
