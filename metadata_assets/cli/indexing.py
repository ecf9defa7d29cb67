"""Sparing a person the wait for the catalog's index after a large ingest."""

from metadata_assets.catalog.background import start_indexing
from metadata_assets.cli.terminal import err, say

ROWS_WORTH_A_PROCESS = 50_000  # about a second of waiting


def index_ahead(new_rows: int) -> None:
    """Only at a terminal: a script or a container expects no process to be left behind."""
    if new_rows >= ROWS_WORTH_A_PROCESS and err.is_terminal:
        start_indexing()
        say("Indexing for `search` and `lineage` goes on in the background.", "dim", 1)
