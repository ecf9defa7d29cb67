"""The lineage graph's definitions, and the sensor that keeps them current.

Loading them only reads a file. The sensor does the work, writes that file and asks for a reload.
"""

import time
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import dagster as dg
import msgspec
from dagster._core.remote_origin import GrpcServerCodeLocationOrigin
from xxhash import xxh3_64_hexdigest

from metadata_assets.catalog.graph import Graph, build_graph
from metadata_assets.catalog.index import open_index
from metadata_assets.catalog.nodes import Catalog, Node
from metadata_assets.catalog.selection import Selection, choose_selection
from metadata_assets.common.files import replacing
from metadata_assets.defs.definitions import AnyPath, recipe_paths
from metadata_assets.defs.graph_specs import asset_spec, overview_spec
from metadata_assets.recipes.loading import load_recipes
from metadata_assets.recipes.recipe import Recipe
from metadata_assets.store.home import home_folder
from metadata_assets.store.store import Store

SENSOR_NAME = "lineage_graph_sensor"
INTERVAL_SECONDS = 10
INDEXING_SECONDS_PER_TICK = 20  # Dagster gives a tick 60


class _Saved(msgspec.Struct):
    made_from: str = ""
    graph: Graph = msgspec.field(default_factory=Graph)


def with_lineage_graph(
    definitions: dg.Definitions,
    recipes: AnyPath | Iterable[AnyPath] = (),
    *,
    select: str | Sequence[str] = (),
    limit: int | None = None,
) -> dg.Definitions:
    """`definitions`, with the ingested tables, models, topics and dashboards as external assets.

    An asset that they already define, such as a dbt model, is joined and not added again.
    `recipes` say where each entity's page at the destination is.
    """
    selection = choose_selection([select] if isinstance(select, str) else select, limit)
    graph = _load(selection).graph
    theirs = {
        spec.key
        for spec in definitions.resolve_all_asset_specs()
        if not spec.metadata.get("dagster/auto_created_stub_asset")
    }
    specs = [overview_spec(graph, selection), *map(asset_spec, graph.assets)]
    ours = dg.Definitions(
        assets=[spec for spec in specs if spec.key not in theirs],
        sensors=[_graph_sensor(graph, selection, recipe_paths(recipes))],
    )
    return dg.Definitions.merge(definitions, ours)


def _graph_sensor(loaded: Graph, selection: Selection, paths: list[Path]) -> dg.SensorDefinition:
    @dg.sensor(
        name=SENSOR_NAME,
        description="Redraws the lineage graph when the logs have moved. Never launches a run.",
        minimum_interval_seconds=INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        graph = _refresh(selection, paths)
        if graph is None:
            return dg.SkipReason("Indexing new aspects. The graph is redrawn when that is done.")
        if graph == loaded:
            return dg.SkipReason("The graph is up to date.")
        return dg.SkipReason(f"The graph has changed. {_reload(context)}")

    return sensor


def _refresh(selection: Selection, paths: list[Path]) -> Graph | None:
    store, saved = Store(), _load(selection)
    recipes = [recipe for recipe in load_recipes(paths) if isinstance(recipe, Recipe)]
    logs = map(store.log, store.recipe_names())
    positions = [(log.log_id, log.index_id, log.end_row) for log in logs]
    made_from = _digest((positions, [recipe.destination for recipe in recipes]))
    if made_from != saved.made_from:
        with open_index(store) as index:
            if not index.catch_up(deadline=time.monotonic() + INDEXING_SECONDS_PER_TICK):
                return None
            graph = build_graph(Catalog(index), selection, partial(_links, recipes))
        saved = _Saved(made_from, graph)
        with replacing(_path(selection)) as file:
            file.write(msgspec.json.encode(saved))
    return saved.graph


def _links(recipes: Sequence[Recipe], node: Node) -> dict[str, str]:
    links = {"page at the source": node.url}
    for recipe in recipes:
        written = [member.urn for member in node.members if recipe.name in member.recipes]
        if recipe.sink and (url := next(filter(None, map(recipe.sink.link, written)), None)):
            links[f"page in {recipe.sink.kind}"] = url
    return {label: url for label, url in links.items() if url}


def _reload(context: dg.SensorEvaluationContext) -> str:
    """Ask our own code server, whose address we know. The UI and the daemon watch it."""
    origin = context.code_location_origin
    if isinstance(origin, GrpcServerCodeLocationOrigin):
        try:
            origin.create_client().reload_code(timeout=context.instance.code_server_reload_timeout)
        except dg.DagsterError as error:
            context.log.warning(f"The code server did not reload: {error}")
        else:
            return "Its code location has been reloaded."
    return (
        "Reload this code location to see it. That happens by itself under `dagster dev`, "
        "and if `dagster code-server start` serves it."
    )


def _load(selection: Selection) -> _Saved:
    try:
        return msgspec.json.decode(_path(selection).read_bytes(), type=_Saved)
    except (FileNotFoundError, msgspec.DecodeError):
        return _Saved()


def _path(selection: Selection) -> Path:
    return home_folder() / "derived" / f"graph.{_digest(selection)}.json"


def _digest(value: object) -> str:
    return xxh3_64_hexdigest(msgspec.json.encode(value))
