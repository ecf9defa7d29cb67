"""From a tree of types to DataHub's flat list of fields, with its version 2 paths."""

import html
import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from metadata_assets.model.aspects import FieldType, GlobalTags, SchemaField, TagAssociation
from metadata_assets.sources.pulsar.schemas.tree import Member, Node, SchemaError

# Records that are used many times multiply, and DataHub refuses an aspect over 16 MB.
MAX_FIELDS = 20_000
MAX_CHARACTERS = 6_000_000  # of all paths, descriptions and properties together
MAX_DEPTH = 64
LIMITS = f"{MAX_FIELDS:,} fields, {MAX_CHARACTERS:,} characters or {MAX_DEPTH} levels"

_KINDS = {
    **dict.fromkeys(("int", "long", "float", "double"), "Number"),
    **{kind: kind.title() for kind in ("null", "boolean", "bytes", "string", "enum", "fixed")},
    **{kind: kind.title() for kind in ("record", "array", "map", "union")},
}
_LOGICAL_TYPES = {
    "date": "Date",
    "decimal": "Number",
    "uuid": "String",
    **{
        f"{kind}-{unit}": "Time"
        for kind in ("time", "timestamp", "local-timestamp")
        for unit in ("millis", "micros", "nanos")
    },
}
_DEPRECATED = GlobalTags([TagAssociation("urn:li:tag:Deprecated")])


class Flattened(NamedTuple):
    fields: list[SchemaField]
    complete: bool = True


class _TooLargeError(Exception):
    pass


def flatten(root: Node, *, is_key: bool = False) -> Flattened:
    """Every field or, past the limits, every field down to the deepest level that fits."""
    with suppress(_TooLargeError, RecursionError):
        return _DataHubWalk(root, is_key, MAX_DEPTH).run()
    with suppress(_TooLargeError):
        return _Walk(root, is_key, MAX_DEPTH).run()
    fitting = None
    with suppress(_TooLargeError):
        for depth in range(1, MAX_DEPTH):
            fitting = _Walk(root, is_key, depth).run()
    if fitting is None:
        raise SchemaError(f"its top level alone is past the limit of {LIMITS}")
    return fitting


class _Walk:
    """Lists a record that contains itself where it recurs, without expanding it again."""

    def __init__(self, root: Node, is_key: bool, max_depth: int) -> None:
        self._root = root
        self._is_key = is_key
        self._max_depth = max_depth
        self._fields: dict[str, SchemaField] = {}
        self._open: list[Node] = []
        self._complete = True
        self._emitted = self._characters = 0

    def run(self) -> Flattened:
        start = "[version=2.0].[key=True]" if self._is_key else "[version=2.0]"
        self._visit(self._root, start, None, ())
        return Flattened(list(self._fields.values()), self._complete)

    def _visit(
        self, declared: Node, path: str, member: Member | None, outer: Sequence[str]
    ) -> None:
        """`outer` names the arrays and maps between the member and this type."""
        node = declared.required
        path = f"{path}.[type={node.name if node.kind == 'record' else node.kind}]"
        if node.kind in ("array", "map"):
            self._visit(node.members[0], path, member, (*outer, node.kind))
            return
        own_path = f"{path}.{member.name}" if member else path
        if member or node.kind != "record":
            self._emit(own_path, member or Member("", declared), node, outer)
        if node.kind == "record":
            self._visit_record(node, own_path, is_optional=node is not declared)
        for branch in node.members:
            if branch.kind != "null":
                self._visit(branch, path, member, outer)

    def _visit_record(self, record: Node, path: str, *, is_optional: bool) -> None:
        if record not in self._open:
            self._expand(record, path)

    def _expand(self, record: Node, path: str) -> None:
        if len(self._open) == self._max_depth:
            self._complete = False
            return
        self._open.append(record)
        for member in record.fields:
            self._visit(member.type, path, member, ())
        self._open.pop()

    def _emit(self, path: str, member: Member, node: Node, outer: Sequence[str]) -> None:
        field = _field(path, member, _native_type(node, outer), self._is_key)
        self._emitted += 1
        self._characters += len(path) + len(field.description or "") + len(field.json_props or "")
        if self._emitted > MAX_FIELDS or self._characters > MAX_CHARACTERS:
            raise _TooLargeError
        # Two enums in a union share a path, and DataHub refuses a schema with duplicates.
        self._fields.setdefault(path, field)


class _DataHubWalk(_Walk):
    """Recursion as DataHub's converter unrolls it, so that the paths people annotated remain.

    It always expands an optional record, and cuts another only at every second meeting. That
    is endless for many schemas, which then get the plain walk.
    """

    def __init__(self, root: Node, is_key: bool, max_depth: int) -> None:
        super().__init__(root, is_key, max_depth)
        self._met: set[Node] = set()

    def _visit_record(self, record: Node, path: str, *, is_optional: bool) -> None:
        if len(self._open) == self._max_depth:
            raise _TooLargeError
        if is_optional:
            self._expand(record, path)
            return
        if record not in self._met:
            self._met.add(record)
            self._expand(record, path)
        self._met.discard(record)


def _native_type(node: Node, outer: Sequence[str]) -> str:
    return "".join(f"{kind}<" for kind in outer) + (node.name or node.kind) + ">" * len(outer)


def _field(path: str, member: Member, native_type: str, is_key: bool) -> SchemaField:
    node = member.type.required
    properties = member.properties | node.properties
    description = member.doc or node.doc
    if member.default is not None:
        description = f"{description or ''}\nField default value: {member.default}"
    deprecation = properties.get("deprecated")
    if deprecation:
        reason = html.escape(str(deprecation), quote=False)
        description = f'<span style="color:red">DEPRECATED: {reason}</span>\n{description or ""}'
    return SchemaField(
        field_path=path,
        type=_field_type(node, str(properties.get("logicalType"))),
        native_data_type=native_type,
        nullable=member.type.nullable,
        description=description,
        is_part_of_key=is_key,
        global_tags=_DEPRECATED if deprecation else None,
        json_props=json.dumps(properties) if properties else None,
    )


@cache
def _simple_type(name: str) -> FieldType:
    return FieldType.named(name)


def _field_type(node: Node, logical_type: str) -> FieldType:
    if node.kind not in ("array", "map"):
        return _simple_type(_LOGICAL_TYPES.get(logical_type) or _KINDS[node.kind])
    element = node.members[0]
    element_type = str(element.properties.get("logicalType") or element.kind)
    if node.kind == "array":
        return FieldType.named("Array", nestedType=[element_type])
    return FieldType.named("Map", keyType="string", valueType=element_type)
