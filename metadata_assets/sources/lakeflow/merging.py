"""The settings to send. The API replaces them all, so what we do not know is carried over."""

from functools import cache
from typing import Any, get_args

from pydantic import ValidationError

from metadata_assets.sources.lakeflow.definition import (
    QUERY_BASED,
    IngestionDefinition,
    SourceConfiguration,
)
from metadata_assets.sources.lakeflow.objects import ConnectorOptions, IngestionObject
from metadata_assets.sources.lakeflow.parsing import ParsedPipeline, known_keys
from metadata_assets.sources.lakeflow.settings import Json, Settings

# In a bundle or a request, but no part of a pipeline's settings.
_NOT_SETTINGS = frozenset(
    {"allow_duplicate_names", "dry_run", "id", "lifecycle", "modified_status", "permissions", "url"}
)
# The reply to a get holds these beside the `spec`, whereas a request holds them inside it.
_BESIDE_SPEC = ("parameters", "run_as")


def live_settings(live: Json) -> Json:
    settings = {**{key: live[key] for key in _BESIDE_SPEC if key in live}, **live.get("spec", {})}
    if definition := settings.get("ingestion_definition"):
        settings["ingestion_definition"] = _without(definition, "source_type")
    return settings


def merged_settings(pipeline: ParsedPipeline, live: Json) -> Json:
    """The file decides every key of the definition that we know. Elsewhere it only adds."""
    spec = pipeline.spec
    written = spec.model_dump(
        exclude_unset=True, exclude={"ingestion_definition", "gateway_definition"}
    )
    if spec.schema_name or spec.target:  # two names for one setting
        live = _without(live, "target" if spec.schema_name else "schema")
    settings = _overlay(live, _without(written, *_NOT_SETTINGS))
    if spec.gateway_definition:
        gateway = _without(spec.gateway_definition.as_json(), "source_type")
        settings["gateway_definition"] = _overlay(live.get("gateway_definition", {}), gateway)
    else:
        settings["ingestion_definition"] = _definition(
            pipeline, live.get("ingestion_definition", {})
        )
    return settings


def objects_by_destination(definition: Json) -> dict[str, Json]:
    """An object of a kind that we do not know is keyed by its position."""
    objects = {}
    for index, entry in enumerate(definition.get("objects", [])):
        try:
            objects[IngestionObject.model_validate(entry).destination] = entry
        except ValidationError:
            objects[f"#{index}"] = entry
    return objects


def _definition(pipeline: ParsedPipeline, live: Json) -> Json:
    definition = pipeline.definition
    merged = _without(_section(IngestionDefinition, definition, live), "source_type")
    held = objects_by_destination(live)
    merged["objects"] = [
        _object(item, held.get(item.destination, {})) for item in pipeline.objects.values()
    ] + [entry for entry in held.values() if not entry.keys() & known_keys(IngestionObject)]
    if definition.source_configurations:
        sources = {_source_key(entry): entry for entry in live.get("source_configurations", [])}
        merged["source_configurations"] = [
            _section(SourceConfiguration, source, sources.get(_source_key(source.as_json()), {}))
            for source in definition.source_configurations
        ]

    # Where the file is silent, a default that the workspace has spelled out is no difference.
    default_type = definition.effective_connector_type(is_database=False) or QUERY_BASED
    if live.get("connector_type") == default_type:
        merged["connector_type"] = default_type
    if staging := live.get("data_staging_options"):
        merged["data_staging_options"] = staging | merged.get("data_staging_options", {})
    return merged


def _object(item: IngestionObject, live: Json) -> Json:
    merged = _section(IngestionObject, item, live)
    if item.table and (name := live.get("table", {}).get("destination_table")):
        merged["table"]["destination_table"] = name  # the same name, as the objects were matched
    return merged


def _section(model: type[Settings], written: Settings | None, live: Json) -> Json:
    merged = _without(live, *known_keys(model))
    given = written.as_json() if written else {}
    merged |= given
    for name, info in model.model_fields.items():
        key = info.alias or name
        if not isinstance(held := live.get(key), dict):
            continue
        if nested := _nested_model(model, name):
            value = getattr(written, name, None)
            if (value or _can_be_partial(nested)) and (kept := _section(nested, value, held)):
                merged[key] = kept
        elif model is ConnectorOptions and key in given:
            merged[key] = held | given[key]
    return merged


@cache
def _nested_model(model: type[Settings], field: str) -> type[Settings] | None:
    choices = get_args(model.model_fields[field].annotation)
    return next((c for c in choices if isinstance(c, type) and issubclass(c, Settings)), None)


def _can_be_partial(model: type[Settings]) -> bool:
    return not any(info.is_required() for info in model.model_fields.values())


def _source_key(source: Json) -> str:
    return str(source.get("catalog", {}).get("source_catalog", ""))


def _overlay(live: Json, written: Json) -> Json:
    merged = dict(live)
    for key, value in written.items():
        if isinstance(value, dict) and isinstance(live.get(key), dict) and key != "run_as":
            merged[key] = _overlay(live[key], value)
        elif not _contains(live.get(key), value):
            merged[key] = value
    return merged


def _contains(live: Any, written: Any) -> bool:
    """The workspace fills in defaults, such as a cluster's label, and drops empty values."""
    if isinstance(written, dict) and isinstance(live, dict):
        return all(_contains(live.get(key), value) for key, value in written.items())
    if isinstance(written, list) and isinstance(live, list):
        return len(live) == len(written) and all(map(_contains, live, written))
    return bool(live == written or (live is None and written == ""))


def _without(section: Json, *keys: str) -> Json:
    return {key: value for key, value in section.items() if key not in keys}
