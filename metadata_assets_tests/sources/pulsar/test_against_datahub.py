"""DataHub's own converter and classes are the oracle."""

import json

import msgspec
from hypothesis import given, settings

from metadata_assets.sources.pulsar.schemas.conversion import convert
from metadata_assets_tests.peer.asking import ask_datahub
from metadata_assets_tests.running import sync
from metadata_assets_tests.servers.support import corpus
from metadata_assets_tests.sources.pulsar.avro_strategies import avro_records
from metadata_assets_tests.sources.pulsar.support import (
    ORDER,
    native_protobuf,
    recipe,
)


def comparable(field):
    [(kind, attributes)] = field["type"]["type"].items()
    return (
        kind.rpartition(".")[2],
        attributes,
        field.get("nullable", False),
        field.get("description"),
        json.loads(field.get("jsonProps", "{}")),
    )


def count_agreements(schemas):
    """Compare every schema that the peer can convert, and say how many that was."""
    agreed = 0
    for schema, theirs in zip(schemas, ask_datahub(fields=schemas)["fields"], strict=True):
        ours = msgspec.to_builtins(convert("AVRO", schema).fields)
        assert ours
        if theirs:
            first_of_each = {field["fieldPath"]: comparable(field) for field in reversed(theirs)}
            assert {field["fieldPath"]: comparable(field) for field in ours} == first_of_each
            agreed += 1
    return agreed


def test_corpus_schemas_have_the_peers_fields():
    schemas = [path.read_text(encoding="utf-8") for path in corpus("avro").glob("*.avsc")]

    assert count_agreements(schemas) >= 15


def test_generated_schemas_have_the_peers_fields():
    schemas = []

    @given(avro_records())
    @settings(max_examples=150)
    def collect(schema):
        schemas.append(json.dumps(schema))

    collect()

    assert count_agreements(schemas) >= 50


def test_every_aspect_is_valid(tmp_path, pulsar):
    interop = corpus("avro/interop.avsc").read_text(encoding="utf-8")
    sides = {"key.schema.type": "INT64", "value.schema.type": "AVRO"}
    uploads = [
        (interop, "AVRO"),
        ({"type": "object", "properties": {"a": {"type": "string"}}}, "JSON"),
        (native_protobuf(), "PROTOBUF_NATIVE"),
        ({"key": "", "value": ORDER}, "KEY_VALUE", sides),
        ("", "INSTANT"),
    ]
    for number, upload in enumerate(uploads):
        pulsar.upload(pulsar.create(f"topic, ({number})", partitions=number), *upload)
    pulsar.create("emptied", ORDER)
    path = recipe(tmp_path, pulsar, platform_instance="west", domain={"sales": {"allow": [".*"]}})
    sync(path)
    pulsar.delete_schema("emptied")

    synced = sync(path)

    rows = [row[:3] for row in synced.current()]
    assert not synced.problems + synced.warnings
    assert len({aspect for _, aspect, _ in rows}) == 10
    assert ask_datahub(is_valid=rows) == {"is_valid": [True] * len(rows)}
