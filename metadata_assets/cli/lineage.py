"""The `lineage` command."""

from collections.abc import Sequence
from typing import Any

from metadata_assets.catalog import diagrams
from metadata_assets.catalog.lineage import Step, Walk, find_column, walk
from metadata_assets.catalog.nodes import OPPOSITE, Catalog
from metadata_assets.catalog.search import resolve
from metadata_assets.cli.asking import (
    current_catalog,
    filled_store,
    one_line,
    print_json,
    typed_name,
)
from metadata_assets.cli.terminal import complain, say


def lineage(
    name: str,
    column: str | None,
    *,
    upstream: bool,
    downstream: bool,
    depth: int | None,
    limit: int,
    style: str,
) -> None:
    with current_catalog(filled_store()) as catalog:
        node = resolve(catalog, typed_name(name))
        column = find_column(catalog, node, column) if column else None
        walks = [
            walk(catalog, node, direction, column=column, depth=depth, limit=limit)
            for direction, wanted in zip(OPPOSITE, (upstream, downstream), strict=True)
            if wanted
        ]
        document = _document(catalog, walks) if style == "json" else None
    if document:
        print_json(document)
        return
    if style == "tree":
        say(_line(walks[0].root), "bold")
        for found in walks:
            _show_tree(found)
    else:
        print(diagrams.mermaid(walks) if style == "mermaid" else diagrams.dot(walks))
    if any(found.truncated for found in walks):
        complain(f"Only the nearest {limit:,} steps are shown. Raise --limit, or lower --depth.")


def _show_tree(found: Walk) -> None:
    say(f"{found.direction.capitalize()}:{'' if found.steps else ' nothing known'}", "cyan")
    waiting = [(step, "") for step in reversed(found.root.children)]
    while waiting:
        step, margin = waiting.pop()
        is_last = step.parent is not None and step is step.parent.children[-1]
        say(f"{margin}{'└── ' if is_last else '├── '}{_line(step)}")
        margin += "    " if is_last else "│   "
        waiting += [(child, margin) for child in reversed(step.children)]


def _line(step: Step) -> str:
    notes = [step.node.caption, *(f"via {job.tool}: {job.name}" for job in step.jobs)]
    if step.parent and step.parent.column and not step.column:
        notes.append("columns unknown")
    if step.node.removed:
        notes.append("removed")
    if step.is_repeat:
        notes.append("repeated")
    return one_line(f"{step.name} ({', '.join(notes)})")


def _document(catalog: Catalog, walks: Sequence[Walk]) -> dict[str, Any]:
    def place(step: Step) -> dict[str, Any]:
        return {"urn": step.node.urn, "column": step.column}

    document = catalog.summary(walks[0].root.node) | place(walks[0].root)
    edges: list[dict[str, Any]] = []
    for found in walks:
        document[found.direction] = [
            catalog.summary(step.node) | place(step) | {"depth": step.depth}
            for step in found.steps
            if not step.is_repeat
        ]
        for step in found.steps:
            assert step.parent
            ends: dict[str, Any] = {
                OPPOSITE[found.direction]: place(step.parent),
                found.direction: place(step),
            }
            edges.append({**ends, "jobs": [job.urn for job in step.jobs]})
    return document | {"edges": edges, "truncated": any(found.truncated for found in walks)}
