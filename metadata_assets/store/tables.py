"""The state database's tables. Changing them or the log's schema needs a new FORMAT_VERSION."""

from typing import Any

import sqlalchemy as sa

FORMAT_VERSION = 1

metadata = sa.MetaData()


class _TextWithoutNul(sa.TypeDecorator[str]):
    """PostgreSQL cannot store a NUL, which a URN or a server's message may hold."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\x01", "\x01\x02").replace("\x00", "\x01\x03")

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\x01\x03", "\x00").replace("\x01\x02", "\x01")


_TEXT = sa.Text().with_variant(_TextWithoutNul(), "postgresql")


def _table(name: str, *columns: sa.Column[Any]) -> sa.Table:
    # The prefix lets Dagster's storage share the database.
    recipe = sa.Column("recipe", _TEXT, primary_key=True)
    return sa.Table(f"metadata_assets_{name}", metadata, recipe, *columns)


format_version = sa.Table(
    "metadata_assets_format", metadata, sa.Column("version", sa.Integer, primary_key=True)
)

recipes = _table(
    "recipes",
    sa.Column("folder", _TEXT, nullable=False),
    sa.Column("log_id", _TEXT, nullable=False),
    sa.Column("index_id", _TEXT, nullable=False),
    sa.Column("end_row", sa.BigInteger, nullable=False),
    sa.Column("identity", _TEXT, nullable=False),
    sa.Column("destination", _TEXT),
    sa.Column("selection", _TEXT, nullable=False),
    sa.Column("keeps_history", sa.Boolean, nullable=False),
    sa.Column("relogging_streams", sa.JSON, nullable=False),
    sa.Column("memory", sa.JSON, nullable=False),
    sa.Column("pruned_at", sa.Double, nullable=False),
)

segments = _table(
    "segments",
    sa.Column("first_row", sa.BigInteger, primary_key=True),
    sa.Column("end_row", sa.BigInteger, nullable=False),
    sa.Column("rows", sa.BigInteger, nullable=False),
    sa.Column("size_bytes", sa.BigInteger, nullable=False),
    sa.Column("file", _TEXT, nullable=False),
)

windows = _table(
    "windows",
    sa.Column("stream", _TEXT, primary_key=True),
    sa.Column("key", _TEXT, primary_key=True),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("bounds", sa.JSON, nullable=False),
    sa.Column("position", sa.JSON),
    sa.Column("due", sa.Boolean, nullable=False),
    sa.Column("reached", sa.JSON),
)

cursors = _table(
    "cursors",
    sa.Column("destination", _TEXT, primary_key=True),
    sa.Column("next_row", sa.BigInteger, nullable=False),
    sa.Column("replay_until", sa.BigInteger, nullable=False),
    sa.Column("filtered_from", sa.BigInteger),
    sa.Column("refiltered_at", sa.BigInteger),
    sa.Column("selection", _TEXT, nullable=False),
)

set_aside = _table(
    "set_aside",
    sa.Column("step", _TEXT, primary_key=True),
    sa.Column("locator", _TEXT, primary_key=True),
    sa.Column("urn", _TEXT, nullable=False),
    sa.Column("aspect", _TEXT, nullable=False),
    sa.Column("reason", _TEXT, nullable=False),
    sa.Column("status", _TEXT, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("tried_at", sa.Double, nullable=False),
)

outcomes = _table(
    "outcomes",
    sa.Column("step", _TEXT, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("failures_in_a_row", sa.Integer, nullable=False),
    sa.Column("summary", _TEXT, nullable=False),
)

notes = _table(
    "notes",
    sa.Column("step", _TEXT, primary_key=True),
    sa.Column("key", _TEXT, primary_key=True),
    sa.Column("value", _TEXT, nullable=False),
)

RECIPE_TABLES = (recipes, segments, windows, cursors, set_aside, outcomes, notes)
