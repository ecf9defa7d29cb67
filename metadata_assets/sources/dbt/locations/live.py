"""Telling whether a dbt command is still at work in a local `target` folder.

dbt Core writes the manifest, then a summary of the graph if it will run anything, then the results,
and last the catalog. Fusion writes the results first, and then the manifest and any catalog. Each
file names the invocation that wrote it.
"""

import re
import time
from pathlib import Path

MAX_COMMAND_SECONDS = 2 * 3600  # `dbt ls` and a killed command never write results
MAX_SECONDS_BETWEEN_FILES = 30
MAX_FUSION_WRAP_UP_SECONDS = 600

_END_BYTES = 16_384
_INVOCATION = re.compile(rb'"invocation_id":\s*"([^"]+)"')
_IS_FOR_DOCS = re.compile(rb'"which":\s*"generate"')
_IS_FROM_FUSION = re.compile(rb'"dbt_version":\s*"[2-9]')
_OUTPUTS = ("run_results.json", "sources.json", "catalog.json")


def is_mid_command(manifest: Path, last_read_at: float) -> bool:
    start = _ends(manifest)
    if not (invocation := _INVOCATION.search(start)):
        return False
    if _IS_FROM_FUSION.search(start):
        return _is_fusion_at_work(manifest, invocation[1])
    return _is_core_at_work(manifest, invocation[1], last_read_at)


def _is_core_at_work(manifest: Path, invocation: bytes, last_read_at: float) -> bool:
    """False while an earlier command's output is unread, since this one may overwrite it."""
    folder, age = manifest.parent, _age(manifest)
    summary = _ends(folder / "graph_summary.json")
    if not summary or age > MAX_COMMAND_SECONDS:
        return False
    results, freshness, catalog = (_ends(folder / name) for name in _OUTPUTS)
    if invocation in freshness or invocation in catalog:
        return False
    if invocation in results:
        return bool(_IS_FOR_DOCS.search(results))
    has_begun = invocation in summary or age < MAX_SECONDS_BETWEEN_FILES
    return has_begun and all(_written_at(folder / name) <= last_read_at for name in _OUTPUTS)


def _is_fusion_at_work(manifest: Path, invocation: bytes) -> bool:
    results, catalog = (manifest.with_name(name) for name in ("run_results.json", "catalog.json"))
    if _written_at(results) > _written_at(manifest) and invocation not in _ends(results):
        return _age(results) < MAX_FUSION_WRAP_UP_SECONDS
    may_write_catalog = catalog.exists() and invocation not in _ends(catalog)
    return may_write_catalog and _age(manifest) < MAX_SECONDS_BETWEEN_FILES


def _ends(path: Path) -> bytes:
    """The start of an artifact holds its metadata, and the end its command's arguments."""
    try:
        with path.open("rb") as file:
            start = file.read(_END_BYTES)
            file.seek(max(len(start), path.stat().st_size - _END_BYTES))
            return start + file.read()
    except OSError:
        return b""


def _age(path: Path) -> float:
    return time.time() - _written_at(path)


def _written_at(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0
