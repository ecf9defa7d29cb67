"""One recipe's rows in the state database."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from metadata_assets.common.groups import groups
from metadata_assets.store import tables
from metadata_assets.store.database import Database
from metadata_assets.store.records import Cursor, Outcome, RecipeRecord, Segment, SetAside

Row = Mapping[str, Any]

KEYS_PER_QUERY = 500


class State:
    def __init__(self, database: Database, recipe: str) -> None:
        self.database = database
        self.recipe = recipe

    def transaction(self) -> AbstractContextManager[sa.Connection]:
        return self.database.transaction()

    def select(self, table: sa.Table, *conditions: sa.ColumnElement[bool]) -> Sequence[Row]:
        columns = [column for column in table.c if column.name != "recipe"]
        query = sa.select(*columns).where(table.c.recipe == self.recipe, *conditions)
        with self.transaction() as connection:
            return [dict(row) for row in connection.execute(query).mappings()]

    def insert(self, table: sa.Table, rows: Iterable[Row]) -> None:
        self._add(table.insert(), rows)

    def delete(self, table: sa.Table, keys: Iterable[Row]) -> None:
        """Delete the rows whose primary key is among `keys`."""
        names = [column.name for column in table.primary_key if column.name != "recipe"]
        if values := [{name: key[name] for name in names} for key in keys]:
            matches = [table.c[name] == sa.bindparam(name) for name in names]
            with self.transaction() as connection:
                statement = table.delete().where(table.c.recipe == self.recipe, *matches)
                connection.execute(statement, values)

    def put(self, table: sa.Table, rows: Sequence[Row]) -> None:
        with self.transaction():
            self.delete(table, rows)
            self._add(self.database.replacement(table), rows)

    def update(self, table: sa.Table, *conditions: sa.ColumnElement[bool], **values: Any) -> int:
        statement = table.update().where(table.c.recipe == self.recipe, *conditions).values(values)
        with self.transaction() as connection:
            return connection.execute(statement).rowcount

    def record(self) -> RecipeRecord | None:
        return next((RecipeRecord(**row) for row in self.select(tables.recipes)), None)

    def segments(self) -> list[Segment]:
        segments = (Segment(**row) for row in self.select(tables.segments))
        return sorted(segments, key=lambda segment: segment.first_row)

    def cursors(self) -> dict[str, Cursor]:
        return {row["destination"]: Cursor(**row) for row in self.select(tables.cursors)}

    def save_cursor(self, cursor: Cursor) -> None:
        self.put(tables.cursors, [vars(cursor)])

    def set_aside(self, step: str | None = None) -> list[SetAside]:
        conditions = [] if step is None else [tables.set_aside.c.step == step]
        return [SetAside(**row) for row in self.select(tables.set_aside, *conditions)]

    def settle(self, step: str, retired: Iterable[str], failed: Iterable[SetAside]) -> None:
        """Forget the records with these locators, except those that failed, again or anew."""
        kept = {record.locator: record for record in failed}
        with self.transaction():
            for row in self._select_among(tables.set_aside, step, "locator", kept):
                old, new = SetAside(**row), kept[row["locator"]]
                status = old.status if old.reason == new.reason else new.status
                kept[new.locator] = replace(new, status=status, attempts=old.attempts + 1)
            self.delete(tables.set_aside, ({"step": step, "locator": key} for key in retired))
            self.put(tables.set_aside, [vars(record) for record in kept.values()])

    def dismiss(self) -> int:
        waiting = tables.set_aside.c.status == "waiting"
        return self.update(tables.set_aside, waiting, status="dismissed")

    def outcomes(self) -> dict[str, Outcome]:
        return {row["step"]: Outcome(**row) for row in self.select(tables.outcomes)}

    def save_outcome(self, step: str, summary: str, failures_in_a_row: int = 0) -> None:
        self.put(tables.outcomes, [vars(Outcome(step, time.time(), failures_in_a_row, summary))])

    def notes(self, step: str, keys: Iterable[str] | None = None) -> dict[str, str]:
        rows = (
            self.select(tables.notes, tables.notes.c.step == step)
            if keys is None
            else self._select_among(tables.notes, step, "key", keys)
        )
        return {row["key"]: row["value"] for row in rows}

    def save_notes(self, step: str, notes: Mapping[str, str | None]) -> None:
        rows = [{"step": step, "key": key, "value": value} for key, value in notes.items()]
        with self.transaction():
            self.delete(tables.notes, (row for row in rows if row["value"] is None))
            self.put(tables.notes, [row for row in rows if row["value"] is not None])

    def _add(self, statement: sa.Insert, rows: Iterable[Row]) -> None:
        if values := [{"recipe": self.recipe, **row} for row in rows]:
            with self.transaction() as connection:
                connection.execute(statement, values)

    def _select_among(
        self, table: sa.Table, step: str, column: str, values: Iterable[str]
    ) -> Iterator[Row]:
        for some in groups(values, KEYS_PER_QUERY):
            yield from self.select(table, table.c.step == step, table.c[column].in_(some))
