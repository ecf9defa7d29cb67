"""A selection of the catalog as a graph that Dagster accepts: unique keys, and no cycles."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec
from xxhash import xxh3_64_hexdigest

from metadata_assets.catalog.nodes import OPPOSITE, Catalog, Direction, Edge, Node
from metadata_assets.catalog.selection import Selection, left_out, select

Key = tuple[str, ...]
Edges = dict[str, list[str]]  # the URNs of each node's parents

OVERVIEW_KEY: Key = ("catalog", "overview")  # of the asset that says what was left out

# These keep the definitions, which Dagster's daemon fetches every minute, small.
MAX_COLUMNS = 200
MAX_UPSTREAM_COLUMNS = 5
MAX_DESCRIPTION_CHARACTERS = 2_000
MAX_COLUMN_DESCRIPTION_CHARACTERS = 300
MAX_TESTS = 200


class GraphColumn(msgspec.Struct):
    name: str
    type: str
    description: str
    labels: list[str]
    upstreams: list[str]


class GraphAsset(msgspec.Struct):
    key: Key
    name: str
    urns: list[str]
    kind: str
    platforms: list[str]
    description: str
    owners: list[str]  # an email address where one is known
    labels: list[str]
    columns: list[GraphColumn]
    column_count: int
    tests: list[tuple[str, str]]  # those that did not succeed come first
    jobs: list[tuple[str, str]]  # the tool and name of those that write it
    links: dict[str, str]
    parents: list[Key]
    looping_parents: list[str]  # left out of `parents` to break a cycle
    hidden_neighbours: int


class Graph(msgspec.Struct):
    assets: list[GraphAsset] = []
    left_out: dict[str, int] = {}


def build_graph(
    catalog: Catalog, selection: Selection, links: Callable[[Node], dict[str, str]]
) -> Graph:
    nodes = select(catalog, selection)
    keys = _unique_keys(nodes)
    # A user's own dbt assets draw their edges whatever we do, so a cycle is cut elsewhere.
    models_first = sorted(nodes, key=lambda n: "dbt" not in n.platforms or n.kind == "source")
    parents, cut = break_cycles(
        {
            node.urn: [e.node.urn for e in _edges(catalog, node, "upstream") if e.node.urn in keys]
            for node in models_first
        }
    )
    assets = []
    for node in nodes:
        upstream = _edges(catalog, node, "upstream")
        neighbours = [edge.node.urn for way in OPPOSITE for edge in _edges(catalog, node, way)]
        jobs = [job for edge in upstream for job in edge.jobs]
        tests = sorted(catalog.tests(node), key=lambda test: test[1] == "SUCCESS")
        owners = map(catalog.entity, node.owners)
        asset = GraphAsset(
            key=keys[node.urn],
            name=node.name,
            urns=node.urns,
            kind=node.kind,
            platforms=node.platforms,
            description=node.description[:MAX_DESCRIPTION_CHARACTERS],
            owners=sorted({owner.facts.email or owner.name for owner in owners}),
            labels=catalog.names(node.labels),
            columns=list(_columns(catalog, node)),
            column_count=len(node.columns),
            tests=tests[:MAX_TESTS],
            jobs=sorted({(job.tool, job.name) for job in jobs}),
            links=links(node),
            parents=[keys[urn] for urn in parents[node.urn]],
            looping_parents=[catalog.node(urn).name for urn in cut[node.urn]],
            hidden_neighbours=len(set(neighbours) - keys.keys()),
        )
        assets.append(asset)
    return Graph(assets, left_out(catalog, nodes))


def break_cycles(parents: Mapping[str, list[str]]) -> tuple[Edges, Edges]:
    """The edges kept, and those that would close a cycle. Earlier children keep theirs first."""
    kept: Edges = {child: [] for child in parents}
    cut: Edges = {child: [] for child in parents}
    for child, candidates in parents.items():
        for parent in candidates:
            (cut if _descends(parent, child, kept) else kept)[child].append(parent)
    return kept, cut


def _descends(start: str, ancestor: str, parents: Edges) -> bool:
    reached, waiting = {start}, [start]
    while waiting and ancestor not in reached:
        new = set(parents[waiting.pop()]) - reached
        reached |= new
        waiting += new
    return ancestor in reached


def _edges(catalog: Catalog, node: Node, direction: Direction) -> list[Edge]:
    return [edge for edge in catalog.edges(node, direction) if not edge.only_columns]


def _unique_keys(nodes: Sequence[Node]) -> dict[str, Key]:
    """dagster-dbt's key where there is one, else platform and name. Production has first pick."""
    owners: dict[Key, str] = {}
    for node in sorted(nodes, key=lambda n: (n.members[0].env != "PROD", "dbt" not in n.platforms)):
        entity = node.members[0]
        plain = (entity.platform, node.name)  # the UI labels a node with the last part alone
        digest = xxh3_64_hexdigest(node.urn.encode())[:8]
        suffixed = [
            (entity.platform, f"{node.name} ({end})") for end in (entity.env, digest) if end
        ]
        choices = [entity.facts.asset_key if entity.platform == "dbt" else (), plain, *suffixed]
        keys = (tuple(filter(None, choice)) for choice in choices)
        free = (key for key in keys if key and key != OVERVIEW_KEY and key not in owners)
        owners[next(free, (node.urn,))] = node.urn
    return {urn: key for key, urn in owners.items()}


def _columns(catalog: Catalog, node: Node) -> Iterator[GraphColumn]:
    upstreams: dict[str, dict[str, None]] = {}
    for edge in catalog.edges(node, "upstream"):
        for column, source in edge.columns:
            upstreams.setdefault(column.casefold(), {})[f"{edge.node.name}.{source}"] = None
    for known in node.columns[:MAX_COLUMNS]:
        sources = list(upstreams.get(known.name.casefold(), ()))
        if len(sources) > MAX_UPSTREAM_COLUMNS:
            sources[MAX_UPSTREAM_COLUMNS:] = [f"{len(sources) - MAX_UPSTREAM_COLUMNS:,} more"]
        description = known.description[:MAX_COLUMN_DESCRIPTION_CHARACTERS]
        yield GraphColumn(known.name, known.type, description, catalog.names(known.labels), sources)
