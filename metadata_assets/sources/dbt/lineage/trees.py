"""Small questions about sqlglot's syntax trees."""

from typing import Any

from sqlglot import exp

Tree = Any  # sqlglot keeps a node's children in an untyped dictionary


def ephemeral_name(cte_name: str) -> str | None:
    """dbt inlines an ephemeral model as `__dbt__cte__NAME`, and a few adapters vary that."""
    prefix, found, name = cte_name.lower().partition("cte__")
    if not (found and "dbt" in prefix):
        return None
    return name.removesuffix("__") if prefix == "dbt__" else name


def table_path(table: Tree) -> list[str]:
    return [piece for part in table.parts for piece in part.name.split(".")]


def reads_table(query: Tree, name: str) -> bool:
    return any(not table.db and table.name.lower() == name for table in query.find_all(exp.Table))


def star_of(projection: Tree) -> Tree:
    inner = projection.this if isinstance(projection, exp.Column) else projection
    return inner if isinstance(inner, exp.Star) else None


def branches_of(operation: Tree) -> list[Tree]:
    """Generated SQL unions hundreds of branches, which would be as deep a recursion."""
    branches = [operation.expression]
    left = operation.this
    while type(left) is type(operation) and left.args.get("by_name") == operation.args.get(
        "by_name"
    ):
        branches.append(left.expression)
        left = left.this
    return [left, *reversed(branches)]


def named_window(window: Tree) -> list[Tree]:
    """The parts of the WINDOW clause that `OVER name` refers to."""
    select = window.parent_select
    return [
        part
        for named in (select and select.args.get("windows")) or ()
        if named.name.lower() == window.alias.lower()
        for part in named.iter_expressions()
    ]
