"""How far the table has been read, and how to notice rows that were committed behind that.

DataHub stamps `createdon` before it commits, so a row can appear behind the watermark. We keep a
tally of the rows read in each of the last ten minutes and compare it with the database's own, so
that a million recent rows are counted again at each sync, but not read again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from metadata_assets.model.log_view import LogView
from metadata_assets.sources.base import Json
from metadata_assets.sources.datahub.rows import Row
from metadata_assets.sources.datahub.table import MINUTE, AspectTable, Mark, Span, Tally

LOOKBACK = 10 * MINUTE
# So few rows are simply read again, which also finds a value rewritten under its old `createdon`.
FEW_ROWS = 5_000
MOST_REWRITES_TRACED = 50_000


@dataclass
class Frontier:
    mark: Mark
    tallies: dict[int, Tally] = field(default_factory=dict)  # by minute

    @classmethod
    def from_json(cls, saved: Json) -> Self:
        tallies = {minute: Tally(*tally) for minute, *tally in saved["tallies"]}
        return cls(Mark(*saved["mark"]), tallies)

    def to_json(self) -> Json:
        tallies = [[minute, *tally] for minute, tally in self.tallies.items()]
        return {"mark": list(self.mark), "tallies": tallies}

    @property
    def lookback(self) -> Span:
        return Span(Mark(self._first_minute * MINUTE - 1), self.mark)

    @property
    def total(self) -> Tally:
        return Tally(*map(sum, zip(*self.tallies.values(), strict=True)))

    @property
    def _first_minute(self) -> int:
        return (self.mark.time - LOOKBACK) // MINUTE

    def advance(self, mark: Mark, rows: Sequence[Row] = ()) -> None:
        """Move to `mark`, past these rows."""
        self.mark = mark
        self.tallies = {m: tally for m, tally in self.tallies.items() if m >= self._first_minute}
        self._tally([row[4] for row in rows], +1)

    def late_spans(self, table: AspectTable, log: LogView) -> list[Span]:
        """Where late commits may be. The tallies then count those as read."""
        if self.total.rows > FEW_ROWS:
            self._forget_rewritten(table, log)
            if table.tally(self.lookback) == self.total:
                return []
        known, self.tallies = self.tallies, table.tallies_by_minute(self.lookback)
        return [
            Span(Mark(minute * MINUTE - 1), self._end_of(minute))
            for minute, tally in sorted(self.tallies.items())
            if tally != known.get(minute) or self.total.rows <= FEW_ROWS
        ]

    def _end_of(self, minute: int) -> Mark:
        end = (minute + 1) * MINUTE - 1
        return Mark(end) if end < self.mark.time else self.mark

    def _forget_rewritten(self, table: AspectTable, log: LogView) -> None:
        """A row that now lies ahead has left the minute in which the log last saw it."""
        ahead = table.keys_in(Span(after=self.mark), MOST_REWRITES_TRACED)
        earliest = self._first_minute * MINUTE
        times = (milliseconds * 1000 for milliseconds in log.change_times(ahead).values())
        self._tally([time for time in times if earliest <= time <= self.mark.time], -1)

    def _tally(self, times: Sequence[int], sign: int) -> None:
        microseconds = np.array(times, np.int64)
        minutes = microseconds // MINUTE
        for minute in np.unique(minutes[minutes >= self._first_minute]).tolist():
            added = (microseconds[minutes == minute] // 1000).tolist()
            rows, milliseconds = self.tallies.get(minute, Tally())
            self.tallies[minute] = Tally(rows + sign * len(added), milliseconds + sign * sum(added))
