"""The checks that a contracted model's constraints stand for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from metadata_assets.sources.dbt.artifacts import Constraint, Node, referenced_name, unquoted
from metadata_assets.sources.dbt.project import Project

_OLD_FOREIGN_KEY = re.compile(r"\s*(?:references\s+)?([^\s(]+)\s*\(([^)]*)\)\s*", re.IGNORECASE)


@dataclass
class Check:
    kind: str  # a constraint's type, but for `primary_key`, which is several checks
    columns: list[str]
    declared: Constraint
    identity: dict[str, Any]  # as DataHub's connector has it, since it goes into the URN
    target: Node | None = None  # of a foreign key


def column_keys(columns: list[str]) -> list[str]:
    return [unquoted(column).lower() for column in columns]


def checks_of(model: Node, project: Project) -> Iterator[Check]:
    """A check that is declared twice comes twice."""
    on_columns = [
        (constraint, [column.name])
        for column in model.columns.values()
        for constraint in column.constraints
    ]
    for constraint, columns in [*on_columns, *((c, c.columns) for c in model.constraints)]:
        keys = sorted(set(column_keys(columns)))
        if constraint.type in ("unique", "primary_key") and columns:
            yield Check("unique", sorted(columns), constraint, {"check": "unique", "columns": keys})
        if constraint.type in ("not_null", "primary_key"):
            for column in columns:
                identity = {"check": "not_null", "columns": column_keys([column])}
                yield Check("not_null", [column], constraint, identity)
        if constraint.type in ("foreign_key", "check", "custom"):
            identity = {"constraint": constraint.type, "columns": keys}
            yield _identified(Check(constraint.type, columns, constraint, identity), model, project)


def _identified(check: Check, model: Node, project: Project) -> Check:
    declared = check.declared
    old_form = check.kind == "foreign_key" and _OLD_FOREIGN_KEY.fullmatch(declared.expression or "")
    if old_form and not declared.to:
        declared.to = old_form[1]
        declared.to_columns = [name.strip() for name in old_form[2].split(",") if name.strip()]
    if declared.to:
        check.target = _target(declared.to, model, project)
    if declared.name:
        check.identity["name"] = declared.name
    elif declared.to:
        name = (referenced_name(declared.to) or unquoted(declared.to.split(".")[-1])).lower()
        ends = column_keys(check.columns), column_keys(declared.to_columns)
        pairs = sorted(zip(*ends, strict=True)) if len(ends[0]) == len(ends[1]) else []
        check.identity |= {"to": check.target.path if check.target else name, "to_columns": pairs}
    else:
        check.identity["expression"] = declared.expression
    return check


def _target(to: str, model: Node, project: Project) -> Node | None:
    """`to` is a `ref` or `source` until the model is compiled, and a table's name from then on."""
    if name := referenced_name(to):
        found = [node for node in [*project.parents(model), model] if node.name == name]
    else:
        path = re.sub(r'["`\[\]]', "", to).lower().split(".")
        named = (node for node in project.nodes.values() if node.table.lower() == path[-1])
        found = [node for node in named if node.is_in_warehouse and node.path[-len(path) :] == path]
    return found[0] if len({tuple(node.path) for node in found}) == 1 else None
