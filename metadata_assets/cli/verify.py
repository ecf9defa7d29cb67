"""The `verify` command."""

from dataclasses import replace

from metadata_assets.cli.run import run
from metadata_assets.cli.summary import show_details, show_examples
from metadata_assets.cli.terminal import progress_bar, say
from metadata_assets.pipeline import verification
from metadata_assets.pipeline.pipeline import Pipeline


def verify(pipeline: Pipeline, *, repair: bool) -> bool:
    with progress_bar(pipeline.recipe.name) as progress:
        found = verification.verify(replace(pipeline, progress=progress), repair=repair)
    is_stopped = any(step.error for step in found.steps) or found.full_list is None
    headline = "Could not compare" if is_stopped else f"Compared {found.compared:,} aspects"
    say(f"{headline} with {pipeline.recipe.destination}", indent=1)
    for step in found.steps:
        step.by_entity_type.clear()
        show_details(step)
    for kind, examples in found.examples.items():
        counts = {key[1:]: count for key, count in found.counts.items() if key[0] == kind}
        total = sum(counts.values())
        say(f"{kind.capitalize()}: {total:,}", "yellow" if kind == "extra" else "red", 1)
        for (entity_type, aspect), count in sorted(counts.items()):
            say(f"{entity_type} {aspect}: {count:,}", indent=2)
        say("For example:", "dim", 2)
        show_examples(examples, total, indent=3)
    if found.counts:
        say(f"Full list: {found.full_list}", indent=1)

    if found.rows_to_repair and repair:
        return run(pipeline, publish_only=True) and found.completed
    _conclude(found)
    return found.matches


def _conclude(found: verification.Verification) -> None:
    waiting, dismissed = found.refused["waiting"], found.refused["dismissed"]
    if waiting:
        say(f"Set aside: {waiting:,} of these. `status` says why.", "red", 1)
    if len(found.rows_to_repair) > waiting + dismissed:
        say("Run `verify --repair` to send the missing and different aspects.", "red", 1)
    elif found.matches and not found.compared:
        say("The recipe selects nothing from the source, so this proves nothing.", "yellow", 1)
    elif found.matches:
        but = f", but for {dismissed:,} that you dismissed" if dismissed else ""
        say(f"The destination holds everything that the source does{but}.", "green", 1)
