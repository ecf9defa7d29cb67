"""From files and folders to recipes."""

import pkgutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from metadata_assets.common.datahub_api import DataHubApi
from metadata_assets.common.documents import DocumentError, read_document
from metadata_assets.common.errors import RecipeError
from metadata_assets.recipes.default_sink import configured_server
from metadata_assets.recipes.layout import Plugin, RecipeLayout
from metadata_assets.recipes.openmetadata_workflow import SOURCE_OPTIONS_AT, Workflow, is_workflow
from metadata_assets.recipes.recipe import Recipe
from metadata_assets.recipes.registry import SINKS, SOURCES
from metadata_assets.recipes.secrets import Scrubber, find_secrets
from metadata_assets.recipes.transformers.chain import TRANSFORMERS, Chain, domain_names
from metadata_assets.recipes.validation import validate
from metadata_assets.recipes.variables import VariableError, expand_variables
from metadata_assets.sinks.base import Sink
from metadata_assets.sources.base import Source

MAX_RECIPE_BYTES = 4 << 20
SUFFIXES = (".yml", ".yaml", ".json", ".toml")
LOCAL_ONLY = "blackhole"  # DataHub's name for the sink that sends nothing
_INSTEAD = {
    "datahub-lite": f"For a local catalog that you can search, write {LOCAL_ONLY}. ",
}


@dataclass(frozen=True)
class BrokenRecipe:
    path: Path
    problem: str


def load_recipes(paths: Iterable[Path]) -> list[Recipe | BrokenRecipe]:
    """Load files and folders. One broken recipe does not stop the others."""
    loaded: list[Recipe | BrokenRecipe] = []
    by_slug: dict[str, Path] = {}
    files = {file.resolve(): file for given in paths for file in _files(given)}
    for path in files.values():
        try:
            recipe = load_recipe(path)
            if (first := by_slug.setdefault(recipe.slug, path)) != path:
                raise RecipeError(
                    f"{path}: pipeline_name: {first} is also called '{recipe.name}'. "
                    "Give each recipe its own pipeline_name."
                )
            loaded.append(recipe)
        except RecipeError as error:
            loaded.append(BrokenRecipe(path, str(error)))
    return loaded


def load_recipe(path: Path) -> Recipe:
    try:
        document = read_document(path, MAX_RECIPE_BYTES)
        if not isinstance(document, dict):
            raise RecipeError(f"{path}: not a recipe. It needs a `source:` section.")
        return _build(path, expand_variables(document))
    except DocumentError as error:
        raise RecipeError(str(error)) from None
    except VariableError as error:
        raise RecipeError(f"{path}: {error}") from None


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    files = [file for file in sorted(path.iterdir()) if _is_meant_as_recipe(file)]
    if not files:
        raise RecipeError(f"{path}: no recipes here. Add a .yml file with a `source:` section.")
    yield from files


def _is_meant_as_recipe(file: Path) -> bool:
    """Recipes often share a folder with their data and with other tools' settings."""
    if file.suffix.lower() not in SUFFIXES or file.name.startswith(".") or not file.is_file():
        return False
    try:
        document = read_document(file, MAX_RECIPE_BYTES)
    except DocumentError:
        with file.open("rb") as start:
            return file.suffix.lower() != ".json" or b'"source"' in start.read(200)
    telltale = {"source", "sink", "pipeline_name"}
    return isinstance(document, dict) and any(str(key).lower() in telltale for key in document)


def _build(path: Path, document: dict[str, Any]) -> Recipe:
    if is_workflow(document):
        layout, options_at = validate(Workflow, document, path).as_recipe(), SOURCE_OPTIONS_AT
    else:
        layout, options_at = validate(RecipeLayout, document, path), "source.config"
    source_type, source_class = _plugin_class(layout.source, SOURCES, path, "source")
    source_config = validate(source_class.config_type, layout.source.config, path, options_at)
    sink_type, sink = None, None
    plugin = layout.sink or _default_sink()
    if plugin and plugin.type.lower() != LOCAL_ONLY:
        sink_type, sink_class = _plugin_class(plugin, SINKS, path, "sink")
        sink = sink_class(validate(sink_class.config_type, plugin.config, path, "sink.config"))
    datahub_api = layout.datahub_api
    if sink and isinstance(sink.config, DataHubApi) and not source_class.mirrors:
        datahub_api = datahub_api or sink.config  # a mirror must never read its own destination
    try:
        source = source_class(source_config, datahub_api)
        if sink and sink.output_file:
            source.leave_out(sink.output_file)
    except RecipeError as error:
        raise RecipeError(f"{path}: {error}") from None
    return Recipe(
        name=layout.pipeline_name or path.stem,
        path=path,
        source_type=source_type,
        source=source,
        sink_type=sink_type,
        sink=sink,
        pipeline_name=layout.pipeline_name,
        run_id=layout.run_id,
        flags=layout.all_flags(),
        transformers=_transformers(layout, path, source, sink),
        schedule=layout.schedule,
        scrub=Scrubber(find_secrets([source_config, sink and sink.config, layout.datahub_api])),
    )


def _default_sink() -> Plugin | None:
    server = configured_server()
    return Plugin(type="datahub-rest", config=server) if server else None


def _plugin_class(
    plugin: Plugin, registry: Mapping[str, str], path: Path, section: str
) -> tuple[str, Any]:
    name = _known_type(plugin, registry, path, section)
    return name, pkgutil.resolve_name(registry[name])


def _known_type(plugin: Plugin, registry: Collection[str], path: Path, section: str) -> str:
    name = plugin.type.strip().lower()
    if name not in registry:
        # Transformers' names are so alike that the nearest is seldom the one meant.
        close = get_close_matches(name, registry, n=1, cutoff=0.94 if "_" in name else 0.6)
        advice = _INSTEAD.get(name) or (f"Did you mean '{close[0]}'? " if close else "")
        raise RecipeError(
            f"{path}: {section}.type: '{plugin.type}' is not supported. "
            f"{advice}The types are: {', '.join(registry)}."
        )
    return name


def _transformers(
    layout: RecipeLayout, path: Path, source: Source[Any], sink: Sink[Any] | None
) -> Chain:
    datahub = sink.config if sink and isinstance(sink.config, DataHubApi) else layout.datahub_api
    named = []
    for index, plugin in enumerate(layout.transformers):
        place = f"transformers.{index}"
        name = _known_type(plugin, TRANSFORMERS, path, place)
        step = validate(TRANSFORMERS[name][0], plugin.config, path, f"{place}.config")
        # People's tags and terms on fields are in an aspect of their own, and so stay too.
        is_merged = source.merges and step.aspect != "datasetProperties"
        if step.semantics == "PATCH" and sink and sink.remote and not is_merged:
            raise RecipeError(
                f"{path}: {place}.config.semantics: PATCH is not supported here, because this "
                f"recipe replaces the destination's {step.aspect} whole. Write OVERWRITE."
            )
        if datahub is None and (names := domain_names(step)):
            raise RecipeError(
                f"{path}: {place}.config: looking up the domain '{names[0]}' takes a datahub-rest "
                "sink or a datahub_api section. Add one, or write its URN: urn:li:domain:ID"
            )
        named.append((name, step))
    if named and [stream.name for stream in source.streams()] == ["timeseries"]:
        raise RecipeError(
            f"{path}: transformers: a recipe that reads only Kafka cannot tell what an entity "
            "already has. Move them to the recipe that reads the database."
        )
    return Chain(named, datahub)
