"""Table and column lineage as `upstreamLineage`."""

from collections import defaultdict
from collections.abc import Iterator

from metadata_assets.model.aspects import FineGrainedLineage, Upstream, UpstreamLineage
from metadata_assets.model.urns import components, field_urn, platform_urn
from metadata_assets.sources.dbt.artifacts import Node
from metadata_assets.sources.dbt.lineage.messages import Answer
from metadata_assets.sources.dbt.mapping.columns import Shape, Shapes
from metadata_assets.sources.dbt.mapping.view import DBT, ProjectView


def copy_lineage(
    view: ProjectView, upstream: str, downstream: str, shape: Shape
) -> UpstreamLineage:
    """Joins a dbt dataset and its warehouse table, which DataHub then shows as siblings."""
    columns = shape.columns if view.config.include_column_lineage else ()
    edges = [
        _edge([field_urn(upstream, path)], field_urn(downstream, path))
        for path in dict.fromkeys(view.field_path(column.name) for column in columns)
    ]
    return UpstreamLineage([Upstream(upstream, "COPY")], edges or None)


def node_lineage(
    view: ProjectView, node: Node, shapes: Shapes, known: UpstreamLineage | None = None
) -> UpstreamLineage:
    """`known` is what the log holds, for a node whose SQL this manifest lacks."""
    traced = shapes[node].traced
    urns = {
        k: urn for k, urn in upstream_urns(view, node, shapes).items() if urn not in view.absent
    }
    upstreams = set(urns.values())

    edges: list[FineGrainedLineage] = []
    if known and view.config.links_tables_in_sql:
        upstreams.update(_tables_found_in_sql(view, known))
    if traced and view.config.include_column_lineage:
        edges += _traced_edges(view, node, traced, shapes, urns)
    elif known and view.config.include_column_lineage:
        edges += _surviving_edges(known, upstreams)
    return UpstreamLineage(
        [Upstream(urn, "TRANSFORMED") for urn in sorted(upstreams)], edges or None
    )


def upstream_urns(view: ProjectView, node: Node, shapes: Shapes) -> dict[str, str]:
    """By a parent's unique id, or by a table's name in the SQL."""
    urns = {parent.unique_id: view.upstream_urn(parent) for parent in view.project.parents(node)}
    if (traced := shapes[node].traced) and view.config.links_tables_in_sql:
        urns |= {name: _table_urn(view, node, name) for name in traced.other_tables}
    own_table = view.warehouse_urn(node)  # an incremental model reads itself
    return {key: urn for key, urn in urns.items() if urn != own_table}


def _traced_edges(
    view: ProjectView, node: Node, traced: Answer, shapes: Shapes, urns: dict[str, str]
) -> Iterator[FineGrainedLineage]:
    urn = view.dbt_urn(node)
    origins: dict[str, set[str]] = defaultdict(set)
    for output in traced.outputs:
        name = shapes.field_path(node, output.name)
        for table, column in output.origins:
            if table in urns:
                origins[name].add(field_urn(urns[table], view.field_path(column)))
    return (_edge(sorted(found), field_urn(urn, name)) for name, found in origins.items())


def _surviving_edges(known: UpstreamLineage, upstreams: set[str]) -> Iterator[FineGrainedLineage]:
    for edge in known.fine_grained_lineages or ():
        if fields := [urn for urn in edge.upstreams if components(urn)[0] in upstreams]:
            yield _edge(fields, edge.downstreams[0])


def _tables_found_in_sql(view: ProjectView, known: UpstreamLineage) -> set[str]:
    """A table that is no node of the project can only have come from SQL."""
    tables = {found.dataset for found in known.upstreams} - view.node_urns
    return {urn for urn in tables if components(urn)[0] != platform_urn(DBT)}


def _table_urn(view: ProjectView, node: Node, name: str) -> str:
    *database, schema, table = name.split(".")
    return view.table_urn(".".join(database) or node.database, schema, table)


def _edge(upstreams: list[str], downstream: str) -> FineGrainedLineage:
    return FineGrainedLineage("FIELD_SET", "FIELD", upstreams, [downstream])
