"""Options of the `openmetadata` sink."""

from pydantic import Field, SecretStr, field_validator

from metadata_assets.common.http import BaseUrl
from metadata_assets.common.tls_options import TlsOptions


class OpenMetadataConfig(TlsOptions):
    server: BaseUrl = Field(description="The API's address, such as `http://localhost:8585/api`.")
    token: SecretStr | None = Field(None, description="A bot's JWT.")
    extra_headers: dict[str, SecretStr] = Field({}, description="Headers for every request.")
    timeout_sec: float = Field(60, gt=0, description="How long to wait for each reply.")
    retry_max_times: int = Field(4, ge=0, le=20, description="Retries of a failed request.")
    max_threads: int = Field(16, ge=1, le=128, description="Requests in flight at once.")

    services: dict[str, str] = Field(
        {}, description="The service for each platform, or for `platform.instance`."
    )
    database_service: str | None = Field(
        None, description="The service for tables of any platform that `services` leaves out."
    )
    create_missing: bool = Field(
        True,
        description="Create services, tables, topics and pipelines that are missing. "
        "If false, only enrich those that exist.",
    )
    search_across_services: bool = Field(
        False, description="Look in every database service for a table that its own lacks."
    )
    database_mapping: dict[str, str] = Field(
        {}, description="The name in OpenMetadata of a database that the source calls otherwise."
    )

    update_descriptions: bool = Field(
        False, description="Replace descriptions that others wrote. Not for dbt sources."
    )
    update_owners: bool = Field(
        False, description="Replace owners that others set. Not for dbt sources."
    )
    include_tags: bool = Field(True, description="Apply tags. Tiers and terms are always applied.")
    dbt_classification: str = Field(
        "dbtTags", min_length=1, description="The classification that holds dbt's tags."
    )
    override_lineage: bool = Field(
        False, description="Remove dbt lineage that another tool wrote and dbt no longer has."
    )

    @field_validator("server")
    @classmethod
    def _api_root(cls, server: str) -> str:
        """People paste the UI's address, or the API's with its version."""
        return server.removesuffix("/v1").removesuffix("/api") + "/api"

    def selection(self) -> str:
        """The options that shape what is written, which are those from `services` on."""
        names = list(type(self).model_fields)
        return self.model_dump_json(include=set(names[names.index("services") :]))
