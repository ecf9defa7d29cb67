"""A Confluent-style schema registry, such as the one built into DataHub, and its wire format."""

import struct
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import quote

import msgspec
from pydantic import Field, SecretStr, model_validator

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import (
    BaseUrl,
    Headers,
    HttpClient,
    Tls,
    UnreachableError,
    basic,
    bearer,
    public_url,
)
from metadata_assets.common.oauth import ClientCredentials
from metadata_assets.common.options import AnyCase, InputPath, Options

# What precedes the Avro body of every message: a zero, then the id of the writer's schema.
FRAME = struct.Struct(">BI")

_CHECK_THE_URL = (
    "Check schema_registry_url. The registry built into DataHub is at "
    "http://<metadata service>:8080/schema-registry/api."
)


class RegistryConfig(Options):
    ignored_options = frozenset(
        {
            "basic.auth.credentials.source",
            "cache.capacity",
            "cache.latest.ttl.sec",
            "retries.max.wait.ms",
            "retries.wait.ms",
        }
    )
    refused_options = {
        "bearer.auth.custom.provider.config": (None, "Use bearer.auth.token or OAUTHBEARER."),
        "bearer.auth.custom.provider.function": (None, "Use bearer.auth.token or OAUTHBEARER."),
        "bearer.auth.issuer.endpoint.query": (None, "Use bearer.auth.token or OAUTHBEARER."),
        "proxy": (None, "Set HTTPS_PROXY in the environment instead."),
        "ssl.key.password": (None, "Give ssl.key.location a key that is not encrypted."),
        "url": (None, "Put it in schema_registry_url."),
    }

    user_info: SecretStr | None = Field(
        None, alias="basic.auth.user.info", description="Credentials as user:password."
    )
    bearer_source: Annotated[Literal["STATIC_TOKEN", "OAUTHBEARER"], AnyCase] = Field(
        "STATIC_TOKEN", alias="bearer.auth.credentials.source", description="Where tokens are from."
    )
    token: SecretStr | None = Field(None, alias="bearer.auth.token", description="A fixed token.")
    issuer_url: BaseUrl | None = Field(
        None, alias="bearer.auth.issuer.endpoint.url", description="OAuth token endpoint."
    )
    client_id: str = Field("", alias="bearer.auth.client.id", description="OAuth client.")
    client_secret: SecretStr = Field(
        SecretStr(""), alias="bearer.auth.client.secret", description="Its secret."
    )
    scope: str | None = Field(None, alias="bearer.auth.scope", description="OAuth scope.")
    logical_cluster: str | None = Field(
        None, alias="bearer.auth.logical.cluster", description="Confluent Cloud registry id."
    )
    identity_pool: str | None = Field(
        None, alias="bearer.auth.identity.pool.id", description="Confluent Cloud identity pool."
    )
    ca_path: InputPath | None = Field(
        None, alias="ssl.ca.location", description="CA bundle to trust."
    )
    certificate_path: InputPath | None = Field(
        None, alias="ssl.certificate.location", description="Client certificate."
    )
    key_path: InputPath | None = Field(
        None, alias="ssl.key.location", description="Its key, if in a separate file."
    )
    timeout: float | None = Field(
        None, gt=0, description="Seconds to wait for a reply. By default client_timeout_seconds."
    )
    retries: int = Field(4, ge=0, alias="max.retries", description="Retries for each request.")

    @model_validator(mode="after")
    def _oauth_has_an_issuer(self) -> Self:
        if self.bearer_source == "OAUTHBEARER" and not self.issuer_url:
            raise ValueError("OAUTHBEARER needs bearer.auth.issuer.endpoint.url")
        return self

    def connect(self, url: str, timeout_seconds: float) -> HttpClient:
        authorization = self._authorization()
        routing = {
            "target-sr-cluster": self.logical_cluster,
            "Confluent-Identity-Pool-Id": self.identity_pool,
        }
        headers = {name: value for name, value in routing.items() if value}
        return HttpClient(
            url,
            credentials=lambda: {**headers, **authorization()},
            tls=Tls(self.ca_path or True, self.certificate_path, self.key_path),
            timeout_seconds=self.timeout or timeout_seconds,
            retries=self.retries,
        )

    def _authorization(self) -> Callable[[], Headers]:
        if self.bearer_source == "OAUTHBEARER" and self.issuer_url:
            secret = self.client_secret.get_secret_value()
            form = {"client_id": self.client_id, "client_secret": secret}
            scope = {"scope": self.scope} if self.scope else {}
            return ClientCredentials(HttpClient(self.issuer_url), form | scope)
        headers: Headers = {}
        if self.token:
            headers = bearer(self.token.get_secret_value())
        elif self.user_info:
            headers = basic(self.user_info.get_secret_value().strip())
        return lambda: headers


class Schema(NamedTuple):
    id: int
    avro: Any  # parsed by fastavro


class UnusableSchemaError(IngestError):
    """The registry is in order, but has no Avro schema under some id or subject."""


class _Entry(msgspec.Struct):
    schema: str
    id: int = 0  # only a subject's entry has one


class SchemaRegistry:
    """The schemas of one topic's values."""

    def __init__(self, client: HttpClient, topic: str) -> None:
        self.address = public_url(client.base_url)
        self._client = client
        self._subject = f"{topic}-value"
        self._by_id: dict[int, _Entry | None] = {}

    def latest(self) -> Schema:
        entry = self._get(f"/subjects/{quote(self._subject, safe='')}/versions/latest")
        if entry is None:
            raise IngestError(
                f"The schema registry at {self.address} has no subject {self._subject}. "
                f"Check the topic's name. {_CHECK_THE_URL}"
            )
        return Schema(entry.id, self._parse(entry, self._subject))

    def by_id(self, schema_id: int) -> Schema:
        if schema_id not in self._by_id:
            entry = self._get(f"/schemas/ids/{schema_id}")
            if entry is None and not any(self._by_id.values()):
                self.latest()  # a wrong URL answers 404 too, and is no fault of the message
            self._by_id[schema_id] = entry
        if entry := self._by_id[schema_id]:
            return Schema(schema_id, self._parse(entry, f"schema {schema_id}"))
        raise UnusableSchemaError(f"the registry at {self.address} has no schema {schema_id}")

    def _get(self, path: str) -> _Entry | None:
        try:
            response = self._client.request("GET", path)
        except UnreachableError as error:
            raise IngestError(f"No schema registry at {error} {_CHECK_THE_URL}") from None
        status = response.status_code
        if status == 404:
            return None
        if status in (401, 403):
            raise IngestError(
                f"The schema registry at {self.address} refused us (HTTP {status}). "
                "Check the credentials in schema_registry_config."
            )
        try:
            return msgspec.json.decode(response.content, type=_Entry)
        except msgspec.DecodeError:
            raise IngestError(
                f"The schema registry at {self.address} gave no schema (HTTP {status}). "
                f"Check that it is up. {_CHECK_THE_URL}"
            ) from None

    def _parse(self, entry: _Entry, name: str) -> Any:
        import fastavro

        try:
            return fastavro.parse_schema(msgspec.json.decode(entry.schema))
        except Exception:  # fastavro's errors have no common base
            raise UnusableSchemaError(f"{name} at {self.address} is no Avro schema") from None
