"""Opening the state database, and locks that die with their process."""

import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout
from xxhash import xxh3_64_hexdigest

from metadata_assets.common.errors import IngestError
from metadata_assets.store import tables

BUSY_TIMEOUT_SECONDS = 60


class BusyError(IngestError):
    """Another process holds the lock."""


class Database(ABC):
    def __init__(self, engine: sa.Engine, location: str) -> None:
        self.engine = engine
        self.location = location  # without credentials
        self._thread = threading.local()
        with self.lock("format"):
            self._prepare()

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Everything that this thread does inside the outermost block commits together."""
        if connection := getattr(self._thread, "connection", None):
            yield connection
            return
        self._confirm_locks()
        with self.engine.begin() as self._thread.connection:
            try:
                yield self._thread.connection
            finally:
                self._thread.connection = None

    @abstractmethod
    def lock(self, name: str, *, wait: bool = True) -> AbstractContextManager[None]:
        """Without `wait`, raises BusyError if it is taken."""

    @abstractmethod
    def replacement(self, table: sa.Table) -> sa.Insert:
        """Inserts rows that were just deleted. Of two writers at once, neither fails."""

    @abstractmethod
    def _confirm_locks(self) -> None:
        """Raise if a lock was lost while this process lives on."""

    def _create_tables(self, connection: sa.Connection) -> None:
        tables.metadata.create_all(connection)

    def _prepare(self) -> None:
        with self.engine.begin() as connection:
            version = None
            if sa.inspect(connection).has_table(tables.format_version.name):
                version = connection.scalar(sa.select(tables.format_version))
            if version is None:
                self._create_tables(connection)
                connection.execute(
                    tables.format_version.insert(), {"version": tables.FORMAT_VERSION}
                )
            elif version > tables.FORMAT_VERSION:
                raise IngestError(
                    f"{self.location} has state format {version}, and this release reads up to "
                    f"format {tables.FORMAT_VERSION}. Upgrade metadata-assets."
                )


class SqliteDatabase(Database):
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        location = str(folder / "state.db")
        folder.mkdir(parents=True, exist_ok=True)
        engine = sa.create_engine(
            sa.URL.create("sqlite", database=location),
            connect_args={"timeout": BUSY_TIMEOUT_SECONDS},
            hide_parameters=True,
        )
        sa.event.listen(engine, "connect", _tune_sqlite)
        super().__init__(engine, location)

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[None]:
        lock = FileLock(self._folder / "locks" / xxh3_64_hexdigest(name.encode()))
        try:
            lock.acquire(blocking=wait)
        except Timeout:
            raise BusyError(f"Another run holds the lock '{name}'.") from None
        try:
            yield
        finally:
            lock.release()

    def replacement(self, table: sa.Table) -> sa.Insert:
        return table.insert()  # SQLite has one writer at a time

    def _confirm_locks(self) -> None:
        """A file lock lasts as long as its process."""


def _tune_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # A power cut can then lose the last commits, which only repeats work, but cannot corrupt.
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=NORMAL")
