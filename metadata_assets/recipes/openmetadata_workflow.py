"""OpenMetadata's dbt workflow file, read as a `dbt` recipe whose sink only enriches."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from metadata_assets.common.http import BaseUrl
from metadata_assets.common.options import Options
from metadata_assets.recipes.layout import Plugin, RecipeLayout, Schedule, SourcePlugin
from metadata_assets.recipes.variables import private_file

SOURCE_OPTIONS_AT = "source.sourceConfig.config"

Folded = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def is_workflow(document: dict[str, Any]) -> bool:
    source = document.get("source")
    return "workflowConfig" in document or (isinstance(source, dict) and "sourceConfig" in source)


def _refuse_managed_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        for item in value.values():
            _refuse_managed_secrets(item)
    elif isinstance(value, str) and value.startswith("secret:/"):
        raise ValueError(
            "OpenMetadata's secrets manager is not read. Write ${NAME} and export the value."
        )
    return value


Unmanaged = BeforeValidator(_refuse_managed_secrets)


class _DbtPipeline(Options):
    refused_options = {"includeMetrics": (False, "Remove it: metrics are not published.")}

    type: Annotated[Literal["dbt"], Folded] = Field("dbt", description="Always `DBT`.")
    # The dbt source knows these by the same names, and validates them.
    location: Annotated[Any, Unmanaged] = Field(
        alias="dbtConfigSource", description="Where the artifacts are."
    )
    databases: Any = Field(None, alias="databaseFilterPattern", description="Databases to read.")
    schemas: Any = Field(None, alias="schemaFilterPattern", description="Schemas to read.")
    tables: Any = Field(None, alias="tableFilterPattern", description="Tables to read.")
    tags: Any = Field(None, alias="tagFilterPattern", description="Tags to read.")
    timeout: Any = Field(None, alias="parsingTimeoutLimit", description="Seconds for one model.")
    stateful_ingestion: dict[str, Any] = Field(
        {}, description="Our own addition: the rules for removal."
    )

    include_tags: bool = Field(True, alias="includeTags", description="Apply tags.")
    update_descriptions: bool = Field(
        False, alias="dbtUpdateDescriptions", description="Replace descriptions."
    )
    update_owners: bool = Field(False, alias="dbtUpdateOwners", description="Replace owners.")
    dbt_classification: str = Field(
        "dbtTags", alias="dbtClassificationName", min_length=1, description="Holds dbt's tags."
    )
    search_across_services: bool = Field(
        False, alias="searchAcrossDatabases", description="Look in every database service."
    )
    override_lineage: bool = Field(
        False, alias="overrideLineage", description="Remove dbt lineage that dbt no longer has."
    )
    database_mapping: dict[str, str] = Field(
        {}, alias="catalogMapping", description="dbt's databases, by their names in OpenMetadata."
    )


_FOR_THE_SOURCE = {
    "location",
    "databases",
    "schemas",
    "tables",
    "tags",
    "timeout",
    "stateful_ingestion",
}


class _SourceConfig(Options):
    config: _DbtPipeline = Field(description="The dbt connector's options.")


class _Source(Options):
    ignored_options = frozenset({"serviceConnection"})

    type: Annotated[Literal["dbt"], Folded] = Field(description="Only dbt workflows are read.")
    service: str = Field(alias="serviceName", min_length=1, description="Holds the tables.")
    source_config: _SourceConfig = Field(alias="sourceConfig", description="What to read.")


class _Sink(Options):
    ignored_options = frozenset({"config"})

    type: Annotated[Literal["metadata-rest"], Folded] = Field(description="OpenMetadata's API.")


class _Security(Options):
    token: Annotated[SecretStr, Unmanaged] = Field(alias="jwtToken", description="A bot's JWT.")


class _Ssl(Options):
    authority: str | None = Field(None, alias="caCertificate", description="A CA, or its path.")
    certificate: str | None = Field(None, alias="sslCertificate", description="A client's own.")
    key: SecretStr | None = Field(None, alias="sslKey", description="Its private key.")


class _Server(Options):
    ignored_options = frozenset(
        """
        clusterName type authProvider enableVersionValidation storeServiceConnection limitRecords
        forceEntityOverwriting secretsManagerProvider secretsManagerLoader elasticsSearch
        includeTopics includeTables includeDashboards includePipelines includeMlModels includeUsers
        includeTeams includeGlossaryTerms includeTags includePolicy includeMessagingServices
        includeDatabaseServices includePipelineServices schemaFilterPattern tableFilterPattern
        databaseFilterPattern supportsDataInsightExtraction
        supportsElasticSearchReindexingExtraction
        """.split()  # noqa: SIM905
    )
    refused_options = {"apiVersion": ("v1", "Only v1 exists.")}

    address: BaseUrl = Field(alias="hostPort", description="The API's address.")
    security: _Security | None = Field(None, alias="securityConfig", description="The token.")
    verification: Annotated[Literal["no-ssl", "ignore", "validate"], Folded] = Field(
        "no-ssl", alias="verifySSL", description="Only `ignore` turns verification off."
    )
    ssl: _Ssl = Field(_Ssl(), alias="sslConfig", description="Certificates.")
    headers: dict[str, SecretStr] = Field({}, alias="extraHeaders", description="Sent each time.")

    def sink_options(self) -> dict[str, Any]:
        ssl, client = self.ssl, None
        if ssl.certificate and ssl.key:
            client = [_as_path(ssl.certificate), _as_path(ssl.key.get_secret_value())]
        return {
            "server": self.address,
            "token": self.security and self.security.token,
            "extra_headers": self.headers,
            "disable_ssl_verification": self.verification == "ignore",
            "ca_certificate_path": ssl.authority and _as_path(ssl.authority),
            "client_certificate_path": client and client[0],
            "client_key_path": client and client[1],
        }


def _as_path(pem_or_path: str) -> str:
    return private_file(pem_or_path).name if "-----BEGIN" in pem_or_path else pem_or_path


class _WorkflowConfig(Options):
    ignored_options = frozenset({"loggerLevel", "raiseOnError", "successThreshold", "config"})

    server: _Server = Field(alias="openMetadataServerConfig", description="Where to publish.")


class Workflow(Options):
    ignored_options = frozenset(
        {"ingestionPipelineFQN", "pipelineRunId", "enableStreamableLogs", "ingestionRunnerName"}
        | {"processor", "stage", "bulkSink"}  # steps that a dbt workflow never runs
    )

    source: _Source = Field(description="What to read.")
    sink: _Sink | None = Field(None, description="Always OpenMetadata.")
    workflow_config: _WorkflowConfig = Field(alias="workflowConfig", description="The server.")
    pipeline_name: str | None = Field(None, min_length=1, description="Names the recipe's state.")
    schedule: Schedule | None = Field(None, description="Run on a schedule instead of a sensor.")

    @model_validator(mode="before")
    @classmethod
    def _is_for_dbt(cls, document: Any) -> Any:
        """Said once, in place of a complaint about each of another connector's options."""
        source = document.get("source")
        kind = source.get("type", "dbt") if isinstance(source, dict) else "dbt"
        if str(kind).strip().lower() != "dbt":
            raise ValueError(
                f"source.type: of OpenMetadata's workflows only 'dbt' is read, not '{kind}'. Keep "
                "running this one with `metadata ingest`, and give a dbtConfigSource its own file."
            )
        return document

    def as_recipe(self) -> RecipeLayout:
        options = self.source.source_config.config
        source = options.model_dump(include={*_FOR_THE_SOURCE, "include_tags"}, by_alias=True)
        source["convert_urns_to_lowercase"] = False  # case can tell two tables apart
        source["stateful_ingestion"] = {"enabled": True, **options.stateful_ingestion}
        sink = options.model_dump(exclude={*_FOR_THE_SOURCE, "type"})
        sink |= self.workflow_config.server.sink_options()
        sink |= {"database_service": self.source.service, "create_missing": False}
        return RecipeLayout(
            pipeline_name=self.pipeline_name,
            source=SourcePlugin(type="dbt", config=source),
            sink=Plugin(type="openmetadata", config=sink),
            schedule=self.schedule,
        )
