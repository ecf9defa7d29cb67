"""Avro schemas, read as leniently as brokers store them: names and defaults go unchecked."""

from typing import Any

from metadata_assets.sources.pulsar.schemas.tree import Member, Node, Parsed, SchemaError, text

_PRIMITIVES = frozenset({"null", "boolean", "int", "long", "float", "double", "bytes", "string"})
_ELEMENT_KEYS = {"array": "items", "map": "values"}
_TYPE_KEYS = {"type", "name", "namespace", "fields", "items", "size", "symbols", "values", "doc"}
_FIELD_KEYS = {"type", "name", "doc", "default", "order"}


def parse_avro(document: Any) -> Parsed:
    root = _Parser().parse(document, "")
    if not isinstance(document, dict):
        return Parsed(root)
    parts = filter(None, (text(document.get("namespace")), text(document.get("name"))))
    return Parsed(root, ".".join(parts) or None)


class _Parser:
    def __init__(self) -> None:
        self._named: dict[str, Node] = {}

    def parse(self, schema: Any, namespace: str) -> Node:
        if isinstance(schema, str):
            return Node(schema) if schema in _PRIMITIVES else self._look_up(schema, namespace)
        if isinstance(schema, list):
            return Node("union", members=[self.parse(branch, namespace) for branch in schema])
        if not isinstance(schema, dict):
            raise SchemaError(f"expected an Avro type, found {schema!r}")
        kind = schema.get("type")
        if not isinstance(kind, str):
            return self.parse(kind, namespace)

        node = Node(kind, doc=text(schema.get("doc")), properties=_without(schema, _TYPE_KEYS))
        if kind in _ELEMENT_KEYS:
            node.members = [self.parse(schema.get(_ELEMENT_KEYS[kind]), namespace)]
        elif kind in ("enum", "fixed"):
            self._define(node, schema, namespace)
        elif kind in ("record", "error"):
            namespace, _, node.name = self._define(node, schema, namespace).rpartition(".")
            node.kind = "record"
            if not isinstance(schema.get("fields"), list):
                raise SchemaError(f"record {node.name} has no list of fields")
            node.fields = [self._member(member, namespace) for member in schema["fields"]]
        elif kind not in _PRIMITIVES:
            return self._look_up(kind, namespace)
        return node

    def _member(self, member: Any, namespace: str) -> Member:
        return Member(
            _name(member),
            self.parse(member.get("type"), namespace),
            text(member.get("doc")),
            member.get("default"),
            _without(member, _FIELD_KEYS),
        )

    def _define(self, node: Node, schema: dict[str, Any], namespace: str) -> str:
        own = schema.get("namespace")
        full_name = _qualified(_name(schema), own if isinstance(own, str) else namespace)
        self._named[full_name] = node
        return full_name

    def _look_up(self, name: str, namespace: str) -> Node:
        if node := self._named.get(_qualified(name, namespace)) or self._named.get(name):
            return node
        raise SchemaError(f"the type '{name}' is not defined")


def _qualified(name: str, namespace: str) -> str:
    return name if "." in name or not namespace else f"{namespace}.{name}"


def _name(definition: Any) -> str:
    if isinstance(definition, dict) and (name := text(definition.get("name"))):
        return name
    raise SchemaError("a field or named type has no name")


def _without(definition: dict[str, Any], reserved: set[str]) -> dict[str, Any]:
    return {key: value for key, value in definition.items() if key not in reserved}
