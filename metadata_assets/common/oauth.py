"""OAuth2 client credentials, renewed before they expire."""

import time
from collections.abc import Mapping
from threading import Lock

import msgspec

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import Headers, HttpClient, bearer, public_url

RENEW_AT_FRACTION = 0.8


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 3600


class ClientCredentials:
    """The `credentials` of an `HttpClient`. `endpoint` is a client for the token URL."""

    def __init__(self, endpoint: HttpClient, form: Mapping[str, str]) -> None:
        self._endpoint = endpoint
        self._form = {"grant_type": "client_credentials", **form}
        self._headers: Headers = {}
        self._renew_at = 0.0
        self._lock = Lock()

    def __call__(self) -> Headers:
        with self._lock:
            if not self._headers or time.monotonic() >= self._renew_at:
                grant = self._request_grant()
                self._headers = bearer(grant.access_token)
                self._renew_at = time.monotonic() + grant.expires_in * RENEW_AT_FRACTION
            return self._headers

    def _request_grant(self) -> _Grant:
        response = self._endpoint.request("POST", data=self._form)
        try:
            return msgspec.json.decode(response.content, type=_Grant, strict=False)
        except msgspec.DecodeError:
            raise IngestError(
                f"{public_url(self._endpoint.base_url)} gave no access token "
                f"(HTTP {response.status_code}). Check client_id and client_secret."
            ) from None
