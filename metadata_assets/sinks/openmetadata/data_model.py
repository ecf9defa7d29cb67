"""A table's dbt tab."""

from metadata_assets.model.aspects import ViewProperties
from metadata_assets.model.field_paths import plain_path
from metadata_assets.sinks.openmetadata.client import Json
from metadata_assets.sinks.openmetadata.fields import column_shape
from metadata_assets.sinks.openmetadata.graph import Graph
from metadata_assets.sinks.openmetadata.names import entity_name
from metadata_assets.sinks.openmetadata.shapes import Properties, Schema

Fingerprint = dict[str, int]

_SQL = ("rawSql", "sql")
_TEXTS = ("modelType", "resourceType", "dbtSourceProject", "description", "path", *_SQL)


def data_model(graph: Graph, node: str) -> Json:
    """Without tags and owners: the server would apply them, and could never take them back."""
    properties = graph.get(node, Properties) or Properties()
    view = graph.get(node, ViewProperties)
    columns = [
        {"name": entity_name(plain_path(field.field_path)), **column_shape(field)}
        | ({"description": field.description} if field.description else {})
        for field in (graph.get(node, Schema) or Schema()).fields
    ]
    model = {
        "modelType": "DBT",
        "resourceType": graph.node_type(node),
        "dbtSourceProject": properties.custom_properties.get("dbt_package_name"),
        "description": properties.description,
        "path": properties.custom_properties.get("dbt_file_path"),
        "rawSql": view and view.view_logic,
        "sql": view and view.formatted_view_logic,
        "columns": columns,
    }
    return {key: value for key, value in model.items() if value}


def fingerprint(model: Json) -> Fingerprint:
    columns = tuple(
        (column["name"], column["dataType"], column.get("description") or "")
        for column in model.get("columns") or ()
    )
    parts = {key: (model.get(key) or "").strip() for key in _TEXTS}
    parts |= {"columns": columns, "upstream": tuple(model.get("upstream") or ())}
    return {key: hash(value) for key, value in parts.items() if value}


def is_of_a_source(stored: Fingerprint) -> bool:
    return stored.get("resourceType") in (None, hash("source"))


def is_stored(model: Json, stored: Fingerprint) -> bool:
    """The server keeps its SQL when we send none."""
    kept = {key: stored[key] for key in _SQL if key in stored}
    return kept | fingerprint(model) == stored
