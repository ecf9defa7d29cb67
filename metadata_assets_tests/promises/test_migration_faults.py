"""Promise 1, nothing is lost: real databases, the real command, and real signals."""

import subprocess
import threading
from dataclasses import replace

import pytest

from metadata_assets.pipeline import extraction
from metadata_assets.pipeline.extraction import extract
from metadata_assets_tests.running import COMMAND, sync
from metadata_assets_tests.servers.aspect_table import TABLE
from metadata_assets_tests.servers.aspect_table_migration import (
    dataset,
    notes,
    on_postgres,
    on_servers,
)
from metadata_assets_tests.servers.http_double import Disconnect
from metadata_assets_tests.servers.support import running, wait_until


def kill_when(condition, what, recipe):
    log = recipe.with_suffix(".log")
    with running([*COMMAND, "run", recipe], log) as process:
        wait_until(lambda: condition() or process.poll() is not None, what)
        assert process.poll() is None, log.read_text()
        process.kill()


@pytest.mark.slow
@on_servers
def test_kill_while_extracting(migration, home):
    migration.table.load(notes(4000))
    # Pages of one row keep the run inside its first segment for long enough to be caught there.
    recipe = migration.recipe(database_query_batch_size=1)

    kill_when(lambda: any(home.rglob("*.parquet*")), "a segment to be begun", recipe)

    assert not migration.destination.writes
    migration.sync()
    assert migration.received() == migration.stored()


@pytest.mark.slow
@on_servers
def test_kill_while_publishing_repeats_at_most_the_commit_interval(migration):
    migration.table.load(notes(1000))
    destination, stuck, killed = migration.destination, threading.Event(), threading.Event()

    def store_then_hang(request):
        if request.method == "POST" and len(destination.writes) >= 400:
            destination.respond(request)
            stuck.set()
            killed.wait()
            raise Disconnect

    destination.fault = store_then_hang
    try:
        kill_when(stuck.is_set, "a write to hang", migration.recipe(commit_state_interval=100))
    finally:
        killed.set()
    destination.fault = lambda _: None
    migration.sync(commit_state_interval=100)

    assert migration.received() == migration.stored()
    assert 1000 < len(destination.writes) <= 1100


@pytest.mark.slow
@on_postgres
def test_two_runs_at_once_send_each_aspect_once(migration):
    migration.table.load(notes(2000))
    command = [*COMMAND, "run", migration.recipe()]

    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    outputs = [run.communicate()[0] for run in runs]

    assert [run.returncode for run in runs] == [0, 0], outputs
    assert len(migration.destination.writes) == 2000
    assert migration.received() == migration.stored()


@on_servers
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_database_restart_never_looks_like_the_end_of_the_data(migration, monkeypatch):
    # More than the sockets buffer, so that the server still has rows to send when it stops.
    padded = f'{{"text":"{"x" * 40_000}"}}'
    migration.table.load(row._replace(metadata=padded) for row in notes(1000))
    monkeypatch.setattr(extraction, "COMMIT_EVERY_SECONDS", -1)

    def restart(_activity, done, _total):
        if done == 40:
            with migration.table.server.stopped():
                pass

    pipeline = replace(migration.pipeline(database_query_batch_size=20), progress=restart)
    interrupted = extract(pipeline, pipeline.streams["aspects"])
    resumed = migration.sync()

    assert interrupted.error.startswith("Cannot read the database 127.0.0.1")
    assert 0 < resumed.logged < 1000
    assert migration.received() == migration.stored()


@on_postgres
def test_a_failed_destination_does_not_move_the_cursor(migration):
    migration.table.load(notes(5))
    migration.destination.token = "right"
    recipe = migration.recipe()
    migration.destination.token = "rotated"
    assert "401" in sync(recipe).problems

    assert migration.sync().sent == 5


@on_servers
def test_a_transaction_that_commits_after_a_run_is_caught(migration):
    migration.table.load(notes(100))
    with migration.table.engine.begin() as slow:
        slow.execute(TABLE.insert(), notes(1)[0]._replace(urn=dataset("slow"))._asdict())
        assert migration.sync().sent == 100

    assert migration.sync().sent == 1
