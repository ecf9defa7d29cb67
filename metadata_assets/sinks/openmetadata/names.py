"""OpenMetadata's rules for names and fully qualified names (FQNs)."""

import re

from xxhash import xxh3_64_hexdigest

MAX_NAME = 256
MAX_FIELD_NAME = 128  # of a topic's fields

# The spellings that OpenMetadata's connectors store, so that we find what they wrote.
_MARKERS = {
    "::": "colon",
    ">": "arrow",
    '"': "quote",
    "\n": "newline",
    "\r": "carriage_return",
    "\t": "tab",
}
_RESERVED = re.compile("|".join(_MARKERS))


def entity_name(text: str, limit: int = MAX_NAME) -> str:
    """A name that the server takes. Long names stay distinct."""
    name = _RESERVED.sub(lambda found: f"__reserved__{_MARKERS[found[0]]}__", text) or "_"
    if len(name) <= limit:
        return name
    digest = xxh3_64_hexdigest(text.encode())
    return f"{name[: limit - len(digest) - 1]}_{digest}"


def child_fqn(parent: str | None, name: str) -> str:
    part = f'"{name}"' if "." in name else name
    return f"{parent}.{part}" if parent else part
