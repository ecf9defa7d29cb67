"""The state database's tables. Changing them or the log's schema needs a new FORMAT_VERSION."""

from typing import Any

import sqlalchemy as sa

FORMAT_VERSION = 1

metadata = sa.MetaData()


def _table(name: str, *columns: sa.Column[Any]) -> sa.Table:
    # The prefix lets Dagster's storage share the database.
    recipe = sa.Column("recipe", sa.Text, primary_key=True)
    return sa.Table(f"metadata_assets_{name}", metadata, recipe, *columns)


format_version = sa.Table(
    "metadata_assets_format", metadata, sa.Column("version", sa.Integer, primary_key=True)
)

recipes = _table(
    "recipes",
    sa.Column("folder", sa.Text, nullable=False),
    sa.Column("log_id", sa.Text, nullable=False),
    sa.Column("index_id", sa.Text, nullable=False),
    sa.Column("end_row", sa.BigInteger, nullable=False),
    sa.Column("identity", sa.Text, nullable=False),
    sa.Column("destination", sa.Text),
    sa.Column("selection", sa.Text, nullable=False),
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
    sa.Column("file", sa.Text, nullable=False),
)

windows = _table(
    "windows",
    sa.Column("stream", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("bounds", sa.JSON, nullable=False),
    sa.Column("position", sa.JSON),
    sa.Column("due", sa.Boolean, nullable=False),
    sa.Column("reached", sa.JSON),
)

cursors = _table(
    "cursors",
    sa.Column("destination", sa.Text, primary_key=True),
    sa.Column("next_row", sa.BigInteger, nullable=False),
    sa.Column("replay_until", sa.BigInteger, nullable=False),
    sa.Column("filtered_from", sa.BigInteger),
    sa.Column("selection", sa.Text, nullable=False),
)

set_aside = _table(
    "set_aside",
    sa.Column("step", sa.Text, primary_key=True),
    sa.Column("locator", sa.Text, primary_key=True),
    sa.Column("urn", sa.Text, nullable=False),
    sa.Column("aspect", sa.Text, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("tried_at", sa.Double, nullable=False),
)

outcomes = _table(
    "outcomes",
    sa.Column("step", sa.Text, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("failures_in_a_row", sa.Integer, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
)

notes = _table(
    "notes",
    sa.Column("step", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
)

RECIPE_TABLES = (recipes, segments, windows, cursors, set_aside, outcomes, notes)
