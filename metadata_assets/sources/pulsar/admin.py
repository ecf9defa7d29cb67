"""The calls that we make to Pulsar's admin API. All are reads.

The call for all versions of a schema is not one of them: on a storage error it deletes them.
"""

from contextlib import suppress
from threading import Lock
from typing import TypeVar
from urllib.parse import quote, urlsplit

import msgspec
import requests

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import (
    RETRY_STATUSES,
    Headers,
    HttpClient,
    Tls,
    UnreachableError,
    bearer,
    public_url,
)
from metadata_assets.sources.pulsar.config import PulsarConfig
from metadata_assets.sources.pulsar.login import OAuthLogin
from metadata_assets.sources.pulsar.topics import Topic

T = TypeVar("T")

RETRIES = 3
FAILURES_BEFORE_PROBING = 32
MAX_REASON_CHARACTERS = 200


class CallError(IngestError):
    """One call failed. Others may well succeed."""


class Schema(msgspec.Struct):
    version: int
    type: str
    data: str | None = None
    properties: dict[str, str | None] | None = None


class _Partitions(msgspec.Struct):
    partitions: int


class _Refusal(msgspec.Struct):
    reason: str


class AdminApi:
    """Safe to share between threads."""

    def __init__(
        self, config: PulsarConfig, *, timeout: float | None = None, retries: int = RETRIES
    ) -> None:
        self._config = config
        timeout = timeout or config.timeout
        issuer = config.issuer_url
        self._login = OAuthLogin(config, issuer, timeout, retries) if issuer else None
        self._http = HttpClient(
            f"{config.web_service_url}/admin/v2",
            credentials=self._login or self._token,
            tls=Tls(config.verify_ssl, config.client_certificate_path, config.client_key_path),
            timeout_seconds=timeout,
            retries=retries,
            connections=config.max_concurrent_requests,
            trusts=self._trusts,
        )
        self._lock = Lock()
        self._renewing_helps = True
        self._working_path: str | None = None
        self._failures_in_a_row = 0
        self.calls = 0

    def close(self) -> None:
        self._http.close()

    def tenants(self) -> list[str]:
        advice = "Listing tenants needs a superuser. Others can name them under `tenants`."
        return self._decode(self._get("/tenants"), list[str], advice)

    def namespaces(self, tenant: str) -> list[str]:
        advice = "Listing namespaces needs an admin role of the tenant."
        return self._decode(self._get(f"/namespaces/{quote(tenant, safe='')}"), list[str], advice)

    def topic_names(self, domain: str, namespace: str, *, partitioned: bool) -> list[str]:
        response = self._get(f"/{domain}/{quote(namespace)}{'/partitioned' * partitioned}")
        return self._decode(response, list[str], "The role may not list this namespace's topics.")

    def partitions(self, topic: Topic) -> int:
        response = self._get(f"/{topic.domain}/{topic.path}/partitions")
        return self._decode(response, _Partitions, "Grant the role `consume`.").partitions

    def latest_schema(self, topic: Topic) -> Schema | None:
        # Brokers decode the name twice in this call, and would give `a+b` the schema of `a b`.
        name = topic.local_name.replace("%", "%25").replace("+", "%2B")
        response = self._get(f"/schemas/{topic._replace(local_name=name).path}/schema")
        if response.status_code == 404:
            return None
        return self._decode(response, Schema, "Grant the role `consume`.")

    def _token(self) -> Headers:
        return bearer(self._config.token.get_secret_value()) if self._config.token else {}

    def _trusts(self, url: str) -> bool:
        config = self._config
        if config.allows_host(url, config.web_service_url):
            return True
        if config.token or config.issuer_url or config.client_certificate_path:
            raise CallError(
                f"The broker redirects to {urlsplit(url).hostname}, which may not receive the "
                "recipe's credentials. If it is one of your brokers, add it to allowed_hosts."
            )
        return False

    def _get(self, path: str) -> requests.Response:
        try:
            response = self._request(path)
        except UnreachableError as error:
            self._count(path, failed=True)
            raise CallError(str(error)) from None
        self._count(path, failed=response.status_code in RETRY_STATUSES)
        return response

    def _request(self, path: str) -> requests.Response:
        response = self._http.request("GET", path)
        if response.status_code == 401 and self._login and self._renewing_helps:
            # The token may have expired early. Brokers also say 401 for a missing permission.
            self._login.discard(response.request.headers.get("Authorization"))
            response = self._http.request("GET", path)
            if response.status_code == 401:
                self._renewing_helps = False
        return response

    def _count(self, path: str, *, failed: bool) -> None:
        """Stop the run if the cluster is down, instead of waiting for every topic to time out."""
        with self._lock:
            self.calls += 1
            self._failures_in_a_row = self._failures_in_a_row + 1 if failed else 0
            if not failed:
                self._working_path = self._working_path or path
            in_a_row = self._failures_in_a_row
        if failed and in_a_row % FAILURES_BEFORE_PROBING == 0 and self._working_path:
            with suppress(UnreachableError):
                if self._request(self._working_path).status_code not in RETRY_STATUSES:
                    return
            raise IngestError(
                f"{public_url(self._config.web_service_url)} stopped answering, or is overloaded: "
                f"{in_a_row} calls in a row failed. Check the cluster, then run again."
            )

    def _decode(self, response: requests.Response, shape: type[T], if_refused: str) -> T:
        status = response.status_code
        if status == 200:
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(response.content, type=shape)
        reason = response.reason
        with suppress(msgspec.DecodeError):
            reason = msgspec.json.decode(response.content, type=_Refusal).reason
        if status == 200:
            reason, advice = "not a reply of the admin API", "Check web_service_url."
        elif self._config.web_service_url.startswith("https") and response.url.startswith("http:"):
            advice = "A broker redirected from HTTPS to HTTP, where credentials are never sent."
        elif status in (401, 403):
            advice = f"Check the credentials. {if_refused}"
        elif status == 404:
            advice = "Check web_service_url, and that this name exists."
        else:
            advice = "Check the broker, then run again."
        reason = " ".join(reason.split())[:MAX_REASON_CHARACTERS]
        raise CallError(f"{public_url(response.url)}: HTTP {status} ({reason}). {advice}")
