"""What a destination last took of each aspect, which its next patch starts from."""

from collections.abc import Iterable, Iterator, Set
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.model.batch import is_among
from metadata_assets.store.log import Log


def with_previous_values(
    log: Log, batch: pa.RecordBatch, replay_until: int, never_taken: Set[int]
) -> pa.RecordBatch:
    rows, keys, wanted = (batch[name].to_pylist() for name in ("row", "key", "previous_row"))
    values: list[str | None] = [None] * len(batch)
    searching = {i for i, row in enumerate(rows) if row >= replay_until}
    while searching := {i for i in searching if wanted[i] is not None}:
        earlier = _rows_or_forerunners(log, {wanted[i]: keys[i] for i in searching})
        for i in searching:
            row, wanted[i] = earlier.get(wanted[i]), None
            if row and row["row"] in never_taken:
                # What came before a replayed row was never sent.
                wanted[i] = row["previous_row"] if row["row"] >= replay_until else None
            elif row:
                values[i] = row["value"]
    previous = pa.array(values, pa.string())
    # A repeat is logged only in order to be sent again in full.
    previous = pc.if_else(pc.equal(previous, batch["value"]), None, previous)
    return batch.append_column("previous_value", previous)


def _rows_or_forerunners(log: Log, keys: dict[int, bytes]) -> dict[int, dict[str, Any]]:
    """Each row or, if it was pruned and so never sent, the last one left of its key before it."""

    def records(batches: Iterable[pa.RecordBatch]) -> Iterator[dict[str, Any]]:
        for batch in batches:
            yield from batch.select(["row", "key", "previous_row", "value"]).to_pylist()

    found = {record["row"]: record for record in records(log.take(keys))}
    if pruned := {key: row for row, key in keys.items() if row not in found}:
        of_keys = log.scan(0, max(pruned.values()), where=lambda b: is_among(b["key"], [*pruned]))
        found |= {pruned[r["key"]]: r for r in records(of_keys) if r["row"] < pruned[r["key"]]}
    return found
