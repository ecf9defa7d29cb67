"""Which fields a new schema version added, removed or retyped, for the run's metadata."""

import json
from collections import defaultdict

import msgspec

from metadata_assets.common.report import Report
from metadata_assets.model.aspects import SchemaMetadata
from metadata_assets.model.field_paths import plain_path

TOPICS_SHOWN = 50
FIELDS_SHOWN = 30


class FieldChanges:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._topics = 0

    def record(self, topic_name: str, old_value: str, new_value: str) -> None:
        old, new = (msgspec.json.decode(v, type=SchemaMetadata) for v in (old_value, new_value))
        before, after = _types_by_name(old), _types_by_name(new)
        changes = {
            "added": [f"{name} ({kind})" for name, kind in after.items() if name not in before],
            "removed": [name for name in before if name not in after],
            "retyped": [
                f"{name} ({before[name]} to {kind})"
                for name, kind in after.items()
                if before.get(name, kind) != kind
            ],
        }
        self._report.count("schemas changed")
        for verb, names in changes.items():
            self._report.count(f"fields {verb}", len(names))
        self._topics += 1
        if self._topics <= TOPICS_SHOWN:
            version = f"version {new.version}" if new.hash else "schema deleted"
            parts = [f"{verb} {_listed(names)}" for verb, names in changes.items() if names]
            self._report.note(topic_name, f"{version}: {'; '.join(parts) or 'the same fields'}")


def _types_by_name(schema: SchemaMetadata) -> dict[str, str]:
    """A path holds the types along it, so a retyped field is found by its plain name."""
    types = defaultdict(list)
    for field in schema.fields:
        name = plain_path(field.field_path)
        name = f"key.{name}".rstrip(".") if field.is_part_of_key else name or "value"
        kind = json.loads(field.json_props or "{}").get("logicalType") or field.native_data_type
        types[name].append(f"optional {kind}" if field.nullable else str(kind))
    return {name: " | ".join(kinds) for name, kinds in types.items()}


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - FIELDS_SHOWN:,} more" if len(names) > FIELDS_SHOWN else ""
    return ", ".join(names[:FIELDS_SHOWN]) + more
