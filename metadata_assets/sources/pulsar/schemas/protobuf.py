"""PROTOBUF_NATIVE schemas: a set of file descriptors, and the name of the root message."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from metadata_assets.sources.pulsar.schemas.tree import Member, Node, Parsed, SchemaError, optional

_SCALARS = {
    "bool": "boolean",
    **{name: name for name in ("bytes", "double", "float", "string")},
    **dict.fromkeys(("int32", "uint32", "sint32", "fixed32", "sfixed32"), "int"),
    **dict.fromkeys(("int64", "uint64", "sint64", "fixed64", "sfixed64"), "long"),
}


class _Envelope(msgspec.Struct, rename="camel"):
    file_descriptor_set: bytes
    root_message_type_name: str


def parse_protobuf(document: Any) -> Parsed:
    try:
        envelope = msgspec.convert(document, _Envelope)
        files = FileDescriptorSet.FromString(envelope.file_descriptor_set).file
    except (msgspec.ValidationError, DecodeError) as error:
        raise SchemaError(str(error)) from None
    # A descriptor pool would need the files in order, and every import present.
    messages = {
        name: message
        for file in files
        for name, message in _named(file.message_type, f".{file.package}".rstrip("."))
    }
    name = envelope.root_message_type_name
    if f".{name}" not in messages:
        raise SchemaError(f"the root message '{name}' is not among the descriptors")
    return Parsed(_Parser(messages).record(f".{name}"), name)


def _named(messages: Iterable[DescriptorProto], scope: str) -> Iterator[tuple[str, Any]]:
    for message in messages:
        yield f"{scope}.{message.name}", message
        yield from _named(message.nested_type, f"{scope}.{message.name}")


class _Parser:
    def __init__(self, messages: dict[str, DescriptorProto]) -> None:
        self._messages = messages
        self._records: dict[str, Node] = {}

    def record(self, full_name: str) -> Node:
        if full_name not in self._records:
            node = self._records[full_name] = Node("record", full_name.rpartition(".")[2])
            message = self._messages.get(full_name, DescriptorProto())
            node.fields = [Member(field.name, self._field_type(field)) for field in message.field]
        return self._records[full_name]

    def _field_type(self, field: FieldDescriptorProto) -> Node:
        entry = self._messages.get(field.type_name)
        if entry and entry.options.map_entry and len(entry.field) == 2:
            return Node("map", members=[self._element_type(entry.field[1])])
        element = self._element_type(field)
        if field.label == field.LABEL_REPEATED:
            return Node("array", members=[element])
        return element if field.label == field.LABEL_REQUIRED else optional(element)

    def _element_type(self, field: FieldDescriptorProto) -> Node:
        name = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
        if name == "enum":
            return Node("enum")
        return Node(_SCALARS[name], name) if name in _SCALARS else self.record(field.type_name)
