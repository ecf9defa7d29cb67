"""The catalog's graph as external assets."""

import re

import dagster as dg
from dagster._core.definitions.utils import is_valid_owner

from metadata_assets.catalog.graph import OVERVIEW_KEY, Graph, GraphAsset, GraphColumn
from metadata_assets.catalog.selection import LIMIT_VARIABLE, PATTERNS_VARIABLE, Selection
from metadata_assets.defs.presentation import Metadata, markdown_table, plain, table

GROUP = "catalog"  # one group, since the UI draws only one group's assets without a click

MAX_KINDS = 3


def asset_spec(asset: GraphAsset) -> dg.AssetSpec:
    kinds = [*asset.platforms, *(tool for tool, _ in asset.jobs), asset.kind]
    owners = (
        owner if is_valid_owner(owner) else f"team:{owner}" for owner in asset.owners if owner
    )
    return dg.AssetSpec(
        dg.AssetKey(asset.key),
        deps=map(dg.AssetKey, asset.parents),
        description="\n\n".join(map(plain, asset.description.split("\n\n"))) or None,
        group_name=GROUP,
        kinds=set(list(dict.fromkeys(filter(None, map(_kind, kinds))))[:MAX_KINDS]),
        owners=list(owners),
        metadata=_metadata(asset),
    )


def overview_spec(graph: Graph, selection: Selection) -> dg.AssetSpec:
    hidden = sum(graph.left_out.values())
    chosen = f" that match {plain(', '.join(selection.patterns))}" if selection.patterns else ""
    if hidden:
        summary = f"Shows {len(graph.assets):,} assets{chosen}, and leaves out {hidden:,}."
    elif graph.assets:
        summary = f"Shows all {len(graph.assets):,} tables, models, topics and dashboards."
    else:
        summary = "Tables, models, topics and dashboards appear here after a recipe's first run."
    advice = (
        f"The limit is {selection.limit:,}. Choose what is shown with `dev --graph PATTERN "
        f"--graph-limit N`, or with `{PATTERNS_VARIABLE}` and `{LIMIT_VARIABLE}`. "
        "The `search` and `lineage` commands see everything."
    )
    counts = markdown_table(["Left out", "Entities"], sorted(graph.left_out.items()))
    return dg.AssetSpec(
        dg.AssetKey(OVERVIEW_KEY),
        description="\n\n".join([summary, advice, *([counts] if hidden else [])]),
        group_name=GROUP,
        metadata={"shown": len(graph.assets), "left out": hidden},
    )


def _kind(name: str) -> str:
    """A tag's value, which Dagster restricts. It has an icon for many platforms."""
    name = {"mssql": "sqlserver"}.get(name, name)
    return re.sub(r"[^a-z0-9]+", "_", name.lower())[:40].strip("_")


def _metadata(asset: GraphAsset) -> Metadata:
    metadata: Metadata = {
        label: dg.MetadataValue.url(url)
        for label, url in asset.links.items()
        if url.lower().startswith(("http://", "https://"))
    }
    texts = {
        "name": asset.name,
        "URN": " ".join(asset.urns),
        "tags": ", ".join(asset.labels),
        "written by": ", ".join(f"{name} ({tool})" for tool, name in asset.jobs),
        "also made from (not drawn: it would close a cycle)": ", ".join(asset.looping_parents),
    }
    metadata |= {label: text for label, text in texts.items() if text}
    if asset.tests:
        passed = sum(result == "SUCCESS" for _, result in asset.tests)
        metadata["tests"] = f"{passed} of {len(asset.tests)} passed"
        metadata["test results"] = table(["Test", "Last result"], asset.tests)
    if asset.columns:
        metadata["dagster/column_schema"] = dg.TableSchema(list(map(_column, asset.columns)))
    if asset.column_count > len(asset.columns):
        metadata["columns not shown"] = asset.column_count - len(asset.columns)
    if asset.hidden_neighbours:
        metadata["neighbours not shown"] = asset.hidden_neighbours
    return metadata


def _column(column: GraphColumn) -> dg.TableColumn:
    # The open-source UI does not draw column lineage, so it goes in the description.
    parts = [plain(column.description)]
    for label, names in (("From", column.upstreams), ("Tags", column.labels)):
        if names:
            parts.append(f"*{label}:* {plain(', '.join(names))}")
    return dg.TableColumn(column.name, column.type, "\n\n".join(filter(None, parts)) or None)
