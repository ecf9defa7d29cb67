"""Where in OpenMetadata a DataHub entity belongs."""

import re
from dataclasses import dataclass

from metadata_assets.model import urns
from metadata_assets.sinks.openmetadata.config import OpenMetadataConfig
from metadata_assets.sinks.openmetadata.names import entity_name

DEFAULT = "default"  # OpenMetadata's name for a level that the platform lacks


@dataclass(frozen=True)
class Kind:
    type: str
    collection: str
    services: str
    parent_key: str
    fields: str  # to ask for when reading one
    custom_service_type: str


TABLE = Kind(
    "table",
    "tables",
    "services/databaseServices",
    "databaseSchema",
    "columns,tags,owners,domains,extension,dataModel,schemaDefinition,sourceHash",
    "CustomDatabase",
)
TOPIC = Kind(
    "topic",
    "topics",
    "services/messagingServices",
    "service",
    "tags,owners,domains,sourceHash",
    "CustomMessaging",
)
PIPELINE = Kind(
    "pipeline",
    "pipelines",
    "services/pipelineServices",
    "service",
    "tasks,tags,owners,domains,sourceHash",
    "CustomPipeline",
)


def _by_platform(types: str, **other_names: str) -> dict[str, str]:
    return {name.lower(): name for name in types.split()} | other_names


_FILE_STORES = ("s3", "gcs", "abs", "hdfs", "file")
_SERVICE_TYPES = {
    TABLE: _by_platform(
        "Athena BigQuery Cassandra Clickhouse Databricks Db2 Doris Dremio Druid DynamoDB Glue "
        "Hive MariaDB MongoDB Mssql Mysql Oracle Postgres Presto Redshift Salesforce ServiceNow "
        "Snowflake SQLite StarRocks Teradata Trino Vertica",
        cockroachdb="Cockroach",
        hana="SapHana",
        timescaledb="Timescale",
        **dict.fromkeys(_FILE_STORES, "Datalake"),
    ),
    TOPIC: _by_platform("Kafka Kinesis PubSub Redpanda", pulsar="CustomMessaging"),
    PIPELINE: _by_platform(
        "Airbyte Airflow Dagster Fivetran Flink Nifi Prefect Spark",
        databricks="DatabricksPipeline",
        glue="GluePipeline",
        lakeflow="DatabricksPipeline",
    ),
}
_ALSO_SERVED_BY = {"Databricks": "UnityCatalog", "Kafka": "Redpanda", "Mssql": "AzureSQL"}

# Their datasets are views inside a BI tool, not tables.
_DASHBOARD_PLATFORMS = frozenset(
    {"hex", "looker", "metabase", "mode", "powerbi", "preset", "qlik-sense", "redash", "sigma"}
    | {"superset", "tableau"}
)


@dataclass(frozen=True)
class Place:
    kind: Kind
    service: str
    service_type: str
    name: str
    # Services of these types are searched too, since the recipe named none.
    searched_types: tuple[str, ...] = ()
    # Names that the database may have, the one to create first. Empty if it has no name.
    databases: tuple[str, ...] = ()
    schema: str = DEFAULT
    any_service: bool = False

    def __str__(self) -> str:
        levels = [*self.databases[:1], self.schema] if self.kind is TABLE else []
        return ".".join([self.service, *levels, self.name])


def kind_of(urn: str) -> Kind | None:
    if urns.entity_type(urn) == "dataFlow" and len(urns.components(urn)) == 3:
        return PIPELINE
    key = urns.dataset_key(urn)
    if key is None or key.platform in _DASHBOARD_PLATFORMS:
        return None
    return TOPIC if key.platform in _SERVICE_TYPES[TOPIC] else TABLE


class Places:
    def __init__(self, config: OpenMetadataConfig, *, one_environment: bool) -> None:
        """A copy of DataHub holds several environments, which must not share a service."""
        self._config = config
        self._one_environment = one_environment
        self._services = {key.casefold(): name for key, name in config.services.items()}
        self._databases = {key.casefold(): name for key, name in config.database_mapping.items()}

    def of(self, urn: str) -> Place | None:
        if not (kind := kind_of(urn)):
            return None
        platform, name, env = urns.dataset_key(urn) or map(urns.unescape, urns.components(urn))
        own_name = platform if env.upper() == "PROD" else f"{platform}_{env.lower()}"
        named, name = self._named_service(kind, platform, own_name, name)
        service_type = _SERVICE_TYPES[kind].get(platform, kind.custom_service_type)
        searched: tuple[str, ...] = ()
        if not named and own_name == platform and service_type != kind.custom_service_type:
            searched = (service_type, _ALSO_SERVED_BY.get(service_type, service_type))
        service = named or re.sub(r"[^\w-]", "_", own_name)
        if kind is not TABLE:
            return Place(kind, service, service_type, entity_name(name), searched)

        is_path = platform in _FILE_STORES
        *outer, table = name.split("/", 1) if is_path else name.split(".")
        schema = outer.pop() if outer else DEFAULT
        databases = [".".join(outer)] if outer else []
        if named and len(outer) > 1:  # the service stands for the platform instance
            databases.append(outer[-1])
        mapped = [
            self._databases[key] for d in databases if (key := d.casefold()) in self._databases
        ]
        return Place(
            kind,
            service,
            service_type,
            entity_name(table),
            searched,
            tuple(map(entity_name, mapped + databases)),
            entity_name(schema),
            any_service=bool(mapped) or self._config.search_across_services,
        )

    def _named_service(
        self, kind: Kind, platform: str, own_name: str, name: str
    ) -> tuple[str | None, str]:
        """The service that the recipe names, and `name` less the instance that it stands for."""
        instance, _, rest = name.partition(".")
        shares_platform = self._one_environment or own_name == platform
        for key in (own_name, platform) if shares_platform else (own_name,):
            if rest and (service := self._services.get(f"{key}.{instance}".casefold())):
                return service, rest
            if service := self._services.get(key.casefold()):
                return service, name
        return self._config.database_service if kind is TABLE and shares_platform else None, name
