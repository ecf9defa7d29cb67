"""How two values of an aspect differ, field by field."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec

from metadata_assets.catalog.facts import column_name

MAX_DEPTH = 32  # anything deeper is reported as one value

# The field that tells one element of a list from the next, in the order tried.
_IDENTIFIERS = (
    *("fieldPath", "schemaFieldUrn", "tag", "owner", "dataset", "destinationUrn", "propertyUrn"),
    *("urn", "url", "id", "name", "downstreams"),
)


class FieldChange(NamedTuple):
    path: str  # such as fields[email].nativeDataType
    action: Literal["added", "removed", "changed"]
    before: Any
    after: Any


def differences(before: Any, after: Any, path: str = "", depth: int = 0) -> Iterator[FieldChange]:
    """Elements of a list are matched by what they name, so that their order does not count."""
    if before == after:
        return
    if isinstance(before, dict | list) and after is None and depth == 1:
        after = type(before)()
    if isinstance(after, dict | list) and before is None and depth == 1:
        before = type(after)()
    if depth < MAX_DEPTH and isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            inner = f"{path}.{key}" if path else key
            yield from differences(before.get(key), after.get(key), inner, depth + 1)
    elif depth < MAX_DEPTH and isinstance(before, list) and isinstance(after, list):
        old, new = _by_identity(before), _by_identity(after)
        for identity in old | new:
            inner = f"{path}[{identity[0]}]"
            yield from differences(old.get(identity), new.get(identity), inner, depth + 1)
    elif before is None:
        yield FieldChange(path, "added", None, after)
    else:
        yield FieldChange(path, "removed" if after is None else "changed", before, after)


def _by_identity(elements: list[Any]) -> dict[tuple[str, bytes, int], Any]:
    """Keyed by name or else by content, and then by how many with that key came before."""
    seen: Counter[tuple[str, bytes]] = Counter()
    keyed = {}
    for element in elements:
        name = _name(element)
        key = name, b"" if name else msgspec.json.encode(element, order="sorted")
        keyed[*key, seen[key]] = element
        seen[key] += 1
    return keyed


def _name(element: Any) -> str:
    if isinstance(element, dict):
        for field in _IDENTIFIERS:
            value = element.get(field)
            if isinstance(value, list) and len(value) == 1:
                value = value[0]
            if isinstance(value, str):
                return column_name(value)
    return ""
