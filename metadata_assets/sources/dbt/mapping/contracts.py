"""Enforced model contracts, as assertions and as a data contract that gathers them."""

from collections import defaultdict
from collections.abc import Iterator

from metadata_assets.model.batch import Proposal
from metadata_assets.model.urns import field_urn, guid, simple_urn
from metadata_assets.sources.dbt.artifacts import Node
from metadata_assets.sources.dbt.lookup import Lookup
from metadata_assets.sources.dbt.mapping import assertions
from metadata_assets.sources.dbt.mapping.columns import Shapes
from metadata_assets.sources.dbt.mapping.constraints import Check, checks_of, column_keys
from metadata_assets.sources.dbt.mapping.values import PRESENT, aspect, record, texts
from metadata_assets.sources.dbt.mapping.view import DBT, ProjectView

_EVERY_KIND = ("not_null", "unique", "foreign_key", "check")
# What a table that was built must satisfy. Databricks adds its constraints after the rows.
_ENFORCED_BY_A_BUILD = {"postgres": _EVERY_KIND, "duckdb": _EVERY_KIND} | dict.fromkeys(
    ("snowflake", "redshift", "bigquery", "fabric"), ("not_null",)
)
_KIND_OF_TEST = {
    "not_null": "not_null",
    "dbt_expectations.expect_column_values_to_not_be_null": "not_null",
    "unique": "unique",
    "dbt_utils.unique_combination_of_columns": "unique",
    "relationships": "foreign_key",
}
_BREACH = "enforced contract that failed"


