"""From stored aspects to batches. JSON is checked, and parsed only where it must be mended."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from metadata_assets.common.report import Report
from metadata_assets.model import half_pairs
from metadata_assets.model.batch import make_batch
from metadata_assets.sources.base import Chunk, Reading, Unread, Unreadable
from metadata_assets.sources.datahub.config import DataHubSourceConfig

# URN, aspect name, value, system metadata, microseconds since 1970 and, for history, a version.
# A plain sequence, since a million rows pass through as the driver made them.
Row = Sequence[Any]

REMOVED = '{"removed":true}'


class _AnyObject(msgspec.Struct, gc=False):
    """Decoding this checks the syntax of a JSON object, and builds nothing."""


class _Field(msgspec.Struct, rename="camel"):
    field_path: str | None = None


_check_syntax = msgspec.json.Decoder(_AnyObject).decode


def to_chunks(rows: Sequence[Row], config: DataHubSourceConfig, report: Report) -> Reading:
    """The rows that cannot be read, then one chunk of the others if there are any."""
    readable = []
    for row in rows:
        try:
            _check(row[2] or "")
        except (msgspec.DecodeError, RecursionError) as error:
            version = f" version {row[5]}" if len(row) > 5 else ""
            locator = f"{row[1]}{version} of {row[0]}"
            reason = f"The stored value is not a JSON object ({error}). Mend it at the source."
            if config.commit_with_parse_errors:
                report.warn("Skipped as unreadable (commit_with_parse_errors)", locator)
                yield Unread([row[0]])
            else:
                yield Unreadable(locator, reason, row[0], row[1])
        else:
            readable.append(row)
    if readable:
        yield Chunk(_to_batch(readable, config, report))


def _check(value: str) -> None:
    try:
        _check_syntax(value)
    except msgspec.DecodeError:  # only now, since looking for them in every row would be slow
        _check_syntax(half_pairs.hide(value.encode()))


def _to_batch(rows: Sequence[Row], config: DataHubSourceConfig, report: Report) -> pa.RecordBatch:
    urns, aspects, values, system_metadata, times = list(zip(*rows, strict=False))[:5]
    if config.drop_duplicate_schema_fields:
        values = tuple(
            _without_duplicate_fields(value, report) if aspect == "schemaMetadata" else value
            for aspect, value in zip(aspects, values, strict=True)
        )
    has_history = config.include_all_versions
    return make_batch(
        urns,
        aspects,
        values,
        system_metadata=system_metadata if config.preserve_system_metadata else None,
        versions=[row[5] if len(row) > 5 else 0 for row in rows] if has_history else None,
        changed_at_ms=None if None in times else (np.array(times) // 1000).tolist(),
    )


def _without_duplicate_fields(value: str, report: Report) -> str:
    try:
        schema = msgspec.json.decode(half_pairs.hide(value.encode()), type=dict[str, msgspec.Raw])
        fields = msgspec.json.decode(schema.get("fields", b"[]"), type=list[msgspec.Raw])
        by_path: dict[str | None, msgspec.Raw] = {}
        for field in fields:
            by_path.setdefault(msgspec.json.decode(field, type=_Field).field_path, field)
    except msgspec.ValidationError:  # not a schema at all, which the destination will say
        return value
    if len(by_path) == len(fields):
        return value
    report.count("duplicate schema fields dropped", len(fields) - len(by_path))
    mended = msgspec.json.encode({**schema, "fields": list(by_path.values())})
    return half_pairs.show(mended).decode()
