import json

import pytest
from google.protobuf import struct_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from hypothesis import given, settings
from hypothesis import strategies as st

from metadata_assets.sources.pulsar.schemas.conversion import convert
from metadata_assets.sources.pulsar.schemas.fields import MAX_DEPTH, MAX_FIELDS
from metadata_assets_tests.sources.pulsar.avro_strategies import avro_records
from metadata_assets_tests.sources.pulsar.support import ORDER, envelope, native_protobuf, record


def fields_of(schema_type, document, *sides):
    converted = convert(schema_type, json.dumps(document), *sides)
    assert converted.problem is None
    return {field.field_path.removeprefix("[version=2.0]."): field for field in converted.fields}


def kind(field):
    [name] = field.type.type
    return name.removeprefix("com.linkedin.schema.")


def test_a_record_that_optionally_holds_itself_is_finite():
    fields = fields_of("AVRO", record("List", value="long", next=["null", "List"]))

    assert list(fields) == ["[type=List].[type=long].value", "[type=List].[type=List].next"]


def test_the_native_type_is_the_type():
    schema = record(
        id="int",
        address=record("Address", city="string"),
        tags={"type": "array", "items": "string"},
        sizes=["null", {"type": "map", "values": {"type": "array", "items": "long"}}],
        either=["int", "string"],
    )

    native_types = [field.native_data_type for field in fields_of("AVRO", schema).values()]

    assert native_types == [
        *("int", "Address", "string", "array<string>", "map<array<long>>"),
        *("union", "int", "string"),
    ]


def test_defaults_are_not_validated_and_deprecation_is_text():
    member = {"name": "a-b", "type": "int", "default": "none", "deprecated": "<b>old</b>"}

    [field] = fields_of("AVRO", ORDER | {"fields": [member]}).values()

    assert field.description.endswith("&lt;b&gt;old&lt;/b&gt;</span>\n\nField default value: none")
    assert field.global_tags.tags[0].tag == "urn:li:tag:Deprecated"


def test_half_a_surrogate_pair_is_replaced():
    converted = convert("AVRO", json.dumps(ORDER | {"doc": "\ud83d \\ud83d 😀"}))

    assert converted.description == "\ufffd \\ud83d 😀"


@pytest.mark.parametrize("schema_type", ["JSON", "PROTOBUF"])
def test_other_types_that_hold_avro(schema_type):
    assert fields_of(schema_type, ORDER) == fields_of("AVRO", ORDER) != {}


def test_json_as_jackson_writes_it():
    address = "urn:jsonschema:com:shop:Address"
    schema = {
        "type": "object",
        "id": "urn:jsonschema:com:shop:Order",
        "properties": {
            "id": {"type": "integer", "required": True, "description": "Unique."},
            "placed": {"type": "integer", "format": "utc-millisec"},
            "state": {"type": "string", "enum": ["NEW"]},
            "home": {"type": "object", "id": address, "properties": {"city": {"type": "string"}}},
            "stops": {"type": "array", "items": {"type": "object", "$ref": address}},
            "prices": {"type": "object", "additionalProperties": {"type": "number"}},
            "parent": {"type": "object", "$ref": "urn:jsonschema:com:shop:Order"},
            "extra": {"type": "any"},
        },
    }

    fields = fields_of("JSON", schema)

    assert {path.removeprefix("[type=Order]."): kind(f) for path, f in fields.items()} == {
        "[type=long].id": "NumberType",
        "[type=long].placed": "TimeType",
        "[type=enum].state": "EnumType",
        "[type=Address].home": "RecordType",
        "[type=Address].home.[type=string].city": "StringType",
        "[type=array].[type=Address].stops": "ArrayType",
        "[type=array].[type=Address].stops.[type=string].city": "StringType",
        "[type=map].[type=double].prices": "MapType",
        "[type=Order].parent": "RecordType",
        "[type=bytes].extra": "BytesType",
    }
    identifier, placed, *_ = fields.values()
    assert (identifier.nullable, identifier.description, placed.nullable) == (
        False,
        "Unique.",
        True,
    )
    assert convert("JSON", json.dumps(schema)).name == "com.shop.Order"


def test_json_schema_with_definitions():
    node = {
        "properties": {"next": {"$ref": "#/definitions/Node"}, "n": {"type": ["number", "null"]}}
    }
    schema = {"$ref": "#/definitions/Node", "definitions": {"Node": node}}

    assert list(fields_of("JSON", schema)) == [
        "[type=Node].[type=Node].next",
        "[type=Node].[type=double].n",
    ]


