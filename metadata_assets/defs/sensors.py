"""The sensor that keeps a recipe current."""

import json
import time
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import dagster as dg

from metadata_assets.defs.assets import PUBLISHED
from metadata_assets.defs.handle import (
    CATCH_UP_TAG,
    HINT_TAG,
    PATIENT_TAG,
    REASON_TAG,
    RECIPE_TAG,
    RecipeHandle,
)
from metadata_assets.defs.jobs import job_name
from metadata_assets.defs.liveness import fail_abandoned_runs, is_running
from metadata_assets.defs.partitions import catch_up_tags, mirror_keys
from metadata_assets.defs.run_storage import trim_runs
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.planning import POLL_PREFIX, Need, find_need, plan
from metadata_assets.pipeline.windows import load_windows
from metadata_assets.store.records import back_off_seconds

MAX_REASON_CHARACTERS = 200


def sensor_name(handle: RecipeHandle) -> str:
    return handle.name("sensor")


def recipe_sensor(handle: RecipeHandle, jobs: Sequence[Any], *, on: bool) -> dg.SensorDefinition:
    @dg.sensor(
        name=sensor_name(handle),
        description="Launches a run when the source has something new, or a retry is due.",
        jobs=jobs,
        minimum_interval_seconds=handle.recipe.source.poll_interval_seconds,
        default_status=dg.DefaultSensorStatus["RUNNING" if on else "STOPPED"],
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        pipeline = handle.pipeline()
        fail_abandoned_runs(context.instance, pipeline)
        if is_running(context.instance, pipeline):
            return dg.SkipReason("A run of this recipe is under way.")
        if reason := _backing_off(context.instance, pipeline):
            return dg.SkipReason(reason)
        cursors = json.loads(context.cursor or "{}")
        need = find_need(pipeline, cursors)
        context.update_cursor(json.dumps(cursors))
        if not (need.stream or need.publishing):
            need = _first_showing(context.instance, handle, pipeline) or need
        if not (need.stream or need.publishing):
            return dg.SkipReason(need.reason)
        trim_runs(context.instance, handle)  # runs that fail never get as far as doing so
        return _request(context.instance, handle, pipeline, need)

    return sensor


def _backing_off(instance: dg.DagsterInstance, pipeline: Pipeline) -> str | None:
    """A run that cannot load the recipe or open the state leaves no outcome to back off from."""
    outcomes = pipeline.state.outcomes().values()
    last_step = max((o.at for o in outcomes if not o.step.startswith(POLL_PREFIX)), default=0)

    def failed_to_begin(record: dg.RunRecord) -> bool:
        began = record.start_time or record.end_time or 0
        return record.dagster_run.is_failure_or_canceled and began > last_step

    ours = dg.RunsFilter(tags={RECIPE_TAG: pipeline.recipe.slug})
    failed = list(takewhile(failed_to_begin, instance.get_run_records(ours, limit=10)))
    if failed and (failed[0].end_time or 0) + back_off_seconds(len(failed)) > time.time():
        run_id = failed[0].dagster_run.run_id
        return f"Waiting to retry: run {run_id} failed before it began its work. See its error."
    return None


def _first_showing(
    instance: dg.DagsterInstance, handle: RecipeHandle, pipeline: Pipeline
) -> Need | None:
    """Our state can be older than the Dagster instance, as under plain `dagster dev`."""
    if instance.get_runs_count(dg.RunsFilter(tags={RECIPE_TAG: handle.recipe.slug})):
        return None
    if instance.get_latest_materialization_event(handle.key(PUBLISHED)):
        return None
    for name, stream in pipeline.streams.items():
        mirror_keys(instance, handle, name, [w.key for w in load_windows(pipeline, stream)])
    first_stream = next(iter(pipeline.streams.values()))
    return Need("This Dagster instance has no run of the recipe.", first_stream)


def _request(
    instance: dg.DagsterInstance, handle: RecipeHandle, pipeline: Pipeline, need: Need
) -> dg.RunRequest | dg.SkipReason:
    tags = {
        CATCH_UP_TAG: "true",
        PATIENT_TAG: "true",
        REASON_TAG: need.reason[:MAX_REASON_CHARACTERS],
    }
    if need.stream is None:
        return dg.RunRequest(job_name=job_name(handle, None), tags=tags)
    planned = plan(pipeline, need.stream)
    covered = None if planned.result.error else catch_up_tags(instance, handle, planned)
    if covered is None:
        return dg.SkipReason(planned.result.error or "There is nothing to read yet.")
    hint = {HINT_TAG: json.dumps(need.hint)} if need.hint else {}
    return dg.RunRequest(job_name=job_name(handle, need.stream.name), tags=tags | covered | hint)
