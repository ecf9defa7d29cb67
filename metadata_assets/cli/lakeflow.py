"""The `lakeflow plan` and `lakeflow apply` commands."""

import typer

from metadata_assets.cli.summary import show_details
from metadata_assets.cli.terminal import say
from metadata_assets.common.errors import RecipeError
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.steps import guarded
from metadata_assets.recipes.secrets import Scrubber
from metadata_assets.sources.lakeflow.deploying import Change, Deployer
from metadata_assets.sources.lakeflow.source import LakeflowSource

_STYLES = {"+": "green", "-": "red", "~": "yellow"}


def plan(pipeline: Pipeline) -> bool:
    return _show_plan(pipeline) is not None


def apply(pipeline: Pipeline, *, confirmed: bool) -> bool:
    planned = _show_plan(pipeline)
    if planned is None:
        say("Nothing was applied.", "red", 1)
        return False
    deployer, changes = planned
    if not any(change.differences for change in changes):
        return True
    if not (confirmed or _confirm()):
        say("Nothing was applied. Answer y, or pass --yes.", indent=1)
        return False
    for line in deployer.apply(changes):
        say(pipeline.recipe.scrub(line), "green", 1)
    return True


def _show_plan(pipeline: Pipeline) -> tuple[Deployer, list[Change]] | None:
    """None if any part of the plan cannot be applied."""
    recipe = pipeline.recipe
    if not isinstance(recipe.source, LakeflowSource):
        raise RecipeError(f"{recipe.path}: source.type: this command needs a `lakeflow` source.")
    config = recipe.source.config
    if not (config.path and config.workspace_url):
        raise RecipeError(
            f"{recipe.path}: source.config: this command needs both `path` and `workspace_url`."
        )
    changes: list[Change] = []
    with guarded(pipeline, "plan") as result:
        deployer = Deployer(config, result.report)
        changes = deployer.plan()
    for change in changes:
        _show(change, recipe.scrub)
    show_details(result)
    if result.failed or any(change.refusals for change in changes):
        return None
    created = sum(change.pipeline_id is None for change in changes)
    unchanged = sum(not change.differences for change in changes)
    updated = len(changes) - created - unchanged
    say(f"{created:,} to create, {updated:,} to update, {unchanged:,} unchanged.", indent=1)
    return deployer, changes


def _show(change: Change, scrub: Scrubber) -> None:
    action = "update" if change.pipeline_id else "create"
    verdict = "refused" if change.refusals else action if change.differences else "no changes"
    say(scrub(f"{change.name}: {verdict}"), indent=1)
    for line in change.differences:
        say(scrub(line), _STYLES[line[0]], 2)
    for refusal in change.refusals:
        say(scrub(f"Refused: {refusal}"), "red", 2)


def _confirm() -> bool:
    try:
        return typer.confirm("Apply these changes?")
    except typer.Abort:  # no terminal, or Ctrl-C
        return False
