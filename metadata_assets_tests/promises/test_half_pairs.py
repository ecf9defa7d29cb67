"""A text that Java cut through an emoji is valid JSON, and arrives like any other."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.json import decode

from metadata_assets.model import half_pairs
from metadata_assets.pipeline.verification import verify
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.aspect_table_migration import dataset, on_sqlite
from metadata_assets_tests.servers.datahub_double import DataHubDouble

A, PROPERTIES = dataset("a"), "datasetProperties"
CUT = {"description": "whole \U0001f600, spelt \\ud83d, cut \ud83d"}


def arrives(recipe):
    synced = sync(recipe)
    assert (synced.problems, synced.set_aside) == ("", [])
    assert verify(synced.pipeline).matches


@given(st.lists(st.sampled_from(["\ud83d", "\ude00", "\\", "u", "d83d", '"'])))
def test_hiding_can_be_undone(pieces):
    text = json.dumps("".join(pieces)).encode()
    assert isinstance(decode(hidden := half_pairs.hide(text)), str)
    assert half_pairs.show(hidden) == text


@on_sqlite
@pytest.mark.parametrize("legacy", [False, True])
def test_from_a_table_by_way_of_a_file(migration, datahub, tmp_path, legacy):
    field = {"fieldPath": "x", **CUT}
    migration.table.write(A, PROPERTIES, json.dumps(CUT))
    migration.table.write(A, "schemaMetadata", json.dumps({"fields": [field, field]}))
    path, config = (
        str(tmp_path / "out.json"),
        migration.table.config(drop_duplicate_schema_fields=True),
    )
    sink = "file", {"filename": path, "legacy_nested_json_string": legacy}
    arrives(write_recipe(tmp_path, "datahub", config, sink))
    arrives(write_recipe(tmp_path, "file", {"path": path}, datahub.sink, "onward"))
    assert datahub.aspects[A, PROPERTIES] == CUT
    assert datahub.aspects[A, "schemaMetadata"] == {"fields": [field]}


def test_from_the_api(datahub, tmp_path):
    with DataHubDouble() as old:
        old.put(A, PROPERTIES, CUT)
        config, api = {"pull_from_datahub_api": True}, {"server": old.url}
        arrives(write_recipe(tmp_path, "datahub", config, datahub.sink, datahub_api=api))
    assert datahub.aspects[A, PROPERTIES] == CUT


def test_through_a_transformer(datahub, tmp_path):
    record = {"entityUrn": A, "aspectName": PROPERTIES, "aspect": {"json": CUT}}
    (tmp_path / "in.json").write_text(json.dumps([record]))
    steps = [{"type": "simple_add_dataset_properties", "config": {"properties": {"a": "b"}}}]
    arrives(write_recipe(tmp_path, "file", {"path": "in.json"}, datahub.sink, transformers=steps))
    assert datahub.aspects[A, PROPERTIES] == CUT | {"customProperties": {"a": "b"}}


def test_from_a_snapshot_and_an_event_but_not_in_a_urn(datahub, tmp_path):
    snapshot = {"urn": A, "aspects": [{"com.linkedin.dataset.DatasetProperties": CUT}]}
    event = {"timestampMillis": 1, **CUT}
    records = [
        {"proposedSnapshot": {"com.linkedin.metadata.snapshot.DatasetSnapshot": snapshot}},
        {"entityUrn": A, "aspectName": "operation", "aspect": {"json": event}},
        {"entityUrn": dataset("\ud83d"), "aspectName": PROPERTIES, "aspect": {"json": CUT}},
    ]
    (tmp_path / "in.json").write_text(json.dumps(records))
    synced = sync(write_recipe(tmp_path, "file", {"path": "in.json"}, datahub.sink))
    assert [write.value for write in datahub.writes] == [CUT, event]
    assert ["is not a URN" in row.reason for row in synced.set_aside] == [True]
