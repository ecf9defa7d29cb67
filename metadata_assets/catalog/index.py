"""A SQLite file derived from the logs, which catches up when it is asked something.

Deleting it loses nothing. Ingestion never touches it, and so never waits for it.
"""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import count
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from filelock import FileLock

from metadata_assets.catalog.entities import Entity, FactsBySource, Role
from metadata_assets.catalog.facts import Facts
from metadata_assets.catalog.patches import patched
from metadata_assets.catalog.readers import READ_ASPECTS, read_facts
from metadata_assets.catalog.texts import Texts, texts_of
from metadata_assets.common.errors import IngestError
from metadata_assets.common.groups import groups
from metadata_assets.model.batch import PATCH, is_among, is_event
from metadata_assets.store.log import Log
from metadata_assets.store.store import Store

FILE_NAME = "catalog.1.db"  # raise the number when the tables or the facts change
ROWS_PER_COMMIT = 25_000
URNS_PER_QUERY = 500
DELETE = "DELETE"

_COLUMNS = ("urn", "aspect", "change_type", "value", "logged_at")
_TOMBSTONE = "(deleted)"
_UNLISTED = r"^urn:li:(schemaField|query|dataProcessInstance):"
_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = OFF;
PRAGMA cache_size = -65536;
CREATE TABLE IF NOT EXISTS positions (recipe TEXT PRIMARY KEY, version TEXT, next_row INTEGER);
CREATE TABLE IF NOT EXISTS entities (id INTEGER PRIMARY KEY, urn TEXT UNIQUE, facts BLOB);
CREATE TABLE IF NOT EXISTS texts (id INTEGER PRIMARY KEY, {", ".join(Texts._fields)});
-- Who has ever spoken of an entity. Whether they still do is in their facts.
CREATE TABLE IF NOT EXISTS mentions (
    urn TEXT, role TEXT, author INTEGER, PRIMARY KEY (urn, role, author)
) WITHOUT ROWID;
"""

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(FactsBySource).decode

Row = tuple[str, str, str, str | None, int]
Progress = Callable[[str, int, int | None], None]


@contextmanager
def open_index(store: Store) -> Iterator["Index"]:
    """One process at a time has it open."""
    path = store.folder / "derived" / FILE_NAME
    with FileLock(path.with_suffix(".lock")):
        try:
            with closing(sqlite3.connect(path)) as connection:
                connection.executescript(_SCHEMA)
                yield Index(store, connection)
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                path.unlink()
                advice = "It has been deleted: run again to have it rebuilt from the log."
            else:
                advice = "Check the disk and permissions, then run again."
            raise IngestError(f"The catalog's index {path} failed: {error}. {advice}") from None


class Index:
    def __init__(self, store: Store, connection: sqlite3.Connection) -> None:
        self._store = store
        self._connection = connection

    @cached_property
    def source_types(self) -> dict[str, str]:
        records = {name: self._store.state(name).record() for name in self._store.recipe_names()}
        return {name: record.identity.split()[0] for name, record in records.items() if record}

    def query(self, statement: str, parameters: Any = ()) -> sqlite3.Cursor:
        return self._connection.execute(statement, parameters)

    def entity(self, urn: str) -> Entity:
        """An entity that nobody has described has no facts."""
        row = self.query("SELECT facts FROM entities WHERE urn = ?", [urn]).fetchone()
        return Entity(urn, _decode(row[0]) if row else {})

    def authors(self, urn: str, role: Role) -> Iterator[str]:
        rows = self.query(
            "SELECT entities.urn FROM mentions JOIN entities ON id = author "
            "WHERE mentions.urn = ? AND role = ? ORDER BY entities.urn",
            [urn, role],
        )
        return (author for (author,) in rows.fetchall())

    def catch_up(self, progress: Progress | None = None, deadline: float = float("inf")) -> bool:
        """Read what the logs have gained. False if `deadline`, in monotonic time, came first."""
        logs = {name: self._store.log(name) for name in self._store.recipe_names()}
        positions = self._positions(logs)
        done, total = 0, sum(log.end_row - positions.get(name, 0) for name, log in logs.items())
        for name, log in logs.items():
            for start in range(positions.get(name, 0), log.end_row, ROWS_PER_COMMIT):
                if time.monotonic() > deadline:
                    return False
                if progress:
                    progress("indexing new aspects", done, total)
                stop = min(start + ROWS_PER_COMMIT, log.end_row)
                batches = log.scan(start, stop, where=_is_read, columns=_COLUMNS)
                with self._connection:
                    self._absorb(name, (row for batch in batches for row in _rows(batch)))
                    position = [name, _version(log), stop]
                    self.query("INSERT OR REPLACE INTO positions VALUES (?, ?, ?)", position)
                done += stop - start
        return True

    @contextmanager
    def rewound(self, recipe: str, log: Log, first_row: int) -> Iterator[None]:
        """For the length of the block, hold the values that a recipe had before `first_row`."""
        columns = ["urn", "aspect", "change_type", "version", "previous_row"]
        try:
            for batch in log.scan(first_row, where=_is_read, columns=columns):
                # A patch or a hard delete leaves no earlier value to go back to.
                values = batch.filter(pc.invert(pc.or_(is_event(batch), deletes_entity(batch))))
                new = values.filter(pc.is_null(values["previous_row"])).to_pylist()
                self._absorb(recipe, ((row["urn"], row["aspect"], DELETE, None, 0) for row in new))
                replaced = values["previous_row"].drop_null().to_pylist()
                for earlier in log.take(row for row in replaced if row < first_row):
                    self._absorb(recipe, _rows(earlier))
            yield
        finally:
            self._connection.rollback()

    def _positions(self, logs: dict[str, Log]) -> dict[str, int]:
        """How far each log has been read. If one is no longer the log we read, start again."""
        stored = self.query("SELECT recipe, version, next_row FROM positions").fetchall()
        if all(
            name in logs and version == _version(logs[name]) and row <= logs[name].end_row
            for name, version, row in stored
        ):
            return {name: row for name, _, row in stored}
        with self._connection:
            for table in ("positions", "entities", "texts", "mentions"):
                self.query(f"DELETE FROM {table}")
        return {}

    def _absorb(self, recipe: str, rows: Iterable[Row]) -> None:
        by_urn: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            by_urn[row[0]].append(row)
        known = {urn: stored for urn, *stored in self._find("urn, id, facts", by_urn)}
        (next_number,) = self.query("SELECT coalesce(max(id), 0) + 1 FROM entities").fetchone()
        numbers = count(next_number)
        entities, texts = [], []
        mentions: list[tuple[str, Role, int]] = []

        def keep(number: int, urn: str, sources: FactsBySource) -> None:
            entity = Entity(urn, sources)
            entities.append((number, urn, _encode(sources)))
            texts.append((number, *texts_of(entity)))
            mentions.extend((other, role, number) for other, role in entity.mentions())

        for urn, its_rows in by_urn.items():
            number, stored = known.get(urn) or (next(numbers), None)
            sources = _decode(stored) if stored else {}
            aspects = sources.setdefault(recipe, {})
            for row in its_rows:
                _apply(row, aspects)
            keep(number, urn, sources)
        # A table that is only ever named as an upstream should be found too.
        mentioned = {urn for urn, _, _ in mentions}.difference(by_urn)
        for urn in sorted(mentioned.difference(urn for (urn,) in self._find("urn", mentioned))):
            keep(next(numbers), urn, {})

        insert = self._connection.executemany
        insert("INSERT OR REPLACE INTO entities VALUES (?, ?, ?)", entities)
        insert(f"INSERT OR REPLACE INTO texts VALUES (?{', ?' * len(Texts._fields)})", texts)
        insert("INSERT OR IGNORE INTO mentions VALUES (?, ?, ?)", mentions)

    def _find(self, columns: str, urns: Iterable[str]) -> Iterator[Any]:
        for some in groups(urns, URNS_PER_QUERY):
            marks = ",".join("?" * len(some))
            yield from self.query(f"SELECT {columns} FROM entities WHERE urn IN ({marks})", some)


def _apply(row: Row, aspects: dict[str, Facts]) -> None:
    urn, aspect, change_type, value, logged_at = row
    aspects.pop(_TOMBSTONE, None)
    if change_type == DELETE:
        aspects.pop(aspect, None)
        if aspect.endswith("Key"):
            aspects.clear()
            aspects[_TOMBSTONE] = Facts(logged_at, removed=True)
        return
    if change_type == PATCH:
        facts = patched(aspects.get(aspect) or Facts(), value)
    elif aspect == "assertionRunEvent":  # events arrive in any order
        runs = filter(None, (read_facts(urn, aspect, value), aspects.get(aspect)))
        facts = max(runs, key=lambda run: run.verdict or (0, ""), default=Facts())
    else:
        facts = read_facts(urn, aspect, value) or Facts()
    facts.logged_at = logged_at
    aspects[aspect] = facts


def deletes_entity(batch: pa.RecordBatch) -> pa.BooleanArray:
    """Deleting its key aspect deletes an entity."""
    return pc.and_(is_among(batch["change_type"], [DELETE]), pc.ends_with(batch["aspect"], "Key"))


def _version(log: Log) -> str:
    return f"{log.log_id}-{log.index_id}"


def _is_read(batch: pa.RecordBatch) -> pa.BooleanArray:
    unlisted = pc.match_substring_regex(batch["urn"], _UNLISTED)
    wanted = pc.or_(is_among(batch["aspect"], READ_ASPECTS), deletes_entity(batch))
    return pc.and_not(wanted, unlisted)


def _rows(batch: pa.RecordBatch) -> Iterator[Row]:
    columns = [batch[name].to_pylist() for name in _COLUMNS[:-1]]
    return zip(*columns, batch["logged_at"].cast(pa.int64()).to_pylist(), strict=True)
