"""Read access to one recipe's log, as sources, sinks and the catalog get it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

import pyarrow as pa

# Sees every column except `value` and `system_metadata`, which are read only where it matches.
RowFilter = Callable[[pa.RecordBatch], pa.BooleanArray]


class LogView(Protocol):
    """Batches have `LOG_SCHEMA`, or just `columns`, and come in row order."""

    @property
    def end_row(self) -> int:
        """The number that the next row will get."""

    def scan(
        self,
        start: int = 0,
        stop: int | None = None,
        *,
        where: RowFilter | None = None,
        columns: Sequence[str] | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """Every row in the range, superseded values included."""

    def current(
        self, *, where: RowFilter | None = None, columns: Sequence[str] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The newest value of each aspect, and every event."""

    def take(self, rows: Iterable[int]) -> Iterator[pa.RecordBatch]:
        """The rows with these numbers, except any that compaction has dropped."""

    def latest(self, aspects: Iterable[tuple[str, str]]) -> dict[tuple[str, str], str]:
        """The newest value of each (URN, aspect name) that has one. Ask for many at once."""

    def change_times(self, aspects: Iterable[tuple[str, str]]) -> dict[tuple[str, str], int]:
        """As `latest`, but `changed_at` in milliseconds, whatever the filters. Reads no segment."""
