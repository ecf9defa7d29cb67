"""Everything that a location's projects emit, in an order that settles who gets a shared URN."""

from collections.abc import Iterator

import msgspec

from metadata_assets.common.errors import IngestError
from metadata_assets.model.aspects import SubTypes
from metadata_assets.model.batch import Proposal
from metadata_assets.sources.base import ReadContext
from metadata_assets.sources.dbt.artifacts import Node
from metadata_assets.sources.dbt.lineage.tracer import Tracer
from metadata_assets.sources.dbt.lookup import Lookup
from metadata_assets.sources.dbt.mapping.activity import profile_aspects, run_aspects
from metadata_assets.sources.dbt.mapping.assertions import freshness_aspects, test_aspects
from metadata_assets.sources.dbt.mapping.columns import Shapes
from metadata_assets.sources.dbt.mapping.consumers import exposure_aspects, query_aspects
from metadata_assets.sources.dbt.mapping.contracts import Contracts
from metadata_assets.sources.dbt.mapping.datasets import (
    RECALLED_ASPECTS,
    Logged,
    dataset_aspects,
    name_patch,
    warehouse_aspects,
)
from metadata_assets.sources.dbt.mapping.edges import upstream_urns
from metadata_assets.sources.dbt.mapping.semantics import semantic_aspects
from metadata_assets.sources.dbt.mapping.view import ProjectView


class ProjectMapper:
    """Where nodes name one table, a model or snapshot describes it, else a source, else a seed."""

    def __init__(self, context: ReadContext, lookup: Lookup | None) -> None:
        self.spared: list[str] = []  # entities that are not emitted, and must not be removed
        self._lookup = lookup
        self._log = context.log
        self._report = context.report
        self._described: set[str] = set()
        self._waiting: dict[str, list[Proposal]] = {}  # in case a later project builds the table

    def map(self, view: ProjectView, tracer: Tracer) -> Iterator[Proposal]:
        self._report_problems(view)
        shapes = Shapes(view, tracer, self._log)
        logged = self._recall(view)
        if self._lookup and view.config.skip_missing_upstreams_in_lineage:
            view.absent = self._lookup.missing(_foreign_upstreams(view, shapes))
            self._report.count("upstreams left out because DataHub lacks them", len(view.absent))
        for node in view.nodes("model", "snapshot", "source", "seed"):
            if view.emits(node):
                self._report.count(f"dbt {node.resource_type}s")
                yield from self._table_aspects(view, node, shapes, logged)
            if view.enables("queries") and node.is_in_warehouse:
                yield from query_aspects(view, node)
            if node.resource_type == "source":
                yield from freshness_aspects(view, node)
            elif view.enables("model_performance"):
                yield from run_aspects(view, node)
        for test in view.nodes("test"):
            yield from test_aspects(view, test, shapes)
        for exposure in filter(view.emits, view.nodes("exposure")):
            yield from exposure_aspects(view, exposure)
        if view.enables("semantic_models"):
            yield from semantic_aspects(view)
        if view.config.ingest_contracts:
            contracts = Contracts(view, shapes, self._lookup)
            yield from contracts.aspects()
            self.spared += contracts.spared
        yield from self._display_names(view)

    def finish(self) -> Iterator[Proposal]:
        if self._report.failures:  # what could not be read may be the model that builds the table
            known = self._log.latest((urn, SubTypes.aspect_name) for urn in self._waiting)
            for (urn, _), value in known.items():
                kinds = msgspec.json.decode(value, type=SubTypes).type_names
                if kinds not in (["Source"], ["Seed"]):
                    self._described.add(urn)
        for urn, proposals in self._waiting.items():
            if urn not in self._described:
                yield from proposals

    def _table_aspects(
        self, view: ProjectView, node: Node, shapes: Shapes, logged: Logged
    ) -> Iterator[Proposal]:
        urn = view.dbt_urn(node)
        if node.resource_type in ("source", "seed"):
            if urn not in self._waiting:
                self._waiting[urn] = list(dataset_aspects(view, node, shapes, logged))
        elif urn not in self._described:
            self._described.add(urn)
            yield from dataset_aspects(view, node, shapes, logged)
        if node.is_in_warehouse:
            yield from warehouse_aspects(view, node, shapes)
        if view.enables("catalog_stats"):
            yield from profile_aspects(view, node)

    def _display_names(self, view: ProjectView) -> Iterator[Proposal]:
        """Without a name, DataHub shows a table's whole path, instance and all."""
        config = view.config
        if self._lookup and config.places_tables and config.emit_target_platform_display_name:
            names = {view.warehouse_urn(n): n.table for n in _emitted(view) if n.is_in_warehouse}
            try:
                unnamed = self._lookup.unnamed(names)
            except IngestError as error:
                self._report.warn("Warehouse tables get no display name this time", str(error))
            else:
                yield from (name_patch(urn, names[urn]) for urn in sorted(unnamed))

    def _recall(self, view: ProjectView) -> Logged:
        """`dbt test`, `dbt parse` and partial runs write a manifest without some models' SQL."""
        nodes = filter(view.emits, view.nodes("model", "snapshot"))
        uncompiled = [node for node in nodes if node.is_sql_query and not node.compiled_code]
        for node in uncompiled:
            if node.resource_type == "model" and view.config.include_column_lineage:
                self._report.warn(
                    "The manifest has no compiled SQL for a model, so its column lineage stays as "
                    "it was. `dbt compile` or `dbt docs generate` writes the SQL",
                    node.unique_id,
                )
        urns = map(view.dbt_urn, uncompiled)
        return self._log.latest((urn, name) for urn in urns for name in RECALLED_ASPECTS)

    def _report_problems(self, view: ProjectView) -> None:
        for unique_id, reason in view.project.unreadable.items():
            self._report.fail(
                "A node could not be read, so it and its children stay as they were",
                f"{unique_id}: {reason}",
            )
        is_chosen = "convert_urns_to_lowercase" in view.config.model_fields_set
        if view.platform == "bigquery" and not is_chosen:
            for node in view.nodes("model", "snapshot", "source", "seed"):
                if node.is_in_warehouse and not f"{node.schema}.{node.table}".islower():
                    self._report.warn(
                        "A BigQuery name has capitals, which URNs lose. Set "
                        "convert_urns_to_lowercase as in your BigQuery recipe",
                        node.unique_id,
                    )


def _emitted(view: ProjectView) -> list[Node]:
    return list(filter(view.emits, view.nodes("model", "snapshot", "source", "seed")))


def _foreign_upstreams(view: ProjectView, shapes: Shapes) -> set[str]:
    """What this run writes will exist, though DataHub may not have it yet."""
    nodes = _emitted(view)
    read = {urn for node in nodes for urn in upstream_urns(view, node, shapes).values()}
    built = {view.warehouse_urn(node) for node in nodes if node.resource_type != "source"}
    return read - built - set(map(view.dbt_urn, nodes))
