"""The command's arguments. Each command imports what it needs, to keep start-up short."""

import atexit
import gc
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from metadata_assets.cli.terminal import (
    EXIT_INTERRUPTED,
    EXIT_OK,
    EXIT_UNDELIVERED,
    EXIT_USAGE,
    complain,
    say,
)
from metadata_assets.common.errors import RecipeError

app = typer.Typer(
    help="Metadata ingestion for DataHub and OpenMetadata, as Dagster assets.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Recipes = Annotated[list[Path], typer.Argument(metavar="RECIPE...", help="Files or folders.")]


@app.command()
def dev(
    recipes: Annotated[
        Path | None, typer.Argument(help="A recipe file or folder. Default: the examples.")
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")] = 3000,
) -> None:
    """Start the Dagster UI and the sensors."""
    from metadata_assets.cli.dev import dev

    dev(recipes, port)


@app.command()
def run(
    recipes: Recipes,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be sent, and write nothing.")
    ] = False,
    resend: Annotated[
        bool, typer.Option("--resend", help="Refill a wiped destination from the log.")
    ] = False,
    source_moved: Annotated[
        bool, typer.Option("--source-moved", help="The same source has a new address.")
    ] = False,
) -> None:
    """Catch up with each source now, and publish what changed."""
    from metadata_assets.cli import run
    from metadata_assets.cli.recipes import for_each_recipe

    if dry_run:
        raise typer.Exit(for_each_recipe(recipes, partial(run.dry_run, resend=resend)))
    command = partial(run.run, resend=resend, source_moved=source_moved)
    raise typer.Exit(for_each_recipe(recipes, command))


@app.command()
def check(recipes: Recipes) -> None:
    """Validate each recipe, and try its connections and permissions."""
    from metadata_assets.cli.check import check
    from metadata_assets.cli.recipes import for_each_recipe

    raise typer.Exit(for_each_recipe(recipes, check))


@app.command()
def verify(
    recipe: Annotated[Path, typer.Argument(help="A recipe file.")],
    repair: Annotated[
        bool, typer.Option("--repair", help="Send the missing and different aspects.")
    ] = False,
) -> None:
    """Compare the source with the destination, aspect by aspect."""
    from metadata_assets.cli.recipes import for_each_recipe
    from metadata_assets.cli.verify import verify

    raise typer.Exit(for_each_recipe([recipe], partial(verify, repair=repair)))


@app.command()
def status(
    recipe: Annotated[
        str | None, typer.Argument(help="A recipe's file or name. Default: all that have run.")
    ] = None,
    dismiss: Annotated[
        bool, typer.Option("--dismiss", help="Stop retrying what was set aside.")
    ] = False,
) -> None:
    """Show progress, lag, and what was set aside and why."""
    from metadata_assets.cli.recipes import for_each_recipe
    from metadata_assets.cli.status import live_status, stored_status
    from metadata_assets.store.store import Store

    store = Store()
    names = store.recipe_names()
    if recipe and recipe not in names:
        raise typer.Exit(for_each_recipe([Path(recipe)], partial(live_status, dismiss=dismiss)))
    if not names:
        say(f"No recipe has run yet. State is kept in {store.folder}.")
    code = EXIT_OK
    for name in [recipe] if recipe else names:
        say(name, "bold")
        if not stored_status(store, name, None, dismiss=dismiss):
            code = EXIT_UNDELIVERED
    raise typer.Exit(code)


def _trim_overheads() -> None:
    """Together these save a sixth of a small run's time."""
    gc.set_threshold(100_000, 20, 20)  # imports create many objects and no garbage
    atexit.register(gc.freeze)  # nor is there any point in collecting on the way out


def main() -> None:
    _trim_overheads()
    try:
        app(prog_name="metadata-assets")
    except SystemExit as stop:
        if stop.code == EXIT_INTERRUPTED:
            complain("Interrupted. Nothing is lost: run again to go on.")
        raise
    except Exception as error:
        from metadata_assets.pipeline.steps import explain

        complain(explain(error))
        sys.exit(EXIT_USAGE if isinstance(error, RecipeError) else EXIT_UNDELIVERED)
