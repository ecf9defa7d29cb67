"""Finding the URN of a domain that a recipe gives by its id or its name."""

from contextlib import closing
from urllib.parse import quote

import msgspec

from metadata_assets.common.datahub_api import DataHubApi
from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import HttpClient, public_url
from metadata_assets.model.urns import simple_urn


class _Hit(msgspec.Struct):
    entity: str


class _Hits(msgspec.Struct):
    entities: list[_Hit]


class _SearchReply(msgspec.Struct):
    value: _Hits


def find_domain(api: DataHubApi, name: str) -> str:
    place = f"transformers: the domain '{name}' at {public_url(api.server)}"
    try:
        with closing(api.connect()) as client:
            urns = _with_id(client, name) or _with_name(client, name)
    except (OSError, msgspec.DecodeError) as error:
        raise IngestError(
            f"{place} cannot be looked up: {error}. Check the token, or write the domain's URN."
        ) from None
    if not urns:
        raise IngestError(f"{place} does not exist. Create it, or write its URN: urn:li:domain:ID")
    if len(urns) > 1:
        raise IngestError(f"{place} is ambiguous. Write one of these: {', '.join(urns)}")
    return urns[0]


def _with_id(client: HttpClient, name: str) -> list[str]:
    urn, aspect = simple_urn("domain", name), {"aspect": "domainProperties", "version": 0}
    reply = client.request("GET", f"/aspects/{quote(urn, safe='')}", params=aspect)
    if reply.status_code == 404:
        return []
    reply.raise_for_status()
    return [urn]


def _with_name(client: HttpClient, name: str) -> list[str]:
    named = {"or": [{"and": [{"field": "name", "condition": "EQUAL", "values": [name]}]}]}
    query = {"entity": "domain", "input": "*", "filter": named, "start": 0, "count": 10}
    reply = client.request("POST", "/entities", params={"action": "search"}, json=query)
    reply.raise_for_status()
    found = msgspec.json.decode(reply.content, type=_SearchReply)
    return [hit.entity for hit in found.value.entities]
