"""The parts of Databricks's REST API that we use. Raw JSON, so that no setting is dropped."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import quote

import msgspec
import requests

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import (
    Headers,
    HttpClient,
    UnreachableError,
    basic,
    bearer,
    public_url,
)
from metadata_assets.common.oauth import ClientCredentials
from metadata_assets.sources.lakeflow.config import LakeflowConfig
from metadata_assets.sources.lakeflow.settings import Json

THREADS = 12
PAGE_SIZE = 100
MAX_MESSAGE_CHARACTERS = 500
FINAL_STATES = frozenset({"COMPLETED", "FAILED", "CANCELED"})

PIPELINES = "/api/2.0/pipelines"
UNITY_CATALOG = "/api/2.1/unity-catalog"

_ADVICE = {
    401: "Check that the token or OAuth secret is right and has not expired.",
    403: "Check the permissions of the recipe's user or service principal.",
    429: "The workspace is throttling requests. Run again later.",
}


class RequestError(IngestError):
    """The workspace refused one request. Others may still succeed."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Workspace:
    """Constructing one contacts nothing."""

    def __init__(
        self, config: LakeflowConfig, *, timeout_seconds: float | None = None, retries: int = 5
    ) -> None:
        url = config.workspace_url or ""
        self.url = public_url(url)
        client = partial(
            HttpClient, timeout_seconds=timeout_seconds or config.timeout_seconds, retries=retries
        )
        credentials = _credentials(config, client)
        self._reader = client(url, credentials=credentials, connections=THREADS)
        # After any other status, the write may have happened.
        self._writer = client(url, credentials=credentials, retry_statuses=(429, 503))

    def link(self, pipeline_id: str, update_id: str | None = None) -> str:
        update = f"/updates/{_segment(update_id)}" if update_id else ""
        return f"{self.url}/pipelines/{_segment(pipeline_id)}{update}"

    def user_name(self) -> str | None:
        try:
            return self._get("/api/2.0/preview/scim/v2/Me").get("userName")
        except RequestError as error:
            if error.status not in (403, 404):
                raise
            return None

    def pipelines(self) -> list[Json]:
        """Every pipeline's id, name and latest updates. The listing holds no settings."""
        listed = self._pages(PIPELINES, "statuses", PAGE_SIZE)
        return list({entry["pipeline_id"]: {"name": ""} | entry for entry in listed}.values())

    def pipelines_page(self, size: int, token: str | None) -> tuple[list[Json], str | None]:
        page = self._get(PIPELINES, max_results=size, page_token=token)
        return page.get("statuses", []), page.get("next_page_token")

    def pipeline(self, pipeline_id: str) -> Json | None:
        return self._find(_pipeline_path(pipeline_id))

    def updates(self, pipeline_id: str) -> Iterator[Json]:
        """Newest first. Pages are small, because each update carries the whole definition."""
        return self._pages(f"{_pipeline_path(pipeline_id)}/updates", "updates", 10)

    def update(self, pipeline_id: str, update_id: str) -> Json:
        path = f"{_pipeline_path(pipeline_id)}/updates/{_segment(update_id)}"
        return dict(self._get(path)["update"])

    def events(self, pipeline_id: str, condition: str) -> Iterator[Json]:
        """Newest first."""
        path = f"{_pipeline_path(pipeline_id)}/events"
        return self._pages(path, "events", 25, first_page={"filter": condition})

    def connection(self, name: str) -> Json | None:
        return self._find(f"{UNITY_CATALOG}/connections/{_segment(name)}")

    def catalog(self, name: str) -> Json | None:
        return self._find(f"{UNITY_CATALOG}/catalogs/{_segment(name)}")

    def tables(self, catalog: str, schema: str) -> Iterator[Json]:
        return self._pages(
            f"{UNITY_CATALOG}/tables",
            "tables",
            0,  # the server's own page size
            catalog_name=catalog,
            schema_name=schema,
            include_browse="true",
            omit_properties="true",
        )

    def create(self, settings: Json) -> str:
        return str(self._write("POST", PIPELINES, settings)["pipeline_id"])

    def replace(self, pipeline_id: str, settings: Json, last_modified: int) -> None:
        body = settings | {"expected_last_modified": last_modified}
        self._write("PUT", _pipeline_path(pipeline_id), body)

    def start_update(self, pipeline_id: str, request: Json) -> str:
        path = f"{_pipeline_path(pipeline_id)}/updates"
        return str(self._write("POST", path, request)["update_id"])

    def _pages(
        self, path: str, key: str, size: int, first_page: Json | None = None, **query: str
    ) -> Iterator[Json]:
        position, tokens = first_page or {}, set()
        while True:
            page = self._get(path, max_results=size, **query, **position)
            yield from page.get(key) or ()
            if not (token := page.get("next_page_token")):
                return
            if token in tokens:
                raise IngestError(f"{self.url}{path} repeats a page. Run again later.")
            tokens.add(token)
            position = {"page_token": token}

    def _find(self, path: str) -> Json | None:
        try:
            return self._get(path)
        except RequestError as error:
            if error.status != 404:
                raise
            return None

    def _get(self, path: str, **query: Any) -> Json:
        return self._decode(path, self._reader.request("GET", path, params=query))

    def _write(self, method: str, path: str, body: Json) -> Json:
        return self._decode(path, self._writer.request(method, path, json=body))

    def _decode(self, path: str, response: requests.Response) -> Json:
        try:
            body = msgspec.json.decode(response.content, type=Json)
        except msgspec.DecodeError:
            if response.ok:
                raise IngestError(
                    f"{self.url}{path} did not answer with JSON. "
                    "Check that workspace_url is the workspace's address, with no path."
                ) from None
            body = {}
        if response.ok:
            return body
        status = response.status_code
        said = str(body.get("message") or response.reason)[:MAX_MESSAGE_CHARACTERS].rstrip(".")
        advice = _ADVICE.get(status, "Run again later." if status >= 500 else "")
        message = f"{self.url}{path}: HTTP {status}: {said}. {advice}".strip()
        if status == 401:
            raise IngestError(message)
        raise UnreachableError(message) if status == 429 else RequestError(message, status)


def _credentials(
    config: LakeflowConfig, client: Callable[..., HttpClient]
) -> Callable[[], Headers]:
    if config.client_secret is None:
        return partial(bearer, config.token.get_secret_value() if config.token else "")
    header = basic(f"{config.client_id}:{config.client_secret.get_secret_value().strip()}")
    endpoint = client(f"{config.workspace_url}/oidc/v1/token", credentials=lambda: header)
    return ClientCredentials(endpoint, {"scope": "all-apis"})


def _segment(name: str) -> str:
    return quote(name, safe="")


def _pipeline_path(pipeline_id: str) -> str:
    return f"{PIPELINES}/{_segment(pipeline_id)}"
