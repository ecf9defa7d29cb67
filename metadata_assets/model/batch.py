"""The one Arrow schema that sources yield, the log keeps and sinks read."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from metadata_assets.model.aspect_kinds import TIMESERIES_ASPECTS

UPSERT = "UPSERT"
PATCH = "PATCH"
EVENT_VERSION = -1  # marks an event of a timeseries aspect that we do not know by name

BATCH_ROWS = 5_000
BATCH_BYTES = 8 << 20

TIMESTAMP = pa.timestamp("ms", tz="UTC")

BATCH_SCHEMA = pa.schema(
    [
        pa.field("urn", pa.string()),
        pa.field("aspect", pa.string()),
        pa.field("change_type", pa.string()),
        pa.field("value", pa.string()),  # Pegasus JSON
        pa.field("system_metadata", pa.string()),  # a JSON object, or null
        pa.field("version", pa.int64()),  # 0 is current; history counts from 1, oldest first
        pa.field("changed_at", TIMESTAMP),  # by the source's clock; null if it has none
        pa.field("digest", pa.uint64()),  # of change type and value
    ]
)

LOG_SCHEMA = pa.schema(
    [
        *BATCH_SCHEMA,
        pa.field("row", pa.int64()),  # position in the log; survives compaction
        pa.field("previous_row", pa.int64()),  # the value this one replaced, or null
        pa.field("key", pa.binary(16)),  # hash of URN and aspect, or of an event's identity
        pa.field("logged_at", TIMESTAMP),
    ]
)


class Proposal(NamedTuple):
    """One row of a batch, for code that works a record at a time."""

    urn: str
    aspect: str
    value: str
    change_type: str = UPSERT
    system_metadata: str | None = None
    version: int = 0
    changed_at_ms: int | None = None


def make_batch(
    urns: Sequence[str],
    aspects: Sequence[str],
    values: Sequence[str],
    change_types: Sequence[str] | None = None,
    system_metadata: Sequence[str | None] | None = None,
    versions: Sequence[int] | None = None,
    changed_at_ms: Sequence[int | None] | None = None,
) -> pa.RecordBatch:
    """Build a batch from columns, without parsing the values."""
    size = len(urns)
    change_types = change_types or [UPSERT] * size
    seeds = {name: xxh3_64_intdigest(name.encode()) for name in set(change_types)}
    digests = [
        xxh3_64_intdigest(value.encode(), seeds[change_type])
        for value, change_type in zip(values, change_types, strict=True)
    ]
    columns = [
        urns,
        aspects,
        change_types,
        values,
        pa.nulls(size, pa.string()) if system_metadata is None else system_metadata,
        np.zeros(size, np.int64) if versions is None else versions,
        pa.nulls(size, TIMESTAMP) if changed_at_ms is None else changed_at_ms,
        digests,
    ]
    return pa.record_batch(columns, schema=BATCH_SCHEMA)


def to_batches(proposals: Iterable[Proposal]) -> Iterator[pa.RecordBatch]:
    """Group proposals into batches bounded in rows and bytes."""
    pending: list[Proposal] = []
    size = 0
    for proposal in proposals:
        pending.append(proposal)
        size += len(proposal.value)
        if len(pending) >= BATCH_ROWS or size >= BATCH_BYTES:
            yield make_batch(*zip(*pending, strict=True))
            pending, size = [], 0
    if pending:
        yield make_batch(*zip(*pending, strict=True))


def to_proposals(batch: pa.RecordBatch | pa.Table) -> Iterator[Proposal]:
    columns = [batch.column(name).to_pylist() for name in Proposal._fields[:-1]]
    return map(Proposal, *columns, batch.column("changed_at").cast(pa.int64()).to_pylist())


def is_among(column: pa.Array, values: Iterable[object]) -> pa.BooleanArray:
    return pc.is_in(column, pa.array(values, column.type))


def is_timeseries(batch: pa.RecordBatch) -> pa.BooleanArray:
    marked = pc.equal(batch["version"], EVENT_VERSION)
    return pc.or_(marked, is_among(batch["aspect"], TIMESERIES_ASPECTS))


def is_event(batch: pa.RecordBatch) -> pa.BooleanArray:
    """Events add up, whereas a value replaces the one before it."""
    return pc.or_(is_timeseries(batch), pc.equal(batch["change_type"], PATCH))
