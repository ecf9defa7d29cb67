"""Dagster's partition keys, which mirror the windows in our state."""

from collections.abc import Sequence

import dagster as dg

from metadata_assets.defs.handle import CATCH_UP_TAG, RecipeHandle
from metadata_assets.pipeline.planning import Plan

RANGE_START_TAG = "dagster/asset_partition_range_start"
RANGE_END_TAG = "dagster/asset_partition_range_end"


def partitions(handle: RecipeHandle, stream: str) -> dg.DynamicPartitionsDefinition:
    return dg.DynamicPartitionsDefinition(name=handle.name(stream))


def mirror_keys(
    instance: dg.DagsterInstance, handle: RecipeHandle, stream: str, keys: Sequence[str]
) -> list[str]:
    """Make Dagster's keys these, and return them in Dagster's order."""
    name = handle.name(stream)
    known = instance.get_dynamic_partitions(name)
    for key in set(known) - set(keys):
        instance.delete_dynamic_partition(name, key)
    if new := [key for key in keys if key not in known]:
        instance.add_dynamic_partitions(name, new)
    return [*(key for key in known if key in keys), *new]


def catch_up_tags(
    instance: dg.DagsterInstance, handle: RecipeHandle, plan: Plan
) -> dict[str, str] | None:
    """The tags of one run over every due window, or None if the stream has no windows."""
    keys = mirror_keys(instance, handle, plan.result.step, plan.keys)
    if not keys:
        return None
    covered = [key for key in keys if key in plan.due_keys] or keys[-1:]
    return {RANGE_START_TAG: covered[0], RANGE_END_TAG: covered[-1], CATCH_UP_TAG: "true"}
