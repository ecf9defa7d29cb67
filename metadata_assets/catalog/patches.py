"""Applying the PATCH proposals that files hold to an aspect's facts."""

from typing import Any

from msgspec.structs import replace

from metadata_assets.catalog.facts import Facts, group_column_links, split_field_urn
from metadata_assets.catalog.readers import MALFORMED
from metadata_assets.model.patches import Operation, decode_patch
from metadata_assets.model.urns import PREFIX, entity_type

_TEXTS = {"description": "description", "externalUrl": "url", "name": "name", "title": "name"}
_LISTS = {
    "chartEdges": "inputs",
    "charts": "inputs",
    "datasetEdges": "inputs",
    "datasets": "inputs",
    "domains": "labels",
    "inputDatajobEdges": "inputs",
    "inputDatasetEdges": "inputs",
    "inputEdges": "inputs",
    "outputDatasetEdges": "outputs",
    "owners": "owners",
    "siblings": "siblings",
    "tags": "labels",
    "terms": "labels",
    "upstreams": "inputs",
}
_URN_FIELDS = ("tag", "owner", "dataset", "destinationUrn", "urn")


def operations(patch: str | None) -> list[Operation]:
    try:
        return decode_patch(patch or "")
    except MALFORMED:
        return []


def patched(facts: Facts, patch: str | None) -> Facts:
    texts: dict[str, Any] = {}
    lists: dict[str, dict[str, None]] = {}
    column_pairs: dict[Any, None] = {
        ((links.upstream, source), (links.downstream, target)): None
        for links in facts.column_links
        for source, target in links.pairs
    }
    for operation in operations(patch):
        field, *keys = operation.steps
        if field in _TEXTS:
            texts[_TEXTS[field]] = operation.value if isinstance(operation.value, str) else None
        elif name := _LISTS.get(field):
            if name not in lists:
                lists[name] = dict.fromkeys(getattr(facts, name))
            _change(lists[name], operation, _subject(operation, keys))
        elif field == "fineGrainedLineages" and len(keys) == 4:
            # The keys are the transformation, the column, the query and the upstream column.
            _change(column_pairs, operation, (split_field_urn(keys[3]), split_field_urn(keys[1])))
    changes = texts | {name: tuple(urns) for name, urns in lists.items()}
    return replace(facts, **changes, column_links=group_column_links(column_pairs))


def _subject(operation: Operation, keys: list[str]) -> str | None:
    """The URN that an operation adds or removes. A key may also say who attributed it."""
    value = operation.value if isinstance(operation.value, dict) else {}
    candidates = [*(value.get(name) for name in _URN_FIELDS), *keys]
    urns = [text for text in candidates if isinstance(text, str) and text.startswith(PREFIX)]
    return next((urn for urn in urns if entity_type(urn) != "dataHubAction"), None)


def _change(members: dict[Any, None], operation: Operation, member: object) -> None:
    if operation.op == "remove":
        members.pop(member, None)
    elif member:
        members[member] = None
