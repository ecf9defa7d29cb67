"""Reading back what a DataHub server holds."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from requests import Response

from metadata_assets.common.entity_listing import Listing, pages_of_urns
from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import HttpClient, public_url
from metadata_assets.model import half_pairs
from metadata_assets.model.urns import entity_type
from metadata_assets.sinks.datahub.writes import event_identity

JSON = {"Content-Type": "application/json"}
MAX_EVENTS_READ = 10_000
MAX_REASON_CHARACTERS = 600

Aspects = dict[str, bytes]  # JSON text by aspect name
T = TypeVar("T")


class UnreadableError(IngestError):
    """The server will not answer this read, though it may still take writes."""


class _Envelope(msgspec.Struct, gc=False):
    value: msgspec.Raw


def explanation(response: Response) -> str:
    """The status and the server's own words, without its stack trace."""
    try:
        error = response.json()
        text = str(error.get("message") or error["error"])
    except (ValueError, AttributeError, KeyError):
        text = response.reason
    return f"HTTP {response.status_code}: {' '.join(text.split())[:MAX_REASON_CHARACTERS]}"


def failure(response: Response) -> str:
    """The message for a reply that ends the run."""
    advice = {
        401: "Check `token`: it is missing, wrong or expired.",
        403: "Give the token's user the privileges listed in docs/sinks/datahub-rest.md.",
        404: "Check that `server` is the address of DataHub's metadata service.",
        429: "Lower `max_threads`, or run again later.",
    }.get(response.status_code, "Check the server's logs, then run again.")
    return f"{public_url(response.url)} answered {explanation(response).rstrip('.')}. {advice}"


class RestReader:
    def __init__(self, client: HttpClient) -> None:
        self._client = client

    def server_version(self) -> str:
        """Also makes sure that this is the metadata service, since a web page says 200 too."""
        response = self._client.request("GET", "/config")
        if not response.ok:
            raise IngestError(failure(response))
        try:
            config = response.json()
            if config["noCode"] == "true":
                release = config.get("versions", {}).get("acryldata/datahub", {})
                return str(release.get("version", "an unknown version"))
        except (ValueError, KeyError, TypeError):
            pass
        raise IngestError(
            f"{public_url(self._client.base_url)} is not DataHub's metadata service. Set `server` "
            "to its address, usually on port 8080, or to the UI's address followed by /api/gms."
        )

    def entities(self, wanted: Mapping[str, Collection[str]]) -> dict[str, Aspects]:
        """The named aspects, or all if none is named, of entities that share one type."""
        urns = list(wanted)
        body = [{"urn": urn, **{name: {} for name in wanted[urn]}} for urn in urns]
        path = f"/openapi/v3/entity/{quote(entity_type(urns[0]), safe='')}/batchGet"
        response = self._post(path, body)
        if response.status_code == 400:  # it does not know one of the URNs or aspects
            if len(urns) == 1:
                return self.entities({urns[0]: ()}) if wanted[urns[0]] else {}
            first, second = urns[: len(urns) // 2], urns[len(urns) // 2 :]
            found = self.entities({urn: wanted[urn] for urn in first})
            return found | self.entities({urn: wanted[urn] for urn in second})
        return {
            str(entity["urn"]): {
                name: half_pairs.show(bytes(envelope.value))
                for name, envelope in entity.items()
                if isinstance(envelope, _Envelope)
            }
            for entity in _decoded(response, list[dict[str, _Envelope | str | None]])
        }

    def live_urns(self, kind: str) -> Iterator[list[str]]:
        def fetch(params: dict[str, str]) -> Listing:
            path = f"/openapi/v3/entity/{quote(kind, safe='')}"
            response = self._client.request("GET", path, params=params)
            # Every server knows datasets, and an older one lacks some other types.
            if response.status_code in (400, 404) and kind != "dataset":
                return Listing([])
            return _decoded(response, Listing)

        return pages_of_urns(kind, fetch, soft_deleted_too=False)

    def events(self, urn: str, aspect: str, start_ms: int, end_ms: int) -> Iterator[bytes]:
        """Events within the inclusive bounds, newest first. Some may come twice."""
        query = {"urn": urn, "entity": entity_type(urn), "aspect": aspect}
        while end_ms >= start_ms:
            bounds = {"startTimeMillis": start_ms, "endTimeMillis": end_ms}
            body = {**query, **bounds, "limit": MAX_EVENTS_READ}
            response = self._post("/aspects?action=getTimeseriesAspectValues", body)
            if response.status_code in (400, 422):
                return
            values = _decoded(response, dict[str, dict[str, Any]])["value"].get("values", [])
            page = [value["aspect"]["value"].encode("latin-1") for value in values]
            yield from page
            if len(page) < MAX_EVENTS_READ or not (oldest := event_identity(page[-1])):
                return
            end_ms = min(oldest.timestamp_millis, end_ms - 1)

    def _post(self, path: str, body: object) -> Response:
        return self._client.request("POST", path, headers=JSON, data=msgspec.json.encode(body))


def _decoded(response: Response, shape: type[T]) -> T:
    if response.status_code in (403, 404, 405, 500):
        raise UnreadableError(failure(response))
    if not response.ok:
        raise IngestError(failure(response))
    try:
        return msgspec.json.decode(half_pairs.hide(response.content), type=shape)
    except msgspec.DecodeError as error:
        raise UnreadableError(
            f"{public_url(response.url)} did not answer as DataHub does ({error}). Check `server`."
        ) from None
