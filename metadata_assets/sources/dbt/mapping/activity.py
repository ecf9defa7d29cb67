"""What changes with every run: timings and row counts. None of it touches a dataset's values."""

from collections.abc import Iterator

from metadata_assets.model.aspects import AuditStamp
from metadata_assets.model.batch import Proposal
from metadata_assets.model.runs import RunEvent, RunProperties, RunRelationships, RunResult
from metadata_assets.model.urns import guid, simple_urn
from metadata_assets.sources.dbt.artifacts import Node, StoredTable
from metadata_assets.sources.dbt.mapping.values import aspect
from metadata_assets.sources.dbt.mapping.view import DBT, ProjectView
from metadata_assets.sources.dbt.project import milliseconds

# Each adapter has its own names for these.
_ROW_STATISTICS = ("num_rows", "row_count", "rows")
_BYTE_STATISTICS = ("num_bytes", "bytes")


def run_aspects(view: ProjectView, node: Node) -> Iterator[Proposal]:
    """One process instance for each time that dbt built the node."""
    for result, invocation_id, started_ms, ended_ms in view.project.executions.get(
        node.unique_id, ()
    ):
        if ended_ms is None:
            continue
        dataset = view.dbt_urn(node)
        name = f"{invocation_id}_{dataset}"
        urn = simple_urn("dataProcessInstance", guid({"orchestrator": DBT, "id": name}))
        created = AuditStamp(started_ms, "urn:li:corpuser:datahub")
        properties = {"dbt_name": node.unique_id, "dbt_urn": dataset}
        yield RunProperties(name, "BATCH_SCHEDULED", created, properties, view.url(node)).of(urn)
        yield RunRelationships(dataset, []).of(urn)
        if inputs := sorted(set(map(view.upstream_urn, view.project.parents(node)))):
            yield aspect(urn, "dataProcessInstanceInput", inputs=inputs)
        yield aspect(urn, "dataProcessInstanceOutput", outputs=[dataset])
        yield RunEvent(started_ms, "STARTED").of(urn)
        yield RunEvent(
            max(ended_ms, started_ms + 1),  # DataHub keeps one event for each millisecond
            "COMPLETE",
            result=RunResult("SUCCESS" if result.status == "success" else "FAILURE", result.status),
            duration_millis=ended_ms - started_ms,
        ).of(urn)


def profile_aspects(view: ProjectView, node: Node) -> Iterator[Proposal]:
    table, catalog = view.project.tables.get(node.unique_id), view.project.catalog_metadata
    if not (table and catalog and catalog.generated_at):
        return
    rows, size = _statistic(table, _ROW_STATISTICS), _statistic(table, _BYTE_STATISTICS)
    if rows is not None or size is not None:
        yield aspect(
            view.dbt_urn(node),
            "datasetProfile",
            timestampMillis=milliseconds(catalog.generated_at),
            rowCount=rows,
            columnCount=len(table.columns) or None,
            sizeInBytes=size,
        )


def _statistic(table: StoredTable, names: tuple[str, ...]) -> int | None:
    for name in names:
        if (statistic := table.stats.get(name)) and statistic.include:
            whole_part = str(statistic.value).partition(".")[0]
            if whole_part.isdecimal():
                return int(whole_part)
    return None
