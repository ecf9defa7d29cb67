"""A pipeline's updates as run instances."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice, takewhile

from metadata_assets.model import urns
from metadata_assets.model.aspects import AuditStamp, no_stamp
from metadata_assets.model.batch import Proposal
from metadata_assets.model.runs import RunEvent, RunProperties, RunRelationships, RunResult
from metadata_assets.sources.lakeflow.platforms import DATABRICKS
from metadata_assets.sources.lakeflow.settings import Json
from metadata_assets.sources.lakeflow.workspace import FINAL_STATES, RequestError, Workspace

MAX_EVENTS_SEARCHED = 100

_RESULTS = {"COMPLETED": "SUCCESS", "FAILED": "FAILURE", "CANCELED": "SKIPPED"}
_SHOWN = ("state", "cause", "full_refresh", "validate_only")
_SELECTIONS = ("refresh_selection", "full_refresh_selection")


@dataclass(frozen=True)
class Run:
    update_id: str
    state: str
    started_ms: int
    ended_ms: int | None
    properties: dict[str, str]
    url: str


def read_runs(
    workspace: Workspace, pipeline_id: str, after_ms: int | None, limit: int
) -> list[Run]:
    """The updates created after `after_ms`, else the last `limit`. Oldest first."""
    updates = workspace.updates(pipeline_id)
    if after_ms is None:
        updates = islice(updates, limit)
    runs: list[Run] = []
    for update in takewhile(lambda u: int(u["creation_time"]) > (after_ms or 0), updates):
        update_id, state = update["update_id"], update.get("state", "")
        started, ended = int(update["creation_time"]), None
        if state in FINAL_STATES:
            next_start = runs[-1].started_ms if runs else None
            ended = _end_time(workspace, pipeline_id, update_id, started, next_start)
        url = workspace.link(pipeline_id, update_id)
        runs.append(Run(update_id, state, started, ended, _properties(update), url))
    return runs[::-1]


def settled_through(runs: list[Run], before: int | None) -> int:
    """The creation time up to which every update has ended, and need not be read again."""
    still_open = [run.started_ms - 1 for run in runs if run.state not in FINAL_STATES]
    return min(still_open, default=runs[-1].started_ms if runs else before or 0)


def run_proposals(run: Run, flow: str, env: str) -> Iterator[Proposal]:
    key = {"cluster": env, "orchestrator": DATABRICKS, "id": run.update_id}
    urn = urns.simple_urn("dataProcessInstance", urns.guid(key))
    kind = "BATCH_SCHEDULED" if run.properties.get("cause") == "JOB_TASK" else "BATCH_AD_HOC"
    created = AuditStamp(run.started_ms, no_stamp().actor)
    yield RunProperties(run.update_id, kind, created, run.properties, run.url).of(urn)
    yield RunRelationships(flow, []).of(urn)
    yield RunEvent(run.started_ms, "STARTED", "start").of(urn)
    if run.state in FINAL_STATES:
        # DataHub shows the newest event's status, so an unknown end still follows the start.
        yield RunEvent(
            run.ended_ms or run.started_ms + 1,
            "COMPLETE",
            "end",
            RunResult(_RESULTS[run.state], run.state),
            run.ended_ms and run.ended_ms - run.started_ms,
        ).of(urn)


def timestamp(milliseconds: int) -> str:
    moment = datetime.fromtimestamp(milliseconds / 1000, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def events_of(
    workspace: Workspace, pipeline_id: str, update_id: str, condition: str
) -> Iterator[Json]:
    """An update's last events, newest first. The API cannot filter by update."""
    for event in islice(workspace.events(pipeline_id, condition), MAX_EVENTS_SEARCHED):
        if event.get("origin", {}).get("update_id") == update_id:
            yield event


def _end_time(
    workspace: Workspace, pipeline_id: str, update_id: str, started: int, next_start: int | None
) -> int | None:
    """An update has no end time, but its last progress event does, until events expire."""
    condition = f"timestamp >= '{timestamp(started)}'"
    if next_start:
        condition += f" AND timestamp <= '{timestamp(next_start)}'"
    try:
        for event in events_of(workspace, pipeline_id, update_id, condition):
            if event.get("event_type") == "update_progress":
                return round(datetime.fromisoformat(event["timestamp"]).timestamp() * 1000)
    except RequestError as error:
        if error.status not in (403, 404):
            raise
    return None


def _properties(update: Json) -> dict[str, str]:
    shown = {name: update[name] for name in _SHOWN if update.get(name)}
    return {name: "true" if value is True else str(value) for name, value in shown.items()} | {
        name: ", ".join(update[name]) for name in _SELECTIONS if update.get(name)
    }
