"""Which stored aspects to copy, given the filters and what was copied before."""

from collections.abc import Collection, Sequence
from itertools import compress
from typing import Protocol

import pyarrow as pa

from metadata_assets.model.aspects import is_removal
from metadata_assets.sources.base import ReadContext
from metadata_assets.sources.datahub.config import DataHubSourceConfig
from metadata_assets.sources.datahub.filters import AspectFilter
from metadata_assets.sources.datahub.rows import REMOVED, Row


class Entities(Protocol):
    def soft_deleted(self, urns: Collection[str]) -> set[str]: ...

    def keys_of(self, urns: Collection[str]) -> list[tuple[str, str]]:
        """The URN and name of each of their aspects."""


def rows_to_copy(
    rows: Sequence[Row], entities: Entities, config: DataHubSourceConfig, context: ReadContext
) -> tuple[Sequence[Row], list[Row]]:
    """The rows that the recipe selects, and the statuses to forward although it does not."""
    aspect_filter = AspectFilter(config)
    urns = pa.array([row[0] for row in rows], pa.string())
    aspects = pa.array([row[1] for row in rows], pa.string())
    allowed = aspect_filter.allows(urns, aspects, context.report)
    if config.include_soft_deleted_entities and not allowed.false_count:
        return rows, []

    flags = allowed.to_pylist()
    if not config.include_soft_deleted_entities:
        deleted = entities.soft_deleted({row[0] for row in compress(rows, flags)})
        flags = [flag and row[0] not in deleted for row, flag in zip(rows, flags, strict=True)]
        label = "left out as soft-deleted (include_soft_deleted_entities copies it)"
        context.report.count(label, allowed.true_count - sum(flags))
    statuses = [r for r, flag in zip(rows, flags, strict=True) if not flag and r[1] == "status"]
    forwarded = _removals_of_copies(statuses, entities, context)
    if "status" in config.exclude_aspects:
        forwarded += _revivals(statuses, config, context)
    return list(compress(rows, flags)), forwarded


def _removals_of_copies(
    statuses: Sequence[Row], entities: Entities, context: ReadContext
) -> list[Row]:
    removals = {row[0]: row for row in statuses if is_removal(row[2])}
    copied = {urn for urn, _ in context.log.change_times(entities.keys_of(removals))}
    return [(urn, "status", REMOVED, *removals[urn][3:]) for urn in sorted(copied)]


def _revivals(
    statuses: Sequence[Row], config: DataHubSourceConfig, context: ReadContext
) -> list[Row]:
    """Undo the removals that were forwarded earlier."""
    live = [r for r in statuses if not is_removal(r[2]) and config.urn_pattern.allows(r[0])]
    logged = context.log.latest((row[0], "status") for row in live)
    return [row for row in live if is_removal(logged.get((row[0], "status")))]
