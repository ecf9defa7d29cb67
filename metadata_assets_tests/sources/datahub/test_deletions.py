import time

import pytest

from metadata_assets.pipeline.verification import verify
from metadata_assets.sources.datahub import table
from metadata_assets_tests.servers.aspect_table import START
from metadata_assets_tests.servers.aspect_table_migration import (
    LIVE,
    MINUTE,
    NOTE,
    REMOVED,
    dataset,
    notes,
    on_postgres,
    on_sqlite,
)

EVERY_RUN = {"reconcile_interval_hours": 0}
REMOVING = {**EVERY_RUN, "stateful_ingestion": {"remove_stale_metadata": True}}
ONLY_LIVE = {"include_soft_deleted_entities": False}
A, B = dataset("a"), dataset("b")


def test_soft_deleted_entities_can_be_left_out(migration):
    for urn, status in [(A, LIVE), (B, '{ "removed" : true }')]:
        migration.table.write(urn, NOTE, {})
        migration.table.write(urn, "status", status)

    synced = migration.sync(**ONLY_LIVE)

    assert migration.received() == {(A, NOTE): {}, (A, "status"): LIVE}
    label = "left out as soft-deleted (include_soft_deleted_entities copies it)"
    assert synced.readings[0].report.counts[label] == 2


@on_postgres
@pytest.mark.parametrize(
    "filters", [ONLY_LIVE, {"exclude_aspects": ["status"]}, {"urn_pattern": {"deny": ".*,[ab],"}}]
)
def test_a_copied_entity_is_soft_deleted_whatever_the_filters(migration, filters):
    migration.table.write(A, NOTE, {})
    migration.sync()
    migration.sync(**filters)
    migration.table.write(A, "status", REMOVED)
    migration.table.write(B, "status", REMOVED)

    for _ in range(2):
        migration.sync(**filters, **REMOVING)
        assert migration.received() == {(A, NOTE): {}, (A, "status"): REMOVED}


@on_sqlite
def test_a_forwarded_removal_is_undone_although_status_is_excluded(migration):
    migration.table.write(A, NOTE, {})
    for status in (LIVE, REMOVED, LIVE):
        migration.table.write(A, "status", status)
        migration.sync(exclude_aspects=["status"])

    assert migration.destination.history[A, "status"] == [REMOVED, LIVE]


def test_a_restored_entity_gets_the_aspects_that_were_left_out(migration):
    migration.table.write(A, NOTE, {}, at=START - 60 * MINUTE)
    migration.table.write(A, "status", REMOVED)
    assert migration.sync(**ONLY_LIVE).sent == 0

    migration.table.write(A, "status", LIVE)
    migration.sync(**ONLY_LIVE)

    assert migration.received() == migration.stored()


def test_a_rollback_is_found_by_the_next_daily_pass(migration, monkeypatch):
    monkeypatch.setattr(table, "ROWS_PER_KEY_SCAN", 3)
    migration.table.load(notes(7))
    migration.table.write(dataset("t5"), NOTE, {"n": "mistake"}, at=START + 60 * MINUTE)
    assert migration.sync().readings[1].rows_read == 0
    migration.table.roll_back(dataset("t5"), NOTE)
    assert migration.sync().sent == 0
    assert not migration.poll("reconciliation").changed

    tomorrow = time.time() + 24 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)

    assert migration.poll("reconciliation").changed
    assert migration.sync().readings[1].rows_read == 7
    assert migration.received() == migration.stored()
    assert migration.sync().readings[1].rows_read == 0


@on_sqlite
def test_neither_a_first_run_nor_verify_reads_the_table_twice(migration):
    migration.table.load(notes(5))

    first = migration.sync(**EVERY_RUN)
    verification = verify(migration.pipeline(**EVERY_RUN))

    assert sum(step.rows_read for step in first.readings) == 5
    assert sum(step.rows_read for step in verification.steps) == 5
    assert verification.matches


@on_sqlite
def test_hard_deletes_remove_nothing_until_the_recipe_asks(migration):
    migration.table.load(notes(4))
    migration.sync()
    migration.table.delete(dataset("t0"))

    assert migration.sync(**EVERY_RUN, stateful_ingestion={"enabled": True}).sent == 0
    assert migration.sync(stateful_ingestion={"remove_stale_metadata": True}).sent == 1
    assert migration.received()[dataset("t0"), "status"] == REMOVED


@on_sqlite
def test_removal_stops_at_the_fail_safe_until_it_is_raised(migration):
    removing = {"remove_stale_metadata": True}
    migration.table.load(notes(10))
    migration.sync()
    for number in range(9):
        migration.table.delete(dataset(f"t{number}"))

    stopped = migration.attempt(stateful_ingestion=removing)

    assert "9 of 10 entities are gone" in stopped.problems
    assert stopped.sent == 0
    assert migration.sync(stateful_ingestion=removing | {"fail_safe_threshold": 100}).sent == 9


@on_sqlite
def test_an_aspect_deleted_from_a_live_entity_is_only_reported(migration):
    migration.table.write(A, NOTE, {})
    migration.table.write(A, "globalTags", {"tags": [{"tag": "urn:li:tag:pii"}]})
    migration.sync(**REMOVING)
    migration.table.delete(A, "globalTags")

    synced = migration.sync(**REMOVING)

    assert synced.sent == 0
    assert f"globalTags of {A}" in synced.warnings
    assert verify(synced.pipeline).counts["extra", "dataset", "globalTags"] == 1


@on_sqlite
def test_neither_narrowing_nor_an_unreadable_row_looks_like_a_deletion(migration):
    migration.table.load(notes(8))
    migration.sync(**REMOVING)
    migration.table.write(dataset("t0"), NOTE, "{broken")

    for _ in range(2):
        synced = migration.attempt(**REMOVING, urn_pattern={"deny": [".*t1"]})
        assert (synced.sent, len(synced.set_aside)) == (0, 1)
    assert synced.readings[1].rows_read == 6


@on_sqlite
def test_without_state_there_is_nothing_to_reconcile(migration):
    migration.table.load(notes(3))
    for _ in range(2):
        synced = migration.sync(stateful_ingestion={"enabled": False})
        assert (list(synced.pipeline.streams), synced.sent) == (["aspects"], 3)
