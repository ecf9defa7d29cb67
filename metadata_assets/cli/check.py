"""The `check` command."""

from metadata_assets.cli.summary import show_details
from metadata_assets.cli.terminal import say
from metadata_assets.pipeline import checking
from metadata_assets.pipeline.pipeline import Pipeline


def check(pipeline: Pipeline) -> bool:
    results = checking.check(pipeline)
    for result in results:
        verdict, style = ("failed", "red") if result.failed else ("ok", "green")
        say(f"{result.step}: {verdict}", style, 1)
        show_details(result)
    if pipeline.recipe.sink is None:
        say("No sink: aspects stay in the local catalog.", indent=1)
    return not any(result.failed for result in results)
