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
    say(f"Compared {found.compared:,} aspects with {pipeline.recipe.destination}", indent=1)
    for step in found.steps:
        step.by_entity_type.clear()
        show_details(step)
    for kind, examples in found.examples.items():
        counts = {key[1:]: count for key, count in found.counts.items() if key[0] == kind}
        total = sum(counts.values())
        say(f"{kind.capitalize()}: {total:,}", "yellow" if kind == "extra" else "red", 1)
        for (entity_type, aspect), count in sorted(counts.items()):
            say(f"{entity_type} {aspect}: {count:,}", indent=2)
        show_examples(examples, total, indent=3)
    if found.counts:
        say(f"Full list: {found.full_list}", indent=1)

    if found.rows_to_repair and repair:
        return run(pipeline, publish_only=True) and found.completed
    if found.rows_to_repair:
        say("Run `verify --repair` to send the missing and different aspects.", "red", 1)
    elif found.matches:
        say("The destination holds everything that the source does.", "green", 1)
    return found.matches
