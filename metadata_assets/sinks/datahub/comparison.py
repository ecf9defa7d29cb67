"""Whether DataHub holds a value, allowing for what the server itself rewrites."""

from typing import Any

import msgspec

from metadata_assets.model import half_pairs
from metadata_assets.model.urns import key_aspect
from metadata_assets.sinks.datahub.patches import PATCHED_ASPECTS, holds_our_items
from metadata_assets.sinks.datahub.screening import MALFORMED

_COMPUTED_FIELDS = {"ownership": "ownerTypes", "versionProperties": "isLatest"}
_DEFAULT_ASPECTS = frozenset({"browsePaths", "browsePathsV2", "dataPlatformInstance"})


def _decode(value: bytes) -> Any:
    return msgspec.json.decode(half_pairs.hide(value))


def is_server_made(urn: str, aspect: str) -> bool:
    """Whether the server adds this aspect to an entity that lacks it."""
    return aspect in _DEFAULT_ASPECTS or aspect == key_aspect(urn)


def is_held(aspect: str, expected: bytes, held: bytes | None, *, merges: bool) -> bool:
    if expected == held:
        return True
    try:
        if merges and aspect in PATCHED_ASPECTS:
            return holds_our_items(aspect, _decode(expected), _decode(held or b"{}"))
        return held is not None and _are_alike(aspect, _decode(expected), _decode(held))
    except MALFORMED:
        return False


def _are_alike(aspect: str, expected: dict[str, Any], held: dict[str, Any]) -> bool:
    if computed := _COMPUTED_FIELDS.get(aspect):
        expected.pop(computed, None)
        held.pop(computed, None)
    if aspect == "domains" and "domainAssociations" not in expected:
        held.pop("domainAssociations", None)  # newer servers restate `domains` in it
    return expected == held
