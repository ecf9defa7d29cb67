"""Options of the `dbt` and `dbt-cloud` sources."""

from typing import Annotated, Literal, Self
from urllib.parse import quote

from pydantic import Field, SecretStr, field_validator, model_validator

from metadata_assets.common.http import BaseUrl, public_url
from metadata_assets.common.options import (
    AllowDeny,
    Env,
    InputPath,
    OneOrMany,
    Options,
    Regex,
    WriteSemantics,
)
from metadata_assets.sources.base import SourceConfig
from metadata_assets.sources.dbt.filters import (
    EntitiesEnabled,
    FilterPattern,
    MaterializedNodePattern,
)
from metadata_assets.sources.dbt.locations.blocks import ConfigSource
from metadata_assets.sources.dbt.locations.connections import (
    AutoDiscovery,
    AwsConnection,
    GcsConnection,
)
from metadata_assets.sources.dbt.meta_rules import Rule

Rules = dict[str, Rule]


class GitInfo(Options):
    ignored_options = frozenset({"base_url"})

    repo: str = Field(description="The repository's URL, or `owner/name` on GitHub.")
    branch: str = Field("main", description="A branch or commit.")
    url_subdir: str = Field("", description="The dbt project's folder in the repository.")
    url_template: str | None = Field(
        None, description="Such as `{repo_url}/blob/{branch}/{file_path}`, for other hosts."
    )

    @field_validator("repo")
    @classmethod
    def _as_url(cls, repo: str) -> str:
        repo = repo.rstrip("/")
        if "://" not in repo:
            repo = f"https://github.com/{repo}" if repo.count("/") == 1 else f"https://{repo}"
        return public_url(repo)  # a URL for cloning can hold a token

    def file_url(self, file_path: str) -> str:
        path = "/".join(filter(None, [self.url_subdir.strip("/"), file_path.replace("\\", "/")]))
        blob = "-/blob" if "gitlab" in self.repo else "blob"
        url = self.url_template or f"{{repo_url}}/{blob}/{{branch}}/{{file_path}}"
        url = url.replace("{repo_url}", self.repo).replace("{branch}", self.branch)
        return url.replace("{file_path}", quote(path))


