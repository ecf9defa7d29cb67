"""From the JavaScript SDK's spelling to the REST API's, which bundles share."""

import re
from functools import lru_cache
from typing import Any

from metadata_assets.common.errors import IngestError

# The keys inside these are the user's own. Some hold secrets.
FREE_FORM_MAPS = frozenset(
    """
    client_config configs configuration custom_tags format_options options parameters spark_conf
    spark_env_vars table_properties tags
    """.split()  # noqa: SIM905
)

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_ENUM_KEY_ENDINGS = ("type", "format", "mode", "level", "granularity", "window", "days_of_week")


@lru_cache(maxsize=1024)
def snake_case(key: str) -> str:
    return _WORD_START.sub("_", key).lower()


def to_rest(value: Any, key: str = "") -> Any:
    """Snake-case the keys, unwrap `$case` alternatives, and drop what stands for "unset"."""
    if isinstance(value, list):
        return [to_rest(item, key) for item in value if not _is_unspecified(key, item)]
    if not isinstance(value, dict):
        return value
    if key in FREE_FORM_MAPS:
        return {str(name): _as_text(item) for name, item in value.items() if item is not None}
    section: dict[str, Any] = {}
    for spelled, item in value.items():
        if isinstance(item, dict) and "$case" in item:
            spelled = str(item["$case"])
            item = item.get(spelled)
        name = snake_case(str(spelled))
        if name in section:
            raise IngestError(f"{name} is given twice, in two spellings. Keep one.")
        if item is not None and not _is_unspecified(name, item):
            section[name] = to_rest(item, name)
    return section


def _is_unspecified(key: str, value: object) -> bool:
    return (
        isinstance(value, str)
        and value.endswith("_UNSPECIFIED")
        and key.endswith(_ENUM_KEY_ENDINGS)
    )


def _as_text(value: object) -> object:
    """The API's maps hold strings, where YAML lets people write `600` and `true`."""
    return str(value).lower() if isinstance(value, int | float) else value
