"""The JSON Patch that turns an entity as we read it into the entity as it should be."""

from collections.abc import Iterator
from typing import Any

from metadata_assets.sinks.openmetadata.client import Json


def json_patch(old: Any, new: Any, path: str = "") -> Iterator[Json]:
    """As narrow as it can be, since the server holds more of an entity than we ask it for."""
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            inner = f"{path}/{key.replace('~', '~0').replace('/', '~1')}"
            if key not in new:
                yield {"op": "remove", "path": inner}
            elif key not in old:
                yield {"op": "add", "path": inner, "value": new[key]}
            else:
                yield from json_patch(old[key], new[key], inner)
    elif _are_the_same_fields(old, new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from json_patch(*pair, f"{path}/{index}")
    else:  # `add` replaces a member, and unlike `replace` works if the server's copy lacks it
        yield {"op": "add", "path": path, "value": new}


def _are_the_same_fields(old: Any, new: Any) -> bool:
    def names(items: Any) -> list[str]:
        is_field = (
            isinstance(item, dict) and "name" in item and "id" not in item for item in items
        )
        return (
            [item["name"] for item in items] if all(is_field) and "tagFQN" not in items[0] else []
        )

    are_lists = old and new and isinstance(old, list) and isinstance(new, list)
    return bool(are_lists and names(old) and names(old) == names(new))
