"""Columns as `schemaMetadata`."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from metadata_assets.model.aspects import FieldType, SchemaField, SchemaMetadata
from metadata_assets.model.batch import Proposal
from metadata_assets.model.urns import field_urn, platform_urn
from metadata_assets.sources.dbt.artifacts import Node
from metadata_assets.sources.dbt.mapping import annotations
from metadata_assets.sources.dbt.mapping.columns import Column
from metadata_assets.sources.dbt.mapping.view import DBT, ProjectView

# The first that matches the start of a native type decides.
_TYPE_PATTERNS = {
    "Array": r"array|list\b|vector|[^<(]*(\(.*\))?\[\d*\]$",
    "Map": r"map\b|hstore",
    "Record": r"struct|record|row\b|object|variant|super|json|tuple|nested|xml",
    "Boolean": r"bool|bit$",
    "Time": r"time|datetime|smalldatetime|interval",
    "Date": r"date",
    "Number": r"u?(tiny|small|medium|big|huge|byte)?(int|serial)|(big)?(num|dec)|float|double"
    r"|real|(small)?money|long$|short$|byte$|fixed$|binary_(float|double)",
    "Bytes": r"bytes|bytea|(var)?binary|varbyte|\w*blob|raw|image",
    "Enum": r"enum",
    "String": r"n?(var)?char|bpchar|\w*(text|string|clob)|uuid|uniqueidentifier|name$|inet|cidr",
}
_CLICKHOUSE_WRAPPERS = re.compile(r"^((nullable|lowcardinality)\()+")


@lru_cache(maxsize=4096)
def field_type(native_type: str) -> FieldType:
    name = _CLICKHOUSE_WRAPPERS.sub("", native_type.strip().lower())
    kinds = (kind for kind, pattern in _TYPE_PATTERNS.items() if re.match(pattern, name))
    return FieldType.named(next(kinds, "Null"))


def schema_aspects(view: ProjectView, node: Node, columns: Iterable[Column]) -> Iterator[Proposal]:
    urn = view.dbt_urn(node)
    fields: dict[str, SchemaField] = {}
    for column in columns:
        path, docs = view.field_path(column.name), column.docs
        description = (docs and docs.description) or column.comment or None
        field = SchemaField(path, field_type(column.type), column.type, description=description)
        fields.setdefault(path, field)
        if docs and (docs.all_meta or docs.all_tags):
            found = annotations.of_column(view, node, docs)
            field.global_tags = annotations.global_tags(found)
            field.glossary_terms = annotations.glossary_terms(found)
            field.json_props = json.dumps(docs.all_meta) if docs.all_meta else None
            yield from annotations.vocabulary(found)
            yield from annotations.structured_properties(field_urn(urn, path), found)
    yield SchemaMetadata(
        schema_name=node.unique_id,
        platform=platform_urn(DBT),
        version=0,
        hash="",
        platform_schema={"com.linkedin.schema.MySqlDDL": {"tableSchema": ""}},
        fields=list(fields.values()),
    ).of(urn)
