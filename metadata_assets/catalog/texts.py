"""An entity's words, in the form that searches and look-ups compare."""

import string
from collections.abc import Iterable
from typing import NamedTuple

from metadata_assets.catalog.entities import Entity

# Text is matched as UTF-8 bytes, which is several times quicker to fold and to scan.
_SEPARATORS = (string.punctuation + string.whitespace.replace("\n", "")).encode()
_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))


class Texts(NamedTuple):
    type: str
    platform: str
    removed: bool
    described: bool
    linked: bool
    full_names: str  # a line for each, to look up or select by
    name: bytes
    path: bytes
    labels: bytes
    columns: bytes
    description: bytes


def fold(text: str) -> bytes:
    """In lower case, with a space for each punctuation mark: `Order_ID` is `order id`."""
    return text.casefold().encode(errors="replace").translate(_SPACES)


def lines(texts: Iterable[str]) -> bytes:
    """Folded, with a space around each word and a line break around each text."""
    return fold("\n " + " \n ".join(texts) + " \n")


def full_names(entity: Entity) -> list[str]:
    names = [entity.qualified_name, f"{entity.platform}:{entity.qualified_name}", entity.name]
    if entity.facts.asset_key:
        names.append("/".join(entity.facts.asset_key))
    return [name.casefold() for name in dict.fromkeys(names)]


def texts_of(entity: Entity) -> Texts:
    facts, columns = entity.facts, entity.columns()
    labels = [*facts.labels, *facts.owners, *(urn for column in columns for urn in column.labels)]
    return Texts(
        entity.type,
        entity.platform,
        entity.removed,
        entity.is_described,
        bool(facts.inputs or facts.outputs),
        "\n{}\n".format("\n".join(full_names(entity))),
        lines({entity.qualified_name.rpartition(".")[2], facts.name or "", facts.email or ""}),
        lines([entity.platform, entity.qualified_name]),
        lines({urn.split(":", 3)[-1] for urn in labels}),
        lines([column.name for column in columns]),
        lines([facts.description or "", *[c.description for c in columns if c.description]]),
    )
