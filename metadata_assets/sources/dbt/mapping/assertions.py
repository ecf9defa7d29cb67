"""Tests and source freshness as assertions, with their results."""

import json
import re
from collections.abc import Iterator
from typing import Any

from metadata_assets.model.batch import Proposal
from metadata_assets.model.urns import field_urn, guid, simple_urn
from metadata_assets.sources.dbt.artifacts import Freshness, Node, referenced_name
from metadata_assets.sources.dbt.mapping import annotations
from metadata_assets.sources.dbt.mapping.columns import Shapes
from metadata_assets.sources.dbt.mapping.values import PRESENT, aspect, record, texts
from metadata_assets.sources.dbt.mapping.view import DBT, ProjectView
from metadata_assets.sources.dbt.project import Execution

NATIVE = "_NATIVE_"
# Tests that DataHub can put in words: an operator and an aggregation. It spells PROPOTION so.
_STANDARD_TESTS = {
    "not_null": ("NOT_NULL", "IDENTITY"),
    "unique": ("EQUAL_TO", "UNIQUE_PROPOTION"),
    "accepted_values": ("IN", "IDENTITY"),
    "relationships": (NATIVE, "IDENTITY"),
    "dbt_expectations.expect_column_values_to_not_be_null": ("NOT_NULL", "IDENTITY"),
    "dbt_expectations.expect_column_values_to_be_between": ("BETWEEN", "IDENTITY"),
    "dbt_expectations.expect_column_values_to_be_in_set": ("IN", "IDENTITY"),
}


def test_aspects(view: ProjectView, test: Node, shapes: Shapes) -> Iterator[Proposal]:
    """As in DataHub, a test that reads several nodes is an assertion on each."""
    parents = view.project.parents(test)
    tested = tested_node(test, parents)
    for parent in filter(view.is_in_chosen_place, parents):
        urn = test_urn(view, test, parent)
        dataset = view.dbt_urn(parent)
        if view.enables("test_definitions"):
            properties = {
                "dbt_unique_id": test.unique_id,
                "dbt_test_upstream_unique_id": parent.unique_id,
                "dbt_tested_unique_id": tested and tested.unique_id,
                "dbt_test_type": test.test_type,
            }
            columns = columns_of(test, is_tested=tested is None or parent is tested)
            paths = [shapes.field_path(parent, name) for name in columns]
            check = _check(test, dataset, [field_urn(dataset, path) for path in paths])
            yield from definition(view, urn, properties, check, _description(test))
            found = annotations.of_node(view, test)
            for value in filter(
                None, [annotations.ownership(found), annotations.global_tags(found)]
            ):
                yield value.of(urn)
            yield from annotations.vocabulary(found)
        yield from _results(view, urn, dataset, test)


def freshness_aspects(view: ProjectView, source: Node) -> Iterator[Proposal]:
    """The manifest defines the check, so that it outlasts a run without `sources.json`."""
    executions = view.project.executions.get(source.unique_id, [])
    measured = executions[-1].result.criteria if executions else None
    limits = _limits(source.freshness) or _limits(measured)
    if not (limits or executions):
        return
    urn, table = _urn(view, f"{source.unique_id}_freshness"), view.warehouse_urn(source)
    if view.enables("test_definitions"):
        properties = {"dbt_unique_id": source.unique_id, "dbt_freshness_test": "true", **limits}
        yield from definition(view, urn, properties, {"type": "dbt Freshness", "entity": table})
    yield from _results(view, urn, table, source)


def test_urn(view: ProjectView, test: Node, parent: Node) -> str:
    reads_several = len(view.project.parents(test)) > 1
    return _urn(view, test.unique_id, parent.unique_id if reads_several else None)


def _urn(view: ProjectView, name: str, upstream: str | None = None) -> str:
    config = view.config
    env = config.env if config.include_env_in_assertion_guid and config.env != "PROD" else None
    key = record(platform=DBT, name=name, instance=view.instance, env=env, on_dbt_upstream=upstream)
    return simple_urn("assertion", guid(key))


def definition(
    view: ProjectView,
    urn: str,
    properties: dict[str, Any],
    check: dict[str, Any],
    description: str | None = None,
) -> Iterator[Proposal]:
    yield aspect(
        urn,
        "assertionInfo",
        type="CUSTOM",
        customProperties=texts(properties | view.project.versions),
        description=description,
        source={"type": "EXTERNAL"},
        customAssertion=check,
    )
    yield view.dbt_instance.of(urn)
    yield PRESENT.of(urn)


def tested_node(test: Node, parents: list[Node]) -> Node | None:
    """Manifests say so only from v9 on, and never for a source."""
    if len(parents) == 1:
        return parents[0]
    name = referenced_name(test.arguments.get("model"))
    attached = [parent for parent in parents if parent.unique_id == test.attached_node]
    return next(iter(attached or [parent for parent in parents if parent.name == name]), None)


