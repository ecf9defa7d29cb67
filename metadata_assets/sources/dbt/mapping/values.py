"""Encoding the aspects that only this source writes."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec

from metadata_assets.model.aspects import Status
from metadata_assets.model.batch import Proposal

PRESENT = Status(removed=False)

_encode = msgspec.json.Encoder().encode


def aspect(urn: str, name: str, /, **fields: object) -> Proposal:
    return Proposal(urn, name, _encode(record(**fields)).decode())


def record(**fields: object) -> dict[str, Any]:
    """Pegasus JSON has no null: an optional field is left out."""
    return {name: value for name, value in fields.items() if value is not None}


def texts(values: Mapping[str, object]) -> dict[str, str]:
    """A map of strings, with nested values as JSON."""
    return {
        key: json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else str(value)
        for key, value in values.items()
        if value is not None
    }
