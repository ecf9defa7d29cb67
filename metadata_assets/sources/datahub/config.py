"""Options of the `datahub` source."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    SecretStr,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from metadata_assets.common.kafka import KafkaConnection
from metadata_assets.common.options import (
    AllowDeny,
    InputPath,
    OneOrMany,
    Options,
    StatefulIngestion,
)
from metadata_assets.sources.base import SourceConfig

# Entity types and aspects that hold credentials, or mean something only to their own instance.
InstanceData = Literal[
    "corpUserCredentials",
    "dataHubAccessToken",
    "dataHubConnection",
    "dataHubExecutionRequest",
    "dataHubIngestionSource",
    "dataHubSecret",
    "dataHubStepState",
    "dataHubUpgrade",
    "datahubIngestionCheckpoint",
    "datahubIngestionRunSummary",
    "globalSettings",
    "inviteToken",
]

# The driver that we install for each kind of database. SQLAlchemy's defaults are others.
_DRIVERS = {
    "mariadb": "mariadb+pymysql",
    "mysql": "mysql+pymysql",
    "postgres": "postgresql+psycopg2",
    "postgresql": "postgresql+psycopg2",
    "sqlite": "sqlite",
}


class DatabaseConnection(Options):
    ignored_options = frozenset({"database_alias"})

    scheme: str | None = Field(None, description="`mysql+pymysql` or `postgresql+psycopg2`.")
    host_port: str | None = Field(None, description="Host and port, such as `db.internal:3306`.")
    username: str | None = Field(None, description="A user who may select from the table.")
    password: SecretStr | None = Field(None, description="That user's password.")
    database: str | None = Field(None, description="The database that holds the table.")
    sqlalchemy_uri: SecretStr | None = Field(
        None, description="A whole SQLAlchemy URL, used instead of the options above."
    )
    options: dict[str, Any] = Field(
        {}, description="Arguments for SQLAlchemy's `create_engine`, such as `connect_args`."
    )

    @field_validator("sqlalchemy_uri")
    @classmethod
    def _locate_sqlite_file(cls, uri: SecretStr, info: ValidationInfo) -> SecretStr:
        scheme, separator, path = uri.get_secret_value().partition(":///")
        if not (scheme.startswith("sqlite") and path):
            return uri
        located = TypeAdapter(InputPath).validate_python(path, context=info.context)
        return SecretStr(scheme + separator + located)

    @model_validator(mode="after")
    def _names_a_database(self) -> Self:
        if not (self.sqlalchemy_uri or (self.scheme and self.host_port)):
            raise ValueError("give scheme and host_port, or sqlalchemy_uri")
        self.url()
        return self

    def url(self) -> URL:
        try:
            url = self._typed_url()
        except (ArgumentError, ValueError):
            raise ValueError(
                "sqlalchemy_uri must look like scheme://user:password@host:port/database"
                if self.sqlalchemy_uri
                else "scheme must look like mysql+pymysql, and host_port like db.internal:3306"
            ) from None
        if "@" in (url.host or ""):  # the rest of a password, which errors would show as a host
            raise ValueError("write an @ in the password of sqlalchemy_uri as %40")
        scheme = url.drivername.lower()
        if scheme.partition("+")[0] not in _DRIVERS:
            raise ValueError("the scheme must be mysql+pymysql, postgresql+psycopg2 or sqlite")
        return url.set(drivername=_DRIVERS.get(scheme, scheme))

    def _typed_url(self) -> URL:
        if self.sqlalchemy_uri:
            return make_url(self.sqlalchemy_uri.get_secret_value().strip())
        password = self.password.get_secret_value() if self.password else None
        address = make_url(f"{self.scheme}://{self.host_port}")
        return address.set(username=self.username, password=password, database=self.database)


class MigrationState(StatefulIngestion):
    remove_stale_metadata: bool = Field(
        False, description="Soft-delete entities that were hard-deleted at the source."
    )


class DataHubSourceConfig(SourceConfig):
    ignored_options = frozenset({"structured_properties_template_cache_invalidation_interval"})

    database_connection: DatabaseConnection | None = Field(
        None, description="The database that holds the versioned aspects."
    )
    database_table_name: str = Field(
        "metadata_aspect_v2", min_length=1, description="The table of versioned aspects."
    )
    database_query_batch_size: int = Field(
        10_000, gt=0, description="The most rows to take from the database at a time."
    )
    query_timeout: int | None = Field(None, ge=0, description="Seconds allowed for each query.")
    pull_from_datahub_api: bool = Field(
        False, description="Read through `datahub_api` when there is no `database_connection`."
    )
    max_workers: int = Field(8, gt=0, description="Concurrent requests to `datahub_api`.")
    kafka_connection: KafkaConnection | None = Field(
        None, description="The Kafka cluster that holds the timeseries aspects."
    )
    kafka_topic_name: str = Field(
        "MetadataChangeLog_Timeseries_v1", description="The topic of timeseries changes."
    )

    urn_pattern: AllowDeny = Field(AllowDeny(), description="Which entities to copy, by URN.")
    exclude_aspects: Annotated[list[str], OneOrMany] = Field(
        ["testResults"], description="Names of aspects to leave out."
    )
    include_instance_data: Annotated[list[InstanceData], OneOrMany] = Field(
        [], description="Kinds of credentials and instance plumbing to copy. None is by default."
    )
    include_soft_deleted_entities: bool = Field(
        True, description="Copy entities that are soft-deleted at the source."
    )
    include_all_versions: bool = Field(
        False, description="Replay each aspect's history, oldest first. Needs the database."
    )
    drop_duplicate_schema_fields: bool = Field(
        False, description="Keep only the first of a schema's fields that share a path."
    )
    preserve_system_metadata: bool = Field(True, description="Copy each aspect's system metadata.")

    stateful_ingestion: MigrationState = Field(
        MigrationState(), description="What is remembered between runs, and stale removal."
    )
    reconcile_interval_hours: float = Field(
        24,
        ge=0,
        description="How often the whole table is read to find rollbacks and hard deletes. "
        "0 does it in every run.",
    )
    commit_state_interval: int | None = Field(
        None, ge=0, description="The most aspects that may be sent twice after a crash."
    )
    commit_with_parse_errors: bool = Field(
        False, description="Skip unreadable rows with a warning, and do not retry them."
    )

    @model_validator(mode="after")
    def _has_something_to_read(self) -> Self:
        reads_aspects = self.database_connection or self.pull_from_datahub_api
        if not (reads_aspects or self.kafka_connection):
            raise ValueError("give database_connection, kafka_connection or pull_from_datahub_api")
        if not (reads_aspects or self.include_soft_deleted_entities):
            raise ValueError(
                "include_soft_deleted_entities: false needs database_connection or "
                "pull_from_datahub_api, to learn which entities are deleted"
            )
        if self.include_all_versions and reads_aspects and not self.database_connection:
            raise ValueError("include_all_versions needs database_connection")
        return self
