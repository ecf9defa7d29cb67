"""A table's columns, a topic's schema fields and a pipeline's tasks: types, and nesting."""

import re
from collections.abc import Iterator, Mapping

from metadata_assets.model.aspects import SchemaField
from metadata_assets.sinks.openmetadata.client import Json

# What describes a field's structure, as opposed to what people say about it.
SHAPE_KEYS = (
    *("dataType", "dataTypeDisplay", "arrayDataType", "dataLength", "precision", "scale"),
    *("ordinalPosition", "downstreamTasks", "children"),
)

_COLUMN_TYPES = {
    name: name
    for name in (  # noqa: SIM905
        "ARRAY BIGINT BINARY BIT BLOB BOOLEAN BYTEA BYTES CHAR CIDR CLOB DATE DATETIME DECIMAL "
        "DOUBLE ENUM FLOAT GEOGRAPHY GEOMETRY INET INT INTERVAL JSON LONG MAP MEDIUMTEXT MONEY "
        "NTEXT NUMBER NUMERIC SET SMALLINT STRING STRUCT SUPER TEXT TIME TIMESTAMP TINYINT UUID "
        "VARBINARY VARCHAR VARIANT XML"
    ).split()
} | {
    "CHARACTER": "CHAR",
    "CHARACTER VARYING": "VARCHAR",
    "DOUBLE PRECISION": "DOUBLE",
    "FLOAT64": "DOUBLE",
    "INT64": "BIGINT",
    "INTEGER": "INT",
    "JSONB": "JSON",
    "NVARCHAR": "VARCHAR",
    "REAL": "FLOAT",
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMPZ",
    "TIMESTAMP WITHOUT TIME ZONE": "TIMESTAMP",
    "TIMESTAMP_LTZ": "TIMESTAMPZ",
    "TIMESTAMP_TZ": "TIMESTAMPZ",
    "TIMESTAMPTZ": "TIMESTAMPZ",
    "VARCHAR2": "VARCHAR",
}
_TOPIC_TYPES = {name: name for name in ("INT", "LONG", "FLOAT", "DOUBLE", "DATE", "TIMESTAMP")} | {
    **dict.fromkeys(("INT32", "UINT32", "SINT32", "FIXED32", "SFIXED32"), "INT"),
    **dict.fromkeys(("INT64", "UINT64", "SINT64", "FIXED64", "SFIXED64", "INTEGER"), "LONG"),
}
# By DataHub's type, for native types that are not listed above: as a column, then in a topic.
_GENERAL_TYPES = {
    "Array": ("ARRAY", "ARRAY"),
    "Boolean": ("BOOLEAN", "BOOLEAN"),
    "Bytes": ("BYTES", "BYTES"),
    "Date": ("DATE", "DATE"),
    "Enum": ("ENUM", "ENUM"),
    "Fixed": ("FIXED", "FIXED"),
    "Map": ("MAP", "MAP"),
    "Number": ("NUMBER", "DOUBLE"),
    "Record": ("STRUCT", "RECORD"),
    "String": ("STRING", "STRING"),
    "Time": ("TIMESTAMP", "TIMESTAMP"),
    "Union": ("UNION", "UNION"),
}
_NATIVE = re.compile(
    r"(?P<name>[\w ]*)(?:\((?P<size>\d{1,9})(?:,\s*(?P<scale>\d{1,9}))?\)|<(?P<item>\w+))?", re.A
)


def _parse(field: SchemaField) -> tuple[re.Match[str], tuple[str, str]]:
    native = _NATIVE.match(field.native_data_type.upper())
    assert native  # every part of the pattern is optional
    general = next(iter(field.type.type), "").rpartition(".")[2].removesuffix("Type")
    return native, _GENERAL_TYPES.get(general, ("UNKNOWN", "UNKNOWN"))


def column_shape(field: SchemaField) -> Json:
    native, (general, _) = _parse(field)
    data_type = (
        general if general == "ARRAY" else _COLUMN_TYPES.get(native["name"].strip(), general)
    )
    shape: Json = {"dataType": data_type}
    if field.native_data_type:
        shape["dataTypeDisplay"] = field.native_data_type.lower()  # as the server stores it
    if data_type in ("CHAR", "VARCHAR", "BINARY", "VARBINARY"):
        shape["dataLength"] = int(native["size"] or 1)
    elif data_type == "ARRAY":
        shape["arrayDataType"] = _COLUMN_TYPES.get(native["item"], "UNKNOWN")
    elif native["scale"] and int(native["scale"]) <= int(native["size"]):
        shape |= {"precision": int(native["size"]), "scale": int(native["scale"])}
    return shape


def topic_field_shape(field: SchemaField) -> Json:
    native, (_, general) = _parse(field)
    shape = {"dataType": _TOPIC_TYPES.get(native["name"].strip(), general)}
    return shape | ({"dataTypeDisplay": field.native_data_type} if field.native_data_type else {})


def held_fields(entity: Json) -> list[Json]:
    schema = entity.get("messageSchema") or {}
    return entity.get("columns") or entity.get("tasks") or schema.get("schemaFields") or []


def walk(fields: list[Json], prefix: str = "") -> Iterator[tuple[str, Json]]:
    """Every field with its dotted path, parents first."""
    for field in fields:
        yield prefix + field["name"], field
        yield from walk(field.get("children") or [], f"{prefix}{field['name']}.")


def nest(flat: Mapping[str, Json], *, has_children: bool = True) -> list[Json]:
    """Put each field under its parent. A dot in a path that has no parent is part of the name."""
    roots: list[Json] = []
    for path, field in flat.items():
        parent, _, name = path.rpartition(".")
        if field.get("dataType") == "STRUCT":
            field.setdefault("children", [])
        if has_children and name and parent in flat:
            flat[parent].setdefault("children", []).append(field)
            field["name"] = name
        else:
            roots.append(field)
            field["name"] = path
    return roots
