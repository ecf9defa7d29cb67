import itertools
import json
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from metadata_assets.common.errors import IngestError
from metadata_assets.pipeline import extraction
from metadata_assets.pipeline.extraction import extract
from metadata_assets.pipeline.windows import load_windows
from metadata_assets.sources.datahub import frontier, table_windows
from metadata_assets_tests.servers.aspect_table import START
from metadata_assets_tests.servers.aspect_table_migration import (
    MINUTE,
    NOTE,
    SECOND,
    dataset,
    notes,
    on_postgres,
    on_servers,
    on_sqlite,
)


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(table_windows, "SMALLEST_WINDOW", 10)


@pytest.fixture
def no_cheap_lookback(monkeypatch):
    """Treat any table as one with too many recent rows to read again."""
    monkeypatch.setattr(frontier, "FEW_ROWS", 0)


def utc_now():
    return datetime.now(UTC).replace(tzinfo=None, microsecond=0)


def windows_of(pipeline):
    return load_windows(pipeline, pipeline.streams["aspects"])


def test_json_arrives_unchanged(migration):
    urn = dataset("naïve 販売 🛒 50% 'x' :y")
    text = '{ "future": {"big": 12345678901234567890, "f": 1.10}, "t": "é\\u00e9 販 🛒\\n\\\\"}'
    migration.table.write(urn, "myCustomAspect", text)

    synced = migration.sync()

    assert [row.value for row in synced.current()] == [text]
    assert migration.received() == {(urn, "myCustomAspect"): json.loads(text)}


def test_an_empty_table_is_copied_once_it_fills(migration):
    assert migration.sync().sent == 0
    assert not migration.poll().changed
    migration.table.load(notes(2))
    assert migration.poll().changed
    assert migration.sync().sent == 2


def test_windows_are_sized_by_rows_and_named_by_their_start(migration, small_windows):
    migration.table.load(notes(25))

    synced = migration.sync()

    assert [window.key for window in windows_of(synced.pipeline)] == [
        "2024-03-10 01:55:00.000",
        "2024-03-10 01:55:10.000",
        "2024-03-10 01:55:20.000",
    ]
    assert synced.readings[0].rows_read == 25
    assert synced.readings[0].report.notes["Stop time"] == "createdon 2024-03-10 01:55:24.000"
    assert migration.received() == migration.stored()


@on_sqlite
def test_syncs_fill_the_open_window_and_add_few_others(migration, small_windows):
    rows, counts = notes(1500), []
    for start, stop in itertools.pairwise([0, 4, 8, 12, 16, *range(50, 1501, 50)]):
        migration.table.load(rows[start:stop])
        pipeline = migration.pipeline()
        assert not extract(pipeline, pipeline.streams["aspects"]).failed
        counts.append(len(windows_of(pipeline)))

    assert counts[:4] == [1, 1, 1, 2]
    assert counts[-1] < 40
    assert pipeline.log().end_row == 1500


@pytest.mark.parametrize("few_rows", [0, 5000])
def test_a_late_commit_is_noticed_and_copied(migration, monkeypatch, small_windows, few_rows):
    monkeypatch.setattr(frontier, "FEW_ROWS", few_rows)
    migration.table.load(notes(30, MINUTE))
    migration.sync()
    assert not migration.poll().changed

    migration.table.write(dataset("late"), NOTE, {}, at=migration.table.clock - 10 * MINUTE)
    migration.table.write(dataset("tied"), NOTE, {}, at=migration.table.clock)

    assert migration.poll().changed
    assert migration.sync().sent == 2
    assert not migration.poll().changed


def test_a_sync_reads_only_the_changes_among_many_recent_rows(migration, no_cheap_lookback):
    migration.table.load(notes(200, step=0 * SECOND))
    migration.sync()
    migration.table.write(dataset("t1"), NOTE, {"n": "changed"})
    migration.table.write(dataset("t2"), NOTE, {"n": "changed"}, keep_history=False)
    migration.table.write(dataset("new"), NOTE, {})

    synced = migration.sync()

    assert (synced.readings[0].rows_read, synced.sent) == (3, 3)


def test_a_rewrite_does_not_hide_a_late_commit_of_the_same_moment(migration, no_cheap_lookback):
    migration.table.load(notes(20, step=0 * SECOND))
    migration.sync()
    migration.table.write(dataset("t1"), NOTE, {"n": "changed"}, keep_history=False)
    migration.table.write(dataset("late"), NOTE, {}, at=START)

    migration.sync()

    assert migration.received() == migration.stored()


def test_a_row_from_the_future_does_not_hide_later_writes(migration):
    migration.table.load(notes(3))
    migration.table.write(dataset("future"), NOTE, {}, at=utc_now() + timedelta(days=400))
    assert migration.sync().sent == 4
    assert not migration.poll().changed

    migration.table.write(dataset("next"), NOTE, {})

    assert migration.poll().changed
    assert migration.sync().sent == 1


