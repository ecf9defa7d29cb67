"""What an OpenMetadata server checks before it stores anything."""

import re
from typing import NamedTuple


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


def require(condition, message, status=400):
    if not condition:
        raise ApiError(status, message)


class Collection(NamedTuple):
    type: str
    required: str = ""
    optional: str = ""
    parent: tuple[str, str] | None = None  # the request's key, and the parent's collection
    has_bulk: bool = False


_ASSET = "owners tags domains extension sourceUrl sourceHash"
COLLECTIONS = {
    "services/databaseServices": Collection("databaseService", "serviceType", "connection"),
    "services/messagingServices": Collection("messagingService", "serviceType", "connection"),
    "services/pipelineServices": Collection("pipelineService", "serviceType", "connection"),
    "databases": Collection(
        "database", "service", _ASSET, ("service", "services/databaseServices"), True
    ),
    "databaseSchemas": Collection(
        "databaseSchema", "database", _ASSET, ("database", "databases"), True
    ),
    "tables": Collection(
        "table",
        "databaseSchema columns",
        f"{_ASSET} tableType tableConstraints schemaDefinition",
        ("databaseSchema", "databaseSchemas"),
        True,
    ),
    "topics": Collection(
        "topic",
        "service partitions",
        f"{_ASSET} messageSchema",
        ("service", "services/messagingServices"),
        True,
    ),
    "pipelines": Collection(
        "pipeline", "service", f"{_ASSET} tasks", ("service", "services/pipelineServices")
    ),
    "dashboards": Collection("dashboard"),
    "mlmodels": Collection("mlmodel"),
    "apiEndpoints": Collection("apiEndpoint"),
    "classifications": Collection("classification", "description", "mutuallyExclusive provider"),
    "tags": Collection(
        "tag",
        "description classification",
        "provider mutuallyExclusive",
        ("classification", "classifications"),
    ),
    "glossaries": Collection("glossary", "description"),
    "glossaryTerms": Collection(
        "glossaryTerm", "description glossary", "", ("glossary", "glossaries")
    ),
    "domains": Collection("domain", "description domainType"),
    "users": Collection("user", "email", "isBot"),
    "teams": Collection("team", "teamType", "email"),
    "dataQuality/testDefinitions": Collection(
        "testDefinition", "entityType testPlatforms", "parameterDefinition provider"
    ),
    "dataQuality/testCases": Collection(
        "testCase",
        "testDefinition entityLink",
        "parameterValues owners tags computePassedFailedRowCount useDynamicAssertion",
    ),
}

# Left out of a reply unless `fields` asks for them.
ON_REQUEST = {"owners", "tags", "domains", "extension", "dataModel", "tasks", "testDefinition"}
FIELDS = ON_REQUEST | {"columns", "schemaDefinition", "sourceHash", "testSuite", "*"}

COLUMN_TYPES = set(
    """
    ARRAY BIGINT BINARY BIT BLOB BOOLEAN BYTEA BYTES CHAR CIDR CLOB DATE DATETIME DECIMAL DOUBLE
    ENUM FIXED FLOAT GEOGRAPHY GEOMETRY INET INT INTERVAL JSON LONG MAP MEDIUMTEXT MONEY NTEXT NULL
    NUMBER NUMERIC RECORD SET SMALLINT STRING STRUCT SUPER TEXT TIME TIMESTAMP TIMESTAMPZ TINYINT
    UNION UNKNOWN UUID VARBINARY VARCHAR VARIANT XML
    """.split()  # noqa: SIM905
)
TOPIC_TYPES = set(
    """
    RECORD NULL BOOLEAN INT LONG BYTES FLOAT DOUBLE TIMESTAMP TIMESTAMPZ TIME DATE STRING ARRAY MAP
    ENUM UNION FIXED ERROR UNKNOWN
    """.split()  # noqa: SIM905
)


def check_request(collection, body):
    rules = COLLECTIONS[collection]
    required = {"name", *rules.required.split()}
    allowed = required | {"displayName", "description", *rules.optional.split()}
    require(body.keys() <= allowed, f"Unrecognized fields {sorted(body.keys() - allowed)}")
    require(required <= body.keys(), f"{sorted(required - body.keys())} must not be null")
    check_name(body["name"])
    require(len(body.get("sourceHash", "")) <= 32, "sourceHash is too long")
    require(body.get("serviceType") not in ("Pulsar", "DuckDB"), "unknown service type")


def check_name(name, limit=256):
    require(0 < len(name) <= limit, f"name size must be between 1 and {limit}")
    require(not re.search('::|[>"\n\r\t]', name), f"Invalid name {name}")


def quoted(name):
    return f'"{name}"' if "." in name else name


def fields_of(entity):
    schema = entity.get("messageSchema") or {}
    return entity.get("columns") or entity.get("tasks") or schema.get("schemaFields") or []


def all_fields(fields):
    for field in fields:
        yield field
        yield from all_fields(field.get("children") or [])


def prepare_fields(fields, parent_fqn, entity_type):
    names = [field["name"] for field in fields]
    require(len(set(names)) == len(names), "Column name is repeated")
    for field in fields:
        check_name(field["name"], 128 if entity_type == "topic" else 256)
        field["fullyQualifiedName"] = f"{parent_fqn}.{quoted(field['name'])}"
        if entity_type == "table":
            _prepare_column(field)
        elif entity_type == "topic":
            require(field["dataType"] in TOPIC_TYPES, f"Invalid type {field['dataType']}")
        prepare_fields(field.get("children") or [], field["fullyQualifiedName"], entity_type)


def _prepare_column(column):
    kind, name = column["dataType"], column["name"]
    require(kind in COLUMN_TYPES, f"Invalid type {kind}")
    if kind in ("CHAR", "VARCHAR", "BINARY", "VARBINARY"):
        require(column.get("dataLength") is not None, f"{name} needs dataLength")
    require(kind != "ARRAY" or column.get("arrayDataType"), f"{name} needs arrayDataType")
    require(kind != "STRUCT" or column.get("children") is not None, f"{name} needs children")
    if "scale" in column:
        require(column["scale"] <= column.get("precision", -1), f"{name}: scale exceeds precision")
    column["dataTypeDisplay"] = column.get("dataTypeDisplay", kind).lower()
    column.setdefault("children", [])


def check_keys(table):
    keys = [c for c in table["columns"] if c.get("constraint") == "PRIMARY_KEY"]
    composite = [
        c for c in table.get("tableConstraints", []) if c["constraintType"] == "PRIMARY_KEY"
    ]
    require(len(keys) + len(composite) <= 1, "A table can have only one primary key")


def apply_patch(document, operations):
    for operation in operations:
        steps = [s.replace("~1", "/").replace("~0", "~") for s in operation["path"].split("/")[1:]]
        try:
            parent = document
            for step in steps[:-1]:
                parent = parent[int(step) if isinstance(parent, list) else step]
            last = steps[-1]
            if isinstance(parent, list):
                last = len(parent) if last == "-" else int(last)
            if operation["op"] in ("remove", "replace"):
                del parent[last]
            if operation["op"] in ("add", "replace") and isinstance(parent, list):
                parent.insert(last, operation["value"])
            elif operation["op"] in ("add", "replace"):
                parent[last] = operation["value"]
        except (KeyError, IndexError, TypeError):
            raise ApiError(400, f"Non-existing name/value pair for {operation['path']}") from None
