"""How two sets of settings differ, in lines that are safe to show, and what cannot change."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from metadata_assets.common.http import public_url
from metadata_assets.common.report import Report
from metadata_assets.sources.lakeflow.definition import CDC
from metadata_assets.sources.lakeflow.merging import objects_by_destination
from metadata_assets.sources.lakeflow.pairs import Inheritance
from metadata_assets.sources.lakeflow.parsing import (
    OTHER_PIPELINE_KEYS,
    Declaration,
    ParsedPipeline,
    known_keys,
    parse_pipeline,
)
from metadata_assets.sources.lakeflow.settings import Json, Settings
from metadata_assets.sources.lakeflow.spelling import FREE_FORM_MAPS

HIDDEN = "(hidden)"

_PLAIN_MAPS = {"custom_tags", "table_properties", "tags"}
_MAY_HOLD_SECRETS = (FREE_FORM_MAPS - _PLAIN_MAPS) | {"report_parameters"}
_SECRET_KEY = re.compile(r"passw|secret|token|credential|key$", re.I)
_FIXED_IN_GATEWAY = (
    "connection_name",
    "connection_id",
    "gateway_storage_catalog",
    "gateway_storage_schema",
)

KeyPath = tuple[str, ...]


def differences(before: Json, after: Json) -> list[str]:
    """One line for each setting. Objects are matched by destination, so order is no difference."""
    return list(_differences(_keyed(before), _keyed(after), ()))


def refusals(live: Json, pipeline: ParsedPipeline, merged: Json) -> Iterator[str]:
    kind = "gateway_definition" if pipeline.declaration.is_gateway else "ingestion_definition"
    if kind not in live:
        yield f"the live pipeline of this name has no {kind}. Choose another name."
    elif pipeline.declaration.is_gateway:
        for key in _FIXED_IN_GATEWAY:
            if live[kind].get(key) not in (None, merged[kind].get(key)):
                yield _immutable(f"{kind}.{key}")
    else:
        deployed = parse_pipeline(Declaration("", "", "the live pipeline's ", live), Report())
        yield from _source_refusals(deployed, pipeline)
        yield from _row_filter_refusals(deployed, pipeline)


def _source_refusals(deployed: ParsedPipeline, pipeline: ParsedPipeline) -> Iterator[str]:
    old, new = deployed.definition, pipeline.definition
    if old.ingest_from_uc_foreign_catalog != new.ingest_from_uc_foreign_catalog:
        yield _immutable("ingestion_definition.ingest_from_uc_foreign_catalog")
    if old.ingestion_gateway_id and new.connection_name:
        move = "a move from a gateway to combined CDC needs"
        if not new.data_staging_options:
            yield f"ingestion_definition.data_staging_options: {move} it. Add it."
        if new.connector_type != CDC:
            yield f"ingestion_definition.connector_type: {move} CDC, which is not the default."
    is_staged = old.data_staging_options or old.is_combined_cdc
    if is_staged and deployed.spec.staging and new.data_staging_options:
        for key in ("catalog_name", "schema_name"):
            held = getattr(deployed.spec.staging, key)
            if held.lower() != getattr(new.data_staging_options, key).lower():
                yield _immutable(f"ingestion_definition.data_staging_options.{key}")


def _row_filter_refusals(deployed: ParsedPipeline, pipeline: ParsedPipeline) -> Iterator[str]:
    old, new = _row_filters(deployed), _row_filters(pipeline)
    for destination, condition in new.items():
        if old.get(destination, condition) != condition:
            yield _immutable(f"the row_filter of {destination}")


def _row_filters(pipeline: ParsedPipeline) -> dict[str, str]:
    inheritance = Inheritance(pipeline)
    return {
        item.destination: (inheritance.of(item.spec).row_filter or "").strip()
        for item in pipeline.objects.values()
    }


def _immutable(what: str) -> str:
    return f"{what} cannot change once deployed. Restore it, or deploy under a new name."


def _keyed(settings: Json) -> Json:
    if not (definition := settings.get("ingestion_definition")):
        return settings
    objects = {
        f"objects[{name}]": entry for name, entry in objects_by_destination(definition).items()
    }
    return settings | {"ingestion_definition": definition | {"objects": None} | objects}


def _differences(before: Any, after: Any, path: KeyPath) -> Iterator[str]:
    if before == after or (_is_unset(before) and _is_unset(after)):
        return
    name = ".".join(path)
    if path and path[-1].startswith("objects[") and not (before and after):
        yield (
            f"+ {name}"
            if after
            else f"- {name} (Databricks stops replicating it, and may drop the table)"
        )
    elif _is_nested(before) or _is_nested(after):
        old, new = _by_key(before), _by_key(after)
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif before is None:
        yield f"+ {name}: {_shown(after, path)}"
    elif after is None:
        yield f"- {name}: {_shown(before, path)}"
    else:
        yield f"~ {name}: {_shown(before, path)} -> {_shown(after, path)}"


def _is_unset(value: object) -> bool:
    """The API leaves these out of its replies."""
    return value is None or value is False or value in ("", [], {})


def _is_nested(value: object) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_is_nested, value)))


def _by_key(value: Any) -> Json:
    if isinstance(value, list):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else {} if value is None else {"value": value}


def _shown(value: object, path: KeyPath) -> str:
    is_understood = (
        path[0] in OTHER_PIPELINE_KEYS
        or path[-1] in _keys_under(Settings)
        or _PLAIN_MAPS.intersection(path)
    )
    is_sensitive = _MAY_HOLD_SECRETS.intersection(path) or _SECRET_KEY.search(path[-1])
    if (is_sensitive or not is_understood) and not isinstance(value, bool):
        return HIDDEN
    if isinstance(value, str) and value.startswith(("http://", "https://")):
        value = public_url(value) + (f"?{HIDDEN}" if "?" in value else "")
    return json.dumps(value, ensure_ascii=False)


@cache
def _keys_under(model: type[Settings]) -> frozenset[str]:
    return known_keys(model).union(*map(_keys_under, model.__subclasses__()))
