"""The older form of a JSON schema: JSON Schema as Jackson writes it, instead of Avro."""

from typing import Any

from metadata_assets.sources.pulsar.schemas.tree import (
    Member,
    Node,
    Parsed,
    SchemaError,
    logical,
    optional,
    text,
)

_JACKSON_PREFIX = "urn:jsonschema:"
_SCALARS = {
    "boolean": "boolean",
    "integer": "long",
    "null": "null",
    "number": "double",
    "string": "string",
}
_FORMATS = {
    "date": "date",
    "date-time": "timestamp-millis",
    "time": "time-millis",
    "utc-millisec": "timestamp-millis",
}


def parse_json_schema(document: Any) -> Parsed:
    return Parsed(_Parser(document).parse(document, "object"), _class_name(document))


def _class_name(schema: dict[str, Any]) -> str | None:
    identifier = text(schema.get("id")) or ""
    if identifier.startswith(_JACKSON_PREFIX):
        return identifier.removeprefix(_JACKSON_PREFIX).replace(":", ".")
    return text(schema.get("title"))


def _section(schema: Any, key: str) -> dict[str, Any]:
    section = schema.get(key) if isinstance(schema, dict) else None
    return section if isinstance(section, dict) else {}


class _Parser:
    def __init__(self, document: Any) -> None:
        self._document = document
        self._by_id: dict[str, Node] = {}
        self._records: dict[int, Node] = {}  # by the identity of their definition

    def parse(self, schema: Any, fallback_name: str) -> Node:
        if not isinstance(schema, dict):
            raise SchemaError(f"expected a JSON Schema, found {schema!r}")
        if reference := text(schema.get("$ref")):
            return self._follow(reference)
        kind = schema.get("type", "object" if "properties" in schema else None)
        branches = kind if isinstance(kind, list) else schema.get("oneOf") or schema.get("anyOf")
        if isinstance(branches, list):
            members = [
                self._typed(schema, branch, fallback_name)
                if isinstance(branch, str)
                else self.parse(branch, fallback_name)
                for branch in branches
            ]
            return Node("union", members=members)
        return self._typed(schema, text(kind) or "any", fallback_name)

    def _typed(self, schema: dict[str, Any], kind: str, fallback_name: str) -> Node:
        if kind == "array":
            return Node("array", members=[self.parse(_section(schema, "items"), fallback_name)])
        if kind == "object":
            values = _section(schema, "additionalProperties")
            if values and not schema.get("properties"):
                return Node("map", members=[self.parse(values, fallback_name)])
            return self._records.get(id(schema)) or self._record(schema, fallback_name)
        if kind == "null":
            return Node("null")
        if "enum" in schema:
            return Node("enum")
        if kind == "any":
            return Node("bytes", "any")
        if kind not in _SCALARS:
            raise SchemaError(f"the type '{kind}' is not defined")
        if logical_type := _FORMATS.get(str(schema.get("format"))):
            return logical(_SCALARS[kind], logical_type, kind)
        return Node(_SCALARS[kind], kind)

    def _record(self, schema: dict[str, Any], fallback_name: str) -> Node:
        name = (_class_name(schema) or fallback_name).rpartition(".")[2]
        node = self._records[id(schema)] = Node("record", name, text(schema.get("description")))
        if identifier := text(schema.get("id")):
            self._by_id[identifier] = node
        listed = schema.get("required")
        required = set(map(str, listed)) if isinstance(listed, list) else set()
        for key, member in _section(schema, "properties").items():
            member_type = self.parse(member, "object")
            if key not in required and member.get("required") is not True:
                member_type = optional(member_type)
            doc = text(member.get("description"))
            node.fields.append(Member(key, member_type, doc, member.get("default")))
        return node

    def _follow(self, reference: str) -> Node:
        if reference in self._by_id:
            return self._by_id[reference]
        if not reference.startswith("#"):  # another document, which is never fetched
            return Node("record", (_class_name({"id": reference}) or "object").rpartition(".")[2])
        target, name = self._document, "object"
        for name in reference.split("/")[1:]:
            target = _section(target, name)
        node = self._by_id[reference] = self.parse(target, name)
        return node
