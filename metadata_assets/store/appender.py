"""Appending to a log, leaving out what it already holds."""

import time
from collections.abc import Callable
from types import TracebackType
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from metadata_assets.common.errors import IngestError
from metadata_assets.model.batch import LOG_SCHEMA, PATCH, TIMESTAMP, is_event
from metadata_assets.store import tables
from metadata_assets.store.key_index import (
    NO_ROW,
    Entries,
    Keys,
    batch_keys,
    change_times,
    entries_of,
    look_up,
    newest_by_key,
    value_keys,
)
from metadata_assets.store.log import Log
from metadata_assets.store.segments import SegmentWriter

SEGMENT_ROWS = 100_000
SEGMENT_ARROW_BYTES = 256 << 20

Positions = NDArray[np.int64]


class Appended(NamedTuple):
    logged: pa.RecordBatch
    confirmed_rows: Positions  # the rows, old or new, that now stand for the batch


class Appender:
    """Hold the recipe's extraction lock while using one. What is not committed is dropped."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._next_row = log.end_row
        self._writer: SegmentWriter | None = None
        self._uncommitted: list[Entries] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if self._writer:
            self._writer.abandon(error or IngestError("not committed"))

    @property
    def is_full(self) -> bool:
        writer = self._writer
        return bool(
            writer and (writer.rows >= SEGMENT_ROWS or writer.arrow_bytes >= SEGMENT_ARROW_BYTES)
        )

    def append(self, batch: pa.RecordBatch, *, keep_repeats: bool = False) -> Appended:
        keys = batch_keys(batch)
        by_key = np.argsort(keys, kind="stable")
        newest = np.empty_like(found := look_up(self._runs(), keys[by_key]))
        newest[by_key] = found
        kept = by_key
        if not keep_repeats:
            is_new = np.zeros(len(batch), bool)
            is_new[_without_repeats(batch, keys, by_key, newest)] = True
            is_new[self._undone_patches(batch, keys[is_new], newest)] = True
            kept = by_key[is_new[by_key]]

        in_order = np.sort(kept)
        rows = np.full(len(batch), NO_ROW)
        rows[in_order] = self._next_row + np.arange(len(kept))
        previous_rows = newest["row"].copy()
        follows = np.flatnonzero(keys[kept[1:]] == keys[kept[:-1]])
        previous_rows[kept[follows + 1]] = rows[kept[follows]]

        new = batch if len(kept) == len(batch) else batch.take(in_order)
        logged = _numbered(new, rows[in_order], previous_rows[in_order], keys[in_order])
        if len(logged):
            self._write(logged)
        confirmed = np.concatenate([rows, newest["row"]])
        return Appended(logged, confirmed[confirmed != NO_ROW])

    def commit(self, also: Callable[[], None] = lambda: None) -> None:
        """Make the appended rows durable, in one transaction with the state that `also` saves."""
        log, writer = self._log, self._writer
        self._writer = None
        segment = writer.finish(self._next_row) if writer else None
        with log.state.transaction():
            if segment:
                unmoved = tables.recipes.c.end_row == log.end_row
                if not log.state.update(tables.recipes, unmoved, end_row=segment.end_row):
                    raise IngestError("Another run wrote to this recipe's log. Run it again.")
                log.state.insert(tables.segments, [vars(segment)])
            also()
        if segment:
            log.segments.append(segment)
            log.end_row = segment.end_row
            log.index.extend(segment.end_row, newest_by_key(self._uncommitted))
            self._uncommitted = []

    def _undone_patches(self, batch: pa.RecordBatch, new_keys: Keys, newest: Entries) -> Positions:
        """A logged patch is no repeat once a whole value has replaced its effect."""
        patches = np.flatnonzero(pc.equal(batch["change_type"], PATCH))
        if not len(patches):
            return patches
        patched = value_keys(batch["urn"].take(patches), batch["aspect"].take(patches))
        replaced_earlier = look_up(self._runs(), patched)["row"] > newest["row"][patches]
        return np.extract(replaced_earlier | np.isin(patched, new_keys), patches)

    def _runs(self) -> list[Entries]:
        return [*self._log.index.runs, *self._uncommitted]

    def _write(self, logged: pa.RecordBatch) -> None:
        if self._writer is None:
            self._writer = SegmentWriter(self._log.folder, self._log.log_id, self._next_row)
        self._writer.write(logged)
        self._next_row += len(logged)
        runs = self._uncommitted
        runs.append(newest_by_key([entries_of(logged)]))
        while len(runs) > 1 and len(runs[-2]) <= 2 * len(runs[-1]):
            runs[-2:] = [newest_by_key(runs[-2:])]


def _without_repeats(
    batch: pa.RecordBatch, keys: Keys, by_key: Positions, newest: Entries
) -> Positions:
    """Narrow `by_key`, the batch's positions grouped by key, to those that say something new."""
    known = newest["row"] != NO_ROW
    # History no later than the logged value has been seen, and must not overwrite that value.
    is_history = (np.asarray(batch["version"]) > 0) & ~np.asarray(is_event(batch))
    seen_history = is_history & known & (change_times(batch) <= newest["changed_at"])
    by_key = by_key[~seen_history[by_key]]

    digests = np.asarray(batch["digest"])[by_key]
    repeats = known[by_key] & (digests == newest["digest"][by_key])
    follows = np.flatnonzero(keys[by_key[1:]] == keys[by_key[:-1]])
    repeats[follows + 1] = digests[follows + 1] == digests[follows]
    return np.delete(by_key, repeats)


def _numbered(
    batch: pa.RecordBatch, rows: Positions, previous_rows: Positions, keys: Keys
) -> pa.RecordBatch:
    size = len(batch)
    columns = [
        *batch.columns,
        pa.array(rows),
        pa.array(previous_rows, mask=previous_rows == NO_ROW),
        pa.Array.from_buffers(pa.binary(16), size, [None, pa.py_buffer(keys.tobytes())]),
        pa.array(np.full(size, int(time.time() * 1000))).cast(TIMESTAMP),
    ]
    return pa.record_batch(columns, schema=LOG_SCHEMA)
