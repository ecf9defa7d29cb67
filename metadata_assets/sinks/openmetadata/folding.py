"""The whole values that DataHub's patches and deletions lead to. Files can hold both."""

import msgspec

from metadata_assets.model.batch import PATCH, Proposal
from metadata_assets.model.patches import Operation, decode_patch
from metadata_assets.sinks.openmetadata.client import Json, RefusedError

DELETE = "DELETE"
_TOMBSTONE = '{"removed": true, "deleted": true}'  # a status that the next write undoes

# DataHub's paths name a list's items by a key. These are the fields that hold it.
_KEYS = {
    "upstreams": "dataset",
    "tags": "tag",
    "terms": "urn",
    "owners": "owner",
    "inputDatasetEdges": "destinationUrn",
    "outputDatasetEdges": "destinationUrn",
    "inputDatajobEdges": "destinationUrn",
}
_URN_LISTS = ("domains", "siblings", "inputDatasets", "outputDatasets", "inputDatajobs")


def fold_into(values: dict[str, str], change: Proposal) -> None:
    """`values` holds one entity's aspects by name. Deleting its key aspect deletes them all."""
    name = change.aspect
    if change.change_type == DELETE and name.endswith("Key"):
        values.clear()
        values["status"] = _TOMBSTONE
    elif change.change_type == DELETE:
        values.pop(name, None)
    else:
        if values.get("status") == _TOMBSTONE:
            del values["status"]
        is_patch = change.change_type == PATCH
        values[name] = folded(values.get(name), change.value) if is_patch else change.value


def folded(value: str | None, patch: str) -> str:
    try:
        document = msgspec.json.decode(value or "{}", type=Json)
        for operation in decode_patch(patch):
            _apply(document, operation)
    except (msgspec.DecodeError, AttributeError, TypeError, ValueError) as error:
        raise RefusedError(f"a patch is malformed: {error}") from None
    return msgspec.json.encode(document).decode()


def _apply(document: Json, operation: Operation) -> None:
    name, *keys = operation.steps
    added = [] if operation.op == "remove" else [operation.value]
    subject = next((key for key in keys if key.startswith("urn:li:")), None)
    held = document.get(name) or []
    if not keys:
        document.pop(name, None)
        if added:
            document[name] = operation.value
    elif name == "customProperties":
        others = {key: text for key, text in dict(held).items() if key != keys[0]}
        document[name] = others | ({keys[0]: operation.value} if added else {})
    elif name == "fineGrainedLineages":
        _, column, _, upstream = keys  # after the transformation and the query
        kinds = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD"}
        pair = {"downstreams": [column], "upstreams": [upstream], **kinds}
        document[name] = [item for item in held if item != pair] + [pair for _ in added]
    elif name in _KEYS:
        document[name] = [item for item in held if item.get(_KEYS[name]) != subject] + added
    elif name in _URN_LISTS:
        document[name] = [item for item in held if item != subject] + [subject for _ in added]
    elif name in ("fields", "editableSchemaFieldInfo"):
        raise RefusedError("a patch of single fields is not supported. Send the whole aspect.")
