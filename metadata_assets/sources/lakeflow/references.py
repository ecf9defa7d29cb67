"""A bundle's `${...}` substitutions. What cannot be resolved stays as it was written."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from metadata_assets.common.documents import MAX_DEPTH, MAX_VALUES
from metadata_assets.common.errors import IngestError

MAX_TEXT_CHARACTERS = 1 << 20

REFERENCE = re.compile(r"\$\{([A-Za-z_][\w.\[\]-]*)\}")
PIPELINE_ID = re.compile(r"\$\{resources\.pipelines\.([\w-]+)\.id\}")

_STEP = re.compile(r"[^.\[\]]+")


class Resolver:
    """Looks a reference up in `given` by its whole path, else in `tree` step by step."""

    def __init__(self, tree: Mapping[str, Any], given: Mapping[str, Any]) -> None:
        self._tree = tree
        self._given = given
        self._resolved: dict[str, tuple[Any, int]] = {}  # the value, and its size
        self._open: list[str] = []
        self._values = 0

    def resolve(self, value: Any) -> Any:
        self._count(1)
        if isinstance(value, dict):
            return {key: self.resolve(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.resolve(item) for item in value]
        if not isinstance(value, str) or "${" not in value:
            return value
        if whole := REFERENCE.fullmatch(value):
            found = self._follow(whole[1])
            return value if found is None else found
        text = REFERENCE.sub(self._as_text, value)
        if len(text) > MAX_TEXT_CHARACTERS:
            raise IngestError("a value grows past 1 MiB as its references are filled in.")
        return text

    def _as_text(self, match: re.Match[str]) -> str:
        found = self._follow(match[1])
        if isinstance(found, dict | list):
            raise IngestError(f"{match[0]} is a list or section, so it cannot be part of a text.")
        if isinstance(found, bool):
            return str(found).lower()
        return match[0] if found is None else str(found)

    def _follow(self, path: str) -> Any:
        if path in self._resolved:
            found, size = self._resolved[path]
            self._count(size)
            return found
        if path in self._open or len(self._open) > MAX_DEPTH:
            chain = " -> ".join([*self._open[-5:], path])
            raise IngestError(f"references go round in a circle ({chain}). Give one a value.")
        before = self._values
        self._open.append(path)
        try:
            found = self.resolve(self._look_up(path))
        finally:
            self._open.pop()
        self._resolved[path] = found, self._values - before
        return found

    def _look_up(self, path: str) -> Any:
        if path in self._given:
            return self._given[path]
        node: Any = self._tree
        for step in _STEP.findall(re.sub(r"^variables\.([\w-]+)\.value", r"var.\1", path)):
            if isinstance(node, str):  # itself a reference to a section
                node = self.resolve(node)
            if isinstance(node, list) and step.isdecimal() and int(step) < len(node):
                node = node[int(step)]
            else:
                node = node.get(step) if isinstance(node, Mapping) else None
        return node

    def _count(self, values: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise IngestError(f"references expand to more than {MAX_VALUES:,} values.")


def unresolved(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """The path of each key that still holds a reference, and that reference."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from unresolved(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from unresolved(item, f"{path}[{index}]")
    elif isinstance(value, str) and "${" in value:
        yield from ((path, reference) for reference in REFERENCE.findall(value))


def advice(*references: str) -> str:
    distinct = list(dict.fromkeys(references))
    spelled = ", ".join(f"${{{reference}}}" for reference in distinct)
    names = ", ".join(reference.removeprefix("var.") for reference in distinct)
    return f"no value for {spelled}. Set {names} under the recipe's `variables`."
