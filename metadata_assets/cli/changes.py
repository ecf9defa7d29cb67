"""The `changes` command."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import groupby

from metadata_assets.catalog import changes as catalog_changes
from metadata_assets.catalog.changes import Change
from metadata_assets.catalog.differences import FieldChange
from metadata_assets.catalog.entities import identify
from metadata_assets.catalog.search import resolve, urns_ever
from metadata_assets.cli.asking import (
    current_catalog,
    filled_store,
    first,
    one_line,
    print_json,
    typed_name,
)
from metadata_assets.cli.terminal import say
from metadata_assets.common.errors import RecipeError
from metadata_assets.model.urns import PREFIX

FIELDS_SHOWN = 20
VALUE_WIDTH = 100

_UNITS = ("seconds", "minutes", "hours", "days", "weeks")
_DATASET_URN = re.compile(r"urn:li:dataset:\(urn:li:dataPlatform:([^,()]+),([^,()]+),\w+\)")
_FIELD_URN = re.compile(r"urn:li:schemaField:\(([^,()]+),([^,()]+)\)")
_AGE = re.compile(r"-?(\d+(?:\.\d+)?) ?([a-z]+)(?: ago)?")


def changes(name: str | None, since: str | None, limit: int, *, as_json: bool) -> None:
    start = parse_time(since, datetime.now(UTC)) if since else None
    store, name, urns = filled_store(), typed_name(name or ""), None
    if name.startswith(PREFIX):
        urns = [name]  # of any type, even one that the catalog does not list
    elif name:
        with current_catalog(store) as catalog:
            urns = urns_ever(catalog, resolve(catalog, name, even_removed=True))
    found, truncated = first(catalog_changes.changes(store, since=start, urns=urns), limit)
    if as_json:
        records = [vars(c) | {"fields": [field._asdict() for field in c.fields]} for c in found]
        print_json({"changes": records, "truncated": truncated})
        return
    for heading, group in groupby(found, _heading):
        say(heading, "bold")
        _show(list(group))
    if truncated:
        say("There are older changes. Raise --limit, or give a name.", "yellow")
    elif not found and urns == [name] and not since:
        say(one_line(f"The logs hold nothing about {name}. Look for it with `search`."))
    elif not found:
        say("No changes.")


def parse_time(text: str, now: datetime) -> datetime:
    try:
        if age := _AGE.fullmatch(text.strip().lower()):
            (unit,) = (unit for unit in _UNITS if unit.startswith(age[2]))
            return now - timedelta(**{unit: float(age[1])})
        moment = datetime.fromisoformat(text.strip().removesuffix(" UTC"))
    except (ValueError, OverflowError):
        raise RecipeError(
            f"--since: cannot read '{text}'. Give an age such as 30m, 2h or 7d, a date such as "
            "2025-01-31, or a time such as 2025-01-31T09:00+01:00."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _heading(change: Change) -> str:
    entity = identify(change.urn)
    caption = f"{entity.platform} {entity.type}".strip()
    when = f"{change.logged_at:%Y-%m-%d %H:%M:%S} UTC"
    return one_line(f"{when}  {entity.name} ({caption}), from {change.recipe}")


def _show(group: Sequence[Change]) -> None:
    for change in group:
        if change.action != "added":
            at = (
                f" ({change.changed_at:%Y-%m-%d %H:%M:%S} at the source)"
                if change.changed_at
                else ""
            )
            say(one_line(f"{change.aspect} {change.action}{at}"), indent=1)
            for field in change.fields[:FIELDS_SHOWN]:
                _show_field(field)
            if len(change.fields) > FIELDS_SHOWN:
                say(f"and {len(change.fields) - FIELDS_SHOWN:,} more: see --json", "dim", 2)
    if added := [change.aspect for change in reversed(group) if change.action == "added"]:
        say(one_line(f"added {', '.join(added)}"), "green", 1)


def _show_field(field: FieldChange) -> None:
    path = one_line(_short(field.path))
    before, after = (
        one_line(_short(json.dumps(value, ensure_ascii=False)), VALUE_WIDTH)
        for value in (field.before, field.after)
    )
    if field.action == "changed":
        say(f"~ {path}: {before} -> {after}", indent=2)
    elif field.action == "added":
        say(f"+ {path}: {after}", "green", 2)
    else:
        say(f"- {path}" if field.before is None else f"- {path}: {before}", "red", 2)


def _short(text: str) -> str:
    """With the URNs of tables and columns as `platform:name` and `platform:name.column`."""
    return _FIELD_URN.sub(r"\1.\2", _DATASET_URN.sub(r"\1:\2", text))
