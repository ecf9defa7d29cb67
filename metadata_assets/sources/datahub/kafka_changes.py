"""From a message of DataHub's change log to a proposal."""

import struct
from io import BytesIO
from typing import Any

import msgspec
from fastavro import schemaless_reader

from metadata_assets.common.schema_registry import FRAME, SchemaRegistry, UnusableSchemaError
from metadata_assets.model.aspect_kinds import TIMESERIES_ASPECTS, has_event_time
from metadata_assets.model.batch import EVENT_VERSION, UPSERT, Proposal


class UndecodableError(Exception):
    def __init__(self, reason: str, urn: str = "", aspect: str = "") -> None:
        super().__init__(reason)
        self.urn = urn
        self.aspect = aspect


class _Stamp(msgspec.Struct):
    time: int


class _Aspect(msgspec.Struct, rename="camel"):
    value: bytes
    content_type: str


class _Change(msgspec.Struct, rename="camel"):
    """What we need of a MetadataChangeLog, whichever schema wrote it."""

    change_type: str
    entity_urn: str | None = None
    aspect_name: str | None = None
    aspect: _Aspect | None = None
    system_metadata: dict[str, Any] | None = None
    created: _Stamp | None = None


_encode = msgspec.json.Encoder().encode


class ChangeDecoder:
    def __init__(self, registry: SchemaRegistry, topic: str) -> None:
        self._registry = registry
        self._schemas: dict[bytes, Any] = {}
        self._holds_events = "timeseries" in topic.lower()
        self._holds_values = "versioned" in topic.lower()

    def __call__(self, payload: bytes) -> Proposal | None:
        """None is a deletion. A registry that is down raises `IngestError`."""
        change = self._read(payload)
        if change.change_type == "DELETE":
            return None
        urn, name, aspect = change.entity_urn or "", change.aspect_name or "", change.aspect
        if not (urn and name and aspect):
            raise UndecodableError("it lacks a URN, an aspect name or a value", urn, name)
        if aspect.content_type != "application/json":
            raise UndecodableError(f"its value is {aspect.content_type}, not JSON", urn, name)
        try:
            value, is_dated = aspect.value.decode(), has_event_time(aspect.value)
        except (ValueError, RecursionError) as error:
            raise UndecodableError(f"its value is no JSON object: {error}", urn, name) from None
        version = 0
        if name not in TIMESERIES_ASPECTS and not self._holds_values:
            version = EVENT_VERSION if self._holds_events or is_dated else 0
        system = change.system_metadata
        system_json = _encode(_without_nulls(system)).decode() if system else None
        changed_at_ms = change.created.time if change.created else None
        # The log carries the resulting value, whatever kind of write produced it.
        return Proposal(urn, name, value, UPSERT, system_json, version, changed_at_ms)

    def _read(self, payload: bytes) -> _Change:
        body = BytesIO(payload)
        frame = body.read(FRAME.size)
        schema = self._schemas.get(frame) or self._look_up(frame)
        try:
            return msgspec.convert(schemaless_reader(body, schema), _Change)
        except Exception as error:  # damaged Avro fails with whatever it trips over
            raise UndecodableError(
                f"it is no change log entry under schema {FRAME.unpack(frame)[1]} "
                f"({type(error).__name__}: {error})"
            ) from None

    def _look_up(self, frame: bytes) -> Any:
        try:
            magic, schema_id = FRAME.unpack(frame)
        except struct.error:
            magic = None
        if magic != 0:
            raise UndecodableError("it does not start with a schema id")
        try:
            self._schemas[frame] = self._registry.by_id(schema_id).avro
        except UnusableSchemaError as error:
            raise UndecodableError(str(error)) from None
        return self._schemas[frame]


def _without_nulls(record: dict[str, Any]) -> dict[str, Any]:
    """Avro spells an absent field as null, which Pegasus refuses."""
    return {
        name: _without_nulls(value) if type(value) is dict else value
        for name, value in record.items()
        if value is not None
    }
