"""Each node's columns and where they come from: by the catalog, the SQL, the docs or the log."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

import msgspec

from metadata_assets.model.aspects import SchemaMetadata
from metadata_assets.model.log_view import LogView
from metadata_assets.sources.dbt.artifacts import DocumentedColumn, Node, unquoted
from metadata_assets.sources.dbt.lineage.messages import Answer, Parent, Question
from metadata_assets.sources.dbt.lineage.tracer import Tracer
from metadata_assets.sources.dbt.mapping.view import ProjectView


@dataclass(slots=True)
class Column:
    name: str
    type: str = ""
    comment: str | None = None
    docs: DocumentedColumn | None = None


@dataclass
class Shape:
    columns: list[Column] = field(default_factory=list)
    is_complete: bool = False
    traced: Answer | None = None

    def __post_init__(self) -> None:
        self._names = {column.name.lower(): column.name for column in self.columns}
        self._names.update((column.name, column.name) for column in self.columns)

    @property
    def selectable(self) -> list[Column]:
        """BigQuery's catalog also lists each field of a struct, which `*` does not give."""
        return [
            column
            for column in self.columns
            if "." not in column.name or not self.stored_name(column.name.partition(".")[0])
        ]

    def stored_name(self, name: str) -> str | None:
        """The column's own spelling, given any letter case or quoting."""
        return self._names.get(name) or self._names.get(unquoted(name).lower())


class Shapes:
    def __init__(self, view: ProjectView, tracer: Tracer, log: LogView) -> None:
        self._view = view
        self._project = view.project
        self._shapes: dict[str, Shape] = {}
        self._recall(log)
        for wave in self._waves():
            answers = tracer.trace([self._question(node) for node in wave])
            for node, answer in zip(wave, answers, strict=True):
                self._learn(node, answer)

    def __getitem__(self, node: Node) -> Shape:
        if node.unique_id not in self._shapes:
            self._shapes[node.unique_id] = self._shape(node, [], is_complete=False)
        return self._shapes[node.unique_id]

    def field_path(self, node: Node, column: str) -> str:
        return self._view.field_path(self[node].stored_name(column) or column)

    def _recall(self, log: LogView) -> None:
        """Columns that were found in SQL which this manifest does not have."""
        forgotten = {
            (self._view.dbt_urn(node), SchemaMetadata.aspect_name): node
            for node in self._project.nodes.values()
            if node.is_sql_query and not (node.compiled_code or self._is_catalogued(node))
        }
        for key, value in log.latest(forgotten).items():
            fields = msgspec.json.decode(value, type=SchemaMetadata).fields
            columns = [Column(found.field_path, found.native_data_type) for found in fields]
            node = forgotten[key]
            self._shapes[node.unique_id] = self._shape(node, columns, is_complete=False)

    def _waves(self) -> Iterator[list[Node]]:
        """Groups of models, each after the uncatalogued parents whose columns it needs."""
        config = self._view.config
        pending = [node for node in self._view.nodes("model", "snapshot") if self._view.emits(node)]
        needs: dict[str, list[str]] = {}
        while pending and config.infer_dbt_schemas:
            node = pending.pop()
            if node.unique_id not in needs and self._is_worth_tracing(node):
                parents = [p for p in self._project.parents(node) if not self._is_catalogued(p)]
                pending += parents
                needs[node.unique_id] = [parent.unique_id for parent in parents]
        order = TopologicalSorter(needs)
        with suppress(CycleError):  # dbt refuses cycles; whatever is outside one is still traced
            order.prepare()
        while ready := order.get_ready():
            yield [self._project.nodes[id_] for id_ in ready if id_ in needs]
            order.done(*ready)

    def _is_worth_tracing(self, node: Node) -> bool:
        config = self._view.config
        wants_lineage = config.include_column_lineage or config.links_tables_in_sql
        has_sql = node.is_sql_query and bool(node.compiled_code)
        return has_sql and (wants_lineage or not self._is_catalogued(node))

    def _is_catalogued(self, node: Node) -> bool:
        table = self._project.tables.get(node.unique_id)
        return bool(table and table.columns)

    def _question(self, node: Node) -> Question:
        adapter = self._project.metadata.adapter_type or self._view.platform
        parents = list(map(self._parent, self._project.parents(node)))
        expected = [column.name for column in self[node].selectable]
        return Question(node.compiled_code or "", adapter.lower(), parents, expected)

    def _parent(self, node: Node) -> Parent:
        shape = self[node]
        columns = {column.name: column.type for column in shape.selectable}
        # dbt has named an ephemeral model's CTE after its name, and after its alias.
        path = [node.name.lower(), node.table.lower()] if node.is_ephemeral else node.path
        return Parent(node.unique_id, path, node.is_ephemeral, columns, not shape.is_complete)

    def _learn(self, node: Node, answer: Answer) -> None:
        if answer.error:
            message = "SQL could not be parsed, so its model has no column lineage"
            self._view.report.warn(message, f"{node.unique_id}: {answer.error}")
            return
        if not self._is_catalogued(node):
            found = [Column(output.name, output.type) for output in answer.outputs]
            is_complete = not (answer.has_more_columns or node.resource_type == "snapshot")
            self._shapes[node.unique_id] = self._shape(node, found, is_complete=is_complete)
        self[node].traced = answer

    def _shape(self, node: Node, found: list[Column], *, is_complete: bool) -> Shape:
        docs = {unquoted(column.name).lower(): column for column in node.columns.values()}
        if self._is_catalogued(node):
            stored = self._project.tables[node.unique_id].columns.values()
            columns = [
                Column(column.name, column.type or "", column.comment)
                for column in sorted(stored, key=lambda column: column.index)
            ]
            for column in columns:
                column.docs = node.columns.get(column.name) or docs.get(column.name.lower())
            return Shape(columns, is_complete=True)
        by_name: dict[str, Column] = {}
        for column in found:
            by_name.setdefault(column.name.lower(), column)
        for key, documented in docs.items():
            column = by_name.setdefault(key, Column(""))
            column.name, column.docs = unquoted(documented.name), documented
            column.type = documented.data_type or column.type
        return Shape(list(by_name.values()), is_complete)
