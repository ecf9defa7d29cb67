"""How far a recipe has come, from the state alone."""

from dataclasses import dataclass

from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.store import tables
from metadata_assets.store.records import Outcome, SetAside
from metadata_assets.store.store import Store


@dataclass(frozen=True)
class Status:
    recipe: str
    source: str
    destination: str | None
    logged_rows: int
    unpublished_rows: int
    windows: int
    unread_windows: int
    set_aside: list[SetAside]
    dismissed: int
    outcomes: list[Outcome]

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.failures_in_a_row]


def recipe_status(store: Store, name: str, destination: str | None = None) -> Status | None:
    """`destination` defaults to the one in the recipe when it last ran."""
    state = store.state(name)
    if (record := state.record()) is None:
        return None
    destination = destination or record.destination
    cursors = state.cursors()
    published = cursors[destination].next_row if destination in cursors else 0
    former_destinations = cursors.keys() - {destination}
    windows = state.select(tables.windows)
    set_aside = [row for row in state.set_aside() if row.step not in former_destinations]
    return Status(
        recipe=name,
        source=record.identity,
        destination=destination,
        logged_rows=record.end_row,
        unpublished_rows=record.end_row - published if destination else 0,
        windows=len(windows),
        unread_windows=sum(window["due"] for window in windows),
        set_aside=[row for row in set_aside if row.status == "waiting"],
        dismissed=sum(row.status == "dismissed" for row in set_aside),
        outcomes=[o for o in state.outcomes().values() if o.step not in former_destinations],
    )


def delivery(pipeline: Pipeline) -> Status:
    pipeline.record()
    status = recipe_status(pipeline.store, pipeline.recipe.name, pipeline.recipe.destination)
    assert status
    return status
