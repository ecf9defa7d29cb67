"""The tree that every schema language is parsed into. It uses Avro's vocabulary."""

from dataclasses import dataclass, field
from typing import Any


class SchemaError(ValueError):
    """The text is not a schema of the type that it claims."""


@dataclass(eq=False, slots=True)
class Node:
    """A type. A recursive record is a cycle, so nodes compare by identity."""

    kind: str  # an Avro type name, or "union"
    name: str = ""  # of a record, or what the schema's own language calls another type
    doc: str | None = None
    members: list["Node"] = field(default_factory=list)  # union branches, or the element type
    fields: list["Member"] = field(default_factory=list)
    properties: dict[str, Any] = field(default_factory=dict)

    @property
    def required(self) -> "Node":
        """The type inside an optional, else this one."""
        if self.kind == "union" and len(self.members) == 2:
            first, second = self.members
            if first.kind == "null":
                return second
            if second.kind == "null":
                return first
        return self

    @property
    def nullable(self) -> bool:
        if self.kind == "union":
            return any(branch.kind == "null" for branch in self.members)
        return self.kind == "null"


@dataclass(slots=True)
class Member:
    """A field of a record."""

    name: str
    type: Node
    doc: str | None = None
    default: Any = None
    properties: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Parsed:
    root: Node
    name: str | None = None  # with its namespace


def optional(node: Node) -> Node:
    return node if node.nullable else Node("union", members=[Node("null"), node])


def logical(kind: str, logical_type: str, name: str = "") -> Node:
    return Node(kind, name, properties={"logicalType": logical_type})


def text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None
