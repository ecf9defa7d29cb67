"""Errors that a user can act on. Their text names the place, the cause and the next step."""

from collections.abc import Iterator
from contextlib import contextmanager


class IngestError(Exception):
    """Stops a run, and is shown without a traceback."""


class RecipeError(IngestError):
    """A mistake in a recipe or on the command line."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the import of an optional dependency."""
    try:
        yield
    except ImportError as error:
        raise IngestError(
            f"{error.name} is not installed. From a checkout of metadata-assets, "
            f"run: pip install '.[{extra}]'"
        ) from None
