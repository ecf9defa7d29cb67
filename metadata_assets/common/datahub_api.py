"""How to reach a DataHub server: the `datahub_api` section, and the base of the REST sink."""

from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from metadata_assets.common.http import RETRY_STATUSES, BaseUrl, HttpClient, bearer
from metadata_assets.common.tls_options import TlsOptions


class DataHubApi(TlsOptions):
    ignored_options = frozenset(
        {
            "client_mode",
            "datahub_component",
            "default_emit_mode",
            "openapi_ingestion",
            "pool_connections",
            "pool_maxsize",
            "respect_mcp_sync_marker",
            "server_config_refresh_interval",
            "tcp_keepalive",
        }
    )
    refused_options = {"auth": (None, "Give an access token in `token` instead.")}

    server: BaseUrl = Field("http://localhost:8080", description="URL of the metadata service.")
    token: SecretStr | None = Field(None, description="Personal access token.")
    timeout_sec: float = Field(30, gt=0, description="How long to wait for each reply.")
    retry_status_codes: list[int] = Field(list(RETRY_STATUSES), description="Statuses to retry.")
    retry_max_times: int = Field(4, ge=0, description="Retries for each request.")
    extra_headers: dict[str, SecretStr] = Field({}, description="Sent with every request.")

    @field_validator("server")
    @classmethod
    def _complete_cloud_address(cls, server: str) -> str:
        """Recipes may name only the site of DataHub Cloud, as DataHub's own client allows."""
        parts = urlsplit(server)
        if (parts.hostname or "").endswith(".acryl.io") and parts.path in ("", "/api/gms"):
            return f"https://{parts.hostname}/gms"
        return server

    def connect(self, connections: int = 10) -> HttpClient:
        headers = {"X-RestLi-Protocol-Version": "2.0.0"}
        if self.token:
            headers |= bearer(self.token.get_secret_value())
        headers |= {name: value.get_secret_value() for name, value in self.extra_headers.items()}
        return HttpClient(
            self.server,
            credentials=lambda: headers,
            tls=self.tls,
            timeout_seconds=self.timeout_sec,
            retries=self.retry_max_times,
            retry_statuses=self.retry_status_codes,
            connections=connections,
        )
