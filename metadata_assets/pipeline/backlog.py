"""Which rows of the log a destination has yet to receive."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.model.batch import is_timeseries
from metadata_assets.model.log_view import RowFilter
from metadata_assets.pipeline.last_taken import last_taken, with_dropped_items
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.previous_values import with_previous_values
from metadata_assets.pipeline.removal import without_outdated_removals
from metadata_assets.store.key_index import value_keys
from metadata_assets.store.log import Log, all_of
from metadata_assets.store.records import Cursor, SetAside


def open_cursor(pipeline: Pipeline, destination: str, log: Log, *, resend: bool) -> Cursor:
    """The destination's cursor, moved back if rows behind it have to be sent."""
    selection = pipeline.recipe.selection()
    cursor = pipeline.state.cursors().get(destination)
    if cursor is None:
        return Cursor(destination, 0, log.end_row, None, selection)
    refiltered_at = cursor.refiltered_at
    if cursor.selection != selection and cursor.next_row and refiltered_at is None:
        refiltered_at = cursor.next_row
    if resend:
        back_to = 0
        refiltered_at = refiltered_at and max(refiltered_at, cursor.next_row)
    elif cursor.selection != selection and cursor.filtered_from is not None:
        back_to = min(cursor.filtered_from, cursor.next_row)
    else:
        return replace(cursor, selection=selection, refiltered_at=refiltered_at)
    replay_until = max(cursor.next_row, cursor.replay_until)
    return Cursor(destination, back_to, replay_until, None, selection, refiltered_at)


def superseded_rows(log: Log, rows: Iterable[int]) -> set[int]:
    """Those of `rows` that a later value, or a copy of them, has replaced, or that are gone."""
    superseded = set(rows)
    for batch in log.take(superseded):
        newest = log.newest_rows(value_keys(batch["urn"], batch["aspect"]))
        stands = pc.or_(is_timeseries(batch), pc.less_equal(pa.array(newest), batch["row"]))
        stands = pc.and_(stands, log.is_current(batch))
        superseded.difference_update(batch["row"].filter(stands).to_pylist())
    return superseded


class LogBacklog:
    """Implements `Backlog`."""

    def __init__(
        self,
        pipeline: Pipeline,
        log: Log,
        cursor: Cursor,
        set_aside: Sequence[SetAside],
        retry_rows: Sequence[int],
    ) -> None:
        self._selects = all_of(pipeline.recipe.source.selects, self._may_be_forwarded)
        self.log = log.selecting(self._selects)
        self.merges = pipeline.recipe.merges
        self.borrows = pipeline.recipe.source.borrows
        self.rows_in_flight = pipeline.recipe.source.rows_in_flight
        self.replay_until = cursor.replay_until
        self.retry_rows = [row for row in retry_rows if row < cursor.next_row]
        self.first_filtered_row: int | None = None
        self._pipeline = pipeline
        self._cursor = cursor
        self._never_taken = {int(record.locator) for record in set_aside}
        self._last_taken = last_taken(pipeline.state, cursor.destination)
        self._offered = np.zeros(log.end_row - cursor.next_row, bool)
        self._offered_retries: set[int] = set()
        self.end_row = self._first_second_write() if self.merges else log.end_row

    def batches(self, where: RowFilter | None = None) -> Iterator[pa.RecordBatch]:
        wanted = all_of(where, self._is_selected, self._is_worth_sending)
        assert wanted
        retries = (batch.filter(wanted(batch)) for batch in self.log.take(self.retry_rows))
        pending = self.log.scan(self._cursor.next_row, self.end_row, where=wanted)
        standing = (without_outdated_removals(self._pipeline, b) for b in chain(retries, pending))
        for batch in filter(len, standing):
            self._mark_offered(batch)
            if self.merges:
                batch = with_previous_values(self.log, batch, self.replay_until, self._never_taken)
                if self._last_taken:
                    batch = with_dropped_items(batch, self._last_taken)
            yield batch

    def notes(self, keys: Iterable[str]) -> dict[str, str]:
        return self._pipeline.state.notes(self._cursor.destination, keys)

    def count_offered(self, start: int, stop: int) -> int:
        """How many rows in the range the sink has been given."""
        first = self._cursor.next_row
        pending = self._offered[max(start - first, 0) : max(stop - first, 0)]
        return int(pending.sum()) + sum(start <= row < stop for row in self._offered_retries)

    def _mark_offered(self, batch: pa.RecordBatch) -> None:
        rows = np.asarray(batch["row"])
        if rows[0] < self._cursor.next_row:
            self._offered_retries.update(rows.tolist())
        else:
            self._offered[rows - self._cursor.next_row] = True

    def _may_be_forwarded(self, batch: pa.RecordBatch) -> pa.BooleanArray | None:
        """A destination that never had an excluded entity is not told of its removal."""
        if (forwarded := self._pipeline.recipe.source.forwards(batch)) is None:
            return None
        since = self._cursor.refiltered_at or self.log.end_row
        return pc.invert(pc.and_(forwarded, pc.less(batch["row"], since)))

    def _is_selected(self, batch: pa.RecordBatch) -> pa.BooleanArray:
        assert self._selects
        selected = self._selects(batch)
        if selected.false_count:
            row = pc.min(batch["row"].filter(pc.invert(selected))).as_py()
            if self.first_filtered_row is None or row < self.first_filtered_row:
                self.first_filtered_row = row
        return selected

    def _is_worth_sending(self, batch: pa.RecordBatch) -> pa.BooleanArray | None:
        """A destination that is being filled needs no value that the filling itself replaces."""
        is_past_replay = batch["row"][0].as_py() >= self.replay_until
        if is_past_replay or self._pipeline.recipe.source.keeps_history:
            return None
        return pc.invert(self._replaced_within_replay(batch))

    @cached_property
    def _replaced_within_replay(self) -> RowFilter:
        return self.log.replaced_within(self._cursor.next_row, self.replay_until)

    def _first_second_write(self) -> int:
        """A patch builds on the one before, so that one has to be acknowledged first."""
        start = self._cursor.next_row
        rewrites = self.log.scan(
            max(start, self.replay_until),
            where=lambda batch: pc.greater_equal(batch["previous_row"], start).fill_null(False),
            columns=["row"],
        )
        return next((batch["row"][0].as_py() for batch in rewrites), self.log.end_row)
