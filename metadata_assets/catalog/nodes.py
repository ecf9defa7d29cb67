"""The catalog as a graph: a node for each table, model or dashboard, and the edges between them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from metadata_assets.catalog.entities import Entity, overlaid
from metadata_assets.catalog.facts import Column
from metadata_assets.catalog.index import Index, Progress, open_index
from metadata_assets.store.store import Store

Direction = Literal["upstream", "downstream"]
OPPOSITE: dict[Direction, Direction] = {"upstream": "downstream", "downstream": "upstream"}


class Node:
    """One or more entities that are the same thing, as a dbt model and its warehouse table are."""

    def __init__(self, members: Iterable[Entity]) -> None:
        self.members = sorted(members, key=lambda entity: (entity.platform != "dbt", entity.urn))
        first = self.members[0]
        self.urn, self.type, self.name = first.urn, first.type, first.name
        self.urns = [member.urn for member in self.members]
        self.platforms = _distinct(member.platform for member in self.members)
        self.recipes = _distinct(name for member in self.members for name in member.recipes)
        facts = [member.facts for member in self.members]
        spaced_type = re.sub("(?=[A-Z])", " ", first.type)
        self.kind = next((f.subtype for f in facts if f.subtype), spaced_type).lower()
        self.removed = first.removed
        self.description = next((f.description for f in facts if f.description), "")
        self.url = next((f.url for f in facts if f.url), None)
        self.owners = _distinct(owner for f in facts for owner in f.owners)
        self.labels = _distinct(label for f in facts for label in f.labels)

    @cached_property
    def columns(self) -> list[Column]:
        columns: list[Column] = []
        for member in self.members:
            theirs, known = member.columns(), {column.name.casefold() for column in columns}
            shared = overlaid(columns, overlaid(theirs, columns))
            columns = shared + [c for c in theirs if c.name.casefold() not in known]
        return columns

    @property
    def caption(self) -> str:
        platform = "+".join(self.platforms)
        return self.kind if self.kind.startswith(platform) else f"{platform} {self.kind}"


class Job(NamedTuple):
    urn: str
    name: str
    tool: str


@dataclass
class Edge:
    """The way from one node to a neighbour. A job between two tables is part of their edge."""

    node: Node
    jobs: list[Job] = field(default_factory=list)
    columns: list[tuple[str, str]] = field(default_factory=list)  # here, and at the neighbour
    only_columns: bool = True  # nothing but column lineage says so


@contextmanager
def open_catalog(store: Store, progress: Progress | None = None) -> Iterator["Catalog"]:
    with open_index(store) as index:
        index.catch_up(progress)
        yield Catalog(index)


class Catalog:
    """Remembers what it has read, so keep one only for the length of a question."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self._entities: dict[str, Entity] = {}
        self._nodes: dict[str, Node] = {}
        self._edges: dict[tuple[str, Direction], list[Edge]] = {}

    def entity(self, urn: str) -> Entity:
        if urn not in self._entities:
            self._entities[urn] = self.index.entity(urn)
        return self._entities[urn]

    def node(self, urn: str) -> Node:
        if urn not in self._nodes:
            members = [self.entity(urn)]
            for member in members:
                members += [twin for twin in self._twins(member) if twin not in members]
            node = Node(members)
            self._nodes.update(dict.fromkeys(node.urns, node))
        return self._nodes[urn]

    def exists(self, node: Node) -> bool:
        """False once it is removed, or if only lineage that has since gone ever named it."""
        if any(member.is_described for member in node.members):
            return not node.removed
        return len(node.members) > 1 or any(self.edges(node, way) for way in OPPOSITE)

    def edges(self, node: Node, direction: Direction) -> list[Edge]:
        if (node.urn, direction) not in self._edges:
            self._edges[node.urn, direction] = self._find_edges(node, direction)
        return self._edges[node.urn, direction]

    def tests(self, node: Node) -> list[tuple[str, str]]:
        """The name and last result of each assertion about the node."""
        assertions = (
            self.entity(author) for urn in node.urns for author in self.index.authors(urn, "test")
        )
        return sorted(
            (test.name, test.facts.verdict[1] if test.facts.verdict else "NOT RUN")
            for test in assertions
            if test.facts.tested in node.urns and not test.removed
        )

    def names(self, urns: Iterable[str]) -> list[str]:
        """What people call these owners, tags or terms."""
        return _distinct(self.entity(urn).name for urn in urns)

    def summary(self, node: Node) -> dict[str, Any]:
        return {
            "urn": node.urn,
            "urns": node.urns,
            "name": node.name,
            "type": node.type,
            "kind": node.kind,
            "platforms": node.platforms,
            "owners": self.names(node.owners),
        }

    def _twins(self, entity: Entity) -> list[Entity]:
        if entity.removed:
            return []
        claims = map(self.entity, self.index.authors(entity.urn, "twin"))
        twins = [*map(self.entity, entity.twins()), *(c for c in claims if entity.urn in c.twins())]
        return [twin for twin in dict.fromkeys(twins) if not twin.removed]

    def _find_edges(self, node: Node, direction: Direction) -> list[Edge]:
        edges: dict[str, Edge] = {}
        for urn, columns, job in self._neighbours(node, direction):
            if self.entity(urn).removed:
                continue
            if (other := self.node(urn)) is node:
                # Within one table, only a column that is made from another says anything.
                columns = [pair for pair in columns if pair[0].casefold() != pair[1].casefold()]
                if not columns:
                    continue
            edge = edges.setdefault(other.urn, Edge(other))
            edge.columns += columns
            edge.only_columns &= bool(columns)
            if job and job.urn not in (urn, *(known.urn for known in edge.jobs)):
                edge.jobs.append(Job(job.urn, job.name, self._tool(job)))
        return sorted(edges.values(), key=lambda edge: (edge.node.name, edge.node.urn))

    def _tool(self, job: Entity) -> str:
        """A Lakeflow job's URN says only `databricks`, but the recipe that wrote it knows."""
        is_lakeflow = any(self.index.source_types.get(name) == "lakeflow" for name in job.recipes)
        return "lakeflow" if is_lakeflow else job.platform

    def _neighbours(
        self, node: Node, direction: Direction
    ) -> Iterator[tuple[str, Sequence[tuple[str, str]], Entity | None]]:
        near = OPPOSITE[direction]
        authors = [author for urn in node.urns for author in self.index.authors(urn, near)]
        for author in map(self.entity, _distinct([*node.urns, *authors])):
            if author.removed and author not in node.members:
                continue
            job = author if author.type == "dataJob" != node.type else None
            for link in author.links():
                if getattr(link, near) not in node.urns:
                    continue
                far: str = getattr(link, direction)
                if job and far == job.urn:
                    yield from ((urn, (), job) for urn in _beyond(job, direction))
                elif direction == "downstream":
                    yield far, link.pairs, job
                else:
                    yield far, [(target, source) for source, target in link.pairs], job


def _beyond(job: Entity, direction: Direction) -> list[str]:
    """The tables on a job's other side. A job that has none there stands for itself."""
    urns = job.facts.inputs if direction == "upstream" else job.facts.outputs
    return [urn for urn in urns if not urn.startswith("urn:li:dataJob:")] or [job.urn]


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))
