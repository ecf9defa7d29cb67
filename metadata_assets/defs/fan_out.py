"""A stream's asset as a graph: a plan, a step for each window, and one step that commits them."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import dagster as dg

from metadata_assets.defs.assets import ReadConfig, dry_run, read_choices, stream_settings
from metadata_assets.defs.cancelling import cancellable
from metadata_assets.defs.handle import RecipeHandle
from metadata_assets.defs.io_manager import IO_MANAGER_KEY, Extraction
from metadata_assets.defs.presentation import log_findings
from metadata_assets.pipeline.fan_out import committing, share_out, stage
from metadata_assets.pipeline.pipeline import Progress
from metadata_assets.sources.base import Stream

NO_VALUES_KEY = "metadata_no_values"
PROGRESS_EVERY_SECONDS = 30


class NoValuesIOManager(dg.IOManager):
    """These steps share no folder. They meet in our state, and their outputs only order them."""

    def handle_output(self, context: dg.OutputContext, obj: None) -> None:
        pass

    def load_input(self, context: dg.InputContext) -> None:
        return None


def fanned_out_asset(handle: RecipeHandle, stream: Stream) -> dg.AssetsDefinition:
    prefix = handle.name(stream.name)

    @dg.op(name=f"{prefix}_plan", out=dg.DynamicOut(io_manager_key=NO_VALUES_KEY))
    def plan(context: dg.OpExecutionContext, config: ReadConfig) -> Iterator[Any]:
        if config.dry_run:
            return
        choices = read_choices(context, config)
        result = share_out(handle.pipeline(), stream, choices, context.run.run_id)
        # An error is left for the committer to meet again, which records it for the sensor.
        log_findings(context.log, result)
        for number, key in enumerate(result.windows):
            yield dg.DynamicOutput(None, mapping_key=str(number), metadata={"window": key})

    # The policy is for a process or pod that dies. Errors do not fail this step.
    @dg.op(
        name=f"{prefix}_stage",
        out=dg.Out(io_manager_key=NO_VALUES_KEY),
        retry_policy=dg.RetryPolicy(max_retries=2),
    )
    def stage_window(context: dg.OpExecutionContext, planned: Any) -> Any:
        pipeline = replace(handle.pipeline(), progress=_logged_progress(context.log))
        with cancellable(context.instance, context.run.run_id):
            number = int(context.get_mapping_key() or 0)
            result = stage(pipeline, stream, context.run.run_id, number)
        if result.error:
            context.log.warning(f"This window is left to the committer. {result.error}")
        context.add_output_metadata({"aspects staged": result.rows_read})

    @dg.op(name=f"{prefix}_commit", out=dg.Out(io_manager_key=IO_MANAGER_KEY, is_required=False))
    def commit(context: dg.OpExecutionContext, config: ReadConfig, staged: Any) -> Iterator[Any]:
        pipeline = handle.pipeline()
        choices = committing(pipeline, read_choices(context, config), context.run.run_id)
        if config.dry_run:
            yield dry_run(context, pipeline, choices)
        else:
            yield dg.Output(Extraction(handle, pipeline, stream.name, choices))

    @dg.config_mapping
    def for_both(config: ReadConfig) -> dict[str, Any]:
        return {op.name: {"config": config.model_dump()} for op in (plan, commit)}

    @dg.graph_asset(**stream_settings(handle, stream), config=for_both)
    def read() -> Any:
        return commit(plan().map(stage_window).collect())

    return read


def _logged_progress(log: dg.DagsterLogManager) -> Progress:
    """A run that holds no lock and logs nothing is soon taken for dead by its sensor."""
    log_at = time.monotonic() + PROGRESS_EVERY_SECONDS

    def progress(activity: str, done: int, total: int | None) -> None:
        nonlocal log_at
        if time.monotonic() > log_at:
            log.info(f"{activity}: {done:,} aspects so far")
            log_at = time.monotonic() + PROGRESS_EVERY_SECONDS

    return progress
