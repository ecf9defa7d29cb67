"""The queries that we ask of `metadata_aspect_v2`. Times are microseconds since 1970."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any, NamedTuple

import sqlalchemy as sa

from metadata_assets.common.groups import groups
from metadata_assets.model.aspects import is_removal
from metadata_assets.model.batch import BATCH_BYTES, BATCH_ROWS
from metadata_assets.sources.datahub.config import DatabaseConnection, DataHubSourceConfig
from metadata_assets.sources.datahub.database import Database
from metadata_assets.sources.datahub.rows import Row

MINUTE = 60_000_000
FETCH_ROWS = 1_000
KEYS_PER_QUERY = 1_000
ROWS_PER_KEY_SCAN = 100_000

Condition = sa.ColumnElement[bool]

_URN, _ASPECT = sa.column("urn", sa.String), sa.column("aspect", sa.String)
_VERSION = sa.column("version", sa.Integer)
_IS_CURRENT = _VERSION == 0


class Mark(NamedTuple):
    """A place in the reading order: just past one row or, with no key, past a whole moment."""

    time: int
    key: Sequence[str] | None = None

    @property
    def rank(self) -> tuple[int, bool]:
        """Orders marks, except those inside one moment: only the database knows its collation."""
        return self.time, self.key is None


class Span(NamedTuple):
    """The rows between two marks. None leaves that end open."""

    after: Mark | None = None
    through: Mark | None = None


class Tally(NamedTuple):
    """Stands for a set of current rows: one that joins or leaves it changes the tally."""

    rows: int = 0
    milliseconds: int = 0  # the sum of their times


class AspectTable:
    def __init__(self, config: DataHubSourceConfig, connection: DatabaseConnection) -> None:
        self.database = Database(connection, config.query_timeout)
        self.name = config.database_table_name
        schema, _, name = self.name.rpartition(".")
        self._table = sa.table(name, schema=schema or None)
        # History is fetched for a page at a time, and can be twenty times its size.
        most_rows = BATCH_ROWS // 10 if config.include_all_versions else BATCH_ROWS
        self._page_rows = min(config.database_query_batch_size, most_rows)
        self._time = self.database.microseconds
        self._rows = self._select(
            _URN, _ASPECT, sa.column("metadata"), sa.column("systemmetadata"), self._time
        )

    def scan(self, *spans: Span) -> Iterator[list[Row]]:
        """Current rows in `createdon` order, from one query whatever their number."""
        if ranges := [self._within(span) for span in spans if span.after != span.through]:
            query = self._rows.where(_IS_CURRENT, sa.or_(*ranges))
            if self.database.kind == "mysql" and (index := self._time_index()):
                # The index is in this very order, yet MySQL prefers to sort the whole table.
                query = query.with_hint(self._table, f"FORCE INDEX ({index})")
            ordered = query.order_by(self.database.createdon, _URN, _ASPECT)
            yield from _one_ahead(self._pages(ordered))

    def scan_by_key(self) -> Iterator[list[Row]]:
        """Every current row once, even if it is rewritten meanwhile."""
        first = query = (
            self._rows.where(_IS_CURRENT).order_by(_URN, _ASPECT).limit(ROWS_PER_KEY_SCAN)
        )
        while True:
            rows = 0
            for page in _one_ahead(self._pages(query)):
                rows += len(page)
                yield page
            if rows < ROWS_PER_KEY_SCAN:
                return
            query = first.where(_past_key(*page[-1][:2]))

    def current_of(self, urns: Collection[str]) -> Iterator[list[Row]]:
        for among in _among(urns):
            yield from self._pages(self._rows.where(_IS_CURRENT, among))

    def history_of(self, urns: Collection[str], aspects: Collection[str]) -> Iterator[Row]:
        """Earlier values, oldest first. Each row ends with its version."""
        query = self._rows.add_columns(_VERSION).where(_VERSION > 0, _ASPECT.in_(aspects))
        for among in _among(urns):
            for page in self._pages(query.where(among).order_by(_URN, _ASPECT, _VERSION)):
                yield from page

    def keys_of(self, urns: Collection[str]) -> list[tuple[str, str]]:
        query = self._select(_URN, _ASPECT).where(_IS_CURRENT)
        return [(row[0], row[1]) for among in _among(urns) for row in self._all(query.where(among))]

    def keys_in(self, span: Span, limit: int) -> list[tuple[str, str]]:
        query = self._select(_URN, _ASPECT).where(_IS_CURRENT, self._within(span))
        return [(urn, aspect) for urn, aspect in self._all(query.limit(limit))]

    def soft_deleted(self, urns: Collection[str]) -> set[str]:
        query = self._select(_URN, sa.column("metadata")).where(_IS_CURRENT, _ASPECT == "status")
        statuses = (row for among in _among(urns) for row in self._all(query.where(among)))
        return {urn for urn, status in statuses if is_removal(status)}

    def tally(self, span: Span) -> Tally:
        ((rows, milliseconds),) = self._all(self._tallying(span))
        return Tally(rows, int(milliseconds or 0))

    def tallies_by_minute(self, span: Span) -> dict[int, Tally]:
        minute = self.database.time_in(MINUTE).label("minute")
        groups = self._all(self._tallying(span).add_columns(minute).group_by(minute))
        return {minute: Tally(rows, int(milliseconds)) for rows, milliseconds, minute in groups}

    # These three count history too, so that the index on `createdon` answers them alone.

    def newest(self, span: Span) -> int | None:
        query = self._select(self._time).where(self._within(span))
        return self._first(query.order_by(self.database.createdon.desc()))

    def time_of_row(self, number: int, span: Span) -> int | None:
        inner = self._select(sa.column("createdon")).where(self._within(span))
        inner = inner.order_by(self.database.createdon).offset(number - 1).limit(1)
        return self._first(sa.select(self._time).select_from(inner.subquery()))

    def count(self, span: Span) -> int:
        return self._first(self._select(sa.func.count()).where(self._within(span))) or 0

    def try_reading(self) -> None:
        self._all(self._rows.where(_IS_CURRENT).limit(1))

    def missing_index(self) -> str | None:
        """The statement that would index `createdon`, if nothing does."""
        if self._time_index():
            return None
        return f"CREATE INDEX timeIndex ON {self.name} (createdon);"

    def _time_index(self) -> str | None:
        """The quoted name of an index that starts with `createdon`."""
        with self.database.connect() as connection:
            try:
                indexes = sa.inspect(connection).get_indexes(self._table.name, self._table.schema)
            except sa.exc.NoSuchTableError:  # the next query says so in the server's words
                return None
            for index in indexes:
                if str(index["column_names"][0]).lower() == "createdon":
                    return connection.dialect.identifier_preparer.quote(str(index["name"]))
        return None

    def _select(self, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
        return sa.select(*columns).select_from(self._table)

    def _tallying(self, span: Span) -> sa.Select[Any]:
        query = self._select(sa.func.count(), sa.func.sum(self.database.time_in(1000)))
        return query.where(_IS_CURRENT, self._within(span))

    def _within(self, span: Span) -> Condition:
        createdon, conditions = self.database.createdon, []
        if after := span.after:
            moment = self.database.moment(after.time)
            later = createdon > moment
            conditions.append(
                (createdon >= moment) & (later | _past_key(*after.key)) if after.key else later
            )
        if through := span.through:
            moment = self.database.moment(through.time)
            conditions.append(createdon <= moment)
            if through.key:
                conditions.append((createdon < moment) | ~_past_key(*through.key))
        return sa.and_(sa.true(), *conditions)

    def _all(self, query: sa.Select[Any]) -> Sequence[Row]:
        with self.database.connect() as connection:
            return connection.execute(query).all()

    def _first(self, query: sa.Select[Any]) -> int | None:
        rows = self._all(query.limit(1))
        return int(rows[0][0]) if rows else None

    def _pages(self, query: sa.Select[Any]) -> Generator[list[Row]]:
        """Pages bounded in rows and bytes. Large values make the next fetch smaller."""
        page: list[Row] = []
        page_bytes, fetch_rows = 0, 16
        with self.database.connect() as connection:
            result = connection.execution_options(stream_results=True).execute(query)
            fetch: Callable[[int], Sequence[Row]] = result.fetchmany
            while rows := fetch(min(fetch_rows, self._page_rows - len(page))):
                fetched_bytes = 1 + sum(len(row[2] or "") for row in rows)
                fetch_rows = min(FETCH_ROWS, 1 + len(rows) * BATCH_BYTES // fetched_bytes)
                page += rows
                page_bytes += fetched_bytes
                if len(page) >= self._page_rows or page_bytes >= BATCH_BYTES:
                    yield page
                    page, page_bytes = [], 0
        if page:
            yield page


def _one_ahead(pages: Generator[list[Row]]) -> Iterator[list[Row]]:
    """Let the server work on the next page while we work on this one."""
    with closing(pages), ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, pages, None)
        while page := coming.result():
            coming = thread.submit(next, pages, None)
            yield page


def _past_key(urn: str, aspect: str) -> Condition:
    # Spelt out, because MariaDB uses no index for a comparison of rows.
    return (urn <= _URN) & ((urn < _URN) | (aspect < _ASPECT))


def _among(urns: Collection[str]) -> Iterator[Condition]:
    return map(_URN.in_, groups(sorted(urns), KEYS_PER_QUERY))
