"""Telling a recipe's live runs from those whose process was killed, which stay "started"."""

import time

import dagster as dg

from metadata_assets.defs.handle import RECIPE_TAG
from metadata_assets.pipeline.pipeline import Pipeline

# A run that holds no lock keeps the next one back for this long.
LAUNCH_GRACE_SECONDS = 120
# Longer, because a step may be waiting for a pod or a worker.
ABANDONED_AFTER_SECONDS = 900

_IN_PROGRESS = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
_UNFINISHED = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED, *_IN_PROGRESS]


def is_running(instance: dg.DagsterInstance, pipeline: Pipeline) -> bool:
    return pipeline.is_busy() or any(
        record.dagster_run.status == dg.DagsterRunStatus.QUEUED
        or _silent_seconds(instance, record) < LAUNCH_GRACE_SECONDS
        for record in _runs(instance, pipeline, _UNFINISHED)
    )


def fail_abandoned_runs(instance: dg.DagsterInstance, pipeline: Pipeline) -> None:
    """Each takes up a place in Dagster's queue, so a few would stop every recipe for good."""
    for record in _runs(instance, pipeline, [*_IN_PROGRESS, dg.DagsterRunStatus.CANCELING]):
        if _silent_seconds(instance, record) > ABANDONED_AFTER_SECONDS and not pipeline.is_busy():
            message = "This run's process has gone. Nothing is lost: the next run goes on."
            instance.report_run_failed(record.dagster_run, message)


def _runs(
    instance: dg.DagsterInstance, pipeline: Pipeline, statuses: list[dg.DagsterRunStatus]
) -> list[dg.RunRecord]:
    ours = dg.RunsFilter(tags={RECIPE_TAG: pipeline.recipe.slug}, statuses=statuses)
    return list(instance.get_run_records(ours, limit=10))


def _silent_seconds(instance: dg.DagsterInstance, record: dg.RunRecord) -> float:
    """Workers that stage windows hold no lock, but they log their progress."""
    run_id = record.dagster_run.run_id
    events = instance.get_records_for_run(run_id, limit=1, ascending=False).records
    signs = [record.update_timestamp.timestamp(), *(event.timestamp for event in events)]
    return time.time() - max(signs)
