"""Running a recipe on its `schedule`."""

import dagster as dg

from metadata_assets.defs.catch_up import catch_up
from metadata_assets.defs.handle import CATCH_UP_TAG, RECIPE_TAG, RecipeHandle
from metadata_assets.defs.liveness import fail_abandoned_runs, is_running
from metadata_assets.recipes.layout import Schedule


def schedule_name(handle: RecipeHandle) -> str:
    return handle.name("schedule")


def recipe_schedule(handle: RecipeHandle, when: Schedule, *, on: bool) -> dg.ScheduleDefinition:
    @dg.schedule(
        name=schedule_name(handle),
        description="Catches up with the source and publishes.",
        job=_catch_up_job(handle),
        cron_schedule=when.cron,
        execution_timezone=when.timezone,
        default_status=dg.DefaultScheduleStatus["RUNNING" if on else "STOPPED"],
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        pipeline = handle.pipeline()
        fail_abandoned_runs(context.instance, pipeline)
        if is_running(context.instance, pipeline):
            return dg.SkipReason("A run of this recipe is under way.")
        return dg.RunRequest(tags={CATCH_UP_TAG: "true"})

    return schedule


def _catch_up_job(handle: RecipeHandle) -> dg.JobDefinition:
    """A schedule targets one job, and a recipe can need a run for each of its streams."""

    @dg.op(name=handle.name("catch_up"))
    def run_streams(context: dg.OpExecutionContext) -> None:
        results = catch_up(context.instance, handle.pipeline())
        if errors := [result.error for result in results if result.error]:
            raise dg.Failure("\n".join(errors), allow_retries=False)

    @dg.job(
        name=handle.name("scheduled_job"),
        description="Starts a run for each stream that has something to read.",
        executor_def=dg.in_process_executor,
        tags={RECIPE_TAG: handle.recipe.slug},
    )
    def job() -> None:
        run_streams()

    return job
