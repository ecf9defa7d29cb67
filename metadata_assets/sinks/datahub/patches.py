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


# One person may own an entity in several custom roles, which the template would merge into one.
_OWNER = ("owner", "type", "typeUrn", "attribution␟source")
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
    "ownership": (_Lists({"owners": _OWNER}, True),),
    "upstreamLineage": (_Lists({"upstreams": ("dataset",), _COLUMN_LINEAGE: ()}),),
}
PATCHED_ASPECTS = frozenset(_LISTS)


def patches(aspect: str, value: str, previous_value: str | None) -> list[str]:
    """The patches that lead from our previous value to this one, to be applied in turn."""
    new, old = msgspec.json.decode(value), msgspec.json.decode(previous_value or "{}")
    documents: list[object] = []
    for lists in _LISTS[aspect]:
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
        for lists in _LISTS[aspect]
    )


def declares_keys(patch: str) -> bool:
    """Whether a patch of ours is of the kind that only newer servers apply."""
    return patch.startswith("{")


def applied(keyed_patch: str, value: bytes | None) -> str:
    """What a server that understood a patch that `declares_keys` would make of the value."""
    patch, result = msgspec.json.decode(keyed_patch), msgspec.json.decode(value or b"{}")
    keys = patch["arrayPrimaryKeys"]
    items = {_pointer(path): item for path, item in _items(result, keys).items()}
    for operation in patch["patch"]:
        items.pop(operation["path"], None)
        if operation["op"] == "add":
            items[operation["path"]] = operation["value"]
    for name in keys:
        result[name] = [item for path, item in items.items() if path.startswith(f"/{name}/")]
    return msgspec.json.encode(result).decode()


def _items(value: dict[str, Any], keys: ListKeys) -> dict[Path, object]:
    items: dict[Path, object] = {}
    for name, fields in keys.items():
        for item in value.get(name) or ():
            if name == _COLUMN_LINEAGE:
                items.update(_column_edges(item))
            elif fields:
                items[name, *(_key(item, field) for field in fields)] = item
            else:
                items[name, item] = item
    return items


def _key(item: dict[str, Any], field: str) -> Any:
    outer, _, inner = field.partition("␟")
    return item.get(outer, {}).get(inner, "") if inner else item.get(field, "")


def _column_edges(lineage: dict[str, Any]) -> Iterator[tuple[Path, object]]:
    operation, query = (lineage.get(name) or "NONE" for name in ("transformOperation", "query"))
    details = {"confidenceScore": lineage.get("confidenceScore", 1.0)}
    details |= {name: lineage[name] for name in ("upstreamType", "downstreamType")}
    for downstream in lineage.get("downstreams") or ():
        for upstream in lineage.get("upstreams") or ():
            yield (_COLUMN_LINEAGE, operation, downstream, query, upstream), details


def _pointer(path: Path) -> str:
    return "".join("/" + part.replace("~", "~0").replace("/", "~1") for part in path)
