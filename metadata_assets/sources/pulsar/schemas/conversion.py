"""From a schema as the broker returns it to its name, description and fields."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from metadata_assets.model.aspects import SchemaField
from metadata_assets.sources.pulsar.schemas.avro import parse_avro
from metadata_assets.sources.pulsar.schemas.fields import LIMITS, flatten
from metadata_assets.sources.pulsar.schemas.json_schema import parse_json_schema
from metadata_assets.sources.pulsar.schemas.tree import Node, Parsed, SchemaError, logical

_PRIMITIVES = {
    **dict.fromkeys(("NONE", "BYTES"), "bytes"),
    **dict.fromkeys(("INT8", "INT16", "INT32"), "int"),
    "INT64": "long",
    "FLOAT": "float",
    "DOUBLE": "double",
    "BOOLEAN": "boolean",
    "STRING": "string",
}
_TEMPORAL = {
    **dict.fromkeys(("DATE", "LOCAL_DATE"), "date"),
    **dict.fromkeys(("TIME", "LOCAL_TIME"), "time-millis"),
    **dict.fromkeys(("TIMESTAMP", "INSTANT", "LOCAL_DATE_TIME"), "timestamp-millis"),
}
# Half of a surrogate pair is valid in Java's strings, and cannot be written as UTF-8.
_ESCAPE = re.compile(
    r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(?P<lone>ud[89a-f][0-9a-f]{2}))", re.IGNORECASE
)


@dataclass
class Converted:
    name: str | None = None
    description: str | None = None
    fields: list[SchemaField] = field(default_factory=list)
    problem: str | None = None  # why some fields, or all, are missing


def convert(
    schema_type: str, data: str, key_type: str = "BYTES", value_type: str = "BYTES"
) -> Converted:
    """The last two arguments are the types of a KEY_VALUE schema's sides."""
    converted = Converted()
    try:
        if schema_type != "KEY_VALUE":
            is_primitive = schema_type in _PRIMITIVES or schema_type in _TEMPORAL
            _add(converted, schema_type, None if is_primitive else _load(data), is_key=False)
        elif isinstance(sides := _load(data), dict):
            _add(converted, key_type, sides.get("key"), is_key=True)
            _add(converted, value_type, sides.get("value"), is_key=False)
        else:
            raise SchemaError("expected an object with a key and a value")
    except SchemaError as error:
        converted.problem = str(error)
    except RecursionError:
        converted.problem = "it is nested too deeply"
    return converted


def _load(data: str) -> Any:
    data = _ESCAPE.sub(lambda found: "\ufffd" if found["lone"] else found[0], data)
    try:
        # Java's parser lets NaN defaults and raw line breaks through, which msgspec would not.
        return json.loads(data.removeprefix("\ufeff"), strict=False)
    except ValueError as error:
        raise SchemaError(f"it is not JSON: {error}") from None


def _add(converted: Converted, schema_type: str, document: Any, *, is_key: bool) -> None:
    parsed = _parse(schema_type, document)
    fields, complete = flatten(parsed.root, is_key=is_key)
    converted.fields += fields
    converted.name = parsed.name or converted.name
    converted.description = parsed.root.doc or converted.description
    if not complete:
        converted.problem = f"its deepest levels are past the limit of {LIMITS}"


def _parse(schema_type: str, document: Any) -> Parsed:
    if schema_type in _PRIMITIVES:
        return Parsed(Node(_PRIMITIVES[schema_type], schema_type.lower().replace("none", "bytes")))
    if schema_type in _TEMPORAL:
        return Parsed(logical("long", _TEMPORAL[schema_type], schema_type.lower()))
    if schema_type in ("AVRO", "PROTOBUF"):  # producers derive an Avro schema from the message
        return parse_avro(document)
    if schema_type == "JSON":
        return _parse_json(document)
    if schema_type == "PROTOBUF_NATIVE":
        from metadata_assets.sources.pulsar.schemas.protobuf import parse_protobuf

        return parse_protobuf(document)
    raise SchemaError(f"the schema type {schema_type} has no fields that we can read")


def _parse_json(document: Any) -> Parsed:
    """Brokers tell the two forms apart in the same way: Avro, unless that fails."""
    try:
        return parse_avro(document)
    except SchemaError:
        if isinstance(document, dict) and "fields" not in document:
            return parse_json_schema(document)
        raise
