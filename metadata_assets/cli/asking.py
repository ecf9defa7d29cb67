"""What `search`, `lineage` and `changes` share."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import islice
from typing import TypeVar

from metadata_assets.catalog.nodes import Catalog, open_catalog
from metadata_assets.cli.terminal import printable, progress_bar
from metadata_assets.common.errors import RecipeError
from metadata_assets.store.store import Store

T = TypeVar("T")


def filled_store() -> Store:
    store = Store()
    if not store.recipe_names():
        raise RecipeError(
            f"The catalog in {store.folder} is empty. Run a recipe first, "
            "or point METADATA_ASSETS_HOME at the state of one that has run."
        )
    return store


@contextmanager
def current_catalog(store: Store) -> Iterator[Catalog]:
    """Others wait while it is open, so print after the block: a pager can hold up printing."""
    with ExitStack() as stack:
        with progress_bar("Catalog") as progress:
            catalog = stack.enter_context(open_catalog(store, progress))
        yield catalog


def first(results: Iterable[T], limit: int) -> tuple[list[T], bool]:
    """Up to `limit` results, and whether there are more."""
    taken = list(islice(results, limit + 1))
    return taken[:limit], len(taken) > limit


def typed_name(name: str) -> str:
    """Without the spaces that pasting adds, or bytes that the locale could not decode."""
    return name.strip().encode(errors="replace").decode()


def one_line(text: str, width: int | None = None) -> str:
    text = printable(" ".join(text.split()))
    return text if width is None or len(text) <= width else f"{text[: width - 1]}…"


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, default=datetime.isoformat))
