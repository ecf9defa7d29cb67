"""Bringing a recipe up to date in this process, as Dagster runs that show in the UI."""

from collections.abc import Callable
from uuid import uuid4

import dagster as dg

from metadata_assets.defs.assets import PUBLISHED
from metadata_assets.defs.handle import CATCH_UP_TAG, RecipeHandle
from metadata_assets.defs.jobs import job_name
from metadata_assets.defs.partitions import catch_up_tags
from metadata_assets.defs.recipe_defs import runnable_definitions
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.planning import plan
from metadata_assets.pipeline.steps import StepResult

_INTERRUPTS = ("DagsterExecutionInterruptedError", "KeyboardInterrupt")


def catch_up(
    instance: dg.DagsterInstance,
    pipeline: Pipeline,
    *,
    resend: bool = False,
    publish_only: bool = False,
    on_launch: Callable[[str], None] = lambda _run_id: None,
) -> list[StepResult]:
    """Read and publish each stream in turn, and stop at the first that cannot be finished."""
    results: list[StepResult] = []
    handle = RecipeHandle(pipeline.recipe, pipeline, results.append)
    definitions = runnable_definitions(handle)

    def has_published() -> bool:
        return any(result.step not in pipeline.streams for result in results)

    def run(stream: str | None, tags: dict[str, str]) -> None:
        publishing = {"config": {"resend": resend and not has_published()}}
        run_config = {
            "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
            "ops": {handle.key(PUBLISHED).to_python_identifier(): publishing},
        }
        on_launch(run_id := str(uuid4()))
        outcome = definitions.resolve_job_def(job_name(handle, stream)).execute_in_process(
            run_config, instance=instance, raise_on_error=False, run_id=run_id, tags=tags
        )
        if not outcome.success and not any(result.error for result in results):
            results.append(StepResult("Dagster", error=_why(outcome, pipeline)))

    for stream in () if publish_only else pipeline.streams.values():
        pipeline.progress(f"Planning {stream.name}", 0, None)
        planned = plan(pipeline, stream)
        if planned.result.error or planned.result.report.warnings:
            results.append(planned.result)
        if not planned.result.error and planned.needs_run:
            run(stream.name, catch_up_tags(instance, handle, planned) or {})
        if any(result.error for result in results):
            break
    # What the log holds can be delivered even when the source is down or has nothing new.
    if not has_published() and not any(result.step == "Dagster" for result in results):
        run(None, {CATCH_UP_TAG: "true"})
    return results


def _why(outcome: dg.ExecuteInProcessResult, pipeline: Pipeline) -> str:
    errors = [event.step_failure_data.error for event in outcome.get_step_failure_events()]
    errors += [event.job_failure_data.error for event in outcome.all_events if event.is_job_failure]
    for error in errors:
        while error and error.cause:
            error = error.cause
        if error and error.cls_name not in _INTERRUPTS:
            return pipeline.recipe.scrub(f"The run failed: {error.message.strip()}")
    raise KeyboardInterrupt
