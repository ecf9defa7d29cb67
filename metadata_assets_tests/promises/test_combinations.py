"""Where two features meet: filters, destinations, history, repairs and the sensor."""

import json
import time

import pytest

from metadata_assets.common.errors import IngestError
from metadata_assets.pipeline.extraction import extract
from metadata_assets.pipeline.planning import find_need, plan
from metadata_assets.pipeline.publishing import publish
from metadata_assets.pipeline.rehearsal import rehearse
from metadata_assets.pipeline.status import delivery
from metadata_assets.pipeline.verification import verify
from metadata_assets.sinks.file.sink import FileSink
from metadata_assets_tests.running import open_pipeline, sync, write_recipe
from metadata_assets_tests.servers.aspect_table_migration import (
    NOTE,
    REMOVED,
    dataset,
    notes,
    on_sqlite,
)

A, B, C = map(dataset, "abc")
ONLY_C = {"urn_pattern": {"deny": [".*,[ab],"]}}


def record(aspect, value, change_type="UPSERT"):
    payload = {"json": value}
    return {"entityUrn": A, "changeType": change_type, "aspectName": aspect, "aspect": payload}


@pytest.fixture
def ingest(tmp_path, datahub):
    def ingest(*records):
        (tmp_path / "in.json").write_text(json.dumps(records))
        return sync(write_recipe(tmp_path, "file", {"path": "in.json"}, datahub.sink))

    return ingest


@pytest.fixture
def to_file(migration, tmp_path):
    def to_file(**options):
        sink = "file", {"filename": str(tmp_path / "out.json")}
        return sync(write_recipe(tmp_path, "datahub", migration.table.config(**options), sink))

    return to_file


def urns_in_file(folder):
    return {item["entityUrn"] for item in json.loads((folder / "out.json").read_text())}


@on_sqlite
def test_a_new_destination_hears_of_no_removal_that_the_filters_exclude(migration, to_file):
    for urn in (A, B, C):
        migration.table.write(urn, NOTE, {})
    migration.table.write(A, "status", REMOVED)
    to_file()

    with rehearse(migration.pipeline(**ONLY_C)) as rehearsal:
        assert rehearsal.would_send.rows == 1
    migration.sync(**ONLY_C)
    migration.table.write(B, "status", REMOVED)
    migration.sync(**ONLY_C)
    migration.sync(**ONLY_C, exclude_aspects=["other"])
    assert migration.received() == {(C, NOTE): {}}

    migration.sync()
    assert migration.received() == migration.stored()


@on_sqlite
def test_a_narrowed_file_is_rewritten_even_if_the_first_try_fails(
    migration, to_file, tmp_path, monkeypatch
):
    def fail(*_):
        raise IngestError("the disk is full")

    for urn in (A, C):
        migration.table.write(urn, NOTE, {})
    to_file()
    with monkeypatch.context() as patch:
        patch.setattr(FileSink, "publish", fail)
        pipeline = to_file(**ONLY_C).pipeline
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)

    assert find_need(pipeline, {}).publishing
    assert not to_file(**ONLY_C).problems
    assert urns_in_file(tmp_path) == {C}


@on_sqlite
def test_the_pass_after_turning_history_on_sends_nothing_again(migration):
    migration.table.load(notes(3))
    migration.sync()
    pipeline = migration.pipeline(include_all_versions=True)
    for stream in pipeline.streams.values():  # as `run` does
        if plan(pipeline, stream).needs_run:
            extract(pipeline, stream)
    assert publish(pipeline).rows == 3

    assert migration.sync(include_all_versions=True, reconcile_interval_hours=0).sent == 0


@on_sqlite
def test_a_busy_table_does_not_keep_the_sensor_from_other_streams(migration, monkeypatch):
    migration.table.write(A, NOTE, {})
    pipeline = migration.sync().pipeline
    tomorrow = time.time() + 24 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    cursors, launched = {}, []

    for tick in range(4):
        migration.table.write(A, NOTE, {"tick": tick})
        stream = find_need(pipeline, cursors).stream
        launched.append(stream.name)
        extract(pipeline, stream)
        publish(pipeline)

    assert launched == ["aspects", "reconciliation", "aspects", "aspects"]


