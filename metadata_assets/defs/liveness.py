"""Telling a recipe's live runs from those whose process was killed, which stay "started"."""

import time

import dagster as dg

from metadata_assets.defs.assets import PUBLISHED
from metadata_assets.defs.handle import RECIPE_TAG
from metadata_assets.pipeline.pipeline import Pipeline, is_busy
from metadata_assets.recipes.recipe import slug
from metadata_assets.store import tables

# A run that holds no lock keeps the next one back for this long.
LAUNCH_GRACE_SECONDS = 120
# Longer, because a step may be waiting for a pod or a worker.
ABANDONED_AFTER_SECONDS = 900

_IN_PROGRESS = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
_UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED, *_IN_PROGRESS]


def is_running(instance: dg.DagsterInstance, pipeline: Pipeline) -> bool:
    ours = dg.RunsFilter(tags={RECIPE_TAG: pipeline.recipe.slug}, statuses=_UNFINISHED)
    return pipeline.is_busy() or any(
        record.dagster_run.status == dg.DagsterRunStatus.QUEUED
        or _silent_seconds(instance, record) < LAUNCH_GRACE_SECONDS
        for record in instance.get_run_records(ours, limit=10)
    )


def fail_abandoned_runs(instance: dg.DagsterInstance, pipeline: Pipeline) -> None:
    """Each takes up a place in Dagster's queue, so a few would stop every recipe for good."""
    begun = dg.RunsFilter(statuses=[*_IN_PROGRESS, dg.DagsterRunStatus.CANCELING])
    for record in instance.get_run_records(begun):
        names = _recipes_of(record.dagster_run, pipeline)
        if (
            pipeline.recipe.name in names
            and _silent_seconds(instance, record) > ABANDONED_AFTER_SECONDS
            and not any(is_busy(pipeline.store, name) for name in names)
        ):
            message = "This run's process has gone. Nothing is lost: the next run goes on."
            instance.report_run_failed(record.dagster_run, message)


def _recipes_of(run: dg.DagsterRun, pipeline: Pipeline) -> set[str]:
    """Empty if the run has any other asset, since no lock tells whether that one is at work."""
    recipe, store = pipeline.recipe, pipeline.store
    if RECIPE_TAG in run.tags:
        return {recipe.name} if run.tags[RECIPE_TAG] == recipe.slug else set()
    # The Materialize button launches Dagster's own job, which has none of our tags.
    owners = {dg.AssetKey([recipe.slug, stream]): recipe.name for stream in pipeline.streams}
    for name in store.recipe_names():
        streams = {window["stream"] for window in store.state(name).select(tables.windows)}
        owners |= {dg.AssetKey([slug(name), asset]): name for asset in (*streams, PUBLISHED)}
    selected = set(run.asset_selection or ())
    return {owners[key] for key in selected} if selected <= owners.keys() else set()


def _silent_seconds(instance: dg.DagsterInstance, record: dg.RunRecord) -> float:
    """Workers that stage windows hold no lock, but they log their progress."""
    run_id = record.dagster_run.run_id
    events = instance.get_records_for_run(run_id, limit=1, ascending=False).records
    signs = [record.update_timestamp.timestamp(), *(event.timestamp for event in events)]
    return time.time() - max(signs)
