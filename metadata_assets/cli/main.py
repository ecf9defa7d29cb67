"""The command's arguments. Each command imports what it needs, to keep start-up short."""

import atexit
import gc
import sys
from enum import StrEnum
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated

import typer

from metadata_assets.cli.interrupts import exit_soon_after_interrupt, say_interrupted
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
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Limit = Annotated[int, typer.Option(min=1, max=1_000_000, help="The most results to print.")]
NAME_HELP = "A name such as orders or shop.dbo.orders, or a URN."


class LineageFormat(StrEnum):
    TREE = "tree"
    MERMAID = "mermaid"
    DOT = "dot"
    JSON = "json"


@app.command()
def dev(
    recipes: Annotated[
        Path | None, typer.Argument(help="A recipe file or folder. Default: the examples.")
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")] = 3000,
    graph: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="Show only these in the lineage graph, such as 'snowflake:sales.*' or '+orders+'.",
        ),
    ] = None,
    graph_limit: Annotated[
        int | None, typer.Option(help="The most assets in the lineage graph. Default: 300.")
    ] = None,
) -> None:
    """Start the Dagster UI and the sensors."""
    from metadata_assets.cli.dev import dev

    dev(recipes, port, graph or [], graph_limit)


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
    fail_on_breaking: Annotated[
        bool,
        typer.Option(
            "--fail-on-breaking",
            help="With --dry-run: exit 1 if a column would be dropped or retyped, "
            "or a dataset removed.",
        ),
    ] = False,
) -> None:
    """Catch up with each source now, and publish what changed."""
    from metadata_assets.cli import run
    from metadata_assets.cli.recipes import for_each_recipe

    if dry_run:
        rehearse = partial(
            run.dry_run, resend=resend, source_moved=source_moved, fail_on_breaking=fail_on_breaking
        )
        raise typer.Exit(for_each_recipe(recipes, rehearse))
    if fail_on_breaking:
        raise RecipeError("--fail-on-breaking needs --dry-run: a real run publishes, and warns.")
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
        if not Path(recipe).exists():
            known = f"These have run: {', '.join(names)}" if names else "None has run yet"
            raise RecipeError(f"{recipe} is neither a file nor a recipe's name. {known}.")
        raise typer.Exit(for_each_recipe([Path(recipe)], partial(live_status, dismiss=dismiss)))
    if not names:
        say(f"No recipe has run yet. State is kept in {store.folder}.")
    code = EXIT_OK
    for name in [recipe] if recipe else names:
        say(name, "bold")
        if not stored_status(store, name, None, dismiss=dismiss):
            code = EXIT_UNDELIVERED
    raise typer.Exit(code)


lakeflow = typer.Typer(help="Deploy Lakeflow Connect definitions.", no_args_is_help=True)
app.add_typer(lakeflow, name="lakeflow")


@lakeflow.command()
def plan(recipe: Annotated[Path, typer.Argument(help="A lakeflow recipe.")]) -> None:
    """Show how the recipe's files differ from the live pipelines."""
    from metadata_assets.cli.lakeflow import plan
    from metadata_assets.cli.recipes import for_each_recipe

    raise typer.Exit(for_each_recipe([recipe], plan))


@lakeflow.command()
def apply(
    recipe: Annotated[Path, typer.Argument(help="A lakeflow recipe.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
) -> None:
    """Create or update the pipelines, after showing the plan. Nothing is deleted."""
    from metadata_assets.cli.lakeflow import apply
    from metadata_assets.cli.recipes import for_each_recipe

    raise typer.Exit(for_each_recipe([recipe], partial(apply, confirmed=yes)))


@app.command()
def search(
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="Words that must all occur.")],
    limit: Limit = 20,
    as_json: Json = False,
) -> None:
    """Find tables, models and dashboards by name, description, column, tag or owner."""
    from metadata_assets.cli.search import search

    search(" ".join(text), limit, as_json=as_json)


@app.command()
def lineage(
    name: Annotated[str, typer.Argument(help=NAME_HELP)],
    column: Annotated[str | None, typer.Option(help="Follow only this column.")] = None,
    upstream: Annotated[bool, typer.Option("--upstream", help="Only what it is made of.")] = False,
    downstream: Annotated[bool, typer.Option("--downstream", help="Only what uses it.")] = False,
    depth: Annotated[int | None, typer.Option(min=1, help="The most steps to follow.")] = None,
    limit: Limit = 500,
    style: Annotated[
        LineageFormat, typer.Option("--format", case_sensitive=False, help="How to print it.")
    ] = LineageFormat.TREE,
    as_json: Json = False,
) -> None:
    """Show what a table, model, dashboard or column is made of, and what uses it."""
    from metadata_assets.cli.lineage import lineage

    lineage(
        name,
        column,
        upstream=upstream or not downstream,
        downstream=downstream or not upstream,
        depth=depth,
        limit=limit,
        style="json" if as_json else style,
    )


@app.command()
def changes(
    name: Annotated[str | None, typer.Argument(help=f"{NAME_HELP} Default: everything.")] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="An age such as 2h or 7d, or an ISO date or time."),
    ] = None,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Show what changed and when, field by field, newest first."""
    from metadata_assets.cli.changes import changes

    changes(name, since, limit, as_json=as_json)


def _trim_overheads() -> None:
    """Together these save a sixth of a small run's time."""
    gc.set_threshold(100_000, 20, 20)  # imports create many objects and no garbage
    atexit.register(gc.freeze)  # nor is there any point in collecting on the way out


def main() -> None:
    _trim_overheads()
    if isinstance(sys.stdout, TextIOWrapper):  # a name may not fit the locale, as under cron
        sys.stdout.reconfigure(errors="backslashreplace")
    exit_soon_after_interrupt()
    try:
        app(prog_name="metadata-assets")
    except SystemExit as stop:
        if stop.code == EXIT_INTERRUPTED:
            say_interrupted()
        raise
    except Exception as error:
        from metadata_assets.pipeline.steps import explain

        complain(explain(error))
        sys.exit(EXIT_USAGE if isinstance(error, RecipeError) else EXIT_UNDELIVERED)
