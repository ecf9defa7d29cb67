"""The options of a `pulsar` recipe."""

from fnmatch import fnmatchcase
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, model_validator

from metadata_assets.common.http import BaseUrl
from metadata_assets.common.options import AllowDeny, Env, InputPath, OneOrMany
from metadata_assets.sources.base import SourceConfig
from metadata_assets.sources.pulsar.topics import Topic


class PulsarConfig(SourceConfig):
    web_service_url: BaseUrl = Field(
        "http://localhost:8080", description="The HTTP address of a broker or a proxy."
    )
    timeout: float = Field(5, gt=0, description="Seconds to wait for each admin call.")
    allowed_hosts: Annotated[list[str], OneOrMany] = Field(
        [],
        description="Other hosts that may receive credentials: brokers that a call is redirected "
        "to, and the OAuth2 token endpoint. Each is a name or name:port, and `*` matches anything.",
    )
    max_concurrent_requests: int = Field(
        16, ge=1, le=256, description="How many admin calls are under way at once."
    )
    sensor_requests_per_tick: int = Field(
        1000, ge=10, description="How many admin calls the sensor makes every 30 seconds."
    )

    token: SecretStr | None = Field(None, description="A JWT, for token authentication.")
    issuer_url: BaseUrl | None = Field(None, description="The OAuth2 authorization server.")
    client_id: str | None = Field(None, description="The OAuth2 client's ID.")
    client_secret: SecretStr | None = Field(None, description="The OAuth2 client's secret.")
    audience: str | None = Field(None, description="The audience to request OAuth2 tokens for.")
    scope: str | None = Field(None, description="The scopes to request, separated by spaces.")
    oid_config: dict[str, Any] = Field(
        {}, description="Set `token_endpoint` here if the issuer has no discovery document."
    )
    verify_ssl: bool | InputPath = Field(
        True,
        union_mode="left_to_right",
        description="Whether to verify TLS certificates, or the path of a CA bundle.",
    )
    client_certificate_path: InputPath | None = Field(
        None, description="A PEM certificate, for TLS authentication."
    )
    client_key_path: InputPath | None = Field(
        None, description="Its unencrypted PEM key, unless the certificate's file holds it."
    )

    tenants: Annotated[list[str], OneOrMany] = Field(
        [], description="The tenants to read. Empty lists them all, which needs a superuser."
    )
    tenant_patterns: AllowDeny = Field(
        AllowDeny(deny=["pulsar$"]), description="Tenants to read, by name."
    )
    namespace_patterns: AllowDeny = Field(
        AllowDeny(deny=["public/functions$"]), description="Namespaces, as tenant/namespace."
    )
    topic_patterns: AllowDeny = Field(
        AllowDeny(deny=[".*/__[^/]*$"]),
        description="Topics, as persistent://tenant/namespace/topic.",
    )
    exclude_individual_partitions: bool = Field(
        True, description="Turn off to get a dataset for each partition as well."
    )

    env: Env = Field("PROD", description="The environment in each URN.")
    platform_instance: str | None = Field(None, description="This cluster's name in each URN.")
    domain: dict[str, AllowDeny] = Field(
        {}, description="For each domain's ID or URN, its topics. The last match wins."
    )

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if self.token and self.issuer_url:
            raise ValueError("set either token or issuer_url, not both")
        if self.issuer_url and not (self.client_id and self.client_secret):
            raise ValueError("issuer_url needs client_id and client_secret")
        if self.client_key_path and not self.client_certificate_path:
            raise ValueError("client_key_path needs client_certificate_path")
        return self

    def allows_host(self, url: str, named_url: str) -> bool:
        """Whether credentials that the recipe meant for `named_url` may go to `url`."""
        parts = urlsplit(url)
        spellings = (parts.hostname or "", f"{parts.hostname}:{parts.port}")
        return parts.hostname == urlsplit(named_url).hostname or any(
            fnmatchcase(spelling, pattern.lower())
            for pattern in self.allowed_hosts
            for spelling in spellings
        )

    def allows_tenant(self, tenant: str) -> bool:
        return (not self.tenants or tenant in self.tenants) and self.tenant_patterns.allows(tenant)

    def allows_topic(self, topic: Topic) -> bool:
        return (
            self.allows_tenant(topic.tenant)
            and self.namespace_patterns.allows(topic.namespace)
            and self.topic_patterns.allows(topic.name)
            and not topic.is_system
        )
