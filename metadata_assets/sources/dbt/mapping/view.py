"""A project as a recipe sees it: which nodes count, and what each is called."""

from collections.abc import Iterator
from functools import cached_property

from metadata_assets.common.errors import IngestError
from metadata_assets.common.report import Report
from metadata_assets.model.aspects import DataPlatformInstance
from metadata_assets.model.urns import dataset_urn, platform_instance_urn, platform_urn
from metadata_assets.sources.dbt.artifacts import Node
from metadata_assets.sources.dbt.config import DbtOptions
from metadata_assets.sources.dbt.project import Project

DBT = "dbt"
_PLATFORM_OF_ADAPTER = {"sqlserver": "mssql", "synapse": "mssql"}
_OPTION_OF_KIND = {
    "exposure": "exposures",
    "metric": "semantic_models",
    "model": "models",
    "seed": "seeds",
    "semantic_model": "semantic_models",
    "snapshot": "snapshots",
    "source": "sources",
}


class ProjectView:
    def __init__(
        self, config: DbtOptions, project: Project, instance: str | None, report: Report
    ) -> None:
        self.config = config
        self.project = project
        self.instance = instance
        self.report = report
        self.absent: set[str] = set()  # upstreams that are left out because DataHub lacks them
        adapter = project.metadata.adapter_type or ""
        self.platform = config.target_platform or _PLATFORM_OF_ADAPTER.get(adapter, adapter)
        if not self.platform:
            raise IngestError("The manifest names no adapter. Set target_platform.")
        if config.only_include_if_in_catalog and not project.catalog_metadata:
            raise IngestError("only_include_if_in_catalog needs a catalog.json. Provide one.")
        lowers = config.convert_column_urns_to_lowercase
        self._lowers_columns = self.platform.lower() == "snowflake" if lowers is None else lowers
        self._dbt_urns: dict[str, str] = {}
        self._builders = {
            self._name(node, node.table): node
            for node in project.nodes.values()
            if node.resource_type in ("model", "snapshot") and node.is_in_warehouse
        }

    def enables(self, option: str) -> bool:
        return option in self.config.entities_enabled.kinds

    def emits(self, node: Node) -> bool:
        return self.enables(_OPTION_OF_KIND.get(node.resource_type, ""))

    def is_dataset(self, node: Node) -> bool:
        if node.resource_type == "metric":
            return self.config.emit_semantic_model_entities is None
        return node.is_in_warehouse or node.is_ephemeral or node.resource_type == "semantic_model"

    def nodes(self, *kinds: str) -> Iterator[Node]:
        """The nodes of these kinds that pass the recipe's filters, kind by kind."""
        return (node for kind in kinds for node in self._selected if node.resource_type == kind)

    @cached_property
    def _selected(self) -> list[Node]:
        return [node for _, node in sorted(self.project.nodes.items()) if self.selects(node)]

    def selects(self, node: Node) -> bool:
        config = self.config
        # Without one of its parents, a node would lose an edge that is still there.
        if not self.project.unreadable.keys().isdisjoint(node.depends_on.nodes):
            return False
        if not config.node_name_pattern.allows(node.unique_id):
            return False
        if node.resource_type == "test":
            parents = self.project.parents(node)
            return any(map(self.is_in_chosen_place, parents))
        is_uncatalogued = node.is_in_warehouse and node.unique_id not in self.project.tables
        if is_uncatalogued and config.only_include_if_in_catalog:
            return False
        return self.is_in_chosen_place(node)

    def is_in_chosen_place(self, node: Node) -> bool:
        if not (node.is_in_warehouse or node.is_ephemeral):
            return True
        config, pattern = self.config, self.config.materialized_node_pattern
        database = node.database if config.include_database_name else None
        return (
            (not database or pattern.database_pattern.allows(database))
            and pattern.schema_pattern.allows(_dotted(database, node.schema))
            and pattern.table_pattern.allows(_dotted(database, node.schema, self.name(node)))
            and (not node.database or config.database_filter.allows(node.database))
            and config.schema_filter.allows(node.schema)
            and config.table_filter.allows(node.table)
        )

    def name(self, node: Node) -> str:
        """A source goes by its dbt name, as in DataHub, unless a model's table has that name."""
        if node.resource_type != "source" or self.config.use_identifiers:
            return node.table
        return node.table if self._name(node, node.name) in self._builders else node.name

    def builder_of(self, source: Node) -> Node | None:
        """The model that has this source's URN, because the source names the model's table."""
        builder = self._builders.get(self._name(source, self.name(source)))
        return builder if builder and self.selects(builder) else None

    def dbt_urn(self, node: Node) -> str:
        if node.unique_id not in self._dbt_urns:
            if node.resource_type in ("semantic_model", "metric"):
                name = self._cased(node.unique_id)
            else:
                name = self._name(node, self.name(node))
            self._dbt_urns[node.unique_id] = dataset_urn(DBT, name, self.config.env, self.instance)
        return self._dbt_urns[node.unique_id]

    def warehouse_urn(self, node: Node) -> str:
        return self.table_urn(node.database, node.schema, node.table)

    def table_urn(self, database: str | None, schema: str | None, table: str) -> str:
        config = self.config
        name = self._cased(
            _dotted(database if config.include_database_name else None, schema, table)
        )
        return dataset_urn(self.platform, name, config.env, config.target_platform_instance)

    def upstream_urn(self, parent: Node) -> str:
        """What a child reads: the warehouse table, or the dbt dataset of a source."""
        if parent.resource_type == "source" and not self.config.skip_sources_in_lineage:
            is_dropped = self.config.drop_duplicate_sources and self.builder_of(parent)
            return self.warehouse_urn(parent) if is_dropped else self.dbt_urn(parent)
        return self.warehouse_urn(parent) if parent.is_in_warehouse else self.dbt_urn(parent)

    @cached_property
    def node_urns(self) -> set[str]:
        return set(map(self.upstream_urn, self.project.nodes.values()))

    def field_path(self, column: str) -> str:
        return column.lower() if self._lowers_columns else column

    def url(self, node: Node) -> str | None:
        return self.config.node_url(node.unique_id, node.original_file_path)

    @cached_property
    def dbt_instance(self) -> DataPlatformInstance:
        instance = platform_instance_urn(DBT, self.instance) if self.instance else None
        return DataPlatformInstance(platform_urn(DBT), instance)

    def _name(self, node: Node, table: str) -> str:
        database = node.database if self.config.include_database_name else None
        return self._cased(_dotted(database, node.schema, table))

    def _cased(self, name: str) -> str:
        return name.lower() if self.config.convert_urns_to_lowercase else name


def _dotted(*parts: str | None) -> str:
    return ".".join(filter(None, parts)).replace('"', "").replace("`", "")
