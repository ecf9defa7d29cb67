"""Spares a run most of the disk flushes of Dagster's SQLite storage.

Dagster opens a connection for each event. Whenever the last one to a file closes, SQLite folds
its write-ahead log into the file, flushes both and deletes the log.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

MAX_HELD_FILES = 8  # the instance's three, and one for each run


@contextmanager
def quick_commits(folder: Path) -> Iterator[None]:
    """Hold open each SQLite file that is used under `folder`, and flush it when leaving.

    A power cut meanwhile can lose the run's last events, but cannot corrupt a file.
    """
    folder = folder.resolve()
    held: dict[str, sqlite3.Connection] = {}

    def tune(connection: object, _record: object) -> None:
        if not isinstance(connection, sqlite3.Connection):
            return
        [(_, _, file)] = connection.execute("PRAGMA database_list")
        if file not in held:
            if len(held) >= MAX_HELD_FILES or not Path(file).is_relative_to(folder):
                return
            connection.execute("PRAGMA journal_mode=WAL")  # Dagster's choice too, but made late
            held[file] = sqlite3.connect(file, check_same_thread=False)
            held[file].execute("PRAGMA schema_version").fetchall()  # it joins the log by reading
        connection.execute("PRAGMA synchronous=NORMAL")

    sa.event.listen(sa.NullPool, "connect", tune)
    try:
        yield
    finally:
        sa.event.remove(sa.NullPool, "connect", tune)
        for connection in held.values():
            connection.close()
