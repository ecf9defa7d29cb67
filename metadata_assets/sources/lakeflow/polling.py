"""Noticing changed definitions and finished updates in a workspace of any size."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

from metadata_assets.sources.lakeflow.config import LakeflowConfig
from metadata_assets.sources.lakeflow.settings import Json
from metadata_assets.sources.lakeflow.workspace import (
    FINAL_STATES,
    THREADS,
    RequestError,
    Workspace,
)

# Dagster ends a tick at 60 s. The last page begins within the budget, and takes at worst a token,
# a listing and three rounds of requests.
BUDGET_SECONDS = 15
TIMEOUT_SECONDS = 8
PAGE_SIZE = 3 * THREADS


class Seen(TypedDict, total=False):
    """What a run remembers of a listed pipeline. Of one that it does not read, only the name."""

    name: str
    is_read: bool
    last_ended: str  # an update's id
    last_modified: int
    settled_ms: int


def last_ended(listed: Json) -> str:
    updates = listed.get("latest_updates") or ()  # newest first
    return next((u["update_id"] for u in updates if u.get("state") in FINAL_STATES), "")


def find_change(config: LakeflowConfig, seen: dict[str, Seen], cursor: Json) -> str | None:
    """Only a request for each pipeline shows an edit, so a round may take several ticks."""
    workspace = Workspace(config, timeout_seconds=TIMEOUT_SECONDS, retries=0)
    deadline = time.monotonic() + BUDGET_SECONDS
    with ThreadPoolExecutor(THREADS) as pool:
        while True:
            try:
                page, token = workspace.pipelines_page(PAGE_SIZE, cursor.get("page_token"))
            except RequestError:
                cursor.clear()  # the token may have expired
                raise
            changes = pool.map(lambda listed: _change(workspace, config, listed, seen), page)
            change = next(filter(None, changes), None)
            found = cursor.get("found", 0) + _count_read(seen, (e["pipeline_id"] for e in page))
            if change or not token:
                cursor.clear()
                is_short = found < _count_read(seen, seen)
                return change or ("A pipeline is gone from the workspace." if is_short else None)
            cursor.update(page_token=token, found=found)
            if time.monotonic() >= deadline:
                return None


def _count_read(seen: dict[str, Seen], ids: Iterable[str]) -> int:
    return sum(seen.get(pipeline_id, {}).get("is_read", False) for pipeline_id in ids)


def _change(
    workspace: Workspace, config: LakeflowConfig, listed: Json, seen: dict[str, Seen]
) -> str | None:
    pipeline_id, name = listed["pipeline_id"], listed.get("name", "")
    known = seen.get(pipeline_id, {})
    if known.get("name") != name:
        matters = known.get("is_read") or config.path or config.pipeline_pattern.allows(name)
        return f"The pipeline {name} is new or renamed." if matters else None
    if not known.get("is_read"):
        return None
    if config.max_updates and known.get("last_ended") != last_ended(listed):
        return f"An update of {name} has ended."
    if "last_modified" in known:  # else it could not be read, and is retried with back-off
        try:
            live = workspace.pipeline(pipeline_id) or {}
        except RequestError:
            return f"{name} can no longer be read."
        if live.get("last_modified", 0) != known["last_modified"]:
            return f"The definition of {name} has changed."
    return None