@on_servers
@pytest.mark.parametrize("hours", [-8, 9])
def test_any_time_zone_of_host_or_writer_loses_nothing(migration, monkeypatch, request, hours):
    request.addfinalizer(time.tzset)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", f"XXX{-hours:+}")
        time.tzset()
        local = utc_now() + timedelta(hours=hours)
        for number in range(3):
            migration.table.write(dataset(number), NOTE, {}, at=local + number * SECOND)
            synced = migration.sync()
            assert synced.sent == 1

    assert synced.current()[0].changed_at_ms == local.replace(tzinfo=UTC).timestamp() * 1000


@on_postgres
def test_a_poll_gives_the_lag_and_ignores_what_is_left_out(migration):
    migration.table.load(notes(1))
    migration.sync()
    migration.table.write("urn:li:dataHubExecutionRequest:1", "dataHubExecutionRequestInput", {})
    assert not migration.poll().changed
    migration.sync()

    migration.table.write(dataset("new"), NOTE, {}, at=utc_now() - timedelta(hours=2))

    assert migration.poll().summary.startswith("Lag 2:0")


@pytest.mark.parametrize("is_indexed", [True, False])
def test_reading_resumes_inside_one_timestamp(
    migration, monkeypatch, no_cheap_lookback, is_indexed
):
    if not is_indexed:
        migration.table.drop_time_index()
    migration.table.load(notes(100, step=0 * SECOND))
    monkeypatch.setattr(extraction, "COMMIT_EVERY_SECONDS", -1)

    def crash(_activity, done, _total):
        if done > 60:
            raise IngestError("crashed")

    pipeline = replace(migration.pipeline(database_query_batch_size=10), progress=crash)
    assert extract(pipeline, pipeline.streams["aspects"]).error == "crashed"
    synced = migration.sync(database_query_batch_size=10)

    assert synced.readings[0].rows_read == 40
    assert migration.received() == migration.stored()
    statement = "CREATE INDEX timeIndex ON metadata_aspect_v2 (createdon);"
    assert (statement in synced.warnings) is not is_indexed


@on_postgres
def test_microseconds_are_not_rounded(migration, small_windows):
    migration.table.load(notes(35, step=timedelta(microseconds=1)))
    assert migration.sync().readings[0].rows_read == 35
    assert not migration.poll().changed


@on_sqlite
def test_system_metadata_is_kept_except_for_the_no_op_flag(migration):
    kept = {"lastObserved": 5, "schemaVersion": 2, "properties": {"isNoOp": "true", "a": "b"}}
    migration.table.write(dataset("a"), NOTE, {}, system_metadata=kept)
    migration.sync()
    migration.table.write(dataset("b"), NOTE, {}, system_metadata=kept)
    migration.sync(preserve_system_metadata=False)

    preserved, fresh = (write.system_metadata for write in migration.destination.writes)
    assert (preserved["lastObserved"], preserved["schemaVersion"]) == (5, 2)
    assert preserved["properties"] == {"a": "b"}
    assert "properties" not in fresh


@on_sqlite
def test_duplicate_schema_fields_can_be_dropped(migration):
    fields = [{"fieldPath": "a", "x": 1}, {"fieldPath": "b"}, {"fieldPath": "a", "x": 2}]
    migration.table.write(dataset("a"), "schemaMetadata", {"fields": fields, "unknown": "é"})
    pipeline = migration.pipeline(drop_duplicate_schema_fields=True)

    extract(pipeline, pipeline.streams["aspects"])

    (batch,) = pipeline.log().current()
    assert json.loads(batch["value"][0].as_py()) == {"fields": fields[:2], "unknown": "é"}


@on_sqlite
def test_commit_with_parse_errors_retires_unreadable_rows(migration):
    migration.table.write(dataset("bad"), NOTE, "[1]")
    assert len(migration.attempt().set_aside) == 1

    synced = migration.sync(commit_with_parse_errors=True)

    assert not synced.set_aside
    assert dataset("bad") in synced.warnings


def test_history_is_replayed_oldest_first_and_only_once(migration):
    def write(*values):
        for value in values:
            migration.table.write(dataset("a"), NOTE, {"v": value})

    def replayed():
        return "".join(write.value["v"] for write in migration.destination.writes)

    write(*"abacdefghijk")
    migration.sync(include_all_versions=True)
    assert replayed() == "abacdefghijk"
    write(*"lm")
    migration.sync(include_all_versions=True, reconcile_interval_hours=0)
    assert replayed() == "abacdefghijklm"


@on_sqlite
def test_history_dated_after_its_current_value_still_ends_on_it(migration):
    migration.table.write(dataset("a"), NOTE, {"v": "old"}, at=START + MINUTE)
    migration.table.write(dataset("a"), NOTE, {"v": "new"}, at=START)

    migration.sync(include_all_versions=True)

    assert migration.destination.history[dataset("a"), NOTE] == [{"v": "old"}, {"v": "new"}]
    assert migration.sync(include_all_versions=True).sent == 0


@on_sqlite
def test_large_histories_are_split_between_aspects(migration, monkeypatch):
    monkeypatch.setattr("metadata_assets.sources.datahub.table_reader.BATCH_BYTES", 1)
    for value in range(3):
        for name in "abc":
            migration.table.write(dataset(name), NOTE, {"v": value})

    migration.sync(include_all_versions=True)

    for name in "abc":
        assert migration.destination.history[dataset(name), NOTE] == [{"v": v} for v in range(3)]
