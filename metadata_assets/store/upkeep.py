"""Keeping a log's files few and sound. Hold the recipe's extraction lock for all of these."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.common.files import PARTIAL_SUFFIX
from metadata_assets.model.batch import BATCH_BYTES, BATCH_ROWS, is_timeseries
from metadata_assets.model.log_view import RowFilter
from metadata_assets.store import tables
from metadata_assets.store.log import SUSPECTS, DamagedSegmentError, Log
from metadata_assets.store.records import Segment
from metadata_assets.store.segments import LIGHT_COLUMNS, SegmentWriter, first_row_in_name

SMALL_SEGMENT_ROWS = 20_000
SMALL_SEGMENTS_TO_MERGE = 16
WORTH_PRUNING = 0.1  # the share of a segment's rows


def tidy(log: Log) -> list[Segment]:
    """Delete what an interrupted run left behind, and return the segments that are lost."""
    sizes = log.folder.sizes()
    for file in sizes.keys() - {segment.file for segment in log.segments}:
        if file.startswith(log.log_id) and file.endswith((".parquet", PARTIAL_SUFFIX)):
            row = first_row_in_name(file)
            # A file in a gap was given up as lost and has come back: it may be the only copy.
            if row >= log.end_row or any(s.first_row <= row < s.end_row for s in log.segments):
                log.folder.delete(file)
    suspects = log.state.notes(SUSPECTS)
    lost = [
        segment
        for segment in log.segments
        if sizes.get(segment.file) != segment.size_bytes
        or (segment.file in suspects and not _is_readable(log, segment))
    ]
    log.state.save_notes(SUSPECTS, dict.fromkeys(suspects))
    return lost


def _is_readable(log: Log, segment: Segment) -> bool:
    try:
        for _ in log.scan(segment.first_row, segment.end_row):
            pass
    except DamagedSegmentError:
        return False
    return True


def give_up(log: Log, segments: Sequence[Segment]) -> None:
    """Take damaged segments out of the log. The caller has the source read again."""
    log.state.delete(tables.segments, map(vars, segments))
    log.state.update(tables.recipes, index_id=secrets.token_hex(4))
    for file in log.folder.sizes().keys() & {segment.file for segment in segments}:
        log.folder.rename(file, f"{file}.damaged")


def merge_small_segments(log: Log) -> None:
    """Frequent syncs each add a tiny segment. Join neighbours once there are enough of them."""
    neighbours: list[Segment] = []
    for segment in list(log.segments):
        neighbours = [*neighbours, segment] if segment.rows < SMALL_SEGMENT_ROWS else []
        if len(neighbours) == SMALL_SEGMENTS_TO_MERGE:
            _rewrite(log, neighbours, None)
            neighbours = []


def prune(log: Log, stops: Iterable[int], spares: RowFilter) -> None:
    """Drop the events before the last stop, and the values that were not current at any stop."""
    doomed = np.zeros(log.end_row, bool)
    for start, stop in pairwise(sorted({0, *stops})):
        is_replaced = log.replaced_within(start, stop)
        for batch in log.scan(start, stop, columns=LIGHT_COLUMNS):
            is_spent = pc.or_(is_replaced(batch), is_timeseries(batch))
            doomed[np.asarray(batch["row"].filter(pc.and_not(is_spent, spares(batch))))] = True

    def survives(batch: pa.RecordBatch) -> pa.BooleanArray:
        return pa.array(~doomed[np.asarray(batch["row"])])

    for segment in list(log.segments):
        if doomed[segment.first_row : segment.end_row].any():
            rows = log.scan(segment.first_row, segment.end_row, where=survives, columns=["row"])
            if sum(map(len, rows)) <= segment.rows * (1 - WORTH_PRUNING):
                _rewrite(log, [segment], survives)


def _rewrite(log: Log, old: Sequence[Segment], keeps: RowFilter | None) -> None:
    first_row, end_row = old[0].first_row, old[-1].end_row
    writer = SegmentWriter(log.folder, log.log_id, first_row)
    try:
        for table in _regrouped(log.scan(first_row, end_row, where=keeps)):
            writer.write(table)
    except BaseException as error:
        writer.abandon(error)
        raise
    new = writer.finish(end_row)
    with log.state.transaction():
        log.state.delete(tables.segments, map(vars, old))
        log.state.insert(tables.segments, [vars(new)])
    log.segments = log.state.segments()
    for segment in old:
        log.folder.delete(segment.file)


def _regrouped(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    pending: list[pa.RecordBatch] = []
    for batch in batches:
        pending.append(batch)
        if sum(map(len, pending)) >= BATCH_ROWS or sum(b.nbytes for b in pending) >= BATCH_BYTES:
            yield pa.Table.from_batches(pending)
            pending = []
    if pending:
        yield pa.Table.from_batches(pending)
