"""Naming source tables as DataHub's own connectors do."""

from dataclasses import dataclass

from metadata_assets.model.urns import dataset_urn
from metadata_assets.sources.lakeflow.config import ConnectionOverride

DATABRICKS = "databricks"
UNKNOWN = "external"  # DataHub's platform for a source that it has no name for


@dataclass(frozen=True)
class Platform:
    name: str
    name_parts: int = 3  # of database, schema and table, counted from the end
    is_database: bool = False  # a connection to it is query-based by default
    lower_case: bool = False
    database_option: str = "database"  # where a foreign catalog keeps the database's name


_PLATFORMS = {
    platform.name: platform
    for platform in (
        Platform("bigquery", database_option="dataProjectId"),
        Platform(DATABRICKS, is_database=True, lower_case=True, database_option="catalog"),
        Platform("glue", 2, is_database=True),
        Platform("hive", 2, is_database=True),
        Platform("kafka", 1),
        Platform("mariadb", 2, is_database=True),
        Platform("mssql", is_database=True),
        Platform("mysql", 2, is_database=True),
        Platform("oracle", 2, is_database=True, lower_case=True),
        Platform("postgres", is_database=True),
        Platform("rabbitmq", 1),
        Platform("redshift", is_database=True, lower_case=True),
        Platform("salesforce", 1),
        Platform("snowflake", is_database=True, lower_case=True),
        Platform("teradata", 2, is_database=True),
    )
}

# Connection types, source types and connector options whose lower case is not the platform.
_ALIASES = {
    "ga4_raw_data": "bigquery",  # read from its export
    "gdrive": "google_drive",
    "hive_metastore": "hive",
    "managed_postgresql": "postgres",
    "meta_ads": "meta_marketing",
    "postgresql": "postgres",
    "salesforce_data_cloud": "salesforce",
    "sqldw": "mssql",
    "sqlserver": "mssql",
    "workday_raas": "workday",
    "zendesk_support": "zendesk",
}
_UNINFORMATIVE = {
    "api_source_connector",
    "community",
    "community_connector",
    "foreign_catalog",
    "generic_lakeflow_connect",
    "http",
    "jdbc",
    "unknown_connection_type",
}


def platform_of(kind: object) -> Platform | None:
    """`kind` is a platform's name, or any of Databricks's words for it."""
    name = str(kind or "").strip().lower()
    if not name or name in _UNINFORMATIVE:
        return None
    name = _ALIASES.get(name, name)
    return _PLATFORMS.get(name) or Platform(name)


@dataclass(frozen=True)
class Origin:
    """The system at the far end of a connection."""

    platform: Platform
    env: str
    override: ConnectionOverride
    database: str | None = None  # replaces the definition's source_catalog
    is_stand_in: bool = False  # the real platform is unknown

    def table_urn(self, catalog: str | None, schema: str | None, table: str) -> str:
        platform, override = self.platform, self.override
        parts = [part for part in (self.database or catalog, schema, table) if part]
        if override.database and platform.name_parts == 2:
            # Oracle's connector can put a database first. Elsewhere the schema is the database.
            parts = parts if platform.name == "oracle" else [override.database, table]
        else:
            parts = parts[-platform.name_parts :]
        name = self._fold(".".join(parts), override.convert_urns_to_lowercase)
        return dataset_urn(platform.name, name, self.env, override.platform_instance)

    def lacks_database(self, catalog: str | None) -> bool:
        platform = self.platform
        return platform.is_database and platform.name_parts == 3 and not (self.database or catalog)

    def column(self, name: str) -> str:
        return self._fold(name, self.override.convert_column_urns_to_lowercase)

    def _fold(self, name: str, asked: bool | None) -> str:
        return name.lower() if (self.platform.lower_case if asked is None else asked) else name