@on_sqlite
def test_a_stream_that_cannot_be_launched_does_not_hold_up_publishing(migration):
    migration.table.write(A, NOTE, {})
    pipeline = migration.pipeline()
    extract(pipeline, pipeline.streams["aspects"])
    plan(pipeline, pipeline.streams["aspects"])  # leaves a window due
    cursors = {}

    assert [find_need(pipeline, cursors).publishing for _ in range(2)] == [False, True]


@on_sqlite
def test_a_removal_stopped_by_the_fail_safe_keeps_failing_and_backs_off(migration):
    removing = {"stateful_ingestion": {"remove_stale_metadata": True}}
    migration.table.load(notes(5))
    migration.sync()
    for number in range(4):
        migration.table.delete(dataset(f"t{number}"))

    for _ in range(2):
        stopped = migration.attempt(**removing)
        assert "4 of 5 entities are gone" in stopped.problems
    assert find_need(stopped.pipeline, {}).stream is None


@on_sqlite
def test_a_run_clears_the_failures_of_a_poll_and_of_a_dropped_stream(migration):
    migration.table.load(notes(1))
    pipeline = migration.sync().pipeline
    for step in ("poll of aspects", "timeseries", "poll of timeseries", "reconciliation"):
        pipeline.state.save_outcome(step, "unreachable", 1)

    plan(pipeline, pipeline.streams["aspects"])

    assert [failure.step for failure in delivery(pipeline).failures] == ["reconciliation"]


@on_sqlite
def test_a_repair_ahead_of_the_sync_skips_no_history(migration):
    migration.table.write(A, NOTE, {"v": 0})
    migration.table.write(A, NOTE, {"v": 1})
    pipeline = migration.sync(include_all_versions=True).pipeline
    migration.table.write(A, NOTE, {"v": 2})
    migration.table.write(A, NOTE, {"v": 3})

    verify(pipeline, repair=True)
    migration.sync(include_all_versions=True)

    assert [write.value["v"] for write in migration.destination.writes] == [0, 1, 2, 3]


@on_sqlite
def test_verify_names_a_deleted_entity_until_its_copy_is_removed(migration):
    def named(pipeline):
        warnings = verify(pipeline).steps[-1].report.warnings
        return [urn for finding in warnings.values() for urn in finding.examples]

    for urn in (A, B, C):
        migration.table.write(urn, NOTE, {})
    pipeline = migration.sync().pipeline
    migration.table.delete(A)

    assert named(pipeline) == [A]
    assert named(migration.sync(stateful_ingestion={"remove_stale_metadata": True}).pipeline) == []


def test_a_refused_event_is_set_aside_once_however_often_it_is_repaired(ingest, datahub):
    datahub.objection = lambda write: 422 if write.aspect == "operation" else None
    synced = ingest(record(NOTE, {}), record("operation", {"timestampMillis": 1}))
    for _ in range(2):
        verify(synced.pipeline, repair=True)
        publish(synced.pipeline)
    assert len(synced.set_aside) == 1

    datahub.objection = lambda _: None
    assert (publish(synced.pipeline).rows, synced.set_aside) == (1, [])


def test_a_repair_does_not_delete_an_entity_that_the_file_creates_again(ingest, datahub):
    synced = ingest(record("datasetKey", {}, "DELETE"), record(NOTE, {"v": 1}))
    datahub.put(A, "datasetKey", {"name": "a"})  # as the server does with any first aspect

    assert verify(synced.pipeline).matches


def test_a_repair_restores_values_that_an_earlier_file_deleted(ingest, datahub):
    ingest(record(NOTE, {"v": 1}), record("datasetKey", {}, "DELETE"))
    pipeline = ingest(record(NOTE, {"v": 1})).pipeline

    verify(pipeline, repair=True)
    publish(pipeline)

    assert datahub.aspects[A, NOTE] == {"v": 1}


def test_every_event_of_a_custom_timeseries_aspect_in_a_file_arrives(ingest, datahub, tmp_path):
    events = [record("customReading", {"timestampMillis": n}) for n in (1, 2)]
    nested = [record(NOTE, {"last": {"timestampMillis": n}}) for n in (1, 2)]

    assert ingest(*events, *nested).sent == 3
    assert sync(open_pipeline(tmp_path / "recipe.yml")).sent == 0
