"""The reads that we make of one account, through dbt Cloud's Administrative API v2."""

from collections.abc import Iterator
from contextlib import closing
from itertools import count
from typing import Any, Generic, TypeVar

import msgspec
from pydantic import SecretStr

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import HttpClient, public_url
from metadata_assets.sources.dbt.locations.base import SILENCE_SECONDS
from metadata_assets.sources.dbt.locations.web import read_body

PAGE_SIZE = 100

T = TypeVar("T")


class _Step(msgspec.Struct):
    index: int


class _Trigger(msgspec.Struct):
    schema_override: str | None = None


class Run(msgspec.Struct):
    id: int
    status: int
    project_id: int | None = None
    trigger: _Trigger | None = None
    run_steps: list[_Step] | None = None


class Environment(msgspec.Struct):
    id: int
    deployment_type: str | None = None


class Job(msgspec.Struct):
    id: int
    generate_docs: bool = False


class _Reply(msgspec.Struct, Generic[T]):
    data: T


class CloudApi:
    """`scope` names the account and project in errors."""

    def __init__(self, url: str, token: SecretStr, account_id: int, scope: str) -> None:
        self._url = public_url(url)
        self._scope = scope
        headers = {"Authorization": f"Token {token.get_secret_value().strip()}"}
        base_url = f"{url}/api/v2/accounts/{account_id}"
        self._client = HttpClient(
            base_url, credentials=lambda: headers, timeout_seconds=SILENCE_SECONDS
        )

    def close(self) -> None:
        self._client.close()

    def run(self, run_id: int) -> Run:
        return self._get(f"/runs/{run_id}/", _Reply[Run], {"include_related": "run_steps"}).data

    def listed(self, path: str, item: type[T], query: dict[str, Any]) -> Iterator[T]:
        for offset in count(0, PAGE_SIZE):
            paged = query | {"limit": PAGE_SIZE, "offset": offset}
            page = self._get(path, _Reply[list[item]], paged).data  # type: ignore[valid-type]
            yield from page
            if len(page) < PAGE_SIZE:
                return

    def _get(self, path: str, shape: type[T], query: dict[str, Any]) -> T:
        content = self.fetch(path, query)
        if content is None:
            raise IngestError(
                f"dbt Cloud does not know {path} of {self._scope}. Check the URL and the ids."
            )
        try:
            return msgspec.json.decode(content, type=shape, strict=False)
        except msgspec.DecodeError:
            raise IngestError(
                f"{self._url} did not answer as dbt Cloud's API does. "
                "Check the URL, and any proxy in between."
            ) from None

    def fetch(self, path: str, query: dict[str, Any]) -> bytes | None:
        with closing(self._client.request("GET", path, params=query, stream=True)) as response:
            status = response.status_code
            if response.ok:
                return read_body(response, f"dbt Cloud's {path}")
        if status == 404:
            return None
        if status in (401, 403):
            raise IngestError(
                f"dbt Cloud refused the token ({status}) for {self._scope}. "
                "Use one that has not expired and has the Account Viewer permission."
            )
        advice = "Its rate limit lifts after five minutes." if status == 429 else "Run again later."
        raise IngestError(f"dbt Cloud answered {status} for {path} of {self._scope}. {advice}")
