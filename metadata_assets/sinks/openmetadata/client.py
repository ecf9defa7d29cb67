"""OpenMetadata's REST API, with its errors sorted into those of one entity and those of all."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import msgspec
import requests

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import HttpClient, bearer, public_url
from metadata_assets.sinks.openmetadata.config import OpenMetadataConfig

Json = dict[str, Any]

PAGE_SIZE = 500
MAX_MESSAGE_CHARACTERS = 400
MAX_SERVER_ERRORS_IN_A_ROW = 25


class RefusedError(Exception):
    """One entity or edge cannot be written. The others can."""

    def __init__(self, reason: str, status: int = 0) -> None:
        super().__init__(reason)
        self.status = status


def segment(name: str) -> str:
    return quote(name, safe="")


class Client:
    def __init__(self, config: OpenMetadataConfig) -> None:
        headers = {name: value.get_secret_value() for name, value in config.extra_headers.items()}
        if config.token:
            headers |= bearer(config.token.get_secret_value())
        self.address = public_url(config.server)
        self._server_errors = 0
        self._http = HttpClient(
            f"{config.server}/v1",
            credentials=lambda: headers,
            tls=config.tls,
            timeout_seconds=config.timeout_sec,
            retries=config.retry_max_times,
            connections=config.max_threads,
        )

    def version(self) -> str:
        try:
            return str(self.send("GET", "/system/version")["version"])
        except (RefusedError, KeyError):
            raise self._not_the_api() from None

    def get(self, path: str, **params: object) -> Json | None:
        try:
            return self.send("GET", path, params=params)
        except RefusedError as error:
            if error.status == 404:
                return None
            raise

    def named(self, collection: str, fqn: str, **params: object) -> Json | None:
        return self.get(f"/{collection}/name/{segment(fqn)}", **params)

    def listing(self, collection: str, **params: object) -> Iterator[Json]:
        params.setdefault("limit", PAGE_SIZE)
        while True:
            page = self.send("GET", f"/{collection}", params=params)
            yield from page["data"]
            params["after"] = page.get("paging", {}).get("after")
            if not params["after"]:
                return

    def send(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: dict[str, object] | None = None,
        version: float | None = None,
    ) -> Json:
        kind = "application/json-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": kind} | ({"If-Match": f'W/"{version}"'} if version else {})
        content = None if body is None else msgspec.json.encode(body)
        response = self._http.request(method, path, headers=headers, params=params, data=content)
        self._server_errors = self._server_errors + 1 if response.status_code == 500 else 0
        if not response.ok:
            raise self._error(response)
        try:
            return msgspec.json.decode(response.content or b"{}", type=Json)
        except msgspec.DecodeError:
            raise self._not_the_api() from None

    def close(self) -> None:
        self._http.close()

    def _error(self, response: requests.Response) -> Exception:
        status = response.status_code
        try:
            message = str(response.json()["message"])[:MAX_MESSAGE_CHARACTERS]
        except (ValueError, KeyError, TypeError):
            message = response.reason
        if status == 401:
            return IngestError(
                f"{self.address} did not accept the token ({message}). "
                "Put a bot's current JWT in the recipe."
            )
        is_down = self._server_errors >= MAX_SERVER_ERRORS_IN_A_ROW
        if is_down or status in (429, 502, 503, 504):
            return IngestError(
                f"{self.address} keeps answering {status} ({message}). "
                "Check the server or lower max_threads, then run again."
            )
        return RefusedError(f"OpenMetadata answered {status}: {message}", status)

    def _not_the_api(self) -> IngestError:
        return IngestError(
            f"{self.address} does not answer like OpenMetadata's API. Check the address."
        )