def test_native_protobuf_with_imports():
    fields = fields_of("PROTOBUF_NATIVE", native_protobuf())

    number = fields["[type=Type].[type=array].[type=Field].fields.[type=int].number"]
    assert (number.native_data_type, kind(number)) == ("int32", "NumberType")
    assert kind(fields["[type=Type].[type=enum].syntax"]) == "EnumType"
    assert "[type=Type].[type=SourceContext].source_context.[type=string].file_name" in fields


def test_native_protobuf_with_a_map_a_oneof_and_recursion():
    descriptors = FileDescriptorSet()
    struct_pb2.DESCRIPTOR.CopyToProto(descriptors.file.add())

    fields = fields_of("PROTOBUF_NATIVE", envelope(descriptors, "google.protobuf.Struct"))

    values = "[type=Struct].[type=map].[type=Value].fields"
    assert kind(fields[values]) == "MapType"
    assert fields[f"{values}.[type=boolean].bool_value"].nullable
    assert [path for path in fields if "struct_value" in path] == [
        f"{values}.[type=Struct].struct_value"
    ]


def test_key_and_value_each_have_their_own_type():
    primitive_key = fields_of("KEY_VALUE", {"key": "", "value": ORDER}, "STRING", "JSON")
    primitive_value = fields_of("KEY_VALUE", {"key": ORDER, "value": ""}, "AVRO")

    assert {path: field.is_part_of_key for path, field in primitive_key.items()} == {
        "[key=True].[type=string]": True,
        "[type=Order].[type=int].id": False,
        "[type=Order].[type=string].note": False,
    }
    assert list(primitive_value) == [
        "[key=True].[type=Order].[type=int].id",
        "[key=True].[type=Order].[type=string].note",
        "[type=bytes]",
    ]


@pytest.mark.parametrize(
    ("schema_types", "expected"),
    [
        ("NONE BYTES", "BytesType"),
        ("STRING", "StringType"),
        ("BOOLEAN", "BooleanType"),
        ("INT8 INT16 INT32 INT64 FLOAT DOUBLE", "NumberType"),
        ("DATE LOCAL_DATE", "DateType"),
        ("TIME TIMESTAMP INSTANT LOCAL_TIME LOCAL_DATE_TIME", "TimeType"),
    ],
)
def test_a_primitive_is_one_field(schema_types, expected):
    for schema_type in schema_types.split():
        assert [kind(field) for field in convert(schema_type, "").fields] == [expected]


def test_records_that_multiply_keep_their_upper_levels():
    schema = record("L0", leaf="int")
    for level in range(1, 40):
        schema = record(f"L{level}", left=schema, right=f"L{level - 1}")

    converted = convert("AVRO", json.dumps(schema))

    assert "past the limit" in converted.problem
    assert MAX_FIELDS / 4 < len(converted.fields) <= MAX_FIELDS
    assert "[version=2.0].[type=L39].[type=L38].right" in {f.field_path for f in converted.fields}


def test_references_that_multiply_are_refused():
    definitions = {f"d{n}": {"anyOf": [{"$ref": f"#/d/d{n + 1}"}] * 2} for n in range(50)}

    converted = convert("JSON", json.dumps({"$ref": "#/d/d0", "d": definitions}))

    assert "past the limit" in converted.problem


def test_nesting_is_cut_at_the_limit():
    schema = "int"
    for level in range(100):
        schema = record(f"L{level}", inner=schema)

    converted = convert("AVRO", json.dumps(schema))

    assert (len(converted.fields), "past the limit" in converted.problem) == (MAX_DEPTH, True)
    assert convert("AVRO", "[" * 100_000).problem == "it is nested too deeply"


@given(avro_records())
@settings(max_examples=60)
def test_every_field_of_a_generated_schema_has_its_own_path(schema):
    converted = convert("AVRO", json.dumps(schema))

    paths = [field.field_path for field in converted.fields]
    assert converted.problem is None
    assert len(set(paths)) == len(paths)
    top_level = {path.rpartition(".")[2] for path in paths if path.count("].f") == 1}
    assert top_level == {member["name"] for member in schema["fields"]}


_WORDS = st.sampled_from(
    "type name fields items values record array map object string null properties $ref # id "  # noqa: SIM905
    "key value required logicalType enum oneOf fileDescriptorSet rootMessageTypeName".split()
)
_JUNK = st.recursive(
    _WORDS | st.none() | st.integers() | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=4),
)


@given(st.sampled_from(["AVRO", "JSON", "PROTOBUF_NATIVE", "KEY_VALUE", "AUTO"]), _JUNK)
@settings(max_examples=300)
def test_junk_never_raises(schema_type, document):
    converted = convert(schema_type, json.dumps(document), "AVRO", "JSON")

    paths = [field.field_path for field in converted.fields]
    assert len(set(paths)) == len(paths)
    assert all(path.startswith("[version=2.0].") for path in paths)
