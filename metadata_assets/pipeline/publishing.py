"""From the log to a destination."""

from bisect import bisect_left
from dataclasses import replace
from typing import Any

from metadata_assets.pipeline.backlog import LogBacklog, open_cursor, superseded_rows
from metadata_assets.pipeline.compaction import compact
from metadata_assets.pipeline.last_taken import forget_last_taken, note_last_taken
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.steps import StepResult, guarded, recorded
from metadata_assets.sinks.base import Receipt, Sink
from metadata_assets.store import tables
from metadata_assets.store.records import SetAside

LOCAL_CATALOG = "local catalog"


def publish(pipeline: Pipeline, *, resend: bool = False, patient: bool = False) -> StepResult:
    """Drain the log, then compact it. A patient run honours the back-off of refused rows."""
    sink, destination = pipeline.recipe.sink, pipeline.recipe.destination
    pipeline.progress("Waiting for another run of this recipe", 0, None)
    if sink is None or destination is None:
        with guarded(pipeline, LOCAL_CATALOG) as result, pipeline.lock("publishing"):
            compact(pipeline)
        return result
    with recorded(pipeline, destination) as result, pipeline.lock("publishing"):
        _Publication(pipeline, sink, result, resend=resend).run(patient=patient)
        compact(pipeline)
    return result


class _Publication:
    def __init__(
        self, pipeline: Pipeline, sink: Sink[Any], result: StepResult, *, resend: bool
    ) -> None:
        self._pipeline = pipeline
        self._state = pipeline.state
        self._sink = sink
        self._result = result
        self._destination = result.step
        self._log = pipeline.log()
        self._cursor = open_cursor(pipeline, self._destination, self._log, resend=resend)
        self._first_row = self._cursor.next_row
        known = self._state.cursors().get(self._destination)
        self._has_new_filters = known is not None and known.selection != self._cursor.selection
        if known and self._first_row < known.next_row and pipeline.recipe.merges:
            note_last_taken(self._state, self._log, known)
        # New filters are saved only once the sink has acted on them.
        self._state.save_cursor(replace(self._cursor, selection=(known or self._cursor).selection))

    def run(self, *, patient: bool) -> None:
        self._warn_of_pruned_rows()
        set_aside = self._mark_superseded()
        retries = sorted(int(r.locator) for r in set_aside if r.is_due(patient=patient))
        must_publish = bool(retries) or self._has_new_filters or self._sink.needs_refresh()
        must_publish |= self._sink.revisits
        while must_publish or self._cursor.next_row < self._log.end_row:
            self._deliver(retries)
            must_publish, retries = False, []
        self._state.save_cursor(self._cursor)
        self._forget_superseded()

    def _warn_of_pruned_rows(self) -> None:
        start = self._cursor.next_row
        if start and start >= self._cursor.replay_until:
            kept = sum(map(len, self._log.scan(start, columns=["row"])))
            if pruned := self._log.end_row - start - kept:
                self._result.report.warn(
                    "Old values and events left the log while this destination was away. It gets "
                    "every current value; `verify --repair` sends any event the source still has",
                    f"{pruned:,} rows",
                )

    def _deliver(self, retries: list[int]) -> None:
        set_aside = self._state.set_aside(self._destination)
        backlog = LogBacklog(self._pipeline, self._log, self._cursor, set_aside, retries)
        again = (row for r in set_aside if (row := int(r.locator)) >= self._cursor.next_row)
        tried = sorted([*backlog.retry_rows, *again])
        covered = 0
        self._show_progress()
        for receipt in self._sink.publish(backlog, self._result.report):
            settled = tried[bisect_left(tried, covered) : bisect_left(tried, receipt.next_row)]
            self._save(receipt, settled, backlog.first_filtered_row)
            offered = backlog.count_offered(covered, receipt.next_row)
            self._result.rows += offered - len(receipt.refusals)
            covered = max(covered, receipt.next_row)
            self._show_progress()
        if self._cursor.next_row < backlog.end_row:
            raise AssertionError(f"the sink stopped at row {covered} of {backlog.end_row}")

    def _save(self, receipt: Receipt, settled: list[int], first_filtered_row: int | None) -> None:
        cursor, scrub = self._cursor, self._pipeline.recipe.scrub
        filtered = [row for row in (cursor.filtered_from, first_filtered_row) if row is not None]
        self._cursor = replace(
            cursor,
            next_row=max(cursor.next_row, receipt.next_row),
            filtered_from=min(filtered, default=None),
        )
        refused = [
            SetAside(self._destination, str(row), urn, aspect, scrub(reason))
            for row, urn, aspect, reason in receipt.refusals
        ]
        with self._state.transaction():
            self._state.save_cursor(self._cursor)
            self._state.settle(self._destination, map(str, settled), refused)
            self._state.save_notes(self._destination, receipt.notes)

    def _mark_superseded(self) -> list[SetAside]:
        """A refused value must never be retried once a newer one has been logged."""
        records = self._state.set_aside(self._destination)
        rows = superseded_rows(self._log, (int(record.locator) for record in records))
        self._state.put(
            tables.set_aside,
            [vars(replace(r, status="superseded")) for r in records if int(r.locator) in rows],
        )
        return self._state.set_aside(self._destination)

    def _forget_superseded(self) -> None:
        records = self._mark_superseded()
        still_refused = {(r.urn, r.aspect) for r in records if r.status != "superseded"}
        replaced = (r.locator for r in records if (r.urn, r.aspect) not in still_refused)
        self._state.settle(self._destination, replaced, [])
        forget_last_taken(self._state, self._destination, still_refused)

    def _show_progress(self) -> None:
        done, total = (row - self._first_row for row in (self._cursor.next_row, self._log.end_row))
        self._pipeline.progress("Publishing", done, total)
