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


def pivot_parts(pivot: Tree) -> tuple[list[Tree], list[str]]:
    """The expressions that a PIVOT or UNPIVOT consumes, and the names of the columns it makes."""
    fields = pivot.args.get("fields") or []
    if not pivot.args.get("unpivot"):
        consumed = [*pivot.expressions, *(pivot.args.get("using") or ()), *(f.this for f in fields)]
        return consumed, [name.name for name in pivot.args.get("columns") or ()]
    if fields:
        consumed = [value for field in fields for value in field.expressions]
        labels = [*(field.this for field in fields), *pivot.expressions]
    elif into := pivot.args.get("into"):
        consumed, labels = pivot.expressions, [into.this, *into.expressions]
    else:
        return pivot.expressions, ["name", "value"]
    return consumed, [name.name for label in labels for name in label.find_all(exp.Identifier)]


def tested_rows(select: Tree) -> Tree:
    """What EXISTS says depends on its query's condition, and not on what that selects."""
    where = select.args.get("where")
    return select.select(where.this.copy() if where else exp.null(), append=False)


def receiver_parts(node: Tree) -> list[Tree]:
    """The names before the call in `t.x.upper()`, which could as well be a function's schema."""
    if not (isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func)):
        return []
    receiver = node.this.unnest()
    parts = list(receiver.flatten()) if isinstance(receiver, exp.Dot) else [receiver]
    return parts if all(isinstance(part, exp.Identifier) for part in parts) else []


def picked_row(value: Tree) -> str:
    """The `t` of `array_agg(t ...)[0]` or `any_value(t)`, as `dbt_utils.deduplicate` writes."""
    is_element = isinstance(value, exp.Bracket) and isinstance(value.this, exp.ArrayAgg)
    if not (is_element or isinstance(value, exp.AnyValue)):
        return ""
    while isinstance(value, exp.Bracket | exp.AggFunc | exp.Limit | exp.Order | exp.IgnoreNulls):
        value = value.this
    return value.name.lower() if isinstance(value, exp.Column) and not value.table else ""
