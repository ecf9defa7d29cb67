"""Validating one section of a recipe, with errors that name the file and the key as typed."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from metadata_assets.common.errors import RecipeError
from metadata_assets.recipes.secrets import Scrubber, find_secrets

ModelT = TypeVar("ModelT", bound=BaseModel)


def validate(model: type[ModelT], section: object, path: Path, place: str = "") -> ModelT:
    try:
        return model.model_validate(section, context={"recipe_folder": path.absolute().parent})
    except ValidationError as error:
        problems = (f"{path}: {_describe(problem, section, place)}" for problem in error.errors())
        scrub = Scrubber(find_secrets(section))
        raise RecipeError(scrub("\n".join(dict.fromkeys(problems)))) from None


def _keys_as_typed(location: Sequence[str | int], section: Any) -> Iterator[str]:
    """Pydantic also names the member of a union that it tried, which is no key in the file."""
    for part in location[:-1]:
        if isinstance(section, dict) and part not in section and part in section.values():
            continue
        section = section.get(part) if isinstance(section, dict) else None
        yield str(part)
    yield from map(str, location[-1:])


def _describe(problem: ErrorDetails, section: object, place: str) -> str:
    key = ".".join(filter(None, [place, *_keys_as_typed(problem["loc"], section)]))
    if problem["type"] == "missing":
        return f"{key}: this option is required. Add it."
    if problem["type"] in ("model_type", "dict_type"):
        return f"{key}: should be a section of `key: value` lines. Check the indentation."
    if problem["type"] == "string_type":
        return f"{key}: should be one piece of text. Put it in quotes."
    return ": ".join(filter(None, [key, problem["msg"].removeprefix("Value error, ")]))
