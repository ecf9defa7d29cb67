"""The `aspects` stream: the table's current rows, in `createdon` order."""

import time
from collections.abc import Sequence
from datetime import timedelta

import pyarrow as pa

from metadata_assets.common.report import Report
from metadata_assets.model.batch import BATCH_SCHEMA
from metadata_assets.sources.base import (
    Chunk,
    Json,
    Poll,
    ReadContext,
    Reading,
    Stream,
    Unreadable,
    Window,
)
from metadata_assets.sources.datahub import table_windows
from metadata_assets.sources.datahub.config import DataHubSourceConfig
from metadata_assets.sources.datahub.filters import AspectFilter
from metadata_assets.sources.datahub.frontier import LOOKBACK, Frontier
from metadata_assets.sources.datahub.reconciliation import PassSchedule
from metadata_assets.sources.datahub.rows import Row
from metadata_assets.sources.datahub.table import AspectTable, Mark, Span
from metadata_assets.sources.datahub.table_reader import TableReader
from metadata_assets.sources.datahub.table_windows import Bounds, bounds_of, mark_at, readable

MOST_KEYS_POLLED = 5_000

_NO_ROWS = pa.RecordBatch.from_pylist([], BATCH_SCHEMA)


def warn_of_missing_index(table: AspectTable, report: Report) -> None:
    if statement := table.missing_index():
        report.warn("createdon has no index, so every sync scans the whole table", statement)


class TableStream(Stream):
    description = "One row for each versioned aspect that was written in the window's period."

    def __init__(
        self, table: AspectTable, config: DataHubSourceConfig, schedule: PassSchedule
    ) -> None:
        self._table = table
        self._config = config
        self._schedule = schedule
        # A run has one context, and does these once however many windows it reads.
        self._inspected_for: ReadContext | None = None
        self._looked_back_for: ReadContext | None = None

    @property
    def has_independent_windows(self) -> bool:
        # If statuses are left out, a removal is forwarded only for what earlier windows copied.
        return "status" not in self._config.exclude_aspects

    def plan(self, windows: Sequence[Window], context: ReadContext) -> Sequence[Window]:
        self._schedule.begin_run()
        planned = table_windows.plan(windows, self._table, _now())
        if planned and (stop := bounds_of(planned[-1]).stop):
            context.report.note("Stop time", f"createdon {readable(stop)}")
        return planned

    def read(self, window: Window, context: ReadContext) -> Reading:
        """In up to four parts: behind the frontier, late commits, new rows, and future ones."""
        if self._inspected_for is not context:
            self._inspected_for = context
            warn_of_missing_index(self._table, context.report)
        bounds, memory = bounds_of(window), context.memory
        reading = _WindowReading(self._table, self._config, bounds, context)
        after = Mark(*window.position["mark"]) if window.position else mark_at(bounds.after)
        end = Mark(bounds.through)
        frontier = _furthest(window.position, memory.get("frontier"))

        if frontier and (after is None or after.rank < frontier.mark.rank):
            seen = min(end, frontier.mark, key=lambda mark: mark.rank)
            yield from reading.again(Span(after, seen))
            after = seen
        is_at_frontier = after != end or bounds.stop is not None
        if frontier and is_at_frontier and self._looked_back_for is not context:
            yield from reading.rows_in(*frontier.late_spans(self._table, context.log))
        if is_at_frontier:
            self._looked_back_for = context
            frontier = frontier or Frontier(end)
            yield from reading.onward(after, end, frontier)
        if bounds.stop is not None:
            yield from reading.ahead(end, Mark(bounds.stop), memory)
            self._schedule.copy_finished(memory)
        memory["frontier"] = frontier and frontier.to_json()
        yield Chunk(_NO_ROWS, memory["frontier"] if is_at_frontier else {"mark": list(end)})

    def reread(self, records: Sequence[Unreadable], context: ReadContext) -> Reading:
        return TableReader(self._table, self._config, context).read_again(records)

    def poll(self, windows: Sequence[Window], context: ReadContext, cursor: Json) -> Poll:
        frontier = _furthest(context.memory.get("frontier"))
        unread = Span(after=frontier.mark if frontier else None)
        tally = self._table.tally(unread)
        if tally.rows and list(tally) != context.memory.get("ahead") and self._selects_any(unread):
            oldest = self._table.time_of_row(1, unread) or 0
            lag = timedelta(seconds=max(_now() - oldest, 0) // 1_000_000)
            return Poll(True, f"Lag {lag}; aspects to read: {tally.rows:,}.")
        if frontier is None:
            return Poll(False, "The table holds nothing to copy.")
        if self._table.tally(frontier.lookback) != frontier.total:
            return Poll(True, "Rows have changed in the ten minutes before the watermark.")
        return Poll(False, f"No lag: read through createdon {readable(frontier.mark.time)}.")

    def _selects_any(self, span: Span) -> bool:
        keys = self._table.keys_in(span, MOST_KEYS_POLLED)
        if not keys or len(keys) == MOST_KEYS_POLLED:
            return bool(keys)
        urns, aspects = map(pa.array, zip(*keys, strict=True))
        is_selected = AspectFilter(self._config).allows(urns, aspects).true_count > 0
        return is_selected or any(aspect == "status" for _, aspect in keys)


class _WindowReading:
    """The ways in which parts of one window are read."""

    def __init__(
        self, table: AspectTable, config: DataHubSourceConfig, bounds: Bounds, context: ReadContext
    ) -> None:
        self._table = table
        self._reader = TableReader(table, config, context)
        # Before the first copy, no entity can have been left out.
        self._restored_since = bounds.first_watermark - LOOKBACK

    def rows_in(self, *spans: Span) -> Reading:
        for page in self._table.scan(*spans):
            yield from self._read(page)

    def again(self, span: Span) -> Reading:
        """Rows behind the frontier, which its tallies do not depend on."""
        for page in self._table.scan(span):
            yield from self._read(page)
            yield Chunk(_NO_ROWS, {"mark": list(_mark_past(page[-1]))})

    def onward(self, after: Mark | None, end: Mark, frontier: Frontier) -> Reading:
        for page in self._table.scan(Span(after, end)):
            yield from self._read(page)
            frontier.advance(_mark_past(page[-1]), page)
            yield Chunk(_NO_ROWS, frontier.to_json())
        frontier.advance(end)

    def ahead(self, watermark: Mark, stop: Mark, memory: Json) -> Reading:
        """Rows dated in the future. Their tally tells a poll that they are not new."""
        rows = total = 0
        for page in self._table.scan(Span(watermark, stop)):
            yield from self._read(page)
            rows += len(page)
            total += sum(row[4] // 1000 for row in page)
        memory["ahead"] = [rows, total]

    def _read(self, page: Sequence[Row]) -> Reading:
        yield from self._reader.read(page)
        yield from self._reader.read_restored(page, self._restored_since)


def _furthest(*saved: Json | None) -> Frontier | None:
    frontiers = [Frontier.from_json(one) for one in saved if one and "tallies" in one]
    return max(frontiers, key=lambda frontier: frontier.mark.rank, default=None)


def _mark_past(row: Row) -> Mark:
    return Mark(row[4], [row[0], row[1]])


def _now() -> int:
    return int(time.time() * 1_000_000)
