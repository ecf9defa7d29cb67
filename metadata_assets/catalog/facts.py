"""What the catalog keeps of an aspect: the few things that people search and browse by."""

from collections.abc import Iterable

import msgspec

from metadata_assets.model.field_paths import plain_path
from metadata_assets.model.urns import PREFIX, unescape

Field = tuple[str, str]  # an entity's URN and one of its columns

_FIELD_PREFIX = f"{PREFIX}schemaField:("


class Column(msgspec.Struct, array_like=True, gc=False):
    name: str
    type: str = ""
    description: str = ""
    labels: tuple[str, ...] = ()  # URNs of tags and terms


class ColumnLinks(msgspec.Struct, array_like=True, gc=False):
    upstream: str
    downstream: str
    pairs: list[tuple[str, str]]


class Facts(msgspec.Struct, omit_defaults=True, gc=False):
    """One recipe's latest word on one aspect. Each aspect fills only a few fields."""

    logged_at: int = 0
    removed: bool | None = None
    name: str | None = None
    description: str | None = None
    url: str | None = None
    email: str | None = None
    subtype: str | None = None
    asset_key: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    column_edits: tuple[Column, ...] = ()
    labels: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    column_links: tuple[ColumnLinks, ...] = ()
    siblings: tuple[str, ...] = ()
    tested: str | None = None  # what an assertion is about
    verdict: tuple[int, str] | None = None  # when an assertion last ran, and how that ended


def column_name(field_path: str) -> str:
    return plain_path(field_path) or field_path


def split_field_urn(urn: str) -> Field | None:
    parent, found, path = urn[len(_FIELD_PREFIX) : -1].partition("),")
    if not (found and urn.startswith(_FIELD_PREFIX)):
        return None
    return f"{parent})", column_name(unescape(path) if "%" in path else path)


def group_column_links(
    pairs: Iterable[tuple[Field | None, Field | None]],
) -> tuple[ColumnLinks, ...]:
    grouped: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for upstream, downstream in pairs:
        if upstream and downstream:
            grouped.setdefault((upstream[0], downstream[0]), []).append(
                (upstream[1], downstream[1])
            )
    return tuple(ColumnLinks(*ends, columns) for ends, columns in grouped.items())
