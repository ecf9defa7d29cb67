"""Concurrent requests that keep writes to one aspect in order, and receipts for what is done."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field

import pyarrow as pa

from metadata_assets.model.batch import BATCH_BYTES
from metadata_assets.sinks.base import Receipt, Refusal
from metadata_assets.sinks.datahub.screening import Screen
from metadata_assets.sinks.datahub.writes import CREATE_ENTITY, DELETE, Write, event_identity

# Escaping can double a value's size, and the official client stops at 15 MiB.
REQUEST_CHARACTERS = 4 << 20
BYTES_IN_FLIGHT = 48 << 20

_AFFECT_WHOLE_ENTITY = frozenset({CREATE_ENTITY, DELETE})

Send = Callable[[Sequence[Write]], list[Refusal]]


@dataclass
class _Parcel:
    """Consecutive rows of the backlog, which one receipt will cover."""

    next_row: int
    rows: int
    size: int
    targets: set[int]
    refusals: list[Refusal]
    requests: list[Future[list[Refusal]]] = field(default_factory=list)

    def wait(self) -> None:
        for request in self.requests:
            self.refusals += request.result()
        self.requests.clear()


class Dispatcher:
    def __init__(self, pool: Executor, screen: Screen, max_per_request: int) -> None:
        self._pool = pool
        self._screen = screen
        self._max_per_request = max_per_request
        self._in_flight: deque[_Parcel] = deque()
        self._unreported: dict[int, Refusal] = {}

    def deliver_ahead(self, rows: pa.Table, send: Send) -> None:
        """Deliver rows out of turn. Their refusals wait for the receipt that covers them."""
        self._start(rows, send)
        self._finish_oldest()

    def deliver(
        self, batches: Iterable[pa.RecordBatch], send: Send, rows_in_flight: int
    ) -> Iterator[Receipt]:
        """The last receipt is the caller's to ask for."""
        # Two parcels fit in flight, so that one is being sent while the other is waited for.
        half = max(rows_in_flight // 2, 1)
        in_whole_requests = half - half % self._max_per_request
        for rows in _regrouped(batches, in_whole_requests or half):
            next_row = None
            while self._in_flight and not self._has_room(rows, rows_in_flight):
                next_row = self._finish_oldest()
            if next_row is not None:
                yield self.receipt(next_row)
            self._start(rows, send)
        while self._in_flight:
            next_row = self._finish_oldest()
            if self._in_flight:
                yield self.receipt(next_row)

    def receipt(self, next_row: int) -> Receipt:
        covered = sorted(row for row in self._unreported if row < next_row)
        return Receipt(next_row, [self._unreported.pop(row) for row in covered])

    def _has_room(self, rows: pa.Table, rows_in_flight: int) -> bool:
        return (
            sum(parcel.rows for parcel in self._in_flight) + len(rows) <= rows_in_flight
            and sum(parcel.size for parcel in self._in_flight) < BYTES_IN_FLIGHT
        )

    def _start(self, rows: pa.Table, send: Send) -> None:
        writes, refusals = self._screen(rows)
        targets = list(map(_target, writes))
        parcel = _Parcel(
            rows["row"][-1].as_py() + 1, len(rows), rows.nbytes, set(targets), refusals
        )
        has_barrier = not _AFFECT_WHOLE_ENTITY.isdisjoint(rows["change_type"].unique().to_pylist())
        for earlier in self._in_flight:
            if has_barrier or not parcel.targets.isdisjoint(earlier.targets):
                earlier.wait()
        self._in_flight.append(parcel)
        is_one_round = not has_barrier and len(parcel.targets) == len(writes)
        for independent in [writes] if is_one_round else _rounds(writes, targets):
            parcel.wait()
            requests = _requests(independent, self._max_per_request)
            parcel.requests = [self._pool.submit(send, request) for request in requests]
        if has_barrier:
            parcel.wait()

    def _finish_oldest(self) -> int:
        parcel = self._in_flight.popleft()
        parcel.wait()
        self._unreported.update({refusal.row: refusal for refusal in parcel.refusals})
        return parcel.next_row


def _target(write: Write) -> int:
    """Equal for two writes of which the later replaces the earlier."""
    if write.is_event and (identity := event_identity(write.value)):
        return hash((write.urn, write.aspect, identity.as_text()))
    return hash((write.urn, write.aspect))


def _rounds(writes: list[Write], targets: list[int]) -> list[list[Write]]:
    """Groups to send one after another. Within a group the order does not matter."""
    rounds: list[list[Write]] = []
    first_open = 0
    last_round: dict[int, int] = {}
    for write, target in zip(writes, targets, strict=True):
        if write.change_type in _AFFECT_WHOLE_ENTITY:
            rounds.append([write])
            first_open = len(rounds)
            continue
        index = last_round[target] = max(first_open, last_round.get(target, -1) + 1)
        if index == len(rounds):
            rounds.append([])
        rounds[index].append(write)
    return rounds


def _requests(writes: list[Write], max_writes: int) -> Iterator[list[Write]]:
    """An outsize value travels alone."""
    start = size = 0
    for index, write in enumerate(writes):
        size += len(write.value)
        if index > start and (index - start == max_writes or size > REQUEST_CHARACTERS):
            yield writes[start:index]
            start, size = index, len(write.value)
    if writes:
        yield writes[start:]


def _regrouped(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    """Tables of that many rows, or fewer where values are large."""
    pending: list[pa.RecordBatch] = []
    count = size = 0
    for batch in batches:
        while len(batch):
            pending.append(batch[: rows - count])
            batch = batch[len(pending[-1]) :]
            count += len(pending[-1])
            size += pending[-1].nbytes
            if count == rows or size >= BATCH_BYTES:
                yield pa.Table.from_batches(pending)
                pending, count, size = [], 0, 0
    if pending:
        yield pa.Table.from_batches(pending)
