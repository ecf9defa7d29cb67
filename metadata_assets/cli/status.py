"""The `status` command."""

from datetime import UTC, datetime

from metadata_assets.cli.summary import show_set_aside
from metadata_assets.cli.terminal import say
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.planning import poll
from metadata_assets.pipeline.status import recipe_status
from metadata_assets.sources.base import SnapshotStream
from metadata_assets.store.store import Store


def live_status(pipeline: Pipeline, *, dismiss: bool) -> bool:
    """With the recipe at hand, the source can be asked how far behind we are."""
    if pipeline.state.record() and not dismiss:
        pipeline.record()
        for stream in pipeline.streams.values():
            if not isinstance(stream, SnapshotStream):
                poll(pipeline, stream, {})
    recipe = pipeline.recipe
    return stored_status(pipeline.store, recipe.name, recipe.destination, dismiss=dismiss)


def stored_status(store: Store, name: str, destination: str | None, *, dismiss: bool) -> bool:
    if dismiss:
        say(f"Dismissed {store.state(name).dismiss():,} rows that were set aside.", indent=1)
    if (status := recipe_status(store, name, destination)) is None:
        say("Has not run yet.", indent=1)
        return True
    read = status.windows - status.unread_windows
    say(f"Source: {status.source}", indent=1)
    say(f"Log: {status.logged_rows:,} aspects, {read} of {status.windows} windows read", indent=1)
    if status.destination:
        say(f"Destination: {status.destination}, {status.unpublished_rows:,} to send", indent=1)
    for outcome in sorted(status.outcomes, key=lambda outcome: outcome.at):
        when = f"{datetime.fromtimestamp(outcome.at, UTC):%Y-%m-%d %H:%M:%S} UTC"
        style = "red" if outcome.failures_in_a_row else ""
        say(f"{when}  {outcome.step}: {outcome.summary}", style, 1)
    if status.dismissed:
        say(f"Dismissed, and no longer retried: {status.dismissed:,}", "yellow", 1)
    show_set_aside(status.set_aside, everything=True)
    return not (status.set_aside or status.failures)
