"""Following lineage from a node or one of its columns."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches

from metadata_assets.catalog.facts import column_name
from metadata_assets.catalog.nodes import OPPOSITE, Catalog, Direction, Edge, Job, Node
from metadata_assets.common.errors import RecipeError

_CONSUMERS = ("chart", "dashboard")


@dataclass(eq=False)
class Step:
    """A place that a walk reached. Only the first step to reach a place goes on from it."""

    node: Node
    column: str | None
    depth: int = 0
    parent: "Step | None" = None
    jobs: list[Job] = field(default_factory=list)
    is_repeat: bool = False
    children: list["Step"] = field(default_factory=list)

    @property
    def place(self) -> tuple[str, str | None]:
        return self.node.urn, self.column and self.column.casefold()

    @property
    def name(self) -> str:
        return f"{self.node.name}.{self.column}" if self.column else self.node.name


@dataclass(frozen=True)
class Walk:
    direction: Direction
    root: Step
    steps: list[Step]  # nearest first, without the root
    truncated: bool


def walk(
    catalog: Catalog,
    node: Node,
    direction: Direction,
    *,
    column: str | None = None,
    depth: int | None = None,
    limit: int,
    cautious: bool = False,
) -> Walk:
    """Go breadth first, for at most `limit` steps.

    Downstream of a column, a chart or dashboard that does not say which columns it reads counts
    as a whole. With `cautious`, so does a table.
    """
    root = Step(node, column)
    steps: list[Step] = []
    reached, waiting = {root.place}, deque([root])
    while waiting and (depth is None or waiting[0].depth < depth):
        parent = waiting.popleft()
        for edge in catalog.edges(parent.node, direction):
            for next_column in _across(edge, parent.column, direction, cautious):
                if len(steps) == limit:
                    return Walk(direction, root, steps, truncated=True)
                step = Step(edge.node, next_column, parent.depth + 1, parent, edge.jobs)
                step.is_repeat = step.place in reached
                parent.children.append(step)
                steps.append(step)
                if not step.is_repeat:
                    reached.add(step.place)
                    waiting.append(step)
    return Walk(direction, root, steps, truncated=False)


def _across(
    edge: Edge, column: str | None, direction: Direction, cautious: bool
) -> Iterator[str | None]:
    if column is None:
        if not edge.only_columns:
            yield None
    elif edge.columns:
        wanted = column.casefold()
        ends = {far.casefold(): far for near, far in edge.columns if near.casefold() == wanted}
        yield from sorted(ends.values())
    elif direction == "downstream" and (cautious or edge.node.type in _CONSUMERS):
        yield None


def find_column(catalog: Catalog, node: Node, name: str) -> str:
    """The node's own spelling of a column, which its schema or only its lineage may know."""
    edges = [edge for direction in OPPOSITE for edge in catalog.edges(node, direction)]
    known = {near.casefold(): near for edge in edges for near, _ in edge.columns}
    known |= {column.name.casefold(): column.name for column in node.columns}
    wanted = column_name(name).casefold()
    if wanted in known:
        return known[wanted]
    nearest = [known[key] for key in get_close_matches(wanted, known, n=5, cutoff=0)]
    advice = (
        f"The nearest are: {', '.join(nearest)}."
        if nearest
        else "Its columns have not been ingested."
    )
    raise RecipeError(f"{node.name} has no column '{name}'. {advice}")
