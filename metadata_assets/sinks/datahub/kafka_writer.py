"""Producing writes as Avro proposals, and waiting for their delivery reports."""

from collections.abc import Sequence
from functools import partial
from io import BytesIO
from typing import Any

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, Producer
from fastavro import schemaless_writer

from metadata_assets.common.errors import IngestError
from metadata_assets.common.kafka import Topic
from metadata_assets.common.schema_registry import FRAME, Schema, SchemaRegistry
from metadata_assets.model.urns import entity_type
from metadata_assets.sinks.base import Refusal
from metadata_assets.sinks.datahub.screening import refusal
from metadata_assets.sinks.datahub.writes import HEADERS, Write

MAX_MESSAGE_BYTES = 5 << 20  # what DataHub's own topics take
POLL_SECONDS = 0.1

_REQUIRED = {
    "acks": "all",  # with less, a delivery report proves nothing
    "delivery.report.only.error": False,
    "max.in.flight": 1,  # so that no retry lands after a later write
}
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)
_PROPOSAL_FIELDS = {"entityType", "entityUrn", "changeType", "aspectName", "aspect"}
_DOES_NOT_FIT = (AttributeError, OverflowError, TypeError, ValueError)


def proposal_schema(registry: SchemaRegistry, topic: str) -> Schema:
    """DataHub's registry ignores any schema that we register, so we write in the one it serves."""
    schema = registry.latest()
    fields = schema.avro.get("fields", ()) if isinstance(schema.avro, dict) else ()
    names = {field["name"] for field in fields}
    if not names >= _PROPOSAL_FIELDS or "previousAspectValue" in names:
        raise IngestError(
            f"By its schema, {topic} is not a topic of proposals. In topic_routes, set "
            "MetadataChangeProposal to the one that DataHub takes proposals from."
        )
    return schema


def _optional_types(schema: Schema) -> dict[str, str]:
    """For each field that is null or one named type, that name."""
    names = {}
    for field in schema.avro["fields"]:
        match field["type"]:
            case ["null", {"name": name} | str(name)]:
                names[field["name"]] = name
    return names


class KafkaWriter:
    """For one thread at a time, except `stop`."""

    def __init__(self, topic: Topic, schema: Schema) -> None:
        self._topic = topic
        self._schema = schema
        self._optional_types = _optional_types(schema)
        self._frame = FRAME.pack(0, schema.id)
        self._is_stopped = False
        defaults = {
            "compression.type": "snappy",
            "message.max.bytes": MAX_MESSAGE_BYTES,
            "message.timeout.ms": int(topic.timeout_seconds * 1000),
        }
        self._producer = topic.client(Producer, defaults, _REQUIRED)

    def stop(self) -> None:
        """Drop what is queued, or it could land after the next run's writes."""
        self._is_stopped = True
        self._producer.purge()

    def send(self, writes: Sequence[Write]) -> tuple[list[Refusal], list[Write]]:
        """Return what does not fit the schema, and what is too large. The rest is delivered."""
        refusals, messages = [], []
        for write in writes:
            try:
                messages.append((write, self._encode(write)))
            except _DOES_NOT_FIT:
                reason = f"It does not fit schema {self._schema.id} of {self._topic.name}."
                refusals.append(refusal(write, f"{reason} Check its change type."))
        # The broker judges a whole record batch, so only a message sent alone is to blame.
        suspects = self._deliver(messages)
        return refusals, [suspect[0] for suspect in suspects if self._deliver([suspect])]

    def _deliver(self, messages: Sequence[tuple[Write, bytes]]) -> list[tuple[Write, bytes]]:
        """Wait for every report, and return the messages that were refused as too large."""
        errors: dict[int, KafkaError] = {}

        def on_report(index: int, error: KafkaError | None, _: Message) -> None:
            if error:
                errors[index] = error

        for index, (write, payload) in enumerate(messages):
            try:
                self._produce(write.urn, payload, partial(on_report, index))
            except KafkaException as exception:
                errors[index] = exception.args[0]
        while self._producer.flush(POLL_SECONDS):
            if self._is_stopped:
                self._producer.purge()
        for error in errors.values():
            if error.code() not in _TOO_LARGE:
                self._is_stopped = True
                raise self._topic.failure(error)
        return [messages[index] for index in errors]

    def _produce(self, urn: str, payload: bytes, on_report: Any) -> None:
        while not self._is_stopped:
            try:
                self._producer.produce(self._topic.name, payload, urn, on_delivery=on_report)
                return
            except BufferError:
                if not len(self._producer):  # it would never fit the queue
                    raise KafkaException(KafkaError(KafkaError.MSG_SIZE_TOO_LARGE)) from None
                self._producer.poll(POLL_SECONDS)
        raise IngestError("The run was stopped.")

    def _encode(self, write: Write) -> bytes:
        aspect = {"value": write.value.encode(), "contentType": write.content_type}
        proposal = {
            "entityType": entity_type(write.urn),
            "entityUrn": write.urn,
            "changeType": write.change_type,
            "aspectName": write.aspect,
            "aspect": self._named("aspect", aspect),
            "headers": HEADERS.get(write.change_type),
        }
        system = msgspec.json.decode(write.system_metadata) if write.system_metadata else None
        try:
            return self._to_avro(
                proposal | {"systemMetadata": self._named("systemMetadata", system)}
            )
        except _DOES_NOT_FIT:  # bookkeeping is not worth losing the aspect for
            return self._to_avro(proposal)

    def _named(self, field: str, record: object) -> object:
        """Told the branch of a union, fastavro does not validate the record before writing it."""
        name = self._optional_types.get(field)
        return record if name is None or record is None else (name, record)

    def _to_avro(self, proposal: dict[str, Any]) -> bytes:
        body = BytesIO()
        body.write(self._frame)
        schemaless_writer(body, self._schema.avro, proposal)
        return body.getvalue()
