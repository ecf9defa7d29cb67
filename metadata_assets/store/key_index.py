"""Finds the newest row for a key. Derived from the log, so deleting it loses nothing.

It is a short stack of sorted runs, memory-mapped, each covering a range of rows. A run is merged
into the one before it when they are of like size, so there are O(log n) of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from metadata_assets.common.files import replacing
from metadata_assets.model.batch import is_event

Keys = NDArray[np.bytes_]
Entries = NDArray[np.void]

KEY = np.dtype("S16")
ENTRY = np.dtype([("key", KEY), ("row", "<i8"), ("digest", "<u8"), ("changed_at", "<i8")])
INDEXED_COLUMNS = ("key", "row", "digest", "changed_at")
NO_ROW = -1
NO_TIME = np.iinfo(np.int64).min
MERGE_STEP = 1 << 16


def value_keys(urns: pa.Array, aspects: pa.Array) -> Keys:
    return _hashes(pc.binary_join_element_wise(urns, aspects, "\0"))


def batch_keys(batch: pa.RecordBatch) -> Keys:
    """Values of one aspect share a key. Each distinct event has its own."""
    events = is_event(batch)
    if not events.true_count:
        return value_keys(batch["urn"], batch["aspect"])
    parts = (batch[name].cast(pa.string()) for name in ("aspect", "digest", "version"))
    identities = pc.binary_join_element_wise(*parts, "\0")
    return value_keys(batch["urn"], pc.if_else(events, identities, batch["aspect"]))


def _hashes(texts: pa.Array) -> Keys:
    return np.frombuffer(b"".join(map(xxh3_128_digest, texts.cast(pa.binary()).to_pylist())), KEY)


def logged_keys(batch: pa.RecordBatch) -> Keys:
    column = batch["key"]
    return np.frombuffer(column.buffers()[1], KEY, len(column), column.offset * KEY.itemsize)


def change_times(batch: pa.RecordBatch) -> NDArray[np.int64]:
    return np.asarray(batch["changed_at"].cast(pa.int64()).fill_null(NO_TIME))


def entries_of(batch: pa.RecordBatch) -> Entries:
    entries = np.empty(len(batch), ENTRY)
    entries["key"] = logged_keys(batch)
    entries["row"] = batch["row"]
    entries["digest"] = batch["digest"]
    entries["changed_at"] = change_times(batch)
    return entries


def newest_by_key(oldest_first: Sequence[Entries]) -> Entries:
    entries = np.concatenate(oldest_first)
    entries = entries.take(np.argsort(entries["key"], kind="stable"))
    is_last = np.ones(len(entries), bool)
    is_last[:-1] = entries["key"][:-1] != entries["key"][1:]
    return entries if is_last.all() else entries[is_last]


def look_up(runs: Sequence[Entries], keys: Keys) -> Entries:
    """The newest entry for each key, with NO_ROW where there is none."""
    found = np.zeros(len(keys), ENTRY)
    found["row"] = NO_ROW
    for run in filter(len, runs):
        candidates = run.take(np.searchsorted(run["key"], keys), mode="clip")
        np.copyto(found, candidates, where=candidates["key"] == keys)
    return found


@dataclass(frozen=True)
class _Run:
    first_row: int
    end_row: int
    entries: Entries


class KeyIndex:
    """Several processes may share the folder: a run's name fixes its content."""

    def __init__(self, folder: Path, end_row: int) -> None:
        self._folder = folder
        self._runs: list[_Run] = []
        ranges = [tuple(map(int, file.stem.split("-"))) for file in folder.glob("*.run")]
        longest = {first: end for first, end in sorted(ranges) if end <= end_row}
        while self.end_row in longest:
            try:
                self._runs.append(self._open(self.end_row, longest[self.end_row]))
            except (FileNotFoundError, ValueError):  # merged meanwhile, or damaged
                break

    @property
    def end_row(self) -> int:
        return self._runs[-1].end_row if self._runs else 0

    @property
    def runs(self) -> list[Entries]:
        return [run.entries for run in self._runs]

    def extend(self, end_row: int, entries: Entries) -> None:
        """Add the sorted entries of the committed rows from `self.end_row` to `end_row`."""
        merged: list[_Run] = []
        size = len(entries)
        for run in reversed(self._runs):
            if len(run.entries) > 2 * size:
                break
            merged.insert(0, run)
            size += len(run.entries)
        first_row = merged[0].first_row if merged else self.end_row
        with replacing(self._path(first_row, end_row)) as file:
            file.writelines(_merged([*(run.entries for run in merged), entries]))
            file.flush()
            # Mapped before it has its name, under which another process may merge it away.
            run = _Run(first_row, end_row, _map(Path(file.name)))
        self._runs[len(self._runs) - len(merged) :] = [run]
        for old in merged:
            self._path(old.first_row, old.end_row).unlink(missing_ok=True)

    def _path(self, first_row: int, end_row: int) -> Path:
        return self._folder / f"{first_row}-{end_row}.run"

    def _open(self, first_row: int, end_row: int) -> _Run:
        return _Run(first_row, end_row, _map(self._path(first_row, end_row)))


def _map(path: Path) -> Entries:
    return np.asarray(np.memmap(path, ENTRY, "r"))


def _merged(runs: Sequence[Entries]) -> Iterator[bytes]:
    """Merge a slice of the key space at a time, so that memory stays flat."""
    boundaries = max(runs, key=len)["key"][MERGE_STEP::MERGE_STEP]
    pieces = [np.split(run, np.searchsorted(run["key"], boundaries)) for run in runs]
    for same_range in zip(*pieces, strict=True):
        yield newest_by_key(same_range).tobytes()
