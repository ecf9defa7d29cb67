"""The options reference, as Markdown."""

import json
from collections.abc import Iterator
from inspect import isclass
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import SecretStr
from pydantic.fields import FieldInfo

from metadata_assets.common.options import Options
from metadata_assets.recipes.layout import RecipeLayout
from metadata_assets.recipes.openmetadata_workflow import Workflow
from metadata_assets.recipes.reference.sections import plugin_models

_INTRODUCTION = """# Options

Every option of a [recipe](recipes.md). Sections that options refer to are at the end. To update
this page, edit the config models and run `python -m metadata_assets.recipes.reference docs`.
"""
_SCALARS = {bool: "boolean", int: "integer", float: "number", str: "text", SecretStr: "secret"}


class _Page:
    def __init__(self) -> None:
        self._nested: list[type[Options]] = []

    def lines(self) -> Iterator[str]:
        yield _INTRODUCTION
        yield from self._section("## Top level", RecipeLayout)
        for kind, models in plugin_models().items():
            yield f"## {kind.capitalize()}s\n"
            for model in dict.fromkeys(models.values()):
                names = ", ".join(f"`{name}`" for name in models if models[name] is model)
                yield from self._section(f"### {kind.capitalize()} {names}", model)
        yield from self._section("## OpenMetadata workflow", Workflow)
        yield "## Sections\n"
        for model in self._nested:  # grows as sections name others
            yield from self._section(f"### {_title(model)}", model)

    def _section(self, heading: str, model: type[Options]) -> Iterator[str]:
        if not model.model_fields:
            yield f"{heading}\n\nIt has no options.\n"
            return
        yield f"{heading}\n\n| Option | Type | Default | Meaning |\n|---|---|---|---|"
        for name, field in model.model_fields.items():
            kind, default = self._type(field.annotation), _default(field)
            cells = [f"`{field.alias or name}`", kind, default, field.description or ""]
            yield f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |"
        yield ""
        if renamed := model.renamed_options:
            names = (f"`{former}` for `{current}`" for former, current in renamed.items())
            yield f"Former names: {', '.join(names)}.\n"
        if ignored := sorted(model.ignored_options):
            yield f"Accepted, with no effect: {', '.join(f'`{name}`' for name in ignored)}.\n"
        for name, (harmless, advice) in model.refused_options.items():
            unless = "" if harmless is None else f" unless it is `{_as_yaml(harmless)}`"
            yield f"`{name}` is refused{unless}. {advice}\n"

    def _type(self, annotation: Any) -> str:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return self._type(arguments[0])
        if origin is Literal:
            return ", ".join(f"`{word}`" for word in arguments)
        if origin in (list, dict):
            return f"{'list' if origin is list else 'map'} of {self._type(arguments[-1])}"
        if arguments:
            return " or ".join(self._type(member) for member in arguments if member is not NoneType)
        if isclass(annotation) and issubclass(annotation, Options):
            if annotation not in self._nested:
                self._nested.append(annotation)
            return f"[{_title(annotation)}](#{_title(annotation).lower()})"
        return _SCALARS.get(annotation, "anything")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    if isinstance(default, SecretStr):
        default = default.get_secret_value()
    if isinstance(default, Options):
        default = default.model_dump(exclude_defaults=True)
    return "" if default in (None, "", [], {}) else f"`{_as_yaml(default)}`"


def _title(model: type[Options]) -> str:
    return model.__name__.replace("_", "Workflow")  # a workflow's private models


def _as_yaml(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def options_page() -> str:
    return "\n".join(_Page().lines())
