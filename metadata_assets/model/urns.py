"""Building and taking apart DataHub URNs."""

import hashlib
import json
from collections.abc import Mapping
from typing import NamedTuple

PREFIX = "urn:li:"

_ESCAPES = {",": "%2C", "(": "%28", ")": "%29", "␟": "%E2%90%9F"}
_ESCAPE_TABLE = str.maketrans(_ESCAPES)


class DatasetKey(NamedTuple):
    platform: str
    name: str
    env: str


def escape(component: str) -> str:
    """Percent-encode the few characters that DataHub reserves inside a component."""
    return component if component.isidentifier() else component.translate(_ESCAPE_TABLE)


def unescape(component: str) -> str:
    for character, code in _ESCAPES.items():
        component = component.replace(code, character)
    return component


def guid(key: Mapping[str, object]) -> str:
    text = json.dumps(key, separators=(",", ":"), sort_keys=True)
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def simple_urn(entity_type: str, name: str) -> str:
    """The URN of a tag, user, term or the like. A name that is already one is kept."""
    prefix = f"{PREFIX}{entity_type}:"
    return name if name.startswith(prefix) else prefix + escape(name)


def platform_urn(platform: str) -> str:
    return simple_urn("dataPlatform", platform)


def platform_instance_urn(platform: str, instance: str) -> str:
    return f"{PREFIX}dataPlatformInstance:({platform_urn(platform)},{escape(instance)})"


def dataset_urn(platform: str, name: str, env: str = "PROD", instance: str | None = None) -> str:
    qualified = f"{instance}.{name}" if instance else name
    return f"{PREFIX}dataset:({platform_urn(platform)},{escape(qualified)},{env})"


def field_urn(dataset: str, field_path: str) -> str:
    return f"{PREFIX}schemaField:({dataset},{escape(field_path)})"


def entity_type(urn: str) -> str:
    """The type named in a URN, or an empty string if the text is no URN."""
    return urn[len(PREFIX) :].partition(":")[0] if urn.startswith(PREFIX) else ""


def key_aspect(urn: str) -> str:
    """The name of the aspect that restates the URN."""
    kind = entity_type(urn)
    return "corpUserKey" if kind == "corpuser" else f"{kind}Key"


def components(urn: str) -> list[str]:
    """The parts of a URN's key, still escaped. A nested URN stays one part."""
    key = urn[len(PREFIX) :].partition(":")[2]
    if not (key.startswith("(") and key.endswith(")")):
        return [key]
    parts: list[str] = []
    depth = 0
    for piece in key[1:-1].split(","):
        if depth:
            parts[-1] += f",{piece}"
        else:
            parts.append(piece)
        depth += piece.count("(") - piece.count(")")
    return parts


def dataset_key(urn: str) -> DatasetKey | None:
    parts = components(urn)
    if entity_type(urn) != "dataset" or len(parts) != 3:
        return None
    return DatasetKey(components(parts[0])[0], unescape(parts[1]), parts[2])
