"""Validating one pipeline, with the path to each key that is wrong or unknown."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from metadata_assets.common.errors import IngestError
from metadata_assets.common.report import Report
from metadata_assets.sources.lakeflow.definition import IngestionDefinition, PipelineSpec
from metadata_assets.sources.lakeflow.objects import IngestionObject, ObjectSpec
from metadata_assets.sources.lakeflow.settings import Json, Known, Settings
from metadata_assets.sources.lakeflow.table_configuration import (
    QueryBasedConfig,
    TableConfiguration,
)

# Settings of any pipeline that say nothing about ingestion, and pass through unchecked.
OTHER_PIPELINE_KEYS = frozenset(
    """
    allow_duplicate_names budget_policy_id clusters configuration deployment dry_run edition
    environment event_log filters libraries lifecycle modified_status notifications parameters
    parent_path permissions restart_window root_path run_as serverless_compute_id storage tags
    testing trigger url usage_policy_id
    """.split()  # noqa: SIM905
)
_MISNOMERS = {"gateway_id": "ingestion_gateway_id"}

SettingsT = TypeVar("SettingsT", bound=Settings)


class DefinitionError(IngestError):
    """One pipeline or object is wrong. Its text never quotes a value."""


@dataclass(frozen=True)
class Declaration:
    """A pipeline as a file or the workspace gave it, in the REST API's spelling."""

    identity: str  # what its URN is made of
    name: str
    place: str  # leads each message; a key's path is appended to it
    settings: Json

    @property
    def is_gateway(self) -> bool:
        return "gateway_definition" in self.settings


@dataclass
class ParsedPipeline:
    declaration: Declaration
    spec: PipelineSpec
    objects: dict[str, IngestionObject] = field(default_factory=dict)  # by place
    rejected: dict[str, str] = field(default_factory=dict)  # why, by place

    @property
    def definition(self) -> IngestionDefinition:
        if self.spec.ingestion_definition is None:
            place = self.declaration.place
            raise DefinitionError(f"{place}ingestion_definition: is empty or mistyped. Correct it.")
        return self.spec.ingestion_definition


def parse_pipeline(declaration: Declaration, report: Report) -> ParsedPipeline:
    spec = _parse(PipelineSpec, declaration.settings, declaration.place, report)
    parsed = ParsedPipeline(declaration, spec)
    writers: dict[str, int] = {}
    for index, entry in enumerate([] if declaration.is_gateway else parsed.definition.objects):
        place = f"{declaration.place}ingestion_definition.objects[{index}]"
        try:
            item = _parse(IngestionObject, entry, f"{place}.", report)
            if (first := writers.setdefault(item.destination, index)) != index:
                raise DefinitionError(
                    f"{place}: objects[{first}] already writes {item.destination}. "
                    "Give each its own destination."
                )
            parsed.objects[place] = item
        except DefinitionError as error:
            parsed.rejected[place] = str(error)
    return parsed


@cache
def known_keys(model: type[Settings]) -> frozenset[str]:
    return frozenset(info.alias or name for name, info in model.model_fields.items())


def _parse(model: type[SettingsT], section: Any, place: str, report: Report) -> SettingsT:
    try:
        settings = model.model_validate(section)
    except ValidationError as error:
        raise DefinitionError(" ".join(_describe(e, place) for e in error.errors())) from None
    for message, context in _surprises(settings, place):
        report.warn(message, context)
    return settings


def _describe(problem: ErrorDetails, place: str) -> str:
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in problem["loc"])
    path = (place + steps.removeprefix(".")).rstrip(".: ")
    if problem["type"] in ("missing", "too_short", "string_too_short"):
        return f"{path}: is required, and cannot be empty. Add it."
    if problem["type"] in ("model_type", "dict_type"):
        return f"{path}: should be a section of keys and values. Check the indentation."
    return f"{path}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."


def _surprises(settings: Settings, place: str) -> Iterator[tuple[str, str]]:
    model = type(settings)
    for key in settings.model_extra or ():
        if not (model is PipelineSpec and key in OTHER_PIPELINE_KEYS):
            yield "Unknown key, kept but not interpreted", f"{place}{key}{_hint(model, key)}"
    for name, value in vars(settings).items():
        if isinstance(value, Settings):
            yield from _surprises(value, f"{place}{model.model_fields[name].alias or name}.")
        elif value and (members := _enums(model).get(name)):
            for member in value if isinstance(value, list) else [value]:
                if member not in members:
                    context = f"{place}{name}: {member} is none of {', '.join(members)}"
                    yield "Unknown enum value, kept as it is", context
        elif isinstance(value, list):
            for index, item in enumerate(value):
                if isinstance(item, Settings):
                    yield from _surprises(item, f"{place}{name}[{index}].")


@cache
def _enums(model: type[Settings]) -> dict[str, tuple[str, ...]]:
    return {
        name: marker.values
        for name, info in model.model_fields.items()
        for marker in info.metadata
        if isinstance(marker, Known)
    }


@cache
def _hint(model: type[Settings], key: str) -> str:
    if key == "source_type":
        return " (Databricks infers it from the connection)"
    if issubclass(model, ObjectSpec | IngestionDefinition | TableConfiguration):
        if key in known_keys(QueryBasedConfig):
            return " (it belongs under table_configuration.query_based_connector_config)"
        if key in known_keys(TableConfiguration):
            return " (it belongs under table_configuration)"
    close = get_close_matches(_MISNOMERS.get(key, key), known_keys(model), n=1, cutoff=0.8)
    return f" (did you mean {close[0]}?)" if close else ""
