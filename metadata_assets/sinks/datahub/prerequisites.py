"""Rows that DataHub must have committed before it takes others, wherever they are in the log."""

from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.model.batch import is_among
from metadata_assets.model.log_view import LogView
from metadata_assets.sinks.base import Backlog

DEFINITION = "propertyDefinition"

_PROPERTY_PREFIX = "urn:li:structuredProperty:"
_TYPES = ("dataType", "entityType", "dataPlatform", "lifecycleStageType", "structuredProperty")
_PREREQUISITE = f"^urn:li:(?:{'|'.join(_TYPES)}):"


def is_prerequisite(batch: pa.RecordBatch) -> pa.BooleanArray:
    is_of_type = pc.match_substring_regex(batch["urn"], _PREREQUISITE)
    return pc.and_(is_of_type, pc.not_equal(batch["aspect"], "structuredProperties"))


def is_ordinary(batch: pa.RecordBatch) -> pa.BooleanArray:
    return pc.invert(is_prerequisite(batch))


def prerequisite_stages(backlog: Backlog) -> Iterator[pa.Table]:
    """Have each stage acknowledged before the next, and the last before any ordinary row.

    First what a property's definition refers to, then definitions, then what needs either.
    """
    if batches := list(backlog.batches(where=is_prerequisite)):
        rows = pa.Table.from_batches(batches)
        is_late = is_among(rows["aspect"], ["status", "structuredPropertySettings"])
        is_of_property = pc.starts_with(rows["urn"], _PROPERTY_PREFIX)
        stages = pc.if_else(is_late, 2, pc.if_else(is_of_property, 1, 0))
        yield from filter(len, (rows.filter(pc.equal(stages, stage)) for stage in range(3)))


def defined_in_log(log: LogView, properties: Collection[str]) -> set[str]:
    """Those of the structured properties that the log defines, for a sink that cannot ask."""
    found = log.latest((urn, DEFINITION) for urn in properties)
    return {urn for urn, _ in found}
