"""JSON Patch as DataHub applies it: lists become maps by their keys, are patched, and turn back."""

from copy import deepcopy

STAMP = {"time": 0, "actor": "urn:li:corpuser:__datahub_system"}
FINE_GRAINED = "fineGrainedLineages"
EDGE = ["destinationUrn"]

# The aspects that take a plain patch: the value to start from, and the keys of each list.
TEMPLATES = {
    "globalTags": ({"tags": []}, {"tags": ["tag"]}),
    "glossaryTerms": ({"terms": [], "auditStamp": STAMP}, {"terms": ["urn"]}),
    "ownership": ({"owners": [], "lastModified": STAMP}, {"owners": ["owner", "type"]}),
    "upstreamLineage": ({"upstreams": []}, {"upstreams": ["dataset"], FINE_GRAINED: None}),
    "dataJobInputOutput": (
        {"inputDatasets": [], "outputDatasets": [], "inputDatajobs": []},
        {
            "inputDatajobEdges": EDGE,
            "inputDatasetEdges": EDGE,
            "outputDatasetEdges": EDGE,
            "inputDatasetFields": [],
            "outputDatasetFields": [],
            FINE_GRAINED: None,
        },
    ),
    "datasetProperties": ({"customProperties": {}, "tags": []}, {"tags": []}),
    "structuredProperties": ({"properties": []}, {"properties": ["propertyUrn"]}),
    "siblings": ({"siblings": [], "primary": False}, {"siblings": []}),
}


class PatchError(Exception):
    pass


def apply_patch(aspect, current, patch):
    """An envelope with `arrayPrimaryKeys` replaces the aspect's template."""
    operations = patch["patch"] if isinstance(patch, dict) else patch
    if isinstance(patch, dict) and (
        patch.get("arrayPrimaryKeys") or patch.get("forceGenericPatch")
    ):
        default, lists = {}, patch.get("arrayPrimaryKeys", {})
    elif aspect in TEMPLATES:
        default, lists = TEMPLATES[aspect]
    else:
        raise PatchError(f"Patch not supported for aspect with name {aspect}")
    document = deepcopy(default if current is None else current)
    for name, keys in lists.items():
        document[name] = _to_map(document.get(name, []), keys)
    for operation in operations:
        _apply(document, operation)
    for name, keys in lists.items():
        if isinstance(document[name], dict):
            document[name] = _to_list(document[name], keys)
    return document


def _apply(document, operation):
    parts = [p.replace("~1", "/").replace("~0", "~") for p in operation["path"].split("/")[1:]]
    for part in parts[:-1]:
        document = document.setdefault(part, {}) if isinstance(document, dict) else None
    if not isinstance(document, dict):
        raise PatchError(f"Cannot apply {operation['path']}: it is not inside a map")
    if operation["op"] == "add":
        document[parts[-1]] = operation["value"]
    elif operation["op"] == "remove":
        document.pop(parts[-1], None)
    else:
        raise PatchError(f"Unsupported PATCH operation: `{operation['op']}`")


def _to_map(items, keys):
    if keys is None:
        return _column_edges_to_map(items)
    if not keys:
        return {item: item for item in items}
    tree = {}
    for item in items:
        node = tree
        for key in keys:
            outer, _, inner = key.partition("␟")
            part = item.get(outer, {}).get(inner, "") if inner else item.get(key, "")
            node = node.setdefault(part, {})
        node.update(item)
    return tree


def _to_list(tree, keys):
    if keys is None:
        return _column_edges_to_list(tree)
    if len(keys) <= 1:
        return list(tree.values())
    return [item for branch in tree.values() for item in _to_list(branch, keys[1:])]


def _column_edges_to_map(lineages):
    tree = {}
    for lineage in lineages:
        if len(lineage.get("downstreams", [])) != 1:
            raise PatchError("Patching not supported without exactly one downstream")
        node = tree.setdefault(lineage.get("transformOperation", "NONE"), {})
        node = node.setdefault(lineage["downstreams"][0], {})
        node = node.setdefault(lineage.get("query", "NONE"), {})
        node.update(dict.fromkeys(lineage.get("upstreams", []), lineage))
    return tree


def _column_edges_to_list(tree):
    return [
        {
            "downstreams": [downstream],
            "upstreams": list(edges),
            "upstreamType": [*edges.values()][-1].get("upstreamType", "FIELD_SET"),
            "downstreamType": [*edges.values()][-1].get("downstreamType", "FIELD"),
            "confidenceScore": min(edge.get("confidenceScore", 1.0) for edge in edges.values()),
            "transformOperation": operation,
        }
        | ({} if query == "NONE" else {"query": query})
        for operation, downstreams in tree.items()
        for downstream, queries in downstreams.items()
        for query, edges in queries.items()
        if edges
    ]
