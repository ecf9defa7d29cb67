"""Breaking changes as lines for the terminal."""

from metadata_assets.cli.asking import one_line
from metadata_assets.cli.terminal import say
from metadata_assets.pipeline.breaking import BreakingChanges

SHOWN = 10


def show_breaking_changes(result: BreakingChanges, *, is_gate: bool = False) -> None:
    """A gate says everything, even that all is well. Otherwise this is part of a summary."""
    style, shown = ("red", None) if is_gate else ("yellow", SHOWN)
    for breakage in result.breakages[:shown]:
        say(one_line(f"Breaking change: {breakage}"), style, 1)
        for affected in breakage.affected[:shown]:
            columns = f": {', '.join(affected.columns)}" if affected.columns else ""
            owners = f", owned by {', '.join(affected.owners)}" if affected.owners else ""
            line = f"affects {affected.name} ({affected.caption}){columns}{owners}"
            say(one_line(line), indent=2)
        if not breakage.fully_traced or len(breakage.affected[:shown]) < len(breakage.affected):
            say("`lineage --downstream` lists all that it affects.", "dim", 2)
        elif not breakage.affected:
            say("Nothing in the catalog depends on it.", "dim", 2)
    if shown and len(result.breakages) > shown:
        say(f"and {len(result.breakages) - shown:,} more breaking changes", style, 1)
    if result.unchecked:
        say(f"The check for breaking changes did not finish: {result.unchecked}", style, 1)
    elif is_gate and not result.first_row:
        advice = "Point METADATA_ASSETS_HOME at the state of a real run."
        say(
            f"This recipe has never run, so there is nothing to compare with. {advice}", "yellow", 1
        )
    elif is_gate and result.passed:
        say("No breaking changes.", "green", 1)
