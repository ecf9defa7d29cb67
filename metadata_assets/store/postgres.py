"""The state in PostgreSQL, where several machines can share it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from xxhash import xxh3_64_digest

from metadata_assets.common.errors import IngestError, RecipeError
from metadata_assets.store import tables
from metadata_assets.store.database import BusyError, Database
from metadata_assets.store.home import STATE_VARIABLE

LOCK_POLL_SECONDS = 0.2

# With these, each end notices within a minute that the other's machine has gone.
_CLIENT_DEFAULTS = {
    "connect_timeout": "30",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
}
_SERVER_KEEPALIVES = sa.text(
    "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"
)


class PostgresDatabase(Database):
    def __init__(self, address: str) -> None:
        url = _parse(address)
        location = sa.URL.create("postgresql", None, None, url.host, url.port, url.database)
        self._held: dict[str, sa.Connection] = {}
        try:
            super().__init__(_engine(url), str(location))
        except sa.exc.DBAPIError as error:
            cause = " ".join(str(error.orig).split())
            raise IngestError(
                f"Cannot open the state in {location}: {cause} Check {STATE_VARIABLE}."
            ) from None

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[None]:
        key = int.from_bytes(xxh3_64_digest(f"metadata-assets {name}".encode()), signed=True)
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as session:
            session.execute(_SERVER_KEEPALIVES)
            # Waiting inside the server would make the process deaf to Ctrl-C.
            while not session.scalar(sa.select(sa.func.pg_try_advisory_lock(key))):
                if not wait:
                    raise BusyError(f"Another run holds the lock '{name}'.")
                time.sleep(LOCK_POLL_SECONDS)
            self._held[name] = session
            try:
                yield
            finally:
                del self._held[name]
                with suppress(sa.exc.SQLAlchemyError):  # a broken session has let go already
                    session.execute(sa.select(sa.func.pg_advisory_unlock(key)))

    def replacement(self, table: sa.Table) -> sa.Insert:
        return postgresql.insert(table).on_conflict_do_nothing()

    def _confirm_locks(self) -> None:
        for name, session in list(self._held.items()):
            try:
                session.execute(sa.select(1))
            except sa.exc.SQLAlchemyError:
                raise IngestError(
                    f"The connection to {self.location} broke, and the lock '{name}' went with "
                    "it. Nothing is lost: run again to go on."
                ) from None

    def _create_tables(self, connection: sa.Connection) -> None:
        super()._create_tables(connection)
        # These keys hold URNs, and a B-tree refuses an entry of more than 2,704 bytes.
        for column in (tables.set_aside.c.locator, tables.notes.c.key):
            table = column.table.name
            connection.exec_driver_sql(
                f"ALTER TABLE {table} DROP CONSTRAINT {table}_pkey;"
                f"CREATE UNIQUE INDEX ON {table} (recipe, step, md5({column.name}));"
                f"CREATE INDEX ON {table} USING hash ({column.name})"
            )


def _parse(address: str) -> sa.URL:
    """Errors never quote the address, because it holds a password."""
    with suppress(ValueError, sa.exc.ArgumentError):
        url = sa.make_url(address)
        if url.get_backend_name() in ("postgres", "postgresql") and address.count("@") <= 1:
            return url.set(drivername="postgresql+psycopg2", query=_CLIENT_DEFAULTS | {**url.query})
    raise RecipeError(
        f"{STATE_VARIABLE} must look like postgresql+psycopg2://USER:PASSWORD@HOST:PORT/DATABASE, "
        "with %40 for an @ in the user or password."
    )


@cache
def _engine(url: sa.URL) -> sa.Engine:
    """One pool for the process, since every sensor tick opens the store anew."""
    return sa.create_engine(
        url,
        executemany_mode="values_plus_batch",
        hide_parameters=True,
        max_overflow=-1,  # each lock that is held takes a connection
        pool_pre_ping=True,
    )