def columns_of(test: Node, *, is_tested: bool) -> list[str]:
    arguments = test.arguments
    if not is_tested:  # the far end of a relationship
        named = arguments.get("field")
    else:
        column = test.column_name or arguments.get("column_name")
        named = column or arguments.get("combination_of_columns")
    names = named if isinstance(named, list) else [named]
    return [name.strip('"`') for name in names if isinstance(name, str) and name]


def _description(test: Node) -> str | None:
    """A name that dbt made up from the test's arguments says less than DataHub's own wording."""
    generic = test.test_metadata
    if not generic:
        return test.description or None
    prefix = "_".join(filter(None, [generic.namespace, "(source_)?" + re.escape(generic.name)]))
    is_made_up = re.match(f"{prefix}_|.{{30}}_[0-9a-f]{{32}}$", test.name)
    return test.description or (None if is_made_up else test.name)


def _check(test: Node, dataset: str, fields: list[str]) -> dict[str, Any]:
    test_type, arguments = test.test_type, test.arguments
    logic = None
    if test_type == "relationships":
        child, parent = (referenced_name(arguments.get(side)) for side in ("model", "to"))
        logic = (
            f"{child}.{arguments.get('column_name')} referential integrity to "
            f"{parent or arguments.get('to')}.{arguments.get('field')}"
        )
    elif test_type not in _STANDARD_TESTS:
        logic = test.compiled_code or test.raw_code
    return custom_check(dataset, fields, test_type, arguments) | record(
        nativeType=test.name,
        nativeParameters=texts({"where": test.config.where} | arguments),
        logic=logic,
    )


def custom_check(
    dataset: str, fields: list[str], test_type: str | None, arguments: dict[str, Any]
) -> dict[str, Any]:
    operator, aggregation = _STANDARD_TESTS.get(test_type or "", (NATIVE, NATIVE))
    return record(
        type=DBT,
        entity=dataset,
        field=fields[0] if len(fields) == 1 else None,
        fields=fields or None,
        scope="DATASET_COLUMN" if len(fields) == 1 else "DATASET_ROWS",
        operator=operator,
        aggregation=aggregation,
        parameters=_parameters(operator, arguments),
    )


def _parameters(operator: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
    if operator == "EQUAL_TO":
        return {"value": {"value": "1.0", "type": "NUMBER"}}
    if operator == "IN":
        values = arguments.get("values", arguments.get("value_set"))
        return {"value": {"value": json.dumps(values), "type": "SET"}}
    if operator == "BETWEEN":
        return {
            f"{end}Value": {
                "value": str(arguments.get(f"{end}_value", "unknown")),
                "type": "NUMBER",
            }
            for end in ("min", "max")
        }
    return None


def _limits(freshness: Freshness | None) -> dict[str, Any]:
    limits: dict[str, Any] = {}
    for name in ("warn_after", "error_after"):
        if (limit := getattr(freshness, name, None)) and limit.count is not None and limit.period:
            limits |= {f"{name}_count": limit.count, f"{name}_period": limit.period}
    return limits


def _results(view: ProjectView, urn: str, dataset: str, node: Node) -> Iterator[Proposal]:
    executions = view.project.executions.get(node.unique_id, [])
    if not view.enables("test_results"):
        return
    for execution in executions[-1:] if view.config.only_emit_latest_test_result else executions:
        yield run_event(urn, dataset, execution, _outcome(view, node, execution))


def run_event(urn: str, dataset: str, execution: Execution, outcome: dict[str, Any]) -> Proposal:
    return aspect(
        urn,
        "assertionRunEvent",
        timestampMillis=execution.started_ms,
        runId=execution.invocation_id,
        assertionUrn=urn,
        asserteeUrn=dataset,
        status="COMPLETE",
        result=outcome,
    )


def _outcome(view: ProjectView, node: Node, execution: Execution) -> dict[str, Any]:
    result = execution.result
    status = result.status
    if status in ("pass", "success"):
        kind, severity = "SUCCESS", None
    elif status == "warn":
        is_failure = view.config.test_warnings_are_errors
        kind, severity = ("FAILURE", "LOW") if is_failure else ("SUCCESS", None)
    elif status == "runtime error" or (status == "error" and node.resource_type == "test"):
        kind, severity = "ERROR", None  # for a source, `error` means that it is stale
    else:
        kind, severity = "FAILURE", "HIGH"
    native = {
        "status": status,
        "message": result.message or result.error,
        "failures": result.failures or None,
        "max_loaded_at": result.max_loaded_at and result.max_loaded_at.isoformat(),
        "snapshotted_at": result.snapshotted_at and result.snapshotted_at.isoformat(),
        "max_loaded_at_time_ago_in_s": result.max_loaded_at_time_ago_in_s,
    }
    return record(type=kind, severity=severity, nativeResults=texts(native))
