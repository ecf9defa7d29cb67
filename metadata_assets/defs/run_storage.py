"""Keeps a recipe that syncs every minute from filling Dagster's storage."""

import shutil
from pathlib import Path

import dagster as dg
from dagster._core.storage.event_log import SqlEventLogStorage
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable

from metadata_assets.defs.handle import CATCH_UP_TAG, RECIPE_TAG, RecipeHandle
from metadata_assets.defs.partitions import RANGE_END_TAG, RANGE_START_TAG

RUNS_KEPT = 200
TRIM_IN_BATCHES_OF = 50


def trim_runs(instance: dg.DagsterInstance, handle: RecipeHandle) -> None:
    """Delete old catch-up runs, but none that a partition's status rests on."""
    ours = dg.RunsFilter(tags={RECIPE_TAG: handle.recipe.slug, CATCH_UP_TAG: "true"})
    count = instance.get_runs_count(ours)
    if count < RUNS_KEPT + TRIM_IN_BATCHES_OF:
        return
    keys = [
        key
        for stream in handle.recipe.source.streams()
        for key in instance.get_dynamic_partitions(handle.name(stream.name))
    ]
    if count < RUNS_KEPT + TRIM_IN_BATCHES_OF + len(keys):
        return
    ranges_seen = set()
    for age, run in enumerate(instance.get_runs(ours)):
        covered = run.job_name, run.tags.get(RANGE_START_TAG), run.tags.get(RANGE_END_TAG)
        holds_status = run.is_success and covered[2] in keys and covered not in ranges_seen
        if holds_status:
            ranges_seen.add(covered)
        elif age >= RUNS_KEPT:  # one that is unfinished at this age was killed
            _delete_run(instance, run.run_id)


def _delete_run(instance: dg.DagsterInstance, run_id: str) -> None:
    instance.delete_run(run_id)
    # Dagster keeps the results of a deleted run's checks for ever.
    if isinstance(events := instance.event_log_storage, SqlEventLogStorage):
        checks = AssetCheckExecutionsTable
        with events.index_connection() as connection:
            connection.execute(checks.delete().where(checks.c.run_id == run_id))
    # With SQLite storage, Dagster empties the run's own database but leaves the file.
    root = Path(instance.root_directory)
    for file in root.glob(f"history/runs/{run_id}.db*"):
        file.unlink(missing_ok=True)
    shutil.rmtree(root / "storage" / run_id, ignore_errors=True)
