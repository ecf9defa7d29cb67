"""Reading one recipe's log."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from metadata_assets.common.errors import IngestError
from metadata_assets.model.batch import LOG_SCHEMA, is_among
from metadata_assets.model.log_view import RowFilter
from metadata_assets.store.folders import SegmentFolder
from metadata_assets.store.key_index import (
    INDEXED_COLUMNS,
    NO_ROW,
    KeyIndex,
    Keys,
    entries_of,
    logged_keys,
    look_up,
    newest_by_key,
    value_keys,
)
from metadata_assets.store.records import RecipeRecord, Segment
from metadata_assets.store.segments import read_segment
from metadata_assets.store.state import State

NEARBY_ROWS = 1_000
SUSPECTS = "suspect segments"  # notes that a reader leaves for the next run


class DamagedSegmentError(IngestError):
    def __init__(self, segment: Segment, location: str, cause: object) -> None:
        super().__init__(
            f"The log segment {location} cannot be read ({cause}). "
            "Run the recipe: it reads the source again to replace those rows."
        )
        self.segment = segment


def all_of(*filters: RowFilter | None) -> RowFilter | None:
    """Combine filters. As with `Source.selects`, one that answers None allows every row."""
    if not any(filters):
        return None

    def combined(batch: pa.RecordBatch) -> pa.BooleanArray:
        mask = pa.repeat(True, len(batch))
        for row_filter in filter(None, filters):
            if mask.true_count and (matches := row_filter(batch)) is not None:
                mask = pc.and_(mask, matches)
        return mask

    return combined


class Log:
    """The log as it stood when opened. It implements `LogView`."""

    def __init__(
        self,
        state: State,
        record: RecipeRecord,
        folder: SegmentFolder,
        index_folder: Path,
        selects: RowFilter | None = None,
    ) -> None:
        self.state = state
        self.folder = folder
        self.log_id = record.log_id
        self.index_id = record.index_id  # a derived index is valid while this stays the same
        self.end_row = record.end_row
        self.segments = state.segments()
        self._index_folder = index_folder
        self._selects = selects

    @cached_property
    def index(self) -> KeyIndex:
        index = KeyIndex(self._index_folder, self.end_row)
        for segment in list(self.segments):
            stop = min(segment.end_row, self.end_row)
            batches = self.scan(index.end_row, stop, columns=INDEXED_COLUMNS)
            if entries := list(map(entries_of, batches)):
                index.extend(stop, newest_by_key(entries))
        return index

    def selecting(self, selects: RowFilter | None) -> Self:
        """The same log, with another filter on `current` and `latest`."""
        log = copy(self)
        log._selects = selects
        return log

    def newest_rows(self, keys: Keys) -> NDArray[np.int64]:
        return look_up(self.index.runs, keys)["row"]

    def is_current(self, batch: pa.RecordBatch) -> pa.BooleanArray:
        return pa.array(self.newest_rows(logged_keys(batch)) == np.asarray(batch["row"]))

    def replaced_within(self, start: int, stop: int) -> RowFilter:
        """Tells the rows that a later row in the range replaces, whatever was pruned between."""
        last_rewrite = np.zeros(self.end_row, np.int64)  # a key's newest row stands for the key
        for batch in self.scan(start, stop, columns=["key", "row", "previous_row"]):
            if len(rewrites := batch.drop_null()):
                keys = self.newest_rows(logged_keys(rewrites))
                np.maximum.at(last_rewrite, keys, np.asarray(rewrites["row"]))
        if not last_rewrite.any():
            return lambda batch: pa.repeat(False, len(batch))
        return lambda batch: pc.less(
            batch["row"], last_rewrite[self.newest_rows(logged_keys(batch))]
        )

    def scan(
        self,
        start: int = 0,
        stop: int | None = None,
        *,
        where: RowFilter | None = None,
        columns: Sequence[str] | None = None,
    ) -> Iterator[pa.RecordBatch]:
        stop = self.end_row if stop is None else min(stop, self.end_row)
        return self._read([(start, stop)], where, columns or LOG_SCHEMA.names)

    def current(
        self, *, where: RowFilter | None = None, columns: Sequence[str] | None = None
    ) -> Iterator[pa.RecordBatch]:
        return self.scan(where=all_of(where, self._selects, self.is_current), columns=columns)

    def take(self, rows: Iterable[int]) -> Iterator[pa.RecordBatch]:
        wanted = np.unique(np.fromiter(rows, np.int64))
        clusters = np.split(wanted, np.flatnonzero(np.diff(wanted) > NEARBY_ROWS) + 1)
        ranges = [(int(cluster[0]), int(cluster[-1]) + 1) for cluster in clusters if len(cluster)]
        return self._read(ranges, lambda batch: is_among(batch["row"], wanted), LOG_SCHEMA.names)

    def latest(self, aspects: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
        if not (pairs := list(aspects)):
            return {}
        rows = self.newest_rows(value_keys(*map(pa.array, zip(*pairs, strict=True))))
        values: dict[tuple[str, str], str] = {}
        for batch in self.take(rows[rows != NO_ROW]):
            if self._selects and (selected := self._selects(batch)) is not None:
                batch = batch.filter(selected)
            urns, names, texts = (batch[name].to_pylist() for name in ("urn", "aspect", "value"))
            values.update(zip(zip(urns, names, strict=True), texts, strict=True))
        return values

    def change_times(self, aspects: Iterable[tuple[str, str]]) -> dict[tuple[str, str], int]:
        if not (pairs := list(aspects)):
            return {}
        found = look_up(self.index.runs, value_keys(*map(pa.array, zip(*pairs, strict=True))))
        return {
            pairs[i]: int(found["changed_at"][i]) for i in np.flatnonzero(found["row"] != NO_ROW)
        }

    def _read(
        self, ranges: Sequence[tuple[int, int]], where: RowFilter | None, columns: Sequence[str]
    ) -> Iterator[pa.RecordBatch]:
        next_row = 0
        while ranges := [(max(a, next_row), b) for a, b in ranges if b > max(a, next_row)]:
            segment = next((s for s in self.segments if s.end_row > ranges[0][0]), None)
            if segment is None or segment.first_row >= ranges[-1][1]:
                return
            try:
                source = self.folder.open(segment.file)
            except FileNotFoundError:
                self.segments = self.state.segments()  # compaction may have replaced it
                if segment in self.segments:
                    raise self._damaged(segment, "the file is missing") from None
                continue
            with source:
                try:
                    yield from read_segment(source, ranges, where, columns)
                except (OSError, pa.ArrowInvalid) as error:
                    if getattr(error, "errno", None):  # the system's fault, not the file's
                        raise
                    self.state.save_notes(SUSPECTS, {segment.file: ""})
                    raise self._damaged(segment, " ".join(str(error).split())) from None
            next_row = segment.end_row

    def _damaged(self, segment: Segment, cause: object) -> DamagedSegmentError:
        return DamagedSegmentError(segment, self.folder.location(segment.file), cause)
