"""Reduced forms of DataHub's Kafka schemas, and the real ones from the peer's environment."""

import json

from metadata_assets_tests.servers.support import tool


def _record(name, **fields):
    """A field whose type is a list is optional."""
    return {
        "type": "record",
        "name": name,
        "fields": [
            {"name": field, "type": ["null", *kind], "default": None}
            if isinstance(kind, list)
            else {"name": field, "type": kind}
            for field, kind in fields.items()
        ],
    }


_CHANGE_TYPES = ["UPSERT", "CREATE", "UPDATE", "DELETE", "PATCH", "RESTATE", "CREATE_ENTITY"]
_FIELDS = {
    "entityType": "string",
    "entityUrn": ["string"],
    "changeType": {"type": "enum", "name": "ChangeType", "symbols": _CHANGE_TYPES},
    "aspectName": ["string"],
    "aspect": [_record("GenericAspect", value="bytes", contentType="string")],
    "systemMetadata": [
        _record(
            "SystemMetadata",
            lastObserved=["long"],
            runId=["string"],
            pipelineName=["string"],
            properties=[{"type": "map", "values": "string"}],
        )
    ],
}
_CREATED = [_record("AuditStamp", time="long", actor="string")]

PROPOSAL = _record("MetadataChangeProposal", **_FIELDS)
CHANGE_LOG = _record("MetadataChangeLog", **_FIELDS, created=_CREATED)
# Its first field shifts all the others, so that no other schema can read its messages.
NEWER_CHANGE_LOG = _record("MetadataChangeLog", region=["string"], **_FIELDS, created=_CREATED)


def real_schema(name):
    (path,) = tool("datahub/lib").glob(f"*/site-packages/datahub/metadata/schemas/{name}.avsc")
    return json.loads(path.read_text(encoding="utf-8"))


def change(urn, aspect, value, *, time=1_700_000_000_000, **fields):
    """A change log record. `value` is JSON-encodable, or bytes."""
    content = value if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False).encode()
    return {
        "entityType": urn.split(":")[2],
        "entityUrn": urn,
        "changeType": "UPSERT",
        "aspectName": aspect,
        "aspect": {"value": content, "contentType": "application/json"},
        "created": {"time": time, "actor": "urn:li:corpuser:datahub"},
        **fields,
    }
