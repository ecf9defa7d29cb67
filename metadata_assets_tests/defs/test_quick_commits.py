import sqlite3
from contextlib import closing

import sqlalchemy as sa

from metadata_assets.defs.quick_commits import MAX_HELD_FILES, quick_commits


def write(path):
    """As Dagster does, on a connection of its own."""
    with sa.create_engine(f"sqlite:///{path}", poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("CREATE TABLE IF NOT EXISTS events (number)")
        connection.exec_driver_sql("INSERT INTO events VALUES (1)")


def ask(path, question):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(question).fetchone()[0]


def test_commits_are_seen_at_once_and_folded_in_when_leaving(tmp_path):
    path = tmp_path / "runs.db"
    with quick_commits(tmp_path):
        write(path)
        write(path)
        assert ask(path, "SELECT count(*) FROM events") == 2
        assert (tmp_path / "runs.db-wal").exists()
    assert list(tmp_path.iterdir()) == [path]
    assert ask(path, "SELECT count(*) FROM events") == 2


def test_a_database_elsewhere_is_left_as_it_is(tmp_path):
    with quick_commits(tmp_path / "dagster"):
        write(tmp_path / "source.db")
    assert ask(tmp_path / "source.db", "PRAGMA journal_mode") == "delete"


def test_only_a_few_files_are_held_open(tmp_path):
    with quick_commits(tmp_path):
        for number in range(MAX_HELD_FILES + 2):
            write(tmp_path / f"{number}.db")
        assert len(list(tmp_path.glob("*-wal"))) == MAX_HELD_FILES
