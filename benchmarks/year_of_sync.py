"""A year in which a `datahub` source changes every minute, on a faked clock.

    python -m benchmarks.year_of_sync [SYNCS_A_MONTH [RUNS_A_MONTH]]

Each minute's change is really written, logged and then sent. Only the number of syncs is cut, since
one a minute would take days. For most of each month, a sync carries the changes of many minutes and
leaves Dagster out. The month's last minutes are real: a sensor tick and a Dagster run for each.
Those are what is timed. So that trimming shows in so few runs, a tenth of the usual number is kept.

The daemon, which stores and purges ticks, is not run.
"""

import json
import os
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import sqlalchemy as sa

from benchmarks.harness import ENVIRONMENT, RecordingDataHub
from metadata_assets import build_definitions
from metadata_assets.defs import run_storage
from metadata_assets.defs.instance import open_instance
from metadata_assets.store import tables
from metadata_assets_tests.defs.driving import Deployment
from metadata_assets_tests.running import open_pipeline, sync, write_recipe
from metadata_assets_tests.servers.aspect_table import TABLE, AspectTable, Stored
from metadata_assets_tests.servers.aspect_table_migration import NOTE, dataset

MINUTES_A_MONTH = 525_600 // 12
_REWRITE = TABLE.update().where(TABLE.c.urn == sa.bindparam("changed"))


class Simulation:
    """A table of fixed size whose aspects are rewritten in turn. Patch `time.time` with `clock`."""

    def __init__(self, folder, destination, aspects, minutes_a_change=1):
        self._now = datetime.now(UTC)
        self._minute = 0
        self._minutes_a_change = minutes_a_change
        self._urns = [dataset(f"t{number}") for number in range(aspects)]
        self._destination = destination
        self._received = {}
        self._table = AspectTable(folder / "old.db")
        self._table.load(Stored(urn, NOTE, "{}") for urn in self._urns)
        sink = "datahub-rest", {"server": destination.url}
        self._recipe = write_recipe(folder, "datahub", self._table.config(), sink)
        self._pipeline = open_pipeline(self._recipe)

    def clock(self):
        return self._now.timestamp()

    def months(self, count, syncs, runs):
        """Yield the figures at the end of each month."""
        self._sync()
        with open_instance() as instance:
            deployment = Deployment(build_definitions(self._recipe), instance)
            for _ in range(count):
                for _ in range(syncs):
                    self._advance((MINUTES_A_MONTH - runs) // syncs)
                    self._sync()
                seconds = [self._timed_minute(deployment) for _ in range(runs)]
                self._check_destination()
                yield {"CPU ms a run": round(statistics.median(seconds) * 1000), **self._sizes()}

    def _advance(self, minutes):
        """Time passes, and the last minute always has a change."""
        changes = []
        for _ in range(max(minutes // self._minutes_a_change, 1)):
            self._minute += 1
            self._now += timedelta(minutes=min(minutes, self._minutes_a_change))
            changes.append(
                {
                    "changed": self._urns[self._minute % len(self._urns)],
                    "metadata": f'{{"change":{self._minute}}}',
                    "createdon": self._now.replace(tzinfo=None) - timedelta(seconds=1),
                }
            )
        with self._table.engine.begin() as connection:
            connection.execute(_REWRITE, changes)

    def _sync(self):
        assert not (problems := sync(self._pipeline).problems), problems

    def _timed_minute(self, deployment):
        self._advance(1)
        started = time.process_time()
        (run,) = deployment.tick_and_run("recipe_sensor")
        assert run.success
        return time.process_time() - started

    def _check_destination(self):
        sent = self._destination.proposals()
        self._received |= {(urn, aspect): value for urn, aspect, _, value in sent}
        self._destination.requests.clear()
        stored = {key: json.loads(text) for key, text in self._table.current().items()}
        assert self._received == stored, "the destination differs from the source"

    def _sizes(self):
        home, state = self._pipeline.store.folder, self._pipeline.state
        log, history = self._pipeline.log(), home / "dagster" / "history"
        index = history / "runs" / "index.db"
        return {
            "rows ever": log.end_row,
            "rows kept": sum(segment.rows for segment in log.segments),
            "windows": len(state.select(tables.windows)),
            "segments": len(list(home.glob("logs/*/*"))),
            "index files": len(list(home.glob("derived/*/keys-*/*"))),
            "state rows": sum(len(state.select(table)) for table in tables.RECIPE_TABLES),
            "runs": _count(history / "runs.db", "runs"),
            "run files": len(list(history.glob("runs/*-*.db"))),
            "snapshots": _count(history / "runs.db", "snapshots"),
            "events": _count(index, "event_logs"),
            "event tags": _count(index, "asset_event_tags"),
            "checks": _count(index, "asset_check_executions"),
            "partitions": _count(index, "dynamic_partitions"),
            "home kB": sum(file.stat().st_size for file in home.rglob("*")) // 1000,
        }


def _count(database, table):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def main(syncs=60, runs=20):
    with tempfile.TemporaryDirectory() as folder, RecordingDataHub() as destination:
        os.environ.pop("DAGSTER_HOME", None)
        os.environ.update(ENVIRONMENT, METADATA_ASSETS_HOME=f"{folder}/home")
        run_storage.RUNS_KEPT //= 10
        run_storage.TRIM_IN_BATCHES_OF //= 10
        simulation = Simulation(Path(folder), destination, aspects=10_000)
        with patch("time.time", simulation.clock):
            for month, figures in enumerate(simulation.months(12, syncs, runs), 1):
                if month == 1:
                    print("month", *figures, sep=" | ")
                print(f"{month:5}", *(f"{n:{len(name)}}" for name, n in figures.items()), sep=" | ")
                sys.stdout.flush()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
