"""From rows of the log to the entities in OpenMetadata that they change."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from metadata_assets.common.groups import groups
from metadata_assets.model import urns
from metadata_assets.sinks.openmetadata.assets import sync_assets, sync_definitions
from metadata_assets.sinks.openmetadata.client import RefusedError
from metadata_assets.sinks.openmetadata.graph import Graph
from metadata_assets.sinks.openmetadata.lineage import (
    LINEAGE_ASPECTS,
    exposure_target,
    sync_lineage,
)
from metadata_assets.sinks.openmetadata.links import JOBS, OUTPUTS, READERS, TWINS, flow_of, is_dbt
from metadata_assets.sinks.openmetadata.pipeline_runs import sync_runs
from metadata_assets.sinks.openmetadata.places import kind_of
from metadata_assets.sinks.openmetadata.quality import sync_tests
from metadata_assets.sinks.openmetadata.session import (
    GROUP_SIZE,
    Checkpoints,
    Problem,
    Session,
    Step,
)
from metadata_assets.sinks.openmetadata.shapes import SHAPES
from metadata_assets.sinks.openmetadata.vocabulary import DEFINITIONS

_CARRIED = {(kind, shape.aspect_name) for kind, shapes in SHAPES.items() for shape in shapes}
# They say where an entity sits or whether it exists, which its counterpart shows in its own way.
_IMPLIED = ("browsePaths", "browsePathsV2", "container", "dataPlatformInstance", "status")
# Changes to a dataset that its readers feel: whether it exists, where, and with what columns.
_FELT_DOWNSTREAM = frozenset({"status", "schemaMetadata"})
_FELT_FROM_DBT = _FELT_DOWNSTREAM | {"upstreamLineage", "datasetProperties"}
_STEPS = {"assertion": Step.TEST, "dataProcessInstance": Step.RUN} | dict.fromkeys(
    DEFINITIONS, Step.DEFINITION
)


class Row(NamedTuple):
    row: int
    urn: str
    aspect: str


class Worklist:
    """`revisited` entities are brought into line although none of their rows is new."""

    def __init__(
        self, session: Session, rows: Sequence[Row], revisited: Iterable[str] = ()
    ) -> None:
        self._session = session
        self._rows = rows
        self._work: dict[Step, dict[str, list[Row]]] = {step: defaultdict(list) for step in Step}
        self.without_counterpart: Counter[str] = Counter()  # aspects, by entity type
        self.left_out: Counter[str] = Counter()  # aspects of the other entities, by name
        changed: dict[str, list[Row]] = {urn: [] for urn in revisited}
        for row in rows:
            kind = urns.entity_type(row.urn)
            if not _has_counterpart(row.urn):
                key = urns.dataset_key(row.urn)
                self.without_counterpart[f"{key.platform} {kind}" if key else kind] += 1
            elif (kind, row.aspect) in _CARRIED or row.aspect.endswith("Key"):
                changed.setdefault(row.urn, []).append(row)
            elif row.aspect not in _IMPLIED:
                self.left_out[row.aspect] += 1
        for group in groups(changed, GROUP_SIZE):
            self._add_group({urn: changed[urn] for urn in group})

    def carry_out(self) -> Checkpoints:
        session, work = self._session, self._work
        yield from sync_definitions(session, work[Step.DEFINITION])
        yield from sync_assets(session, work[Step.ASSET])
        yield from sync_lineage(session, work[Step.LINEAGE])
        new_rows = pa.array((row.row for row in self._rows), pa.int64())
        yield from sync_tests(session, work[Step.TEST], new_rows)
        yield from sync_runs(session, work[Step.RUN])

    def problems(self) -> Iterator[tuple[str, Problem, list[Row]]]:
        """Each problem, with its entity and the rows behind it, which may be none."""
        for (step, urn), problems in self._session.problems.items():
            rows = self._work[step].get(urn, [])
            for problem in problems:
                behind = [row for row in rows if row.aspect in problem.aspects]
                yield urn, problem, behind or rows

    def _add_group(self, changed: dict[str, list[Row]]) -> None:
        graph = self._session.graph()
        graph.load(urn for urn in changed if is_dbt(urn) or urns.entity_type(urn) == "dashboard")
        graph.linked(OUTPUTS, [urn for urn in changed if urns.entity_type(urn) == "dataJob"])
        felt = []
        for urn, rows in changed.items():
            try:
                felt += self._add(graph, urn, rows)
            except RefusedError as error:
                self._work[Step.ASSET][urn] += rows
                self._session.problems[Step.ASSET, urn].append(Problem(str(error)))
        homes = {urn: h for urn, rows in changed.items() if (h := self._home_of_node(graph, urn))}
        self._session.notebook.extend(TWINS, {node: [home] for node, home in homes.items()})
        nodes = defaultdict(list)
        for node, home in homes.items():
            nodes[home].append(node)
        self._session.notebook.extend(TWINS, nodes)
        if not self._session.read_only:
            self._add_readers(graph, felt)

    def _home_of_node(self, graph: Graph, urn: str) -> str | None:
        try:
            return graph.home(urn) if is_dbt(urn) else None
        except RefusedError:
            return None

    def _add(self, graph: Graph, urn: str, rows: list[Row]) -> list[str]:
        """Return the datasets whose readers have to be looked at too."""
        kind = urns.entity_type(urn)
        if kind in _STEPS:
            self._work[_STEPS[kind]][urn] += rows
        elif kind == "dashboard" and exposure_target(graph, urn):
            self._work[Step.LINEAGE][urn] += rows
        elif kind == "dashboard":
            self.without_counterpart[kind] += len(rows)
        elif kind in ("dataFlow", "dataJob"):
            self._add_asset(flow_of(urn) if kind == "dataJob" else urn, rows)
            jobs = [urn] if kind == "dataJob" else graph.links(JOBS, urn)
            for output in graph.linked(OUTPUTS, jobs):
                self._add_lineage(output, [row for row in rows if row.aspect in LINEAGE_ASPECTS])
        elif kind == "dataset":
            homes = [graph.home(urn), *(graph.links(TWINS, urn) if is_dbt(urn) else ())]
            if not homes[0]:
                self.without_counterpart[f"dbt {graph.node_type(urn)} without a table"] += len(rows)
            for home in dict.fromkeys(filter(None, homes)):
                self._add_asset(home, rows)
            felt = _FELT_FROM_DBT if is_dbt(urn) else _FELT_DOWNSTREAM
            if any(row.aspect in felt for row in rows):
                return [urn, *filter(None, homes)]
        return []

    def _add_asset(self, urn: str, rows: list[Row]) -> None:
        if kind_of(urn):
            self._work[Step.ASSET][urn] += [r for r in rows if r.aspect not in LINEAGE_ASPECTS]
            self._add_lineage(urn, rows)

    def _add_lineage(self, urn: str, rows: Collection[Row] = ()) -> None:
        if kind_of(urn) or urns.entity_type(urn) == "dashboard":
            self._work[Step.LINEAGE][urn] += rows

    def _add_readers(self, graph: Graph, datasets: Collection[str]) -> None:
        seen: set[str] = set()
        while readers := graph.linked(READERS, datasets) - seen:
            seen |= readers
            graph.load(filter(is_dbt, readers))
            graph.linked(OUTPUTS, [urn for urn in readers if urns.entity_type(urn) == "dataJob"])
            datasets = []
            for reader in sorted(readers):
                kind = urns.entity_type(reader)
                if kind == "assertion":
                    self._work[Step.TEST].setdefault(reader, [])
                elif kind == "dataJob":
                    for end in (flow_of(reader), *graph.links(OUTPUTS, reader)):
                        self._add_lineage(end)
                elif not is_dbt(reader):
                    self._add_lineage(reader)
                elif home := self._home_of_node(graph, reader):
                    self._add_lineage(home)
                else:  # an ephemeral model passes the change on
                    datasets.append(reader)


def _has_counterpart(urn: str) -> bool:
    kind = urns.entity_type(urn)
    return bool(kind_of(urn)) if kind in ("dataset", "dataFlow") else kind in SHAPES
