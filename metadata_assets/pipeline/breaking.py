"""The breaking-change check of a run or a dry run."""

from contextlib import nullcontext
from dataclasses import dataclass, field

from metadata_assets.catalog.breaking import Breakage, find_breakages, trace
from metadata_assets.catalog.nodes import open_catalog
from metadata_assets.model.urns import entity_type
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.rehearsal import Rehearsal
from metadata_assets.pipeline.removal import UNANNOUNCED, VANISHED
from metadata_assets.pipeline.steps import StepResult, explain
from metadata_assets.store.log import Log

STEP = "breaking changes"
CHECKED_UNTIL = "checked until"


@dataclass
class BreakingChanges(StepResult):
    breakages: list[Breakage] = field(default_factory=list)
    unchecked: str | None = None  # why the check could not be finished, which stops no delivery

    @property
    def passed(self) -> bool:
        return not (self.breakages or self.unchecked)


def check_new_rows(pipeline: Pipeline) -> BreakingChanges:
    """Check what has been logged since the last check, so that a failed run hides nothing."""
    log, vanished = pipeline.log(), _newly_vanished(pipeline)
    first_row = int(pipeline.state.notes(STEP).get(CHECKED_UNTIL, 0))
    result = _check(pipeline, log, first_row, vanished, is_logged=True)
    if not result.unchecked:
        pipeline.state.save_notes(STEP, {CHECKED_UNTIL: str(log.end_row)})
        pipeline.state.save_notes(VANISHED, dict.fromkeys(vanished, ""))
    return result


def would_break(pipeline: Pipeline, rehearsal: Rehearsal) -> BreakingChanges:
    scratch, first_row = rehearsal.pipeline, rehearsal.readings[0].first_row
    return _check(pipeline, scratch.log(), first_row, _newly_vanished(scratch), is_logged=False)


def _newly_vanished(pipeline: Pipeline) -> list[str]:
    """A deleted model breaks its readers even if the catalog keeps it, so the log cannot tell."""
    notes = pipeline.state.notes(VANISHED)
    return sorted(urn for urn, note in notes.items() if note == UNANNOUNCED)


def _check(
    pipeline: Pipeline, log: Log, first_row: int, vanished: list[str], *, is_logged: bool
) -> BreakingChanges:
    result = BreakingChanges(STEP, first_row=first_row)
    try:
        removed = [Breakage(urn, "removed") for urn in vanished if entity_type(urn) == "dataset"]
        result.breakages = [*removed, *find_breakages(log, first_row)]
        if result.breakages:
            with open_catalog(pipeline.store, pipeline.progress) as catalog:
                # The change may have taken away the very edges that lead to what it breaks.
                before = catalog.index.rewound(pipeline.recipe.name, log, first_row)
                with before if is_logged else nullcontext():
                    result.breakages = trace(catalog, result.breakages)
    except Exception as error:
        result.unchecked = pipeline.recipe.scrub(explain(error))
    return result
