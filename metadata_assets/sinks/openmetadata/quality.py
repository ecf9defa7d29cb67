"""Assertions as test cases, with their results."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.common.groups import groups
from metadata_assets.model import urns
from metadata_assets.model.batch import is_among
from metadata_assets.model.field_paths import plain_path
from metadata_assets.sinks.openmetadata.assets import CREATED, create_absent
from metadata_assets.sinks.openmetadata.client import Json, segment
from metadata_assets.sinks.openmetadata.directory import Handle
from metadata_assets.sinks.openmetadata.graph import Graph, decode
from metadata_assets.sinks.openmetadata.merging import Merger
from metadata_assets.sinks.openmetadata.names import child_fqn, entity_name
from metadata_assets.sinks.openmetadata.notebook import Claims
from metadata_assets.sinks.openmetadata.patches import json_patch
from metadata_assets.sinks.openmetadata.places import TABLE, kind_of
from metadata_assets.sinks.openmetadata.session import (
    GROUP_SIZE,
    Checkpoints,
    Session,
    Step,
    Write,
    deletion,
    restoration,
)
from metadata_assets.sinks.openmetadata.shapes import AssertionInfo, AssertionNote, AssertionRun
from metadata_assets.sinks.openmetadata.wanted import Annotations, annotate

CASES = "dataQuality/testCases"
BACKFILLED = "backfilled"  # notes: tests that have been sent every result in the log

_STATUSES = {"SUCCESS": "Success", "FAILURE": "Failed", "ERROR": "Failed"}
_INCONCLUSIVE = ("warn", "runtime error", "skipped")
_INFO, _RESULTS = [AssertionInfo.aspect_name], [AssertionRun.aspect_name]


def sync_tests(session: Session, assertions: Iterable[str], new_rows: pa.Array) -> Checkpoints:
    for group in groups(assertions, GROUP_SIZE):
        yield from _sync_group(session, group, new_rows)


def _sync_group(session: Session, assertions: Collection[str], new_rows: pa.Array) -> Checkpoints:
    graph = session.graph()
    graph.load(assertions)
    graph.load(graph.mentioned_by(assertions))
    tests = session.each(Step.TEST, assertions, lambda urn: _read_test(session, graph, urn))
    session.vocabulary.learn(graph, (u for t in tests.values() for u in t.said.mentioned_urns()))
    behind = [urn for urn, done in session.notebook.read(BACKFILLED, tests).items() if not done]

    def is_due(batch: pa.RecordBatch) -> pa.BooleanArray:
        is_new = pc.and_(is_among(batch["urn"], list(tests)), pc.is_in(batch["row"], new_rows))
        return pc.or_(is_new, is_among(batch["urn"], behind))

    for urn, events in graph.events(AssertionRun, is_due).items():
        tests[urn].events = events
    yield from create_absent(session, {t.table for t in tests.values() if not t.is_gone})
    # Removals go first: a test whose arguments changed can be a new URN with the old name.
    for is_gone in (True, False):
        planners = {urn: test.plan for urn, test in tests.items() if test.is_gone == is_gone}
        yield from session.reconcile(Step.TEST, planners)
    for urn, test in tests.items():
        is_done = test.has_table and (Step.TEST, urn) not in session.problems
        if is_done == (urn in behind):
            session.notebook.write(BACKFILLED, urn, ["yes"] if is_done else [])


def _read_test(session: Session, graph: Graph, urn: str) -> "_Test | None":
    info = graph.get(urn, AssertionInfo)
    home = graph.home(info.dataset) if info and info.dataset else None
    if not (info and home and kind_of(home) is TABLE):
        session.report.count("tests left out, as they are on no table")
        return None
    properties = info.custom_properties
    tested = properties.get("dbt_tested_unique_id")
    if tested and tested != properties.get("dbt_test_upstream_unique_id"):
        return None  # the far end of a relationship; the tested model has an assertion too
    said = Annotations()
    said.say(description=info.description)
    said.say(description=(graph.get(urn, AssertionNote) or AssertionNote()).content)
    annotate(said, graph, urn)
    return _Test(session, urn, info, home, said, graph.is_removed(urn) or graph.is_gone(home))


@dataclass
class _Test:
    """Named as OpenMetadata's own connector names it, so that a test's history carries on."""

    session: Session
    urn: str
    info: AssertionInfo
    table: str
    said: Annotations
    is_gone: bool
    events: list[str] = field(default_factory=list)
    has_table: bool = False

    def plan(self, claims: Claims) -> list[Write]:
        session = self.session
        find = session.handle if self.is_gone else partial(session.needed, Step.TEST, self.urn)
        if not (table := find(self.table)):
            claims.keep_all()
            return []
        self.has_table = True
        parent, link = self._target(table)
        fqn = child_fqn(parent, self._name())
        held = session.client.named(CASES, fqn, include="all", fields="owners,tags,testDefinition")
        if self.is_gone:
            return self._removal(held, claims) if held and not held.get("deleted") else []
        writes = self._changes(held, claims) if held else [self._creation(link, claims)]
        return writes + self._result_writes(fqn, is_new=not held)

    def _name(self) -> str:
        properties = self.info.custom_properties
        if "dbt_freshness_test" in properties:
            return entity_name(
                f"{properties.get('dbt_unique_id', '').rpartition('.')[2]}_freshness"
            )
        is_dbts = "dbt_unique_id" in properties
        name, key = self.info.check.native_type, urns.components(self.urn)[0]
        return entity_name(name if name and is_dbts else f"{name or 'assertion'}_{key}")

    def _target(self, table: Handle) -> tuple[str, str]:
        """The FQN of what is tested, and a link to it. An expression is tested on its table."""
        check = self.info.check
        fields = check.fields or [check.field or ""]
        path = plain_path(urns.unescape(urns.components(fields[0])[-1]))
        column = table.field(path) if len(fields) == 1 and path else None
        is_top_level = column and column.fqn == child_fqn(table.fqn, column.name)
        if column and is_top_level and not set(column.name) & set("|<>"):
            return column.fqn, f"<#E::table::{table.fqn}::columns::{column.name}>"
        return table.fqn, f"<#E::table::{table.fqn}>"

    def _parameters(self) -> dict[str, str]:
        properties = self.info.custom_properties
        if "dbt_freshness_test" in properties:
            return {
                limit: f"{properties[f'{limit}_count']} {properties.get(f'{limit}_period')}"
                for limit in ("warn_after", "error_after")
                if f"{limit}_count" in properties
            }
        arguments = sorted(self.info.check.native_parameters.items())
        text = ", ".join(f"{k}: {v}" for k, v in arguments if k not in ("model", "column_name"))
        return {self._type(): text} if text else {}

    def _type(self) -> str:
        generic = self.info.custom_properties.get("dbt_test_type", "").rpartition(".")[2]
        return generic or self._name()

    def _merged(self, held: Json, definition: Json, claims: Claims) -> Json:
        declared = {parameter["name"] for parameter in definition.get("parameterDefinition") or []}
        values = [{"name": n, "value": v} for n, v in self._parameters().items() if n in declared]
        self.said.say(parameterValues=values)
        merged = dict(held)
        Merger(self.session, self.urn, claims, may_overrule=True).annotate(merged, self.said)
        return merged

    def _creation(self, link: str, claims: Claims) -> Write:
        on_column = "::columns::" in link
        is_freshness = "dbt_freshness_test" in self.info.custom_properties
        is_dbts = "dbt_unique_id" in self.info.custom_properties
        parameters = ("warn_after", "error_after") if is_freshness else (self._type(),)
        request = {
            "name": entity_name(self._type() if on_column else f"{self._type()}_table"),
            "description": "",
            "entityType": "COLUMN" if on_column else "TABLE",
            "testPlatforms": ["dbt" if is_dbts else "Other"],
            "parameterDefinition": [{"name": name, "required": False} for name in parameters],
        }
        definition = self.session.vocabulary.test_definition(request)
        claims.hold(CREATED)
        body = self._merged({}, definition, claims) | {"name": self._name(), "entityLink": link}
        body["testDefinition"] = definition["fullyQualifiedName"]
        return Write("PUT", f"/{CASES}", body, _INFO, kind="missing")

    def _changes(self, held: Json, claims: Claims) -> list[Write]:
        writes = []
        if held.get("deleted"):
            writes.append(restoration(CASES, held))
            claims.hold(CREATED)
        claims.keep(CREATED)
        name = held["testDefinition"]["fullyQualifiedName"]
        definition = self.session.vocabulary.named("dataQuality/testDefinitions", name) or {}
        if patch := list(json_patch(held, self._merged(held, definition, claims))):
            version = None if writes else held["version"]
            writes.append(Write("PATCH", f"/{CASES}/{held['id']}", patch, _INFO, version))
        return writes

    def _removal(self, held: Json, claims: Claims) -> list[Write]:
        """Our values go first, so that a test which inherits the name can write its own."""
        bare = dict(held)
        Merger(self.session, self.urn, claims, may_overrule=False).annotate(bare, Annotations())
        patch = list(json_patch(held, bare))
        writes = [Write("PATCH", f"/{CASES}/{held['id']}", patch, version=held["version"])]
        return (writes if patch else []) + ([deletion(CASES, held)] if claims.had(CREATED) else [])

    def _result_writes(self, fqn: str, *, is_new: bool) -> list[Write]:
        runs = (decode(self.urn, event, AssertionRun) for event in self.events)
        results = {run.timestamp_millis: body for run in runs if (body := self._result(run))}
        path = f"/{CASES}/testCaseResults/{segment(fqn)}"
        if results and not is_new:
            reply = self.session.client.get(path, startTs=min(results) - 1, endTs=max(results) + 1)
            for stored in (reply or {}).get("data", []):
                results.pop(stored["timestamp"], None)
        return [Write("POST", path, results[t], _RESULTS, kind="missing") for t in sorted(results)]

    def _result(self, run: AssertionRun) -> Json | None:
        if not run.result or run.result.type not in _STATUSES:
            return None
        native = run.result.native_results
        is_inconclusive = native.get("status") in _INCONCLUSIVE
        status = "Aborted" if is_inconclusive else _STATUSES[run.result.type]
        name = self.info.custom_properties.get("dbt_unique_id", self._name())
        result = {
            "timestamp": run.timestamp_millis,
            "testCaseStatus": status,
            "testResultValue": [{"name": name, "value": str(int(status == "Success"))}],
        }
        details = native.get("message") or ", ".join(f"{k}: {v}" for k, v in native.items())
        return result | ({"result": details} if status != "Success" and details else {})
