"""The changes in a stretch of a log that can break what lies downstream."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.catalog.entities import identify
from metadata_assets.catalog.facts import Facts
from metadata_assets.catalog.index import DELETE, deletes_entity
from metadata_assets.catalog.lineage import walk
from metadata_assets.catalog.nodes import Catalog
from metadata_assets.catalog.readers import read_facts
from metadata_assets.model.batch import is_among, is_event
from metadata_assets.store.key_index import NO_ROW, value_keys
from metadata_assets.store.log import Log

MAX_TRACED = 1_000
MAX_AFFECTED = 1_000

_UNKNOWN_TYPES = ("", "null", "unknown")
_SIGNS_OF_LIFE = ("schemaMetadata", "datasetProperties", "upstreamLineage")

Row = dict[str, Any]


@dataclass(frozen=True)
class Affected:
    name: str
    caption: str
    columns: list[str]  # empty if lineage does not say which
    owners: list[str]


@dataclass(frozen=True)
class Breakage:
    urn: str
    kind: Literal["removed", "dropped", "retyped"]
    column: str | None = None
    old_type: str = ""
    new_type: str = ""
    affected: list[Affected] = field(default_factory=list)
    fully_traced: bool = False

    def __str__(self) -> str:
        name = identify(self.urn).name
        if self.kind == "removed":
            return f"{name} was removed"
        if self.kind == "dropped":
            return f"{name}: column {self.column} was dropped"
        return f"{name}: column {self.column} changed from {self.old_type} to {self.new_type}"


def find_breakages(log: Log, first_row: int) -> list[Breakage]:
    """Compare the log's end with how it stood at `first_row`, reading only what has changed."""
    if not first_row:
        return []
    earlier_rows: dict[tuple[str, str], int | None] = {}
    found: dict[tuple[str, str], list[Breakage]] = {}
    columns = ["urn", "aspect", "change_type", "value", "previous_row"]
    for batch in log.scan(first_row, where=_can_break, columns=columns):
        newest = {}
        for row in batch.to_pylist():
            key = row["urn"], row["aspect"]
            earlier_rows.setdefault(key, row["previous_row"])
            found.pop(key, None)  # what a later row puts right was never broken
            newest[key] = row | {"previous_row": earlier_rows[key]}
        for row, breakage in _judge(log, first_row, list(newest.values())):
            found.setdefault((row["urn"], row["aspect"]), []).append(breakage)
    breakages = [breakage for key in sorted(found) for breakage in found[key]]
    removed = {breakage.urn for breakage in breakages if breakage.kind == "removed"}
    return [b for b in breakages if b.kind == "removed" or b.urn not in removed]


def _can_break(batch: pa.RecordBatch) -> pa.BooleanArray:
    is_dataset = pc.starts_with(batch["urn"], "urn:li:dataset:")
    watched = pc.or_(is_among(batch["aspect"], ["schemaMetadata", "status"]), deletes_entity(batch))
    return pc.and_not(pc.and_(is_dataset, watched), is_event(batch))


def _judge(log: Log, first_row: int, rows: Sequence[Row]) -> Iterator[tuple[Row, Breakage]]:
    suspects, removals = {}, []
    for row in rows:
        if row["aspect"] == "status" and not ((facts := _facts(row)) and facts.removed):
            continue
        if row["previous_row"] is not None and row["aspect"] != "datasetKey":
            suspects[row["previous_row"]] = row
        elif row["aspect"] != "schemaMetadata":
            removals.append(row)
    for batch in log.take(suspects):
        for earlier in batch.select(["urn", "aspect", "change_type", "value", "row"]).to_pylist():
            row = suspects[earlier["row"]]
            if (old := _facts(earlier)) and (new := _facts(row)):
                yield from ((row, breakage) for breakage in _compare(row["urn"], old, new))
    for row in removals:  # these replace no status, so look for other signs that it existed
        keys = value_keys(pa.array([row["urn"]] * len(_SIGNS_OF_LIFE)), pa.array(_SIGNS_OF_LIFE))
        if any(NO_ROW < number < first_row for number in log.newest_rows(keys)):
            yield row, Breakage(row["urn"], "removed")


def _facts(row: Row) -> Facts | None:
    if row["change_type"] == DELETE:
        return Facts()
    return read_facts(row["urn"], row["aspect"], row["value"])


def _compare(urn: str, old: Facts, new: Facts) -> Iterator[Breakage]:
    if new.removed and not old.removed:
        yield Breakage(urn, "removed")
    exact = {column.name: column for column in new.columns}
    folded = {column.name.casefold(): column for column in new.columns}
    for column in old.columns:
        now = exact.get(column.name) or folded.get(column.name.casefold())
        if now is None:
            yield Breakage(urn, "dropped", column.name)
            continue
        types = {"".join(type_.casefold().split()) for type_ in (column.type, now.type)}
        if len(types) > 1 and types.isdisjoint(_UNKNOWN_TYPES):
            yield Breakage(urn, "retyped", column.name, column.type, now.type)


def trace(catalog: Catalog, breakages: Sequence[Breakage]) -> list[Breakage]:
    """Add what each one affects. Give it the catalog as it was, when the edges were still there."""
    traced = [_traced(catalog, breakage) for breakage in breakages[:MAX_TRACED]]
    return [*sorted(traced, key=lambda breakage: not breakage.affected), *breakages[MAX_TRACED:]]


def _traced(catalog: Catalog, breakage: Breakage) -> Breakage:
    start = catalog.node(breakage.urn)
    found = walk(
        catalog, start, "downstream", column=breakage.column, limit=MAX_AFFECTED, cautious=True
    )
    affected: dict[str, Affected] = {}
    for step in found.steps:
        node = step.node
        if node is not start and not step.is_repeat:
            if node.urn not in affected:
                owners = catalog.names(node.owners)
                affected[node.urn] = Affected(node.name, node.caption, [], owners)
            if step.column:
                affected[node.urn].columns.append(step.column)
    return replace(breakage, affected=list(affected.values()), fully_traced=not found.truncated)
