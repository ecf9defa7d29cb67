"""Patches that add and remove our own items in the lists that people also edit.

The server turns each list into a map by its items' keys, so a path names an item, never an index,
and applying a patch twice changes nothing.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

Path = tuple[str, ...]
ListKeys = Mapping[str, tuple[str, ...]]  # for each list, its items' key fields; none for strings

_COLUMN_LINEAGE = "fineGrainedLineages"
_EDGE = ("destinationUrn",)


class _Lists(NamedTuple):
    """Lists that one patch can change."""

    keys: ListKeys
    # The server's template for the aspect does not key them this way, so the patch says how.
    declares_keys: bool = False


_OWNERS = _Lists({"owners": ("owner", "type")})
_TYPED_OWNERS = _Lists({"owners": ("owner", "type", "typeUrn", "attribution␟source")}, True)
_JOB_EDGES = {
    "inputDatasets": (),
    "outputDatasets": (),
    "inputDatajobs": (),
    "inputDatasetFields": (),
    "outputDatasetFields": (),
    "inputDatasetEdges": _EDGE,
    "outputDatasetEdges": _EDGE,
    "inputDatajobEdges": _EDGE,
}
_LISTS = {
    "dataJobInputOutput": (_Lists(_JOB_EDGES, True), _Lists({_COLUMN_LINEAGE: ()})),
    "domains": (_Lists({"domains": ()}, True),),
    "globalTags": (_Lists({"tags": ("tag",)}),),
    "glossaryTerms": (_Lists({"terms": ("urn",)}),),
    "ownership": (_OWNERS,),
    "upstreamLineage": (_Lists({"upstreams": ("dataset",), _COLUMN_LINEAGE: ()}),),
}
PATCHED_ASPECTS = frozenset(_LISTS)


def patches(aspect: str, value: str, previous_value: str | None) -> list[str]:
    """The patches that lead from our previous value to this one, to be applied in turn."""
    new, old = msgspec.json.decode(value), msgspec.json.decode(previous_value or "{}")
    documents: list[object] = []
    for lists in _lists_of(aspect, new, old):
        wanted, held = _items(new, lists.keys), _items(old, lists.keys)
        operations = [
            {"op": "remove", "path": _pointer(path), "value": {}}
            for path in held
            if path not in wanted
        ] + [
            {"op": "add", "path": _pointer(path), "value": item}
            for path, item in wanted.items()
            if held.get(path) != item
        ]
        if operations and lists.declares_keys:
            documents.append({"arrayPrimaryKeys": lists.keys, "patch": operations})
        elif operations:
            documents.append(operations)
    return [msgspec.json.encode(document).decode() for document in documents]


def holds_our_items(aspect: str, ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    return all(
        _items(ours, lists.keys).keys() <= _items(theirs, lists.keys).keys()
        for lists in _lists_of(aspect, ours)
    )


def _lists_of(aspect: str, *values: dict[str, Any]) -> tuple[_Lists, ...]:
    """One person may own an entity in several custom roles, which differ only in `typeUrn`."""
    owners = (owner for value in values for owner in value.get("owners", ()))
    return (_TYPED_OWNERS,) if any("typeUrn" in owner for owner in owners) else _LISTS[aspect]


def _items(value: dict[str, Any], keys: ListKeys) -> dict[Path, object]:
    items: dict[Path, object] = {}
    for name, fields in keys.items():
        for item in value.get(name) or ():
            if name == _COLUMN_LINEAGE:
                items.update(_column_edges(item))
            elif fields:
                items[name, *(item.get(field, "") for field in fields)] = item
            else:
                items[name, item] = item
    return items


def _column_edges(lineage: dict[str, Any]) -> Iterator[tuple[Path, object]]:
    operation, query = (lineage.get(name) or "NONE" for name in ("transformOperation", "query"))
    details = {"confidenceScore": lineage.get("confidenceScore", 1.0)}
    details |= {name: lineage[name] for name in ("upstreamType", "downstreamType")}
    for downstream in lineage.get("downstreams") or ():
        for upstream in lineage.get("upstreams") or ():
            yield (_COLUMN_LINEAGE, operation, downstream, query, upstream), details


def _pointer(path: Path) -> str:
    return "".join("/" + part.replace("~", "~0").replace("/", "~1") for part in path)
