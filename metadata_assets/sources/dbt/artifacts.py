"""The parts of dbt's JSON artifacts that we read. Every other key is skipped unparsed."""

import re
from datetime import datetime
from typing import Any

from msgspec import Raw, Struct, field

Meta = dict[str, Any]

_REFERENCE = re.compile(r"\b(?:ref|source)\([^()]*?['\"]([^'\"]+)['\"]\s*(?:,\s*v\w*\s*=[^()]*)?\)")


def referenced_name(jinja: object) -> str | None:
    """The model or table that a `ref` or `source` call names."""
    match = _REFERENCE.search(str(jinja))
    return match[1] if match else None


def unquoted(name: str) -> str:
    return name[1:-1] if name[:1] + name[-1:] in ('""', "``", "[]") else name


class Metadata(Struct):
    dbt_schema_version: str = ""
    dbt_version: str | None = None
    generated_at: datetime | None = None
    invocation_id: str | None = None
    project_name: str | None = None
    adapter_type: str | None = None


class Config(Struct):
    enabled: bool = True
    materialized: str | None = None
    schema: str | None = None
    meta: Meta = {}
    tags: list[str] | str = []
    where: str | None = None
    query_tag: Any = None


class Described(Struct, kw_only=True):
    """dbt 1.10 moved `meta` and `tags` under `config`, and projects use both places."""

    name: str
    description: str | None = None
    meta: Meta = {}
    tags: list[str] = []
    config: Config = field(default_factory=Config)

    @property
    def all_meta(self) -> Meta:
        return self.config.meta | self.meta

    @property
    def all_tags(self) -> list[str]:
        configured = self.config.tags
        return self.tags + ([configured] if isinstance(configured, str) else configured)


class Constraint(Struct):
    type: str = ""
    name: str | None = None
    expression: str | None = None
    columns: list[str] = []
    to: str | None = None
    to_columns: list[str] = []


class Contract(Struct):
    enforced: bool = False
    checksum: Any = None


class DocumentedColumn(Described):
    data_type: str | None = None
    constraints: list[Constraint] = []


class DependsOn(Struct):
    nodes: list[str] = []


class GenericTest(Struct):
    name: str
    namespace: str | None = None
    kwargs: dict[str, Any] = {}


class Period(Struct):
    count: int | None = None
    period: str | None = None


class Freshness(Struct):
    warn_after: Period | None = None
    error_after: Period | None = None


class ExposureOwner(Struct):
    name: str | None = None
    email: str | list[str] | None = None


class SemanticField(Struct):
    """An entity, a dimension or a measure."""

    name: str
    type: str | None = None
    agg: str | None = None
    description: str | None = None
    expr: Any = None


class Node(Described, kw_only=True):
    """Any resource in a manifest. Each kind fills only its own fields."""

    unique_id: str = ""
    resource_type: str
    package_name: str | None = None
    original_file_path: str | None = None
    depends_on: DependsOn = field(default_factory=DependsOn)

    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    version: str | int | float | None = None
    columns: dict[str, DocumentedColumn] = {}
    contract: Contract | bool = False  # a flag in dbt 1.5's previews
    constraints: list[Constraint] = []
    language: str = "sql"
    raw_code: str | None = None
    compiled_code: str | None = None
    raw_sql: str | None = None  # these two were renamed in manifest v7
    compiled_sql: str | None = None

    source_name: str | None = None
    source_meta: Meta = {}
    identifier: str | None = None
    freshness: Freshness | None = None

    test_metadata: GenericTest | None = None
    column_name: str | None = None
    attached_node: str | None = None

    type: str | None = None  # of an exposure or a metric
    label: str | None = None
    url: str | None = None
    maturity: str | None = None
    owner: ExposureOwner | None = None

    entities: list[SemanticField] = []
    dimensions: list[SemanticField | str] = []  # metrics before dbt 1.6 list names here
    measures: list[SemanticField] = []
    type_params: dict[str, Any] = {}
    filter: Any = None
    calculation_method: str | None = None
    expression: str | None = None

    def __post_init__(self) -> None:
        self.raw_code = self.raw_code or self.raw_sql
        self.compiled_code = self.compiled_code or self.compiled_sql

    @property
    def all_meta(self) -> Meta:
        return self.source_meta | self.config.meta | self.meta

    @property
    def table(self) -> str:
        """The relation's real name in the warehouse."""
        return self.identifier or self.alias or self.name

    @property
    def path(self) -> list[str]:
        """Database, schema and table, in lower case."""
        parts = filter(None, [self.database, self.schema, self.table])
        return [piece for part in parts for piece in unquoted(part).lower().split(".")]

    @property
    def test_type(self) -> str | None:
        generic = self.test_metadata
        return ".".join(filter(None, [generic.namespace, generic.name])) if generic else None

    @property
    def arguments(self) -> dict[str, Any]:
        return self.test_metadata.kwargs if self.test_metadata else {}

    @property
    def enforced_contract(self) -> Contract | None:
        return (
            self.contract
            if isinstance(self.contract, Contract) and self.contract.enforced
            else None
        )

    @property
    def is_ephemeral(self) -> bool:
        return self.config.materialized == "ephemeral"

    @property
    def is_in_warehouse(self) -> bool:
        is_relation = self.resource_type in ("model", "source", "seed", "snapshot")
        return is_relation and not self.is_ephemeral

    @property
    def is_sql_query(self) -> bool:
        return self.resource_type in ("model", "snapshot") and self.language == "sql"


class Manifest(Struct):
    """Nodes stay raw, so that one which cannot be read costs only itself."""

    metadata: Metadata
    nodes: dict[str, Raw]
    sources: dict[str, Raw] | None = None
    exposures: dict[str, Raw] | None = None
    semantic_models: dict[str, Raw] | None = None
    metrics: dict[str, Raw] | None = None


class StoredColumn(Struct):
    name: str
    type: str | None = None
    index: int = 0
    comment: str | None = None


class Statistic(Struct):
    value: Any = None
    include: bool = False


class TableMetadata(Struct):
    type: str | None = None
    comment: str | None = None
    owner: str | None = None


class StoredTable(Struct):
    metadata: TableMetadata = field(default_factory=TableMetadata)
    columns: dict[str, StoredColumn] = {}
    stats: dict[str, Statistic] = {}


class Catalog(Struct):
    metadata: Metadata
    nodes: dict[str, StoredTable]
    sources: dict[str, StoredTable] = {}


class Timing(Struct):
    name: str | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None


class Result(Struct):
    """One node's outcome in `run_results.json` or `sources.json`."""

    unique_id: str
    status: str
    timing: list[Timing] = []
    message: str | int | None = None
    error: str | None = None
    failures: int | None = None
    max_loaded_at: datetime | None = None
    snapshotted_at: datetime | None = None
    max_loaded_at_time_ago_in_s: float | None = None
    criteria: Freshness | None = None


class Arguments(Struct):
    which: str | None = None
    command: str | None = None


class Results(Struct):
    metadata: Metadata
    results: list[Result]
    args: Arguments = field(default_factory=Arguments)
