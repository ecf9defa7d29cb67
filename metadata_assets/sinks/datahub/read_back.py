"""Comparing a log with a DataHub server, many entities at a time."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Literal, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from metadata_assets.common.concurrency import in_order
from metadata_assets.common.groups import groups
from metadata_assets.common.report import Report
from metadata_assets.model.batch import PATCH, is_among, is_timeseries
from metadata_assets.model.log_view import LogView
from metadata_assets.model.urns import entity_type, key_aspect
from metadata_assets.sinks.base import Difference
from metadata_assets.sinks.datahub.comparison import is_held, is_server_made
from metadata_assets.sinks.datahub.rest_reader import RestReader
from metadata_assets.sinks.datahub.urn_rules import unusual_urns, urn_problem
from metadata_assets.sinks.datahub.writes import CREATE, CREATE_ENTITY, DELETE, event_identity

ENTITIES_PER_REQUEST = 200

T = TypeVar("T")


class _Row(msgspec.Struct, gc=False):
    row: int
    urn: str
    aspect: str
    change_type: str
    value: bytes

    def differs(self, kind: Literal["missing", "different"]) -> Difference:
        return Difference(kind, self.urn, self.aspect, self.row)


class _Outline:
    """What has to be known about the whole log first. It takes 8 bytes an aspect, 9 an entity."""

    def __init__(self, log: LogView) -> None:
        self.last_patch: dict[tuple[str, str], int] = {}
        self.last_delete: dict[str, int] = {}
        self.last_row: dict[str, int] = {}  # of the deleted entities
        aspects, entities = [_hashes([])], [_hashes([])]
        for batch in log.current(columns=["row", "urn", "aspect", "change_type"]):
            urns = batch["urn"].to_pylist()
            aspects.append(_hashes(zip(urns, batch["aspect"].to_pylist(), strict=True)))
            entities.append(_hashes(set(urns)))
            for row in batch.filter(is_among(batch["change_type"], [PATCH, DELETE])).to_pylist():
                if row["change_type"] == PATCH:
                    self.last_patch[row["urn"], row["aspect"]] = row["row"]
                elif row["aspect"] == key_aspect(row["urn"]):
                    self.last_delete[row["urn"]] = row["row"]
            if self.last_delete:
                rows = zip(urns, batch["row"].to_pylist(), strict=True)
                self.last_row.update((urn, row) for urn, row in rows if urn in self.last_delete)
        self._aspects = np.sort(np.concatenate(aspects))
        self._entities = np.sort(np.concatenate(entities))
        self._visited = np.zeros(len(self._entities), bool)

    def first_visits(self, urns: list[str]) -> set[str]:
        places = np.searchsorted(self._entities, _hashes(urns))
        firsts = {urn for urn, seen in zip(urns, self._visited[places], strict=True) if not seen}
        self._visited[places] = True
        return firsts

    def not_expected(self, aspects: list[tuple[str, str]]) -> list[tuple[str, str]]:
        hashes = _hashes(aspects)
        nearest = self._aspects.take(np.searchsorted(self._aspects, hashes), mode="clip")
        return [aspects[index] for index in np.flatnonzero(nearest != hashes)]


class ReadBack:
    def __init__(
        self, reader: RestReader, expected: LogView, report: Report, *, merges: bool, threads: int
    ) -> None:
        self._reader = reader
        self._expected = expected
        self._report = report
        self._merges = merges
        self._threads = threads
        self._outline = _Outline(expected)

    def differences(self) -> Iterator[Difference]:
        for differences in _concurrently(self._entity_checks(), self._threads):
            yield from differences
        # Of events that share an identity, DataHub keeps the last.
        verdicts: dict[object, Difference] = {}
        for checked in _concurrently(self._event_checks(), self._threads):
            for identity, difference in checked:
                if difference:
                    verdicts[identity] = difference
                else:
                    verdicts.pop(identity, None)
        yield from verdicts.values()

    def _rows(self, batch: pa.RecordBatch) -> Iterator[_Row]:
        """The rows that no later hard delete has undone."""
        columns = [batch[name].to_pylist() for name in ("row", "urn", "aspect", "change_type")]
        rows = map(_Row, *columns, batch["value"].cast(pa.binary()).to_pylist())
        deleted = self._outline.last_delete
        return (row for row in rows if row.row >= deleted.get(row.urn, 0)) if deleted else rows

    def _entity_checks(self) -> Iterator[Callable[[], list[Difference]]]:
        for batch in self._expected.current(where=lambda rows: pc.invert(is_timeseries(rows))):
            by_urn: dict[str, list[_Row]] = defaultdict(list)
            for row in self._rows(batch):
                by_urn[row.urn].append(row)
            for urn in filter(urn_problem, unusual_urns(batch["urn"])):
                yield partial(list, [row.differs("missing") for row in by_urn.pop(urn, ())])
            # An entity is read whole once, to find extras. People's additions are not extras.
            whole = set() if self._merges else self._outline.first_visits(list(by_urn))
            by_type = defaultdict(list)
            for urn in by_urn:
                by_type[entity_type(urn)].append(urn)
            for urns in by_type.values():
                for group in groups(urns, ENTITIES_PER_REQUEST):
                    some = {urn: by_urn[urn] for urn in group}
                    yield partial(self._check_entities, some, whole)

    def _check_entities(self, entities: dict[str, list[_Row]], whole: set[str]) -> list[Difference]:
        held = self._reader.entities(
            {
                urn: () if urn in whole else {row.aspect for row in rows}
                for urn, rows in entities.items()
            }
        )
        differences = []
        for urn, rows in entities.items():
            aspects = held.get(urn, {})
            for row in rows:
                value = aspects.get(row.aspect)
                if not self._is_satisfied(row, value):
                    differences.append(row.differs("missing" if value is None else "different"))
        found = [(urn, aspect) for urn in entities if urn in whole for aspect in held.get(urn, ())]
        return differences + [
            Difference("extra", urn, aspect)
            for urn, aspect in self._outline.not_expected(found)
            if not is_server_made(urn, aspect)
        ]

    def _is_satisfied(self, row: _Row, held: bytes | None) -> bool:
        if row.row <= self._outline.last_patch.get((row.urn, row.aspect), -1):
            self._report.count("patched by a file, so only checked for presence")
            return held is not None or row.change_type == DELETE
        if row.change_type == DELETE:
            is_key = row.aspect == key_aspect(row.urn)
            is_created_again = is_key and row.row < self._outline.last_row[row.urn]
            return held is None or is_created_again
        if row.change_type in (CREATE, CREATE_ENTITY):
            return held is not None
        if is_held(row.aspect, row.value, held, merges=self._merges):
            return True
        return held is not None and row.aspect == key_aspect(row.urn)  # it only restates the URN

    def _event_checks(self) -> Iterator[Callable[[], list[tuple[object, Difference | None]]]]:
        for batch in self._expected.current(where=is_timeseries):
            series = defaultdict(list)
            for row in self._rows(batch):
                series[row.urn, row.aspect].append(row)
            for (urn, aspect), rows in series.items():
                yield partial(self._check_events, urn, aspect, rows)

    def _check_events(
        self, urn: str, aspect: str, rows: list[_Row]
    ) -> list[tuple[object, Difference | None]]:
        identities = [event_identity(row.value) for row in rows]
        times = [identity.timestamp_millis for identity in identities if identity]
        held: dict[object, bytes] = {}
        if times and not urn_problem(urn):
            for event in self._reader.events(urn, aspect, min(times), max(times)):
                if identity := event_identity(event):
                    held[identity.as_text()] = event
        checked: list[tuple[object, Difference | None]] = []
        for row, identity in zip(rows, identities, strict=True):
            name = identity.as_text() if identity else row.row
            value = held.get(name)
            difference = row.differs("missing" if value is None else "different")
            matches = is_held(aspect, row.value, value, merges=False)
            checked.append(((urn, aspect, name), None if matches else difference))
        return checked


def _hashes(items: Iterable[object]) -> NDArray[np.int64]:
    return np.fromiter(map(hash, items), np.int64)


def _concurrently(tasks: Iterable[Callable[[], T]], threads: int) -> Iterator[T]:
    with ThreadPoolExecutor(threads) as pool:
        yield from in_order(pool, operator.call, tasks, 2 * threads)
