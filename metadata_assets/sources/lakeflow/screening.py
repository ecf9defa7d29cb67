"""Parsing a pipeline whose references may not all have values."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from metadata_assets.common.report import Report
from metadata_assets.sources.lakeflow.parsing import (
    Declaration,
    DefinitionError,
    ParsedPipeline,
    parse_pipeline,
)
from metadata_assets.sources.lakeflow.references import advice, unresolved

_OBJECTS = "ingestion_definition.objects"
# Without these a lineage edge would point at a table or column that does not exist.
_NAMING_KEYS = (
    *("source_catalog", "source_schema", "source_table", "source_url", "topics", "queue"),
    *("destination_catalog", "destination_schema", "destination_table"),
    *("include_columns", "exclude_columns", "table_configuration"),
    *("objects", "schema", "table", "report", "ingestion_definition"),
)
_SWITCHES = ("continuous", "development", "photon", "serverless")
_PUBLISHED = ("name", "catalog", "schema", "target", "ingestion_definition", *_SWITCHES)


def screen(declaration: Declaration, report: Report) -> ParsedPipeline:
    """A missing name rejects its object, or the pipeline. Other gaps are only warned of."""
    place = declaration.place
    by_object: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    settings: dict[str, Any] = dict(declaration.settings)
    gaps = []
    for path, reference in unresolved({key: settings.get(key) for key in _PUBLISHED}):
        key = path.rpartition(".")[2].partition("[")[0]
        if path.startswith("ingestion_definition") and key in _NAMING_KEYS:
            is_in_object = path.startswith(f"{_OBJECTS}[")
            by_object[path[: path.index("]") + 1] if is_in_object else ""][path].append(reference)
        elif not (key == "ingestion_gateway_id" and reference.startswith("resources.pipelines.")):
            gaps.append((path, reference))
            if path in _SWITCHES:
                settings.pop(path, None)
    in_errors = set(_references(by_object.values()))
    for path, reference in gaps:
        if reference not in in_errors:
            report.warn("A reference has no value", f"{place}{path}: {advice(reference)}")

    if "" in by_object:
        raise DefinitionError(_explain(place, [by_object[""]]))
    pipeline = parse_pipeline(replace(declaration, settings=settings), report)
    if by_object and len(by_object) == len(pipeline.definition.objects):
        raise DefinitionError(_explain(place, list(by_object.values())))
    for path, missing in by_object.items():
        pipeline.objects.pop(place + path, None)
        pipeline.rejected[place + path] = _explain(place, [missing])
    return pipeline


def _explain(place: str, objects: list[dict[str, list[str]]]) -> str:
    paths = [path for missing in objects for path in missing]
    others = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
    return f"{place}{paths[0]}{others}: {advice(*_references(objects))}"


def _references(objects: Iterable[dict[str, list[str]]]) -> list[str]:
    return [name for missing in objects for names in missing.values() for name in names]
