"""The `run` command."""

from dataclasses import replace

from metadata_assets.cli.breaking import show_breaking_changes
from metadata_assets.cli.indexing import index_ahead
from metadata_assets.cli.interrupts import when_interrupted
from metadata_assets.cli.summary import (
    show_details,
    show_examples,
    show_reading,
    show_sending,
    show_set_aside,
)
from metadata_assets.cli.terminal import progress_bar, say
from metadata_assets.pipeline.breaking import BreakingChanges, would_break
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.rehearsal import rehearse
from metadata_assets.pipeline.status import delivery


def run(
    pipeline: Pipeline,
    *,
    resend: bool = False,
    source_moved: bool = False,
    publish_only: bool = False,
) -> bool:
    from metadata_assets.defs.cancelling import close_runs
    from metadata_assets.defs.catch_up import catch_up
    from metadata_assets.defs.instance import dagster_home, open_instance
    from metadata_assets.defs.quick_commits import quick_commits

    if source_moved:
        pipeline.accept_moved_source()
    pipeline.record()
    launched: list[str] = []
    with (
        progress_bar(pipeline.recipe.name) as progress,
        quick_commits(dagster_home()),
        open_instance() as instance,
        when_interrupted(lambda: close_runs(instance, launched)),
    ):
        watched = replace(pipeline, progress=progress)
        results = catch_up(
            instance, watched, resend=resend, publish_only=publish_only, on_launch=launched.append
        )
    for result in results:
        if isinstance(result, BreakingChanges):
            show_breaking_changes(result)
        elif result.step in pipeline.streams:
            show_reading(result)
        elif result.step == pipeline.recipe.destination:
            show_sending(result)
        else:
            show_details(result)

    set_aside = delivery(pipeline).set_aside
    show_set_aside(set_aside)
    if set_aside:
        advice = "The next run retries them; `status` lists them, and `status --dismiss` gives up."
        say(f"{len(set_aside):,} not delivered. {advice}", "red", 1)
    elif any(result.failed for result in results):
        say("Not everything was delivered. Nothing is lost: run again to go on.", "red", 1)
    else:
        say("All delivered." if pipeline.recipe.sink else "All in the local catalog.", "green", 1)
    index_ahead(sum(result.rows for result in results if result.step in pipeline.streams))
    return not (set_aside or any(result.failed for result in results))


def dry_run(
    pipeline: Pipeline, *, resend: bool, source_moved: bool, fail_on_breaking: bool
) -> bool:
    with (
        progress_bar(pipeline.recipe.name) as progress,
        rehearse(
            replace(pipeline, progress=progress), resend=resend, source_moved=source_moved
        ) as rehearsal,
    ):
        unreadable = [
            row for row in delivery(rehearsal.pipeline).set_aside if row.step in pipeline.streams
        ]
        breaking = would_break(pipeline, rehearsal)
    for result in rehearsal.readings:
        show_reading(result, "would log")
    would_send = rehearsal.would_send
    if pipeline.recipe.sink:
        show_sending(would_send, "would send")
        examples = [f"{aspect} of {urn}" for urn, aspect, _ in would_send.preview]
        show_examples(examples, would_send.rows, indent=2)
    show_set_aside(unreadable)
    show_breaking_changes(breaking, is_gate=fail_on_breaking)
    say("Dry run: nothing was written.", indent=1)
    if fail_on_breaking and not breaking.passed:
        return False
    return not (unreadable or any(step.failed for step in (*rehearsal.readings, would_send)))
