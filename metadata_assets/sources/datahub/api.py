"""Reading versioned aspects through DataHub's OpenAPI endpoints."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from metadata_assets.common.datahub_api import DataHubApi
from metadata_assets.common.entity_listing import Listing, pages_of_urns
from metadata_assets.common.errors import IngestError
from metadata_assets.common.groups import groups
from metadata_assets.common.http import HttpClient, public_url
from metadata_assets.model import half_pairs
from metadata_assets.model.aspects import is_removal
from metadata_assets.model.urns import entity_type
from metadata_assets.sources.datahub.rows import Row

URNS_PER_REQUEST = 100

T = TypeVar("T")


class RefusalError(IngestError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _Envelope(msgspec.Struct, rename="camel"):
    value: msgspec.Raw = msgspec.Raw(b"")
    system_metadata: msgspec.Raw = msgspec.Raw(b"")


class EntityApi:
    def __init__(self, api: DataHubApi, workers: int) -> None:
        self._api = api
        self._workers = workers
        self.address = public_url(api.server)

    @cached_property
    def _client(self) -> HttpClient:
        return self._api.connect(self._workers + 1)

    def urns_of(self, kind: str) -> Iterator[list[str]]:
        def fetch(params: dict[str, str]) -> Listing:
            return self._call("GET", kind, Listing, params=params)

        return pages_of_urns(kind, fetch, soft_deleted_too=True)

    def rows_of(self, urns: Sequence[str], *aspects: str) -> list[Row]:
        """The named aspects, or all, of entities of one type."""
        entities = self._call(
            "POST",
            f"{quote(entity_type(urns[0]), safe='')}/batchGet",
            list[dict[str, str | _Envelope | None]],
            params={"systemMetadata": "true"},
            json=[{"urn": urn, **{aspect: {} for aspect in aspects}} for urn in urns],
        )
        return [
            (entity["urn"], name, _text(held.value), _text(held.system_metadata), None)
            for entity in entities
            for name, held in entity.items()
            if isinstance(held, _Envelope)
        ]

    def soft_deleted(self, urns: Collection[str]) -> set[str]:
        statuses = (row for group in in_requests(urns) for row in self.rows_of(group, "status"))
        return {row[0] for row in statuses if row[1] == "status" and is_removal(row[2])}

    def _call(self, method: str, path: str, shape: type[T], **arguments: Any) -> T:
        response = self._client.request(method, f"/openapi/v3/entity/{path}", **arguments)
        place = f"{self.address}/openapi/v3/entity/{path}"
        if (status := response.status_code) != 200:
            advice = {
                401: "Check datahub_api.token, which may have expired.",
                403: "Give the token's user the right to view these entities.",
                404: "Check that datahub_api.server is the metadata service, 0.14 or later.",
            }.get(status, "Check the server, then run again.")
            raise RefusalError(f"{place} answered {status}. {advice}", status)
        try:
            return msgspec.json.decode(half_pairs.hide(response.content), type=shape)
        except (msgspec.DecodeError, RecursionError) as error:
            raise IngestError(
                f"{place} did not answer as DataHub does ({error}). Check datahub_api.server."
            ) from None


def in_requests(urns: Collection[str]) -> Iterator[list[str]]:
    for _, of_type in groupby(sorted(urns), entity_type):
        yield from groups(of_type, URNS_PER_REQUEST)


def _text(raw: msgspec.Raw) -> str | None:
    return half_pairs.show(bytes(raw)).decode() or None
