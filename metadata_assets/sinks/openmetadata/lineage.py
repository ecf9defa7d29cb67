"""The edges into each entity, and each dbt table's data model, which names its parents."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from metadata_assets.common.groups import groups
from metadata_assets.model import urns
from metadata_assets.sinks.openmetadata.assets import create_absent
from metadata_assets.sinks.openmetadata.client import Json
from metadata_assets.sinks.openmetadata.data_model import data_model, is_of_a_source, is_stored
from metadata_assets.sinks.openmetadata.directory import Handle
from metadata_assets.sinks.openmetadata.edges import DBT_LINEAGE, Edge, Edges, Pairs
from metadata_assets.sinks.openmetadata.graph import Graph
from metadata_assets.sinks.openmetadata.links import is_dbt
from metadata_assets.sinks.openmetadata.merging import Merger
from metadata_assets.sinks.openmetadata.notebook import Claims
from metadata_assets.sinks.openmetadata.places import TABLE, kind_of
from metadata_assets.sinks.openmetadata.session import (
    GROUP_SIZE,
    NO_MATCH,
    Checkpoints,
    Mismatch,
    Session,
    Step,
    Write,
)
from metadata_assets.sinks.openmetadata.shapes import DashboardInfo

LINEAGE_ASPECTS = ("upstreamLineage", "dataJobInputOutput", "dashboardInfo")

_MODEL_ASPECTS = ("viewProperties", "datasetProperties", "schemaMetadata")
_DETAILS = ("source", "sqlQuery", "pipeline", "columnsLineage", "description")
# By the type of a dbt exposure: an entity type and its collection.
_EXPOSED = {
    "dashboard": ("dashboard", "dashboards"),
    "ml": ("mlmodel", "mlmodels"),
    "application": ("apiEndpoint", "apiEndpoints"),
}


def exposure_target(graph: Graph, urn: str) -> tuple[str, str, str] | None:
    """The type, collection and FQN of the entity that a dbt exposure stands for."""
    properties = (graph.get(urn, DashboardInfo) or DashboardInfo()).custom_properties
    fqn, kind = properties.get("open_metadata_fqn"), properties.get("exposure_type", "dashboard")
    return (*_EXPOSED[kind], fqn) if fqn and kind in _EXPOSED else None


def sync_lineage(session: Session, ends: Iterable[str]) -> Checkpoints:
    for group in groups(ends, GROUP_SIZE):
        yield from _sync_group(session, group)


def _sync_group(session: Session, ends: Collection[str]) -> Checkpoints:
    graph = session.graph()
    edges = Edges(graph)
    edges.load(ends)
    noted = session.notebook.read(Step.LINEAGE, ends)

    def prepare(urn: str) -> _Inbound | None:
        is_exposure = urns.entity_type(urn) == "dashboard"
        target = exposure_target(graph, urn) if is_exposure else None
        if is_exposure and not target:
            return None
        nodes = [n for n in graph.members(urn) if is_dbt(n) and not graph.is_removed(n)]
        model = data_model(graph, nodes[-1]) if nodes and kind_of(urn) is TABLE else None
        inbound = _Inbound(session, urn, edges.into(urn), model, target)
        return inbound if inbound.edges or model or noted[urn] else None

    wanted = session.each(Step.LINEAGE, ends, prepare)
    needed = {urn for inbound in wanted.values() for urn in inbound.needs()}
    yield from create_absent(session, needed)
    yield from session.reconcile(Step.LINEAGE, {u: inbound.plan for u, inbound in wanted.items()})


@dataclass
class _Inbound:
    session: Session
    urn: str
    edges: dict[str, Edge]
    model: Json | None
    exposed: tuple[str, str, str] | None

    @property
    def _is_built_here(self) -> bool:
        return self.model is not None and self.model.get("resourceType") != "source"

    def needs(self) -> Iterator[str]:
        for start, edge in self.edges.items():
            yield from filter(None, (self.urn, start, edge.flow))

    def plan(self, claims: Claims) -> list[Write]:
        end = self._end()
        if not end:
            claims.keep_all()
            return []
        starts = {urn: handle for urn in self.edges if (handle := self._needed(urn))}
        writes = list(self._edge_writes(starts, end, claims))
        if self._is_built_here:
            claims.hold("model")
        # One project's source is often another's model, which says more.
        may_write = self._is_built_here or claims.had("model") or is_of_a_source(end.data_model)
        if self.model and may_write:
            parents = (h.fqn for u, h in starts.items() if self.edges[u].source == DBT_LINEAGE)
            model = self.model | {"upstream": sorted(parents)}
            if not is_stored(model, end.data_model):
                writes.append(Write("PUT", f"/tables/{end.id}/dataModel", model, _MODEL_ASPECTS))
        return writes

    def _end(self) -> Handle | None:
        if not self.exposed:
            return self._needed(self.urn) if self.edges else self.session.handle(self.urn)
        entity_type, collection, fqn = self.exposed
        if entity := self.session.client.named(collection, fqn):
            return Handle.of(entity_type, entity)
        self.session.wait(self.urn, NO_MATCH, fqn)
        return None

    def _needed(self, urn: str) -> Handle | None:
        return self.session.needed(Step.LINEAGE, self.urn, urn)

    def _edge_writes(
        self, starts: dict[str, Handle], end: Handle, claims: Claims
    ) -> Iterator[Write]:
        overrides = self.session.config.override_lineage and self._is_built_here
        if not (starts or claims.before or overrides):
            return
        path = f"/lineage/{end.type}/{end.id}"
        reply: Json = {}
        if not self.session.directory.take_if_new(end.fqn):
            reply = self.session.client.get(path, upstreamDepth=1, downstreamDepth=0) or {}
        types = {node["id"]: node["type"] for node in reply.get("nodes") or []}
        held = {
            edge["fromEntity"]: edge.get("lineageDetails") or {}
            for edge in reply.get("upstreamEdges") or []
            if edge["toEntity"] == end.id
        }
        wanted: dict[str, Json] = {}
        for urn, start in starts.items():
            if start.id != end.id:
                types[start.id] = start.type
                wanted[start.id] = self._details(self.edges[urn], start, end)
        for start_id in {**wanted, **held}:
            old = _significant(held[start_id]) if start_id in held else None
            new = self._merged(start_id, old, wanted.get(start_id), claims, overrides=overrides)
            if new is None:
                path = f"/lineage/{types.get(start_id, end.type)}/{start_id}/{end.type}/{end.id}"
                yield Write("DELETE", path, aspects=LINEAGE_ASPECTS)
            elif new != old:
                start_reference = {"id": start_id, "type": types.get(start_id, end.type)}
                edge = {"fromEntity": start_reference, "toEntity": end.reference}
                body = {"edge": edge | {"lineageDetails": new}}
                kind: Mismatch = "missing" if old is None else "different"
                yield Write("PUT", "/lineage", body, LINEAGE_ASPECTS, kind=kind)

    def _details(self, edge: Edge, start: Handle, end: Handle) -> Json:
        pairs: Pairs = set()
        for names in edge.columns:
            first, second = start.field(names[0]), end.field(names[1])
            if first and second:
                pairs.add((first.fqn, second.fqn))
            else:  # the server would drop it without a word
                message = "Column lineage waits for columns that OpenMetadata lacks"
                self.session.wait(self.urn, message, end.fqn if first else start.fqn)
        pipeline = self._needed(edge.flow) if edge.flow else None
        reference = pipeline and pipeline.reference
        return {"source": edge.source, "sqlQuery": edge.sql, "pipeline": reference, "pairs": pairs}

    def _merged(
        self,
        start_id: str,
        old: Json | None,
        wanted: Json | None,
        claims: Claims,
        *,
        overrides: bool,
    ) -> Json | None:
        """A PUT replaces an edge's details, so those of others go back with ours."""
        merged, said = dict(old or {}), wanted or {}
        is_dbts = merged.get("source") == DBT_LINEAGE
        is_overridden = overrides and is_dbts
        is_ours = old is None or claims.had(start_id, "edge") or is_overridden
        if wanted and (is_ours or (is_dbts and wanted["source"] == DBT_LINEAGE)):
            claims.hold(start_id, "edge")
            merged["source"] = wanted["source"]
        merger = Merger(self.session, self.urn, claims, may_overrule=False)
        forced = ["sqlQuery"] if is_dbts else []
        merger.values(merged, said, ("sqlQuery", "pipeline"), start_id, forced)

        held_pairs = _pairs(merged.pop("columnsLineage", []))
        theirs = {p for p in held_pairs if not (is_overridden or claims.had(start_id, p))}
        ours = said.get("pairs", set())
        for pair in ours if is_dbts else ours - theirs:
            claims.hold(start_id, pair)
        if (pairs := theirs | ours) == held_pairs and old and pairs:
            merged["columnsLineage"] = old["columnsLineage"]
        elif pairs:
            merged["columnsLineage"] = _column_lineage(pairs)
        is_bare = not merged.keys() & {"pipeline", "columnsLineage", "description"}
        return None if is_ours and not wanted and is_bare else merged


def _significant(details: Json) -> Json:
    kept = {key: details[key] for key in _DETAILS if details.get(key)}
    if pipeline := kept.get("pipeline"):
        kept["pipeline"] = {"id": pipeline["id"], "type": pipeline["type"]}
    return kept


def _pairs(column_lineage: list[Json]) -> Pairs:
    return {(a, item["toColumn"]) for item in column_lineage for a in item.get("fromColumns") or []}


def _column_lineage(pairs: Pairs) -> list[Json]:
    by_target = defaultdict(list)
    for source, target in sorted(pairs):
        by_target[target].append(source)
    return [{"fromColumns": sources, "toColumn": target} for target, sources in by_target.items()]