class DbtOptions(SourceConfig):
    """What to make of a project, wherever its artifacts are."""

    ignored_options = frozenset({"artifact_read_concurrency", "use_compiled_code"})
    refused_options = {
        # DataHub itself no longer takes these.
        "delete_tests_as_datasets": (False, "Tests are assertions. Remove the option."),
        "disable_dbt_node_creation": (False, "Each node is a dataset. Remove the option."),
        "load_schemas": (True, "Columns are always read. Remove the option."),
        "node_type_pattern": (None, "Choose kinds of node with entities_enabled."),
    }

    target_platform: str | None = Field(
        None,
        description="The warehouse's DataHub platform, such as `snowflake`. "
        "With `dbtConfigSource` it defaults to the manifest's adapter.",
    )
    target_platform_instance: str | None = Field(None, description="The warehouse's instance.")
    platform_instance: str | None = Field(None, description="The instance in dbt URNs.")
    env: Env = Field("PROD", description="The environment in dataset URNs.")
    convert_urns_to_lowercase: bool = Field(True, description="Lower-case dataset names.")
    convert_column_urns_to_lowercase: bool | None = Field(
        None, description="Lower-case column names. By default, only on Snowflake."
    )
    use_identifiers: bool = Field(False, description="Name dbt sources by their `identifier`.")
    include_database_name: bool = Field(True, description="Put the database in dataset names.")
    include_env_in_assertion_guid: bool = Field(
        False, description="Give each environment other than PROD its own assertions."
    )

    entities_enabled: EntitiesEnabled = Field(EntitiesEnabled(), description="What to emit.")
    node_name_pattern: AllowDeny = Field(AllowDeny(), description="Filters by dbt's unique id.")
    materialized_node_pattern: MaterializedNodePattern = Field(
        MaterializedNodePattern(), description="Filters by place in the warehouse."
    )
    database_filter: FilterPattern = Field(
        FilterPattern(), alias="databaseFilterPattern", description="Filters by database name."
    )
    schema_filter: FilterPattern = Field(
        FilterPattern(), alias="schemaFilterPattern", description="Filters by schema name."
    )
    table_filter: FilterPattern = Field(
        FilterPattern(), alias="tableFilterPattern", description="Filters by table name."
    )
    only_include_if_in_catalog: bool = Field(
        False, description="Leave out tables that `catalog.json` does not list."
    )
    drop_duplicate_sources: bool = Field(
        True, description="Lead lineage to the model, where a source names a model's table."
    )

    write_semantics: WriteSemantics = Field(
        "PATCH", description="PATCH keeps what people added. OVERRIDE replaces whole aspects."
    )
    include_tags: bool = Field(True, alias="includeTags", description="Emit dbt's tags.")
    tag_filter: FilterPattern = Field(
        FilterPattern(), alias="tagFilterPattern", description="Filters dbt's tags by name."
    )
    tag_prefix: str = Field("dbt:", description="Put before each tag's name.")
    enable_owner_extraction: bool = Field(True, description="Emit owners.")
    owner_extraction_pattern: Regex | None = Field(
        None, description="Its group named `owner` picks the owner out of `meta.owner`."
    )
    strip_user_ids_from_email: bool = Field(False, description="Cut owners' names at the `@`.")
    enable_meta_mapping: bool = Field(True, description="Apply the rules and `meta.datahub`.")
    meta_mapping: Rules = Field({}, description="Rules by key of a node's `meta`.")
    column_meta_mapping: Rules = Field({}, description="Rules by key of a column's `meta`.")
    enable_query_tag_mapping: bool = Field(True, description="Apply `query_tag_mapping`.")
    query_tag_mapping: Rules = Field({}, description="Rules by key of a JSON `query_tag`.")
    max_queries_per_model: int = Field(
        100, ge=0, description="The most `meta.queries` to emit for a model. 0 means all."
    )

    include_compiled_code: bool = Field(True, description="Emit compiled SQL beside raw SQL.")
    infer_dbt_schemas: bool = Field(True, description="Find columns in SQL, without a catalog.")
    include_column_lineage: bool = Field(True, description="Trace columns through compiled SQL.")
    parsing_timeout_seconds: float = Field(
        60, gt=0, le=86_400, alias="parsingTimeoutLimit", description="The limit for one model."
    )
    prefer_sql_parser_lineage: bool = Field(
        False, description="Also link tables that SQL names without `ref` or `source`."
    )
    skip_sources_in_lineage: bool = Field(
        False, description="Link models straight to the warehouse tables behind their sources."
    )
    skip_missing_upstreams_in_lineage: bool = Field(
        False, description="Leave out upstream tables that DataHub does not have."
    )
    incremental_lineage: bool = Field(
        True, description="Add to a warehouse table's lineage, even under OVERRIDE."
    )
    dbt_is_primary_sibling: bool = Field(
        True, description="Show the dbt dataset first, and its warehouse table second."
    )
    emit_target_platform_instance_aspects: bool = Field(
        True, description="Put warehouse tables in `target_platform_instance`."
    )
    emit_target_platform_display_name: bool = Field(
        True, description="Name the tables in that instance that have no name in DataHub."
    )

    test_warnings_are_errors: bool = Field(False, description="Count `warn` as a failure.")
    only_emit_latest_test_result: bool = Field(True, description="Emit one result for each test.")
    ingest_contracts: bool = Field(False, description="Emit enforced contracts as data contracts.")
    ingest_column_constraints_as_assertions: bool = Field(
        True, description="Make an assertion of each constraint in such a contract."
    )
    contract_test_tag: str = Field("contract", description="Tests with this tag join a contract.")
    replace_existing_contracts_with_dbt: bool = Field(
        False, description="Replace a data contract that did not come from dbt."
    )
    emit_semantic_model_entities: bool | None = Field(
        None,
        description="True writes `metric` and `semanticModel` entities, which need a server that "
        "has them. Unset, metrics are datasets. False leaves metrics out.",
    )
    semantic_model_project_name: str | None = Field(
        None, description="Replaces the project's name in `metric` and `semanticModel` URNs."
    )

    @field_validator("target_platform")
    @classmethod
    def _is_a_warehouse(cls, platform: str) -> str:
        if platform.strip().lower() in ("dbt", ""):
            raise ValueError("name the warehouse that dbt builds in, such as postgres.")
        return platform.strip()

    @field_validator("owner_extraction_pattern")
    @classmethod
    def _names_the_owner(cls, pattern: str) -> str:
        if pattern and "(?P<owner>" not in pattern:
            raise ValueError("needs a group named owner, such as (?P<owner>.*)")
        return pattern

    @property
    def places_tables(self) -> bool:
        return bool(self.target_platform_instance and self.emit_target_platform_instance_aspects)

    @property
    def links_tables_in_sql(self) -> bool:
        return self.prefer_sql_parser_lineage

    def node_url(self, unique_id: str, file_path: str | None) -> str | None:
        """Where a person can look at the node."""
        raise NotImplementedError


