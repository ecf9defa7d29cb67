"""Opening the UI never begins a write to a remote destination. This sensor bridges the wait."""

import time

import dagster as dg
from dagster._core.definitions.run_request import InstigatorType
from dagster._core.remote_origin import RemoteInstigatorOrigin, RemoteRepositoryOrigin
from dagster._core.scheduler.instigation import (
    InstigatorState,
    InstigatorStatus,
    ScheduleInstigatorData,
    SensorInstigatorData,
)

from metadata_assets.defs.handle import RecipeHandle
from metadata_assets.defs.partitions import mirror_keys
from metadata_assets.defs.schedules import schedule_name
from metadata_assets.defs.sensors import sensor_name
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.planning import has_published, plan

INTERVAL_SECONDS = 30


def standby_sensor(handle: RecipeHandle) -> dg.SensorDefinition:
    @dg.sensor(
        name=handle.name("standby"),
        description="Prepares the partitions for a first run, and starts the recipe's sensor or "
        "schedule once it has had one. Never launches a run.",
        minimum_interval_seconds=INTERVAL_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def standby(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        pipeline = handle.pipeline()
        if pipeline.recipe.writes_remotely and has_published(pipeline):
            _start_automation(context, handle)
        problems = [] if pipeline.is_busy() else _prepare_keys(context.instance, handle, pipeline)
        return dg.SkipReason(" ".join(problems) or "The partitions are ready to materialize.")

    return standby


def _prepare_keys(
    instance: dg.DagsterInstance, handle: RecipeHandle, pipeline: Pipeline
) -> list[str]:
    problems = []
    for name, stream in pipeline.streams.items():
        if not instance.get_dynamic_partitions(handle.name(name)):
            planned = plan(pipeline, stream)
            if planned.result.error:
                problems.append(planned.result.error)
            else:
                mirror_keys(instance, handle, name, planned.keys)
    return problems


def _start_automation(context: dg.SensorEvaluationContext, handle: RecipeHandle) -> None:
    """Dagster has no public call for this outside GraphQL. A user's own choice stands."""
    if context.code_location_origin is None or context.repository_name is None:
        return
    repository = RemoteRepositoryOrigin(context.code_location_origin, context.repository_name)
    data: SensorInstigatorData | ScheduleInstigatorData
    if schedule := handle.recipe.schedule:
        name, kind = schedule_name(handle), InstigatorType.SCHEDULE
        data = ScheduleInstigatorData(schedule.cron, time.time())
    else:
        name, kind = sensor_name(handle), InstigatorType.SENSOR
        data = SensorInstigatorData(min_interval=handle.recipe.source.poll_interval_seconds)
    origin = RemoteInstigatorOrigin(repository, name)
    state = InstigatorState(origin, kind, InstigatorStatus.RUNNING, data)
    if not context.instance.get_instigator_state(state.instigator_origin_id, state.selector_id):
        context.instance.add_instigator_state(state)
