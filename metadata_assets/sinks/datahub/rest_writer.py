"""Sending one request's worth of writes through Rest.li, and finding out which were refused."""

from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import quote

import msgspec
from msgspec import Raw
from requests import Response

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import HttpClient, UnreachableError, public_url
from metadata_assets.model.urns import entity_type, key_aspect
from metadata_assets.sinks.base import Refusal
from metadata_assets.sinks.datahub.outage import OutageWatch
from metadata_assets.sinks.datahub.rest_reader import JSON, explanation, failure
from metadata_assets.sinks.datahub.screening import refusal
from metadata_assets.sinks.datahub.writes import DELETE, HEADERS, Write

MAX_VALUE_BYTES = 16_000_000
MAX_QUEUED_VALUE_BYTES = 5 << 20
PROXY_LIMIT_BYTES = 1 << 20  # nginx's default, past which it may just close the connection

_BAD_ROW_STATUSES = (400, 409, 412, 413, 422)
_AMBIGUOUS_STATUSES = (403, 500)  # one row's fault, or every row's
_NO_SUCH_ACTION_STATUSES = (400, 404, 405)

_encode = msgspec.json.Encoder().encode
_entity_type = lru_cache(maxsize=1024)(entity_type)  # an entity's aspects mostly come together


class _Aspect(msgspec.Struct, rename="camel", gc=False):
    value: str
    content_type: str


class _Proposal(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    entity_type: str
    entity_urn: str
    change_type: str
    aspect_name: str
    aspect: _Aspect
    system_metadata: Raw | None = None
    headers: dict[str, str] | None = None


def _proposal(write: Write) -> _Proposal:
    # Rest.li reads this string as bytes, one to a character.
    value = write.value if write.value.isascii() else write.value.encode().decode("latin-1")
    return _Proposal(
        _entity_type(write.urn),
        write.urn,
        write.change_type,
        write.aspect,
        _Aspect(value, write.content_type),
        Raw(write.system_metadata) if write.system_metadata else None,
        HEADERS.get(write.change_type),
    )


class RestWriter:
    """Safe to share between threads.

    `narrowing_client` does not retry a 500, which would stall each step of the search for a
    culprit.
    """

    def __init__(
        self, client: HttpClient, narrowing_client: HttpClient, watch: OutageWatch
    ) -> None:
        self._fault: IngestError | None = None
        self._client = client
        self._narrowing_client = narrowing_client
        self._watch = watch
        self._has_batch_action = True

    def stop(self) -> None:
        """Begin no more requests."""
        self._fault = self._fault or IngestError("The run was stopped.")

    def probe(self) -> None:
        """Send an empty batch, which fails only if every batch would."""
        response = _post_batch(self._narrowing_client, [], queued=False)
        if response.status_code in _NO_SUCH_ACTION_STATUSES:
            self._has_batch_action = False
        elif not response.ok and response.status_code not in _BAD_ROW_STATUSES:
            raise IngestError(failure(response))

    def send(self, writes: Sequence[Write], *, queued: bool) -> list[Refusal]:
        """The writes must be for different aspects. A DELETE must come alone."""
        limit = MAX_QUEUED_VALUE_BYTES if queued else MAX_VALUE_BYTES
        if len(writes) == 1 and (size := len(writes[0].value.encode())) > limit:
            advice = " Use `mode: SYNC`, which allows more." if queued else ""
            reason = f"The value has {size:,} bytes, and DataHub takes {limit:,}.{advice}"
            return [refusal(writes[0], reason)]
        try:
            return self._send(self._client, writes, queued)
        except IngestError as error:
            self._fault = self._fault or error  # the other threads need not find it out again
            raise

    def _send(self, client: HttpClient, writes: Sequence[Write], queued: bool) -> list[Refusal]:
        if self._fault:
            raise IngestError(str(self._fault))
        if len(writes) > 1 and not self._has_batch_action:
            return [found for write in writes for found in self._send(client, [write], queued)]
        reason = self._try(client, writes, queued)
        if reason is None:
            return []
        if len(writes) == 1:
            return [refusal(writes[0], reason)]
        halves = writes[: len(writes) // 2], writes[len(writes) // 2 :]
        client = self._narrowing_client
        return [found for half in halves for found in self._send(client, half, queued)]

    def _try(self, client: HttpClient, writes: Sequence[Write], queued: bool) -> str | None:
        """Why the request was refused, if it was."""
        try:
            response = self._request(client, writes, queued)
        except UnreachableError as error:
            if sum(len(write.value) for write in writes) < PROXY_LIMIT_BYTES:
                raise
            self.probe()
            return f"The request may be too large for a proxy or the server. {error}"
        if response is None:
            return "The server has no batch action."
        if response.ok:
            if response.content.lstrip().startswith(b"<"):
                raise IngestError(
                    f"{public_url(response.url)} answered with a web page, perhaps to sign in. "
                    "Check `server`, `token` and `extra_headers`."
                )
            self._watch.accepted()
            return None
        if response.status_code in _AMBIGUOUS_STATUSES:
            if client is self._client:
                self.probe()
            if len(writes) == 1:
                self._watch.failed(writes[0], response.status_code, failure(response))
        elif response.status_code not in _BAD_ROW_STATUSES:
            raise IngestError(failure(response))
        return f"DataHub answered {explanation(response)}"

    def _request(
        self, client: HttpClient, writes: Sequence[Write], queued: bool
    ) -> Response | None:
        """None if these writes have to be sent one by one."""
        if writes[0].change_type == DELETE:
            return _delete(client, writes[0])
        if self._has_batch_action:
            response = _post_batch(client, writes, queued=queued)
            if response.status_code in _NO_SUCH_ACTION_STATUSES and client is self._client:
                self.probe()
            if response.ok or self._has_batch_action:
                return response
        if len(writes) > 1:
            return None
        return _post(client, "ingestProposal", {"proposal": _proposal(writes[0])}, queued)


def _post_batch(client: HttpClient, writes: Sequence[Write], *, queued: bool) -> Response:
    return _post(client, "ingestProposalBatch", {"proposals": list(map(_proposal, writes))}, queued)


def _post(client: HttpClient, action: str, arguments: dict[str, object], queued: bool) -> Response:
    body = _encode({**arguments, "async": "true" if queued else "false"})
    return client.request("POST", f"/aspects?action={action}", headers=JSON, data=body)


def _delete(client: HttpClient, write: Write) -> Response:
    """Rest.li takes no DELETE proposal. Deleting the key aspect means deleting the entity."""
    if write.aspect == key_aspect(write.urn):
        return client.request("POST", "/entities?action=delete", json={"urn": write.urn})
    parts = (quote(part, safe="") for part in (entity_type(write.urn), write.urn, write.aspect))
    return client.request("DELETE", f"/openapi/v3/entity/{'/'.join(parts)}")
