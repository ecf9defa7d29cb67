"""One record of a metadata file, as proposals."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw

from metadata_assets.model import half_pairs
from metadata_assets.model.aspect_kinds import TIMESERIES_ASPECTS, has_event_time
from metadata_assets.model.batch import EVENT_VERSION, UPSERT, Proposal
from metadata_assets.model.urns import entity_type

AVRO_NAMESPACE = "com.linkedin.pegasus2avro."
PEGASUS_NAMESPACE = "com.linkedin."

# Snapshot aspects that are named after neither their record nor its "ML" prefix.
_MODEL_ASPECTS = frozenset(
    {
        "CaveatsAndRecommendations",
        "EthicalConsiderations",
        "EvaluationData",
        "Metrics",
        "QuantitativeAnalyses",
        "TrainingData",
    }
)


class _Payload(msgspec.Struct):
    json: Raw = Raw()
    value: str | None = None


class _Snapshot(msgspec.Struct):
    urn: str
    aspects: list[dict[str, Any]]


class _Record(msgspec.Struct, rename="camel"):
    entity_urn: str | None = None
    aspect_name: str | None = None
    change_type: str = UPSERT
    aspect: _Payload | None = None
    proposed_snapshot: dict[str, _Snapshot] | None = None
    system_metadata: Raw = Raw()


_decode_record = msgspec.json.Decoder(_Record).decode


def proposals_in(text: Raw) -> list[Proposal]:
    """Raises ValueError, with the reason, for a record that cannot be read."""
    record = _decode_record(text)
    system_metadata = _compact(record.system_metadata) if record.system_metadata else None
    if system_metadata == "null":
        system_metadata = None
    change_type = record.change_type.upper()
    proposals = [
        Proposal(urn, aspect, value, change_type, system_metadata, _version(aspect, value))
        for urn, aspect, value in _aspects(record)
    ]
    if proposals and (half_pairs.MARK in proposals[0].urn or not entity_type(proposals[0].urn)):
        raise ValueError(f"'{proposals[0].urn}' is not a URN")
    return proposals


def _version(aspect: str, value: str) -> int:
    may_be_custom_event = aspect not in TIMESERIES_ASPECTS and '"timestampMillis"' in value
    is_event = may_be_custom_event and value[0] == "{" and has_event_time(value.encode())
    return EVENT_VERSION if is_event else 0


def _aspects(record: _Record) -> Iterator[tuple[str, str, str]]:
    if record.proposed_snapshot:
        for snapshot in record.proposed_snapshot.values():
            for aspect in snapshot.aspects:
                for type_name, value in aspect.items():
                    pegasus = half_pairs.show(msgspec.json.encode(_from_avro(value))).decode()
                    yield snapshot.urn, _aspect_name(type_name), pegasus
    elif not (record.entity_urn and record.aspect_name):
        raise ValueError("it has neither entityUrn and aspectName nor a proposedSnapshot")
    elif record.aspect and (text := record.aspect.json or record.aspect.value):
        value = _compact(text)
        if not value.startswith(("{", "[")):
            raise ValueError("its aspect is not a JSON object")
        yield record.entity_urn, record.aspect_name, value
    elif record.change_type.upper() == "DELETE":
        yield record.entity_urn, record.aspect_name, "{}"
    else:
        raise ValueError("it has no aspect value")


def _compact(text: Raw | str) -> str:
    """Validates, and makes the digest independent of how the file is indented."""
    hidden = half_pairs.hide(text.encode()) if isinstance(text, str) else text
    return half_pairs.show(msgspec.json.format(hidden, indent=-1)).decode()


def _aspect_name(type_name: str) -> str:
    name = type_name.rpartition(".")[2]
    if name in _MODEL_ASPECTS:
        return f"mlModel{name}"
    prefix = 2 if name.startswith("ML") else 1
    return name[:prefix].lower() + name[prefix:]


def _from_avro(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_from_avro, value))
    if not isinstance(value, dict):
        return value
    if (member := value.get("fieldDiscriminator")) in value:
        return {member: _from_avro(value[member])}
    fields = {key: _from_avro(item) for key, item in value.items() if item is not None}
    if len(value) == 1:  # a union names its member's type
        return {key.replace(AVRO_NAMESPACE, PEGASUS_NAMESPACE): v for key, v in fields.items()}
    return fields
