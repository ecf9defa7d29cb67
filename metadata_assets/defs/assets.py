"""A recipe's assets: one for each stream of its source, and one that publishes them."""

import json
from collections.abc import Iterator
from typing import Any, TypedDict

import dagster as dg
from pydantic import Field, ValidationError

from metadata_assets.common.options import AllowDeny
from metadata_assets.defs.breaking import (
    breaking_check_result,
    breaking_check_spec,
    breaking_metadata,
)
from metadata_assets.defs.cancelling import cancellable
from metadata_assets.defs.handle import CATCH_UP_TAG, HINT_TAG, PATIENT_TAG, RecipeHandle
from metadata_assets.defs.io_manager import IO_MANAGER_KEY, RECIPE_METADATA_KEY, Extraction
from metadata_assets.defs.partitions import partitions
from metadata_assets.defs.presentation import log_findings, plain, step_metadata, table
from metadata_assets.defs.run_storage import trim_runs
from metadata_assets.pipeline.breaking import check_new_rows, would_break
from metadata_assets.pipeline.extraction import ReadChoices
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.publishing import LOCAL_CATALOG, publish
from metadata_assets.pipeline.rehearsal import rehearse
from metadata_assets.pipeline.status import Status, delivery
from metadata_assets.sources.base import Stream

PUBLISHED = "published"
DELIVERY_CHECK = "all_delivered"


class ReadConfig(dg.Config):
    dry_run: bool = Field(False, description="Show what would be sent, and write nothing.")
    allow_urns: list[str] = Field(
        [".*"], description="Read only URNs that match, this once. Nothing is removed."
    )
    deny_urns: list[str] = Field([], description="Leave out URNs that match, this once.")


class PublishConfig(dg.Config):
    resend: bool = Field(False, description="Send everything in the log again.")


def stream_asset(handle: RecipeHandle, stream: Stream) -> dg.AssetsDefinition:
    @dg.asset(
        **stream_settings(handle, stream), io_manager_key=IO_MANAGER_KEY, output_required=False
    )
    def read(context: dg.AssetExecutionContext, config: ReadConfig) -> Iterator[Any]:
        step = context.op_execution_context
        choices = read_choices(step, config)
        if config.dry_run:
            yield dry_run(step, handle.pipeline(), choices)
        else:
            yield dg.Output(Extraction(handle, handle.pipeline(), stream.name, choices))

    return read


class StreamSettings(TypedDict):
    """What a stream's asset is given, whether it is one step or a graph."""

    key: dg.AssetKey
    description: str
    group_name: str
    kinds: set[str]
    metadata: dict[str, Any]
    partitions_def: dg.PartitionsDefinition[str]
    backfill_policy: dg.BackfillPolicy


def stream_settings(handle: RecipeHandle, stream: Stream) -> StreamSettings:
    recipe = handle.recipe
    return {
        "key": handle.key(stream.name),
        "description": f"{stream.description}\n\nSource: {plain(recipe.identity)}",
        "group_name": recipe.slug,
        "kinds": {recipe.source.kind, "parquet"},
        "metadata": {RECIPE_METADATA_KEY: recipe.name},
        "partitions_def": partitions(handle, stream.name),
        "backfill_policy": dg.BackfillPolicy.single_run(),
    }


def read_choices(context: dg.OpExecutionContext, config: ReadConfig) -> ReadChoices:
    tags = context.run.tags
    return ReadChoices(
        keys=None if CATCH_UP_TAG in tags else context.partition_keys,
        urn_pattern=_urn_pattern(config),
        hint=json.loads(tags.get(HINT_TAG, "null")),
        patient=PATIENT_TAG in tags,
    )


def publishing_asset(handle: RecipeHandle) -> dg.AssetsDefinition:
    recipe, key = handle.recipe, handle.key(PUBLISHED)
    check = dg.AssetCheckSpec(
        DELIVERY_CHECK, asset=key, description="Everything was read, and everything has arrived."
    )

    @dg.asset(
        key=key,
        deps=[handle.key(stream.name) for stream in recipe.source.streams()],
        description=f"The log, delivered to {plain(recipe.destination or LOCAL_CATALOG)}",
        group_name=recipe.slug,
        kinds={recipe.sink.kind} if recipe.sink else None,
        check_specs=[check, breaking_check_spec(key)],
    )
    def deliver(context: dg.AssetExecutionContext, config: PublishConfig) -> Iterator[Any]:
        pipeline, patient = handle.pipeline(), PATIENT_TAG in context.run.tags
        with cancellable(context.instance, context.run.run_id):
            result = publish(pipeline, resend=config.resend, patient=patient)
        handle.on_result(result)
        log_findings(context.log, result)
        trim_runs(context.instance, handle)
        if result.error:
            raise dg.Failure(result.error, allow_retries=False)
        breaking = check_new_rows(pipeline)
        handle.on_result(breaking)
        status = delivery(pipeline)
        metadata = step_metadata(result, "sent") if recipe.sink else {}
        yield dg.MaterializeResult(
            metadata=metadata | {"aspects in the log": status.logged_rows},
            check_results=[_delivery_result(status), breaking_check_result(breaking)],
        )

    return deliver


def broken_recipe_asset(slug: str, problem: str) -> dg.AssetsDefinition:
    @dg.asset(
        key=[slug, "broken_recipe"],
        description=f"{plain(problem)}\n\nFix the recipe, then reload the definitions.",
        group_name="broken_recipes",
    )
    def fail() -> None:
        raise dg.Failure(problem, allow_retries=False)

    return fail


def _urn_pattern(config: ReadConfig) -> AllowDeny | None:
    try:
        pattern = AllowDeny(allow=config.allow_urns, deny=config.deny_urns)
    except ValidationError as error:
        raise dg.Failure(error.errors()[0]["msg"], allow_retries=False) from None
    return None if pattern.allows_everything else pattern


def dry_run(
    context: dg.OpExecutionContext, pipeline: Pipeline, choices: ReadChoices
) -> dg.AssetObservation:
    with rehearse(pipeline, choices) as rehearsal:
        results = [*rehearsal.readings, rehearsal.would_send]
        breaking = would_break(pipeline, rehearsal)
    for result in results:
        log_findings(context.log, result)
        if result.error:
            raise dg.Failure(result.error, allow_retries=False)
    metadata = step_metadata(rehearsal.would_send, "that would be sent")
    metadata["aspects that would be logged"] = sum(result.rows for result in rehearsal.readings)
    metadata |= breaking_metadata(breaking)
    return dg.AssetObservation(context.asset_key, "Dry run", metadata=metadata)


def _delivery_result(status: Status) -> dg.AssetCheckResult:
    metadata: dict[str, Any] = {"set aside": len(status.set_aside)}
    if status.set_aside:
        rows = [(row.urn or row.locator, row.aspect, row.reason) for row in status.set_aside]
        metadata["reasons"] = table(["Record", "Aspect", "Reason"], rows)
    if status.failures:
        rows_of_failures = [(outcome.step, outcome.summary) for outcome in status.failures]
        metadata["failures"] = table(["Step", "Cause"], rows_of_failures)
    return dg.AssetCheckResult(
        check_name=DELIVERY_CHECK,
        passed=not (status.set_aside or status.failures),
        metadata=metadata,
    )
