"""Telling whether a dbt command is still at work in a local `target` folder.

dbt writes the manifest, then a summary of the graph if it will run anything, then the results,
and last the catalog. Each file names the invocation that wrote it.
"""

import re
import time
from pathlib import Path

MAX_COMMAND_SECONDS = 2 * 3600  # `dbt ls` and a killed command never write results
MAX_SECONDS_BEFORE_SUMMARY = 30

_END_BYTES = 16_384
_INVOCATION = re.compile(rb'"invocation_id":\s*"([^"]+)"')
_IS_FOR_DOCS = re.compile(rb'"which":\s*"generate"')
_OUTPUTS = ("run_results.json", "sources.json", "catalog.json")


def is_mid_command(manifest: Path, last_read_at: float) -> bool:
    """False while an earlier command's output is unread, since this one may overwrite it."""
    folder, age = manifest.parent, time.time() - _written_at(manifest)
    summary = _ends(folder / "graph_summary.json")
    invocation = _INVOCATION.search(_ends(manifest))
    if not (summary and invocation) or age > MAX_COMMAND_SECONDS:
        return False
    results, freshness, catalog = (_ends(folder / name) for name in _OUTPUTS)
    if invocation[1] in freshness or invocation[1] in catalog:
        return False
    if invocation[1] in results:
        return bool(_IS_FOR_DOCS.search(results))
    has_begun = invocation[1] in summary or age < MAX_SECONDS_BEFORE_SUMMARY
    return has_begun and all(_written_at(folder / name) <= last_read_at for name in _OUTPUTS)


def _ends(path: Path) -> bytes:
    """The start of an artifact holds its metadata, and the end its command's arguments."""
    try:
        with path.open("rb") as file:
            start = file.read(_END_BYTES)
            file.seek(max(len(start), path.stat().st_size - _END_BYTES))
            return start + file.read()
    except OSError:
        return b""


def _written_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0
