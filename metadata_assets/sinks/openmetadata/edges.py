"""The lineage edges that should lead into an entity, going by the log alone."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from metadata_assets.model import urns
from metadata_assets.model.aspects import FineGrainedLineage, UpstreamLineage, ViewProperties
from metadata_assets.model.field_paths import plain_path
from metadata_assets.sinks.openmetadata.graph import Graph
from metadata_assets.sinks.openmetadata.links import JOBS, flow_of, is_dbt
from metadata_assets.sinks.openmetadata.places import kind_of
from metadata_assets.sinks.openmetadata.shapes import DashboardInfo, JobLineage

DBT_LINEAGE = "DbtLineage"
PIPELINE_LINEAGE = "PipelineLineage"

Pairs = set[tuple[str, str]]  # from column, to column


@dataclass
class Edge:
    source: str
    sql: str | None = None
    flow: str | None = None
    columns: Pairs = field(default_factory=set)


class Edges:
    """Each method gives edges by the URN at which they start."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._inflows: dict[str, dict[str, Pairs]] = {}

    def load(self, ends: Collection[str]) -> None:
        """Fetch the ends and their neighbours in a few reads instead of one each."""
        graph = self._graph
        jobs = graph.linked(JOBS, ends)
        graph.load([*ends, *jobs, *map(flow_of, jobs)])
        graph.load(graph.mentioned_by(graph.loaded()))

    def into(self, urn: str) -> dict[str, Edge]:
        if self._graph.is_gone(urn):
            return {}
        find = {"dataset": self._into_dataset, "dataFlow": self._into_flow}
        edges = find.get(urns.entity_type(urn), self._into_dashboard)(urn)
        return {
            start: edge
            for start, edge in edges.items()
            if start != urn and kind_of(start) and not self._graph.is_gone(start)
        }

    def _into_dataset(self, home: str) -> dict[str, Edge]:
        graph, edges = self._graph, dict[str, Edge]()
        for member in reversed(graph.members(home)):
            if not graph.is_removed(member):
                view = graph.get(member, ViewProperties)
                source = (
                    DBT_LINEAGE if is_dbt(member) else "ViewLineage" if view else "QueryLineage"
                )
                sql = view and (view.formatted_view_logic if is_dbt(member) else view.view_logic)
                for start, pairs in self._inflow(member).items():
                    edges.setdefault(start, Edge(source, sql or None)).columns |= pairs
        for flow, lineage in self._jobs(home):
            if home not in lineage.outputs:
                continue
            if not lineage.inputs:
                edges.setdefault(flow, Edge(PIPELINE_LINEAGE))
            direct = _direct(lineage.inputs, lineage.fine_grained_lineages, home)
            for start, pairs in self._bridged(direct).items():
                edge = edges.setdefault(start, Edge(PIPELINE_LINEAGE))
                edge.flow = edge.flow or flow
                edge.columns |= pairs
        return edges

    def _into_flow(self, flow: str) -> dict[str, Edge]:
        """A job that writes nothing has no edge to sit on, so its inputs lead to its pipeline."""
        inputs = [urn for _, job in self._jobs(flow) if not job.outputs for urn in job.inputs]
        return {start: Edge(PIPELINE_LINEAGE) for start in self._bridged(_direct(inputs))}

    def _into_dashboard(self, urn: str) -> dict[str, Edge]:
        inputs = (self._graph.get(urn, DashboardInfo) or DashboardInfo()).inputs
        return {start: Edge(DBT_LINEAGE) for start in self._bridged(_direct(inputs))}

    def _jobs(self, urn: str) -> Iterator[tuple[str, JobLineage]]:
        graph = self._graph
        for job in sorted(graph.links(JOBS, urn)):
            is_live = not (graph.is_removed(job) or graph.is_removed(flow_of(job)))
            if is_live and kind_of(flow_of(job)) and (lineage := graph.get(job, JobLineage)):
                yield flow_of(job), lineage

    def _inflow(self, dataset: str) -> dict[str, Pairs]:
        if dataset not in self._inflows:
            lineage = self._graph.get(dataset, UpstreamLineage) or UpstreamLineage([])
            direct = _direct(self._graph.upstreams(dataset), lineage.fine_grained_lineages, dataset)
            self._inflows[dataset] = self._bridged(direct)
        return self._inflows[dataset]

    def _bridged(self, direct: dict[str, Pairs]) -> dict[str, Pairs]:
        """Put each parent's table in its place, and an ephemeral model's own parents in its."""
        bridged: dict[str, Pairs] = defaultdict(set)
        for parent, pairs in direct.items():
            if home := self._graph.home(parent):
                bridged[home] |= pairs
                continue
            targets = defaultdict(list)
            for column, target in pairs:
                targets[column.casefold()].append(target)
            for start, inner in self._inflow(parent).items():
                bridged[start] |= {(a, c) for a, b in inner for c in targets[b.casefold()]}
        return bridged


def _direct(
    parents: Iterable[str], columns: list[FineGrainedLineage] | None = None, child: str = ""
) -> dict[str, Pairs]:
    direct: dict[str, Pairs] = {parent: set() for parent in parents}
    for mapping in columns or ():
        targets = [path for dataset, path in _fields(mapping.downstreams) if dataset == child]
        for dataset, path in _fields(mapping.upstreams) if targets else ():
            direct.setdefault(dataset, set()).update((path, target) for target in targets)
    return direct


def _fields(field_urns: Iterable[str]) -> Iterator[tuple[str, str]]:
    for urn in field_urns:
        if len(parts := urns.components(urn)) == 2:
            yield parts[0], plain_path(urns.unescape(parts[1]))
