"""OAuth2 for a cluster: finding the token endpoint, and getting tokens from it."""

from collections.abc import Callable
from threading import Lock
from urllib.parse import urlsplit

import msgspec

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import (
    Headers,
    HttpClient,
    Tls,
    UnreachableError,
    basic,
    public_url,
)
from metadata_assets.common.oauth import ClientCredentials
from metadata_assets.sources.pulsar.config import PulsarConfig


class _Discovery(msgspec.Struct):
    token_endpoint: str


class OAuthLogin:
    """The `credentials` of an `HttpClient`. It first calls the issuer when it is first asked."""

    def __init__(self, config: PulsarConfig, issuer: str, timeout: float, retries: int) -> None:
        self._config = config
        self._issuer = issuer
        self._timeout = timeout
        self._retries = retries
        self._tokens: ClientCredentials | None = None
        self._lock = Lock()

    def __call__(self) -> Headers:
        with self._lock:
            self._tokens = self._tokens or self._log_in()
            return self._tokens()

    def discard(self, authorization: object) -> None:
        """Get another token next time, unless this one has been replaced already."""
        with self._lock:
            if self._tokens and self._tokens()["Authorization"] == authorization:
                self._tokens = None

    def _log_in(self) -> ClientCredentials:
        """Send the secret in a header as DataHub does or, if refused, in the form like Pulsar."""
        config, url = self._config, self._token_endpoint()
        assert config.client_id and config.client_secret
        secret = config.client_secret.get_secret_value()
        wishes = {"audience": config.audience, "scope": config.scope}
        form = {name: value for name, value in wishes.items() if value}
        header = basic(f"{config.client_id}:{secret}")
        tokens = ClientCredentials(self._client(url, lambda: header), form)
        try:
            tokens()
        except UnreachableError:
            raise
        except IngestError:
            form |= {"client_id": config.client_id, "client_secret": secret}
            return ClientCredentials(self._client(url), form)
        return tokens

    def _token_endpoint(self) -> str:
        if named := self._config.oid_config.get("token_endpoint"):
            return str(named)
        response = self._client(self._issuer).request("GET", "/.well-known/openid-configuration")
        try:
            url = msgspec.json.decode(response.content, type=_Discovery).token_endpoint
        except msgspec.DecodeError:
            raise IngestError(
                f"{public_url(self._issuer)} has no discovery document (HTTP "
                f"{response.status_code}). Check issuer_url, or set oid_config.token_endpoint."
            ) from None
        keeps_tls = urlsplit(url).scheme in ("https", urlsplit(self._issuer).scheme)
        if not (keeps_tls and self._config.allows_host(url, self._issuer)):
            raise IngestError(
                f"{public_url(self._issuer)} names {public_url(url)} as its token endpoint, which "
                "the recipe does not allow, so the secret was not sent. If it is right, set "
                "oid_config.token_endpoint to it or, for HTTPS, add its host to allowed_hosts."
            )
        return url

    def _client(self, url: str, credentials: Callable[[], Headers] = dict) -> HttpClient:
        return HttpClient(
            url,
            credentials=credentials,
            tls=Tls(self._config.verify_ssl),
            timeout_seconds=self._timeout,
            retries=self._retries,
        )
