"""Which part of the catalog a picture of it shows."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from metadata_assets.catalog.lineage import walk
from metadata_assets.catalog.nodes import OPPOSITE, Catalog, Node
from metadata_assets.common.errors import RecipeError

PATTERNS_VARIABLE = "METADATA_ASSETS_GRAPH"
LIMIT_VARIABLE = "METADATA_ASSETS_GRAPH_LIMIT"
DEFAULT_LIMIT = 300
MAX_LIMIT = 5_000

SHOWN_TYPES = ("chart", "dashboard", "dataset", "mlModel")
_IS_SHOWN = f"type IN {SHOWN_TYPES} AND NOT removed"


@dataclass(frozen=True)
class Selection:
    patterns: tuple[str, ...]  # none selects everything
    limit: int

    def as_environment(self) -> dict[str, str]:
        return {PATTERNS_VARIABLE: ",".join(self.patterns), LIMIT_VARIABLE: str(self.limit)}


def choose_selection(patterns: Sequence[str] = (), limit: int | None = None) -> Selection:
    """What is not given comes from the environment."""
    listed = ",".join(patterns) or os.environ.get(PATTERNS_VARIABLE, "")
    size = str(os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT if limit is None else limit).strip()
    if not size.isdecimal() or int(size) > MAX_LIMIT:
        raise RecipeError(
            f"The lineage graph's limit is '{size}'. "
            f"Set --graph-limit or {LIMIT_VARIABLE} to a number from 0 to {MAX_LIMIT}."
        )
    return Selection(tuple(filter(None, map(str.strip, listed.split(",")))), int(size))


def select(catalog: Catalog, selection: Selection) -> list[Node]:
    nodes: dict[str, Node] = {}
    matches = [_matching(catalog, pattern, selection.limit) for pattern in selection.patterns]
    for node in chain(*matches) if matches else _connected_first(catalog):
        if len(nodes) == selection.limit:
            break
        if node.type in SHOWN_TYPES and catalog.exists(node):
            nodes[node.urn] = node
    return sorted(nodes.values(), key=lambda node: node.urn)


def left_out(catalog: Catalog, shown: Sequence[Node]) -> dict[str, int]:
    """How many ingested entities of each platform are not among `shown`."""
    ingested = f"SELECT platform, count(*) FROM texts WHERE {_IS_SHOWN} AND described GROUP BY 1"
    counts = dict(catalog.index.query(ingested))
    for node in shown:
        for member in node.members:
            if member.is_described and member.type in SHOWN_TYPES:
                counts[member.platform] -= 1
    return {platform: count for platform, count in counts.items() if count}


def _connected_first(catalog: Catalog) -> Iterator[Node]:
    """Whole neighbourhoods, so that what fits hangs together: those of dashboards and dbt first."""
    seen: set[str] = set()
    for urn in _urns(catalog, "1", []):
        waiting = deque([catalog.node(urn)])
        while waiting:
            if (node := waiting.popleft()).urn not in seen:
                seen.add(node.urn)
                yield node
                waiting += [edge.node for way in OPPOSITE for edge in catalog.edges(node, way)]


def _matching(catalog: Catalog, pattern: str, limit: int) -> Iterator[Node]:
    """`*` stands for any text. A `+` in front adds what is upstream, one behind downstream."""
    parts = pattern.strip("+").casefold().split("*")
    glob = "*".join(part.replace("[", "[[]").replace("?", "[?]") for part in parts)
    ways = zip(OPPOSITE, (pattern.startswith("+"), pattern.endswith("+")), strict=True)
    directions = [direction for direction, wanted in ways if wanted]
    platform, _, rest = glob.partition(":")
    condition = "(full_names GLOB ? OR lower(platform) = ? AND full_names GLOB ?)"
    for urn in _urns(catalog, condition, [f"*[\n./]{glob}\n*", platform, f"*[\n./]{rest}\n*"]):
        yield (node := catalog.node(urn))
        for direction in directions:
            found = walk(catalog, node, direction, limit=10 * limit)
            yield from (step.node for step in found.steps)


def _urns(catalog: Catalog, condition: str, parameters: Sequence[str]) -> Iterator[str]:
    rows = catalog.index.query(
        f"SELECT urn FROM texts JOIN entities USING (id) WHERE {_IS_SHOWN} AND {condition} "
        "ORDER BY NOT linked, type != 'dashboard', platform != 'dbt', id",
        parameters,
    )
    return (urn for (urn,) in rows)
