"""Reading the whole table now and then, for the rollbacks and deletes that leave no new row."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

from metadata_assets.sources.base import (
    Json,
    Poll,
    ReadContext,
    Reading,
    SnapshotStream,
    Unread,
    Unreadable,
    Window,
)
from metadata_assets.sources.datahub.config import DataHubSourceConfig
from metadata_assets.sources.datahub.table import AspectTable
from metadata_assets.sources.datahub.table_reader import TableReader

# An interval of 0 puts a pass in every run, but must not have a sensor launch runs without end.
SHORTEST_SENSOR_INTERVAL_SECONDS = 600


class PassSchedule:
    """When the source was last read whole, and when it is next to be."""

    def __init__(self, config: DataHubSourceConfig) -> None:
        stateful = config.stateful_ingestion
        self._interval = config.reconcile_interval_hours * 3600
        self._removal_rule = stateful.fail_safe_threshold if stateful.removes_stale else None
        self._copied_in_this_run = False

    def begin_run(self) -> None:
        self._copied_in_this_run = False

    def copy_finished(self, memory: Json) -> None:
        """The first copy counts as a pass."""
        if "last_pass" not in memory:
            self._copied_in_this_run = True
            self.pass_finished(memory)

    def pass_finished(self, memory: Json) -> None:
        memory["last_pass"] = {"at": time.time(), "removal_rule": self._removal_rule}

    def is_due(self, memory: Json) -> bool:
        if "last_pass" not in memory or self._copied_in_this_run:
            return False
        return self._next_pass(memory, self._interval) <= time.time()

    def poll(self, memory: Json) -> Poll:
        interval = max(self._interval, SHORTEST_SENSOR_INTERVAL_SECONDS)
        if (next_pass := self._next_pass(memory, interval)) <= time.time():
            return Poll(True, "A full reading is due.")
        when = datetime.fromtimestamp(min(next_pass, 2**33), UTC)
        return Poll(False, f"The next full reading is at {when:%Y-%m-%d %H:%M} UTC.")

    def _next_pass(self, memory: Json, interval: float) -> float:
        last = memory.get("last_pass")
        # Whoever turns removal on or raises its threshold expects the next run to act.
        if last is None or last["removal_rule"] != self._removal_rule:
            return 0
        return float(last["at"]) + interval


class ReconciliationStream(SnapshotStream):
    name = "reconciliation"
    description = "One row for each rollback or deletion found by reading the whole table."
    only_corrects = True

    def __init__(
        self, table: AspectTable, config: DataHubSourceConfig, schedule: PassSchedule
    ) -> None:
        self._table = table
        self._config = config
        self._schedule = schedule

    def plan(self, windows: Sequence[Window], context: ReadContext) -> Sequence[Window]:
        return super().plan(windows, context) if self._schedule.is_due(context.memory) else []

    def read(self, window: Window, context: ReadContext) -> Reading:
        reader = TableReader(self._table, self._config, context)
        for page in self._table.scan_by_key():
            for item in reader.read(page):
                if isinstance(item, Unreadable):  # the `aspects` stream sets aside and retries
                    context.report.warn("Unreadable, so not reconciled", item.locator)
                    yield Unread([item.urn])
                else:
                    yield item
        self._schedule.pass_finished(context.memory)

    def poll(self, windows: Sequence[Window], context: ReadContext, cursor: Json) -> Poll:
        if "last_pass" not in context.memory:
            return Poll(False, "Reconciling starts after the first copy.")
        return self._schedule.poll(context.memory)
