import tempfile
from dataclasses import replace
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from metadata_assets.common.errors import IngestError
from metadata_assets.pipeline import extraction
from metadata_assets.pipeline.extraction import ReadChoices, extract
from metadata_assets.pipeline.windows import load_windows
from metadata_assets.sources.datahub import frontier, table_windows
from metadata_assets_tests.servers.aspect_table import AspectTable
from metadata_assets_tests.servers.aspect_table_migration import (
    NOTE,
    REMOVED,
    SECOND,
    Migration,
    dataset,
    notes,
)
from metadata_assets_tests.servers.http_double import Reply

ENTITY = st.integers(0, 3).map(dataset)
VALUE = st.integers(0, 2)
STEP = st.one_of(
    st.tuples(st.just("write"), ENTITY, VALUE, st.sampled_from([0, 1, 90, 3600])),
    st.tuples(st.just("commit_late"), ENTITY, VALUE, st.sampled_from([0, 1, 300, 600])),
    st.tuples(st.just("set_status"), ENTITY, st.booleans()),
    st.tuples(st.sampled_from(["roll_back", "delete"]), ENTITY),
    st.tuples(st.sampled_from(["crash_reading", "rematerialize"]), st.integers(0, 4)),
    st.tuples(st.sampled_from(["crash_publishing", "sync", "reconcile"])),
)


class World:
    """A source that changes and a migration that is interrupted. Each step is a method."""

    def __init__(self, migration, include_all_versions):
        self.migration, self.table = migration, migration.table
        self.options = {
            "database_query_batch_size": 2,
            "include_all_versions": include_all_versions,
            "stateful_ingestion": {"remove_stale_metadata": True, "fail_safe_threshold": 100},
        }
        self.needs_reconciling = False
        self.written = set()
        self.table.load(notes(5))

    def write(self, urn, value, seconds_later):
        self.table.clock += seconds_later * SECOND
        self.commit_late(urn, value, 0)

    def commit_late(self, urn, value, seconds_ago):
        at = self.table.clock - seconds_ago * SECOND
        self.table.write(urn, NOTE, {"v": value, "at": str(at)}, at=at)
        # Rewritten within one millisecond, a row is as silent as a rollback once rows are many.
        self.needs_reconciling |= not frontier.FEW_ROWS and (urn, at) in self.written
        self.written.add((urn, at))

    def set_status(self, urn, removed):
        self.table.write(urn, "status", {"removed": removed})

    def roll_back(self, urn):
        self.table.roll_back(urn, NOTE)
        self.needs_reconciling = True

    def delete(self, urn):
        self.table.delete(urn)
        self.needs_reconciling = True

    def crash_reading(self, rows):
        def crash(_activity, done, _total):
            if done > rows:
                raise IngestError("crashed")

        pipeline = replace(self.migration.pipeline(**self.options), progress=crash)
        extract(pipeline, pipeline.streams["aspects"])

    def crash_publishing(self):
        destination = self.migration.destination

        def store_then_fail(request):
            destination.respond(request)
            return Reply(status=401) if request.method == "POST" else None

        destination.fault = store_then_fail
        self.migration.attempt(**self.options)
        destination.fault = lambda _: None

    def rematerialize(self, number):
        pipeline = self.migration.pipeline(**self.options)
        stream = pipeline.streams["aspects"]
        keys = [window.key for window in load_windows(pipeline, stream)][number : number + 1]
        assert not extract(pipeline, stream, ReadChoices(keys=keys)).failed

    def sync(self):
        self.migration.sync(**self.options)
        assert not self.migration.poll(**self.options).changed
        if not self.needs_reconciling:
            self.assert_converged()

    def reconcile(self):
        self.migration.sync(**self.options)
        self.migration.sync(**self.options, reconcile_interval_hours=0)
        self.needs_reconciling = False
        self.assert_converged()

    def assert_converged(self):
        stored, received = self.migration.stored(), self.migration.received()
        assert {key: received.get(key) for key in stored} == stored
        for urn in {urn for urn, _ in received} - {urn for urn, _ in stored}:
            assert received[urn, "status"] == REMOVED


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(st.lists(STEP, min_size=8, max_size=16), st.booleans(), st.sampled_from([0, 5000]))
def test_the_destination_converges(datahub, tmp_path, monkeypatch, steps, history, few_rows):
    folder = Path(tempfile.mkdtemp(dir=tmp_path))
    monkeypatch.setenv("METADATA_ASSETS_HOME", str(folder / "home"))
    monkeypatch.setattr(table_windows, "SMALLEST_WINDOW", 3)
    monkeypatch.setattr(frontier, "FEW_ROWS", few_rows)
    monkeypatch.setattr(extraction, "COMMIT_EVERY_SECONDS", -1)
    datahub.wipe()
    world = World(Migration(AspectTable(folder / "old.db"), datahub, folder), history)

    for name, *arguments in [*steps, ("sync",), ("reconcile",)]:
        getattr(world, name)(*arguments)

    assert world.migration.sync(**world.options).sent == 0
    world.table.engine.dispose()
