"""Starting an update, and following it to its end."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import UnreachableError
from metadata_assets.common.report import Report
from metadata_assets.sources.lakeflow.config import LakeflowConfig
from metadata_assets.sources.lakeflow.definition import DAYS, RefreshWindow
from metadata_assets.sources.lakeflow.files import read_definitions
from metadata_assets.sources.lakeflow.locating import Listing
from metadata_assets.sources.lakeflow.runs import events_of, timestamp
from metadata_assets.sources.lakeflow.settings import Json
from metadata_assets.sources.lakeflow.workspace import (
    FINAL_STATES,
    MAX_MESSAGE_CHARACTERS,
    RequestError,
    Workspace,
)

POLL_SECONDS = 10
MAX_FAILED_POLLS = 30  # in a row; an update outlives a restart of the control plane


@dataclass(frozen=True)
class Outcome:
    pipeline_id: str
    update_id: str
    state: str
    url: str


def refresh(
    config: LakeflowConfig,
    name: str,
    tell: Callable[[str], None],
    *,
    full_refresh: bool = False,
    tables: Sequence[str] = (),
) -> Outcome:
    """Raises unless the update completes or, in a continuous pipeline, is running."""
    workspace = Workspace(config)
    live = _find(workspace, config, name)
    pipeline_id, spec = live["pipeline_id"], live["spec"]
    if full_refresh and (window := spec["ingestion_definition"].get("full_refresh_window")):
        require_open(RefreshWindow.model_validate(window), datetime.now(UTC))

    if update_id := _active_update(live):
        if full_refresh or tables or not _refreshes_all(workspace.update(pipeline_id, update_id)):
            raise IngestError(
                f"{name} is busy with another kind of update. Run again when that has ended: "
                f"{workspace.link(pipeline_id, update_id)}"
            )
        tell("An update is already under way. Following that one.")
    else:
        selection = "full_refresh_selection" if full_refresh else "refresh_selection"
        request: Json = {selection: list(tables)} if tables else {"full_refresh": full_refresh}
        update_id = workspace.start_update(pipeline_id, request | {"cause": "API_CALL"})
    url = workspace.link(pipeline_id, update_id)
    tell(f"Update: {url}")

    ends = FINAL_STATES | ({"RUNNING"} if spec.get("continuous") else set())
    update = _follow(workspace, pipeline_id, update_id, ends, tell)
    if update["state"] in ("FAILED", "CANCELED"):
        cause = _last_error(workspace, pipeline_id, update)
        raise IngestError(f"The update of {name} ended as {update['state']}{cause}. See {url}")
    return Outcome(pipeline_id, update_id, update["state"], url)


def require_open(window: RefreshWindow, now: datetime) -> None:
    """The window is the hour that begins at `start_hour`."""
    zone, days = _zone(window.time_zone_id), window.days_of_week or DAYS
    # In UTC and by quarters, as clocks change and some zones are off the hour.
    quarter = now.astimezone(UTC).replace(minute=now.minute // 15 * 15, second=0, microsecond=0)
    moments = ((quarter + timedelta(minutes=15 * n)).astimezone(zone) for n in range(15 * 96))
    for index, moment in enumerate(moments):
        if moment.hour == window.start_hour and DAYS[moment.weekday()] in days:
            if index == 0:
                return
            raise IngestError(
                "The pipeline's full_refresh_window is closed, so nothing was started. It next "
                f"opens on {moment:%A %Y-%m-%d at %H:%M} {window.time_zone_id}, for an hour."
            )
    raise IngestError("full_refresh_window.days_of_week names no known day. Correct it.")


def _zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        try:
            offset = name.removeprefix("UTC").removeprefix("GMT")
            return datetime.strptime(offset, "%z").tzinfo or UTC
        except ValueError:
            raise IngestError(
                f"full_refresh_window.time_zone_id: {name} is unknown, so nothing was started. "
                "Use a name such as Europe/Paris, or an offset such as +01:00."
            ) from None


def _find(workspace: Workspace, config: LakeflowConfig, name: str) -> Json:
    files = read_definitions(config, Report(), workspace.user_name()) if config.path else None
    listing = Listing(workspace.pipelines(), files.name_prefix if files else "")
    declaration = next((d for d in files.pipelines if d.name == name), None) if files else None
    listed = listing.declared(declaration) if declaration else listing.find(name, name)
    live = workspace.pipeline(listed["pipeline_id"]) if listed else None
    if not live or "ingestion_definition" not in live.get("spec", {}):
        raise IngestError(
            f"{workspace.url} has no ingestion pipeline called {name}. "
            "Check the name, or deploy it with `metadata-assets lakeflow apply`."
        )
    return live


def _active_update(live: Json) -> str | None:
    updates = live.get("latest_updates") or ()
    return next((u["update_id"] for u in updates if u.get("state") not in FINAL_STATES), None)


def _refreshes_all(update: Json) -> bool:
    narrowing = ("validate_only", "refresh_selection", "full_refresh_selection")
    return not any(update.get(key) for key in narrowing)


def _follow(
    workspace: Workspace,
    pipeline_id: str,
    update_id: str,
    ends: frozenset[str],
    tell: Callable[[str], None],
) -> Json:
    state, failures = None, 0
    while True:
        try:
            update, failures = workspace.update(pipeline_id, update_id), 0
        except (RequestError, UnreachableError) as error:
            failures += 1
            if failures >= MAX_FAILED_POLLS or getattr(error, "status", 500) < 500:
                raise IngestError(f"{error} The update itself goes on in Databricks.") from None
        else:
            if update.get("state") != state:
                tell(f"The update is {(state := update.get('state'))}.")
            if state in ends:
                return update
        time.sleep(POLL_SECONDS)


def _last_error(workspace: Workspace, pipeline_id: str, update: Json) -> str:
    condition = f"level='ERROR' AND timestamp >= '{timestamp(int(update['creation_time']))}'"
    try:
        event = next(events_of(workspace, pipeline_id, update["update_id"], condition), {})
    except IngestError:  # the update's own failure is the news
        return ""
    exceptions = event.get("error", {}).get("exceptions") or [event]
    message = exceptions[0].get("message", "")[:MAX_MESSAGE_CHARACTERS].rstrip(". ")
    return message and f": {message}"
