"""The `dev` command."""

import os
import signal
import socket
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from metadata_assets.catalog.selection import choose_selection
from metadata_assets.cli.terminal import complain, say
from metadata_assets.common.errors import RecipeError
from metadata_assets.defs.instance import WORKSPACE, dagster_home, open_instance
from metadata_assets.examples.install import install_examples
from metadata_assets.recipes.loading import BrokenRecipe, load_recipes
from metadata_assets.store.home import HOME_VARIABLE, RECIPES_VARIABLE
from metadata_assets.store.store import Store

HOST = "127.0.0.1"
GRAPH_PAGE = "/locations/catalog/asset-groups/catalog"


def dev(recipes: Path | None, port: int, graph: Sequence[str], graph_limit: int | None) -> NoReturn:
    selection = choose_selection(graph, graph_limit)
    store = Store()
    recipes = recipes or install_examples(store.folder / "examples")
    loaded = load_recipes([recipes])
    problems = [recipe.problem for recipe in loaded if isinstance(recipe, BrokenRecipe)]
    if len(problems) == len(loaded):
        raise RecipeError("\n".join(problems))
    for problem in problems:
        complain(problem)
    with socket.socket() as probe:
        if probe.connect_ex((HOST, port)) == 0:
            raise RecipeError(f"Port {port} is in use. Choose another with --port.")
    open_instance().dispose()

    say(f"Recipes: {recipes}")
    say(f"Open http://{HOST}:{port} in a few seconds. Ctrl-C stops it.", "bold")
    say(f"The lineage graph fills in after the first runs: http://{HOST}:{port}{GRAPH_PAGE}")
    environment = {
        **os.environ,
        **selection.as_environment(),
        HOME_VARIABLE: str(store.folder),
        RECIPES_VARIABLE: str(recipes.absolute()),
        "DAGSTER_HOME": str(dagster_home()),
        "DAGSTER_DISABLE_TELEMETRY": "1",
    }
    command = [
        *(sys.executable, "-W", "ignore:Function `dev_command`", "-m", "dagster", "dev"),
        *("--workspace", str(WORKSPACE), "--host", HOST, "--port", str(port)),
        # Below this level, Dagster warns that a checkout's dagster.yaml is unused. We copy it.
        *("--log-level", "error"),
    ]
    sys.stdout.flush()
    # A script's background job starts with this ignored, and Dagster would then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, command, environment)