class DbtConfig(DbtOptions):
    renamed_options = {
        "github_info": "git_info",
        "run_results_path": "run_results_paths",
        "test_results_path": "run_results_paths",
    }

    manifest_path: InputPath | None = Field(
        None,
        description="A path, or an http(s), s3 or gs URL. A glob finds several projects, each "
        "with the artifacts beside its manifest and its own name as `platform_instance`.",
    )
    catalog_path: InputPath | None = Field(None, description="`catalog.json`, for column types.")
    sources_path: InputPath | None = Field(None, description="`sources.json`, for freshness.")
    run_results_paths: Annotated[list[InputPath], OneOrMany] = Field(
        [], description="Files or globs of run results, for test results and timings."
    )
    aws_connection: AwsConnection = Field(AwsConnection(), description="For s3:// URLs.")
    gcs_connection: GcsConnection | None = Field(None, description="For gs:// URLs.")
    config_source: ConfigSource | None = Field(
        None, alias="dbtConfigSource", description="OpenMetadata's block, in place of the paths."
    )
    git_info: GitInfo | None = Field(None, description="Links each dataset to its file.")

    @model_validator(mode="after")
    def _names_one_location(self) -> Self:
        paths = [self.manifest_path, self.catalog_path, self.sources_path, *self.run_results_paths]
        if self.config_source:
            if any(paths):
                raise ValueError("give either dbtConfigSource or manifest_path and its siblings.")
        elif not self.manifest_path:
            raise ValueError("manifest_path is required. Point it at dbt's target/manifest.json.")
        elif not self.target_platform:
            raise ValueError("target_platform is required. Name the warehouse, such as postgres.")
        if not self.gcs_connection and any(path and path.startswith("gs://") for path in paths):
            raise ValueError("a gs:// path needs gcs_connection, with an HMAC key. Add it.")
        return self

    @property
    def links_tables_in_sql(self) -> bool:
        """OpenMetadata always does."""
        chosen = "prefer_sql_parser_lineage" in self.model_fields_set
        return self.prefer_sql_parser_lineage if chosen else self.config_source is not None

    def node_url(self, unique_id: str, file_path: str | None) -> str | None:
        return self.git_info.file_url(file_path) if self.git_info and file_path else None


class DbtCloudConfig(DbtOptions):
    # These serve the Discovery API, which is not used.
    ignored_options = DbtOptions.ignored_options | {"metadata_endpoint", "environment_id"}

    target_platform: str = Field(description="The warehouse's platform, such as `snowflake`.")
    access_url: BaseUrl = Field("https://cloud.getdbt.com", description="The address of the UI.")
    token: SecretStr = Field(description="A token that can read runs and their artifacts.")
    account_id: int = Field(description="The number after `/deploy/` in the UI's address.")
    project_id: int | None = Field(None, description="Read only this project's runs.")
    job_id: int | None = Field(None, description="Read only this job's runs.")
    run_id: int | None = Field(None, description="Read this run instead of the newest.")
    auto_discovery: AutoDiscovery = Field(AutoDiscovery(), description="Find production jobs.")
    external_url_mode: Literal["explore", "ide"] = Field(
        "explore", description="Where a dataset's link to dbt Cloud leads."
    )

    @model_validator(mode="after")
    def _can_discover(self) -> Self:
        if self.auto_discovery.enabled and self.project_id is None:
            raise ValueError("auto_discovery needs project_id. Add it.")
        return self

    def node_url(self, unique_id: str, file_path: str | None) -> str | None:
        if self.project_id is None:
            return None
        project = f"{self.account_id}/projects/{self.project_id}"
        if self.external_url_mode == "ide":
            return f"{self.access_url}/develop/{project}"
        details = f"environments/production/details/{quote(unique_id)}"
        return f"{self.access_url}/explore/{project}/{details}"
