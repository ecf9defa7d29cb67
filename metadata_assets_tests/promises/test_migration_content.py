"""Promises 2, 3, 4, 7 and 8 of a migration out of real databases."""

import json
import tracemalloc
from typing import get_args

import pyarrow.parquet as pq
import pytest

from metadata_assets.pipeline.extraction import ReadChoices, extract
from metadata_assets.pipeline.planning import plan
from metadata_assets.pipeline.publishing import publish
from metadata_assets.sources.datahub import table, table_windows
from metadata_assets.sources.datahub.config import InstanceData
from metadata_assets_tests.running import command
from metadata_assets_tests.servers.aspect_table import START, Stored
from metadata_assets_tests.servers.aspect_table_corpus import stored_aspects
from metadata_assets_tests.servers.aspect_table_migration import (
    NOTE,
    SECOND,
    dataset,
    notes,
    on_postgres,
    on_servers,
)
from metadata_assets_tests.servers.database_server import PASSWORD

SECRET = "s3cret-of-the-old-instance"
INSTANCE_ASPECTS = [
    "corpUserCredentials",
    "datahubIngestionCheckpoint",
    "datahubIngestionRunSummary",
]


@on_servers
def test_one_bad_row_costs_one_row_until_it_is_mended(migration):
    migration.table.load(notes(50))
    migration.table.write(dataset("cut"), NOTE, '{"n": ', at=START - 3600 * SECOND)
    migration.table.write(dataset("refused"), "status", {"removed": "maybe"})

    for sent in (50, 0):
        synced = migration.attempt()
        assert synced.sent == sent
        assert {row.urn for row in synced.set_aside} == {dataset("cut"), dataset("refused")}

    migration.table.write(dataset("cut"), NOTE, {}, at=START - 3600 * SECOND, keep_history=False)
    migration.table.write(dataset("refused"), "status", {"removed": False})
    assert not migration.sync().set_aside
    assert migration.received() == migration.stored()


@on_servers
def test_old_never_overwrites_new_in_any_order_of_windows(migration, monkeypatch):
    monkeypatch.setattr(table_windows, "SMALLEST_WINDOW", 5)
    migration.table.load(notes(15))
    pipeline = migration.pipeline()
    stream = pipeline.streams["aspects"]
    first, second, newest = plan(pipeline, stream).keys

    for key in (second, first, newest, first, second):
        assert not extract(pipeline, stream, ReadChoices(keys=[key])).failed
        assert not publish(pipeline).failed
        if key == first and migration.stored()[dataset("t0"), NOTE] == {"n": 0}:
            migration.table.write(dataset("t0"), NOTE, {"n": "new"})

    assert migration.destination.history[dataset("t0"), NOTE] == [{"n": 0}, {"n": "new"}]
    assert migration.received() == migration.stored()


@on_servers
def test_nothing_is_sent_twice_and_wider_filters_bring_the_rest(migration):
    migration.table.load(notes(20, step=3600 * SECOND))
    narrow = {"urn_pattern": {"allow": [".*,T1"]}}

    assert migration.sync(**narrow).sent == 11
    migration.table.write(dataset("t1"), NOTE, {"n": 1})
    assert migration.sync(**narrow).sent == 0
    assert migration.sync().sent == 9
    assert migration.sync(stateful_ingestion={"ignore_old_state": True}).sent == 20


def load_instance_data(aspect_table):
    value = json.dumps({"value": SECRET})
    aspect_table.load(
        Stored("urn:li:corpuser:a", name, value)
        if name in INSTANCE_ASPECTS
        else Stored(f"urn:li:{name}:a", NOTE, value)
        for name in get_args(InstanceData)
    )
    aspect_table.write("urn:li:dataHubPolicy:a", NOTE, {})


@pytest.mark.slow
@on_servers
def test_credentials_stay_behind_under_custom_filters(migration, home):
    load_instance_data(migration.table)

    run = command("run", migration.recipe(urn_pattern={"allow": [".*"]}, exclude_aspects=[]))

    assert run.returncode == 0, run.stdout
    assert "dataHubSecret (include_instance_data" in " ".join(run.stdout.split())
    assert list(migration.received()) == [("urn:li:dataHubPolicy:a", NOTE)]
    logged = [pq.read_table(file).to_pylist() for file in home.rglob("*.parquet")]
    files = [file.read_bytes().decode("latin-1") for file in home.rglob("*") if file.is_file()]
    assert logged
    for text in (run.stdout, str(logged), *files):
        assert SECRET not in text
        assert PASSWORD not in text


@on_postgres
def test_instance_data_is_copied_only_by_name(migration):
    load_instance_data(migration.table)
    migration.sync(include_instance_data=["globalSettings"], urn_pattern={"deny": ".*Policy"})
    assert list(migration.received()) == [("urn:li:globalSettings:a", NOTE)]


@on_servers
def test_memory_follows_the_batch(migration, monkeypatch):
    monkeypatch.setattr(table, "BATCH_BYTES", 200_000)
    padded = json.dumps({"text": "x" * 20_000})
    migration.table.load(row._replace(metadata=padded) for row in notes(1000))
    pipeline = migration.pipeline()
    plan(pipeline, pipeline.streams["aspects"])

    tracemalloc.start()
    try:
        assert extract(pipeline, pipeline.streams["aspects"]).rows == 1000
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert peak < 1000 * len(padded) / 3


@on_servers
def test_the_corpus_arrives_with_every_value_intact(migration):
    aspects = stored_aspects()
    # Definitions are the newest rows, and Snowflake's are missing at first.
    definitions = {key: aspects.pop(key) for key in list(aspects) if key[1] == "propertyDefinition"}
    missing = [key for key in definitions if "snowflake" in key[0]]
    migration.table.load(Stored(*key, text) for key, text in aspects.items())
    for key in definitions.keys() - missing:
        migration.table.write(*key, definitions[key])
    undefined = {
        key: names
        for key, text in aspects.items()
        if key[1] == "structuredProperties"
        and (names := [urn for urn, _ in missing if f'"{urn}"' in text])
    }

    set_aside = migration.attempt(exclude_aspects=[]).set_aside

    reasons = {(row.urn, row.aspect): row.reason for row in set_aside}
    assert undefined
    assert reasons.keys() == undefined.keys()
    assert all(any(name in reasons[key] for name in undefined[key]) for key in undefined)

    for key in missing:
        migration.table.write(*key, definitions[key])
    assert not migration.sync(exclude_aspects=[]).set_aside
    expected = migration.stored()
    for (_, aspect), value in expected.items():
        if aspect == "versionProperties":
            value.pop("isLatest", None)  # the server computes it, and refuses to be told
    assert migration.received() == expected
