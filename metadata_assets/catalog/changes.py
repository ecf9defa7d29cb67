"""What changed and when, read from the end of the logs."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.catalog.differences import FieldChange, differences
from metadata_assets.catalog.index import DELETE
from metadata_assets.catalog.patches import operations
from metadata_assets.catalog.readers import MALFORMED
from metadata_assets.common.groups import groups
from metadata_assets.model.batch import PATCH, is_among, is_timeseries
from metadata_assets.store.log import Log
from metadata_assets.store.store import Store

ROWS_PER_READ = 200

# "replaced" is a change whose earlier value has been compacted away.
Action = Literal["added", "changed", "patched", "deleted", "replaced"]


@dataclass(frozen=True)
class Change:
    logged_at: datetime
    changed_at: datetime | None  # by the source's clock
    recipe: str
    urn: str
    aspect: str
    action: Action
    fields: list[FieldChange]


class _Pointer(NamedTuple):
    logged_at_ms: int
    recipe: str
    row: int


def changes(
    store: Store, *, since: datetime | None = None, urns: Collection[str] | None = None
) -> Iterator[Change]:
    """Newest first. Timeseries events, such as profiles and test runs, are not changes."""
    logs = {name: store.log(name) for name in store.recipe_names()}
    since_ms = int(since.timestamp() * 1000) if since else 0
    each_log = [_newest_first(name, log, since_ms, urns) for name, log in logs.items()]
    pointers = heapq.merge(*each_log, reverse=True)
    for chunk in groups(pointers, ROWS_PER_READ):
        wanted = defaultdict(list)
        for pointer in chunk:
            wanted[pointer.recipe].append(pointer.row)
        found = {name: _read(name, logs[name], rows) for name, rows in wanted.items()}
        yield from filter(None, (found[pointer.recipe].get(pointer.row) for pointer in chunk))


def _newest_first(
    recipe: str, log: Log, since_ms: int, urns: Collection[str] | None
) -> Iterator[_Pointer]:
    columns = ["row", "logged_at", "aspect", "version", *([] if urns is None else ["urn"])]
    for segment in reversed(log.segments):
        for batch in reversed(list(log.scan(segment.first_row, segment.end_row, columns=columns))):
            times = batch["logged_at"].cast(pa.int64())
            wanted = pc.and_not(pc.greater_equal(times, since_ms), is_timeseries(batch))
            if urns is not None:
                wanted = pc.and_(wanted, is_among(batch["urn"], urns))
            rows = zip(*(c.filter(wanted).to_pylist() for c in (times, batch["row"])), strict=True)
            yield from (_Pointer(at, recipe, row) for at, row in reversed(list(rows)))
            if times[0].as_py() < since_ms:
                return


def _read(recipe: str, log: Log, numbers: Sequence[int]) -> dict[int, Change]:
    rows = [row for batch in log.take(numbers) for row in batch.to_pylist()]
    replaced = (row["previous_row"] for row in rows if row["previous_row"] is not None)
    earlier = {row["row"]: row for batch in log.take(replaced) for row in batch.to_pylist()}
    found = {}
    for row in rows:
        action, fields = _compare(earlier.get(row["previous_row"]), row)
        if fields or action != "changed":  # a forced re-read logs the same value again
            times = row["logged_at"], row["changed_at"]
            found[row["row"]] = Change(*times, recipe, row["urn"], row["aspect"], action, fields)
    return found


def _compare(
    before: dict[str, Any] | None, row: dict[str, Any]
) -> tuple[Action, list[FieldChange]]:
    if row["change_type"] == DELETE:
        return "deleted", []
    if row["change_type"] == PATCH:
        return "patched", [
            FieldChange(
                ".".join(o.steps), "removed" if o.op == "remove" else "added", None, o.value
            )
            for o in operations(row["value"])
        ]
    after = _parsed(row["value"])
    if before and before["change_type"] != DELETE:
        return "changed", list(differences(_parsed(before["value"]), after))
    action: Action = "added" if before or row["previous_row"] is None else "replaced"
    return action, list(differences({}, after))


def _parsed(value: str | None) -> Any:
    try:
        return msgspec.json.decode(value or "")
    except MALFORMED:
        return value