class Contracts:
    def __init__(self, view: ProjectView, shapes: Shapes, lookup: Lookup | None) -> None:
        self.spared: list[str] = []  # other people's, which may once have been ours
        self._view = view
        self._shapes = shapes
        self._models = [model for model in view.nodes("model") if model.enforced_contract]
        datasets = [view.dbt_urn(model) for model in self._models if view.emits(model)]
        self._held = lookup.contracts(datasets) if lookup else None
        self._tests: dict[str, list[Node]] = defaultdict(list)
        for test in view.nodes("test") if view.enables("test_definitions") else ():
            if tested := assertions.tested_node(test, view.project.parents(test)):
                self._tests[tested.unique_id].append(test)

    def aspects(self) -> Iterator[Proposal]:
        for model in self._models:
            yield from self._model_aspects(model)

    def _model_aspects(self, model: Node) -> Iterator[Proposal]:
        view, dataset = self._view, self._view.dbt_urn(model)
        schema_urn = _urn(contract="schema", entity=dataset)
        checks = list(checks_of(model, view.project))
        place = {"instance": view.instance, "env": view.config.env}
        by_urn = {
            _urn(dbt_unique_id=model.unique_id, **place, **check.identity): check
            for check in checks
            if view.config.ingest_column_constraints_as_assertions
        }
        if view.emits(model):
            yield from self._schema_definition(schema_urn, model)
            for urn, check in by_urn.items():
                yield from self._check_definition(urn, model, check)
            tests = [
                assertions.test_urn(view, test, model)
                for test in self._tests[model.unique_id]
                if view.config.contract_test_tag in test.all_tags
                or any(self._proves(test, check) for check in checks)
            ]
            yield from self._contract(dataset, schema_urn, [*by_urn, *tests])
        if view.enables("test_results"):
            proven = [urn for urn, check in by_urn.items() if self._is_enforced(model, check)]
            yield from self._results(model, schema_urn, proven)

    def _schema_definition(self, urn: str, model: Node) -> Iterator[Proposal]:
        properties = {
            "source": "dbt_contract",
            "dbt_unique_id": model.unique_id,
            "dbt_contract_checksum": model.enforced_contract and model.enforced_contract.checksum,
        }
        columns = (f"{c.name}: {c.data_type or 'unknown'}" for c in model.columns.values())
        check = assertions.custom_check(self._view.dbt_urn(model), [], None, {}) | {
            "scope": "DATASET_SCHEMA",
            "nativeType": "dbt_contract_schema",
            "logic": "\n".join(columns),
        }
        return assertions.definition(self._view, urn, properties, check)

    def _check_definition(self, urn: str, model: Node, check: Check) -> Iterator[Proposal]:
        view, declared, dataset = self._view, check.declared, self._view.dbt_urn(model)
        properties = {
            "source": "dbt_constraint",
            "dbt_unique_id": model.unique_id,
            "constraint_type": declared.type,
            "constraint_name": declared.name,
        }
        paths = (self._shapes.field_path(model, column) for column in check.columns)
        fields = [field_urn(dataset, path) for path in paths]
        target = texts({"to": declared.to, "to_columns": ",".join(declared.to_columns) or None})
        custom = assertions.custom_check(dataset, fields, check.kind, {}) | record(
            nativeType=f"dbt_constraint_{check.kind}",
            nativeParameters=target or None,
            logic=declared.expression,
        )
        is_part_of_key = check.kind == "not_null" and declared.type == "primary_key"
        title = None if is_part_of_key else declared.name
        return assertions.definition(view, urn, properties, custom, title)

    def _proves(self, test: Node, check: Check) -> bool:
        """Whether the test checks every row for what the constraint says."""
        is_filtered = test.config.where or test.arguments.get("row_condition")
        if is_filtered or _KIND_OF_TEST.get(test.test_type or "") != check.kind:
            return False
        tested, far_end = (assertions.columns_of(test, is_tested=end) for end in (True, False))
        if set(column_keys(tested)) != set(column_keys(check.columns)):
            return False
        return check.kind != "foreign_key" or (
            check.target in self._view.project.parents(test)
            and column_keys(check.declared.to_columns) in ([], column_keys(far_end))
        )

    def _is_enforced(self, model: Node, check: Check) -> bool:
        adapter = self._view.project.metadata.adapter_type or ""
        is_only_a_label = adapter in ("bigquery", "redshift", "fabric") and (
            check.declared.type == "primary_key"
        )
        is_rebuilt = model.config.materialized == "table"
        kinds = _ENFORCED_BY_A_BUILD.get(adapter, ())
        return is_rebuilt and check.kind in kinds and not is_only_a_label

    def _results(self, model: Node, schema_urn: str, proven: list[str]) -> Iterator[Proposal]:
        """dbt compares the columns before it builds. Any other error says nothing of them."""
        dataset = self._view.dbt_urn(model)
        for execution in self._view.project.executions.get(model.unique_id, ()):
            status, message = execution.result.status, str(execution.result.message)
            if status == "success":
                outcome = record(type="SUCCESS", nativeResults={"status": status})
                for urn in [schema_urn, *proven]:
                    yield assertions.run_event(urn, dataset, execution, outcome)
            elif _BREACH in message:
                outcome = record(
                    type="FAILURE", nativeResults={"status": status, "message": message}
                )
                yield assertions.run_event(schema_urn, dataset, execution, outcome)

    def _contract(self, dataset: str, schema_urn: str, others: list[str]) -> Iterator[Proposal]:
        if urn := self._place_for_contract(dataset, schema_urn):
            items = [{"assertion": assertion} for assertion in [schema_urn, *others]]
            yield aspect(urn, "dataContractProperties", entity=dataset, dataQuality=items)
            yield aspect(urn, "dataContractStatus", state="ACTIVE")
            yield PRESENT.of(urn)

    def _place_for_contract(self, dataset: str, schema_urn: str) -> str | None:
        """A dataset has one contract, and a person may have written it."""
        replaces = self._view.config.replace_existing_contracts_with_dbt
        usual = simple_urn("dataContract", guid({"entity": dataset}))
        if self._held is not None:
            held = self._held[dataset]
            if len(held) <= 1 and (replaces or not held or schema_urn in held.get(usual, ())):
                return next(iter(held), usual)
            self.spared += held
            reason = "has another already. Set replace_existing_contracts_with_dbt to replace one"
        elif replaces:
            return usual
        else:
            self.spared.append(usual)
            reason = "may have another. Add datahub_api, or set replace_existing_contracts_with_dbt"
        self._view.report.warn(f"No data contract is written for a model that {reason}", dataset)
        return None


def _urn(**identity: object) -> str:
    return simple_urn("assertion", guid(record(platform=DBT, **identity)))
