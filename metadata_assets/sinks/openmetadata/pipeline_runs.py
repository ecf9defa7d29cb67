"""Process instances as the statuses of a pipeline."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial
from typing import NamedTuple

from metadata_assets.common.groups import groups
from metadata_assets.model import urns
from metadata_assets.model.batch import is_among
from metadata_assets.sinks.openmetadata.assets import create_absent
from metadata_assets.sinks.openmetadata.client import Json, segment
from metadata_assets.sinks.openmetadata.graph import Graph, decode
from metadata_assets.sinks.openmetadata.links import flow_of
from metadata_assets.sinks.openmetadata.notebook import Claims
from metadata_assets.sinks.openmetadata.places import PIPELINE, kind_of
from metadata_assets.sinks.openmetadata.session import GROUP_SIZE, Checkpoints, Session, Step, Write
from metadata_assets.sinks.openmetadata.shapes import RunEvent, RunParent
from metadata_assets.sinks.openmetadata.wanted import task_name

_STATUSES = {"SUCCESS": "Successful", "FAILURE": "Failed", "SKIPPED": "Skipped"}
_WORST_FIRST = ("Failed", "Pending", "Successful", "Skipped")


class _Run(NamedTuple):
    urn: str
    task: str | None
    status: str
    started_ms: int
    ended_ms: int | None


def sync_runs(session: Session, instances: Iterable[str]) -> Checkpoints:
    for group in groups(instances, GROUP_SIZE):
        yield from _sync_group(session, group)


def _sync_group(session: Session, instances: Collection[str]) -> Checkpoints:
    graph = session.graph()
    graph.load(instances)
    parents = session.each(Step.RUN, instances, partial(_parent, session, graph))
    if not parents:
        return
    events = graph.events(RunEvent, lambda batch: is_among(batch["urn"], list(parents)))
    runs = session.each(Step.RUN, events, lambda urn: _run(urn, parents[urn][1], events[urn]))
    yield from create_absent(session, {flow for flow, _ in parents.values()})
    # The server keeps one status for each moment, so runs that start together share it.
    together = defaultdict(list)
    for urn, run in runs.items():
        together[parents[urn][0], run.started_ms].append(run)
    planners = {
        same[0].urn: partial(_plan, session, key[0], same) for key, same in together.items()
    }
    yield from session.reconcile(Step.RUN, planners)


def _parent(session: Session, graph: Graph, urn: str) -> tuple[str, str | None] | None:
    parent = (graph.get(urn, RunParent) or RunParent()).parent_template or ""
    is_job = urns.entity_type(parent) == "dataJob"
    flow = flow_of(parent) if is_job else parent
    if kind_of(flow) is not PIPELINE:
        session.report.count("runs left out, as they are of no pipeline")
        return None
    return None if graph.is_removed(flow) else (flow, task_name(parent) if is_job else None)


def _run(urn: str, task: str | None, texts: list[str]) -> _Run:
    events = sorted((decode(urn, t, RunEvent) for t in texts), key=lambda e: e.timestamp_millis)
    started = events[0].timestamp_millis
    for event in reversed(events):
        if event.result and event.result.type in _STATUSES:
            return _Run(urn, task, _STATUSES[event.result.type], started, event.timestamp_millis)
    return _Run(urn, task, "Pending", started, None)


def _plan(session: Session, flow: str, runs: list[_Run], _claims: Claims) -> list[Write]:
    pipelines = [session.needed(Step.RUN, run.urn, flow) for run in runs]
    if not (pipeline := pipelines[0]):
        return []
    path, started = f"/pipelines/{segment(pipeline.fqn)}/status", runs[0].started_ms
    reply = session.client.get(path, startTs=started - 1, endTs=started + 1) or {}
    held: Json = next((s for s in reply.get("data", []) if s["timestamp"] == started), {})
    before = {task["name"]: task for task in held.get("taskStatus") or []}
    tasks = before | {
        task.name: {"name": task.name, "executionStatus": run.status, "startTime": started}
        | ({"endTime": run.ended_ms} if run.ended_ms else {})
        for run in runs
        if run.task and (task := pipeline.field(run.task))
    }
    statuses = [run.status for run in runs] + [task["executionStatus"] for task in tasks.values()]
    status = min(statuses, key=_WORST_FIRST.index)
    if held.get("executionStatus") == status and _outcomes(tasks) == _outcomes(before):
        return []
    body = {"timestamp": started, "executionStatus": status, "taskStatus": list(tasks.values())}
    if ended := max(run.ended_ms or 0 for run in runs):
        body["endTime"] = ended
    return [Write("PUT", path, body, kind="different" if held else "missing")]


def _outcomes(tasks: dict[str, Json]) -> dict[str, str]:
    return {name: task["executionStatus"] for name, task in tasks.items()}
