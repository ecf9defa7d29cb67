"""Models, sources, seeds and snapshots: each a dbt dataset, and most a warehouse table too."""

from collections.abc import Iterator, Mapping
from typing import TypeVar

import msgspec

from metadata_assets.model.aspects import (
    Aspect,
    DataPlatformInstance,
    DatasetProperties,
    SubTypes,
    UpstreamLineage,
    ViewProperties,
)
from metadata_assets.model.batch import PATCH, Proposal
from metadata_assets.model.urns import platform_instance_urn, platform_urn
from metadata_assets.sources.dbt.artifacts import Node, TableMetadata
from metadata_assets.sources.dbt.mapping import annotations
from metadata_assets.sources.dbt.mapping.columns import Shapes
from metadata_assets.sources.dbt.mapping.edges import copy_lineage, node_lineage
from metadata_assets.sources.dbt.mapping.schemas import schema_aspects
from metadata_assets.sources.dbt.mapping.values import PRESENT, aspect, texts
from metadata_assets.sources.dbt.mapping.view import ProjectView

MAX_SQL_CHARACTERS = 1 << 20
RECALLED_ASPECTS = (UpstreamLineage.aspect_name, ViewProperties.aspect_name)

Logged = Mapping[tuple[str, str], str]
AspectT = TypeVar("AspectT", bound=Aspect)


def dataset_aspects(
    view: ProjectView, node: Node, shapes: Shapes, logged: Logged
) -> Iterator[Proposal]:
    """`logged` holds `RECALLED_ASPECTS` for the nodes whose SQL this manifest lacks."""
    urn, shape = view.dbt_urn(node), shapes[node]
    yield from described_dataset(view, node)
    yield from schema_aspects(view, node, shape.columns)
    if node.resource_type == "source":
        lineage = copy_lineage(view, view.warehouse_urn(node), urn, shape)
    else:
        lineage = node_lineage(view, node, shapes, _recall(logged, urn, UpstreamLineage))
    if lineage.upstreams:
        yield lineage.of(urn)
    if node.raw_code:
        yield _code(view, node, _recall(logged, urn, ViewProperties)).of(urn)
    if _states_siblings(view, node):
        is_primary = view.config.dbt_is_primary_sibling
        yield aspect(urn, "siblings", siblings=[view.warehouse_urn(node)], primary=is_primary)


def described_dataset(view: ProjectView, node: Node, **properties: object) -> Iterator[Proposal]:
    """What every dbt dataset has, whatever its kind."""
    urn = view.dbt_urn(node)
    table = view.project.tables.get(node.unique_id)
    stored = table.metadata if table else TableMetadata()
    facts = {
        "node_type": node.resource_type,
        "materialization": node.config.materialized,
        "dbt_file_path": node.original_file_path,
        "catalog_type": stored.type,
        "catalog_owner": stored.owner,
        "language": node.language if node.schema else "yaml",
        "dbt_unique_id": node.unique_id,
        "dbt_package_name": node.package_name,
        "dagster_asset_key": dagster_asset_key(node),
    }
    is_semantic_view = node.config.materialized == "semantic_view"
    kind = "semantic_view" if is_semantic_view else node.resource_type
    yield DatasetProperties(
        name=view.name(node),
        description=node.description or stored.comment or None,
        external_url=view.url(node),
        custom_properties=texts(node.all_meta) | texts(facts | properties | view.project.versions),
        tags=annotations.dbt_tags(view, node),
    ).of(urn)
    yield PRESENT.of(urn)
    yield SubTypes([kind.replace("_", " ").title()]).of(urn)
    yield view.dbt_instance.of(urn)
    yield from annotations.annotation_aspects(urn, annotations.of_node(view, node))


def warehouse_aspects(view: ProjectView, node: Node, shapes: Shapes) -> Iterator[Proposal]:
    """The table belongs to the warehouse's connector, so it gets no status and is never removed."""
    config, urn, dbt_urn = view.config, view.warehouse_urn(node), view.dbt_urn(node)
    if node.resource_type != "source":
        yield copy_lineage(view, dbt_urn, urn, shapes[node]).of(urn)
    if _states_siblings(view, node):
        yield aspect(urn, "siblings", siblings=[dbt_urn], primary=not config.dbt_is_primary_sibling)
    if config.places_tables and config.target_platform_instance:
        instance = platform_instance_urn(view.platform, config.target_platform_instance)
        yield DataPlatformInstance(platform_urn(view.platform), instance).of(urn)


def name_patch(urn: str, name: str) -> Proposal:
    """A whole value could replace what the warehouse's connector has written by then."""
    patch = msgspec.json.encode([{"op": "add", "path": "/name", "value": name}]).decode()
    return Proposal(urn, DatasetProperties.aspect_name, patch, PATCH)


def dagster_asset_key(node: Node) -> list[str]:
    """The key that dagster-dbt's default translator gives the node."""
    settings = (node.config.meta or node.meta).get("dagster")
    if isinstance(settings, dict) and (key := settings.get("asset_key")):
        return list(map(str, key)) if isinstance(key, list) else [str(key)]
    if node.resource_type == "source":
        return [node.source_name or "", node.name]
    if node.version:
        return [node.table]
    return [node.name] if node.config.schema is None else [node.config.schema, node.name]


def _states_siblings(view: ProjectView, node: Node) -> bool:
    """DataHub derives the usual pairing from the lineage."""
    is_unusual = not view.config.dbt_is_primary_sibling
    return node.is_in_warehouse and (is_unusual or node.config.materialized == "semantic_view")


def _code(view: ProjectView, node: Node, known: ViewProperties | None) -> ViewProperties:
    raw = (node.raw_code or "")[:MAX_SQL_CHARACTERS]
    compiled = node.compiled_code
    if not compiled and known and known.view_logic == raw:
        compiled = known.formatted_view_logic
    is_shown = compiled and view.config.include_compiled_code
    return ViewProperties(
        materialized=node.config.materialized in ("table", "incremental", "snapshot"),
        view_logic=raw,
        view_language="SQL" if node.language == "sql" else node.language,
        formatted_view_logic=compiled[:MAX_SQL_CHARACTERS] if compiled and is_shown else None,
    )


def _recall(logged: Logged, urn: str, kind: type[AspectT]) -> AspectT | None:
    value = logged.get((urn, kind.aspect_name))
    return msgspec.json.decode(value, type=kind) if value else None
