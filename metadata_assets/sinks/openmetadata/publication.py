"""Publishing a backlog, and comparing a log with the server, a slice of rows at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.common.groups import groups
from metadata_assets.model import urns
from metadata_assets.model.log_view import LogView
from metadata_assets.sinks.base import Backlog, Difference, Receipt, Refusal
from metadata_assets.sinks.openmetadata.links import linking_rows, note_links
from metadata_assets.sinks.openmetadata.session import Session
from metadata_assets.sinks.openmetadata.worklist import Row, Worklist

SLICE_ROWS = 50_000

# Notes about the destination as a whole.
WAITING = "waiting"
OPTIONS = "options"
EVERYTHING = "*"


class Publication:
    def __init__(self, session: Session, backlog: Backlog) -> None:
        self._session = session
        self._backlog = backlog
        self._notebook = session.notebook
        self._tally = _Tally()
        self._covered = 0
        self._waiting = set(self._notebook.read(WAITING, [EVERYTHING])[EVERYTHING])
        self._is_connected = False

    def run(self) -> Iterator[Receipt]:
        backlog = self._backlog
        # Links come first, since an entity's twin or jobs can be anywhere in the backlog.
        for batch in backlog.batches(linking_rows):
            note_links(self._notebook, batch)
            yield self._receipt()
        has_rows = has_people = False
        for rows in groups(_rows_of(backlog.batches()), SLICE_ROWS):
            has_rows = True
            has_people |= any(urns.entity_type(row.urn).startswith("corp") for row in rows)
            yield from self._publish(rows)
        # A live copy of DataHub syncs too often to look for the missing every time.
        is_live_copy = has_rows and not backlog.merges and self._session.config.create_missing
        yield from self._revisit(include_waiting=has_people or not is_live_copy)
        self._tally.report(self._session)
        self._covered = backlog.end_row
        yield self._receipt()

    def _revisit(self, *, include_waiting: bool) -> Iterator[Receipt]:
        selection = [self._session.config.selection()]
        before = self._notebook.read(OPTIONS, [EVERYTHING])[EVERYTHING]
        entities: Iterable[str] = ()
        if before and before != selection:
            batches = self._backlog.log.current(columns=["urn"])
            entities = (urn for batch in batches for urn in pc.unique(batch["urn"]).to_pylist())
        elif include_waiting:
            entities = sorted(self._waiting - self._session.waiting)
        for group in groups(entities, SLICE_ROWS):
            yield from self._publish([], group)
        self._notebook.write(OPTIONS, EVERYTHING, selection)

    def _publish(self, rows: list[Row], revisited: Iterable[str] = ()) -> Iterator[Receipt]:
        session = self._session
        if not self._is_connected:
            self._is_connected = bool(session.client.version())
        worklist = Worklist(session, rows, revisited)
        for _ in worklist.carry_out():
            yield self._receipt()
        refusals: dict[int, Refusal] = {}
        for urn, problem, behind in worklist.problems():
            refusals |= {row.row: Refusal(*row, problem.reason) for row in behind}
            if not behind:
                session.report.fail("Could not be updated", f"{urn}: {problem.reason}")
                session.waiting.add(urn)
        self._tally.add(worklist)
        self._waiting = self._waiting.difference(revisited) | session.waiting
        self._notebook.write(WAITING, EVERYTHING, sorted(self._waiting))
        session.forget()
        self._covered = rows[-1].row + 1 if rows else self._covered
        yield self._receipt(refusals.values())

    def _receipt(self, refusals: Iterable[Refusal] = ()) -> Receipt:
        return Receipt(self._covered, list(refusals), self._notebook.hand_over())


def differences(session: Session, expected: LogView) -> Iterator[Difference]:
    """Whatever a publication would have to write."""
    session.client.version()
    for batch in expected.current(where=linking_rows):
        note_links(session.notebook, batch)
    batches = expected.current(columns=Row._fields)
    tally = _Tally()
    for rows in groups(_rows_of(batches), SLICE_ROWS):
        worklist = Worklist(session, rows)
        for _ in worklist.carry_out():
            pass
        found: dict[int, Difference] = {}
        for urn, problem, behind in worklist.problems():
            if kind := problem.mismatch:
                for row in behind:
                    found.setdefault(row.row, Difference(kind, row.urn, row.aspect, row.row))
            else:
                session.report.fail("Could not be compared", f"{urn}: {problem.reason}")
        yield from found.values()
        tally.add(worklist)
        session.forget()
    tally.report(session)


def _rows_of(batches: Iterable[pa.RecordBatch]) -> Iterator[Row]:
    for batch in batches:
        yield from map(Row, *(batch[name].to_pylist() for name in Row._fields))


class _Tally:
    """What OpenMetadata has no place for, for the summary."""

    def __init__(self) -> None:
        self._by_type: Counter[str] = Counter()
        self._by_aspect: Counter[str] = Counter()

    def add(self, worklist: Worklist) -> None:
        self._by_type += worklist.without_counterpart
        self._by_aspect += worklist.left_out

    def report(self, session: Session) -> None:
        for label, counts in (
            ("aspects of entities with no counterpart", self._by_type),
            ("other aspects with no counterpart", self._by_aspect),
        ):
            if counts:
                listed = (f"{name} {count:,}" for name, count in counts.most_common())
                session.report.note(label, ", ".join(listed))
