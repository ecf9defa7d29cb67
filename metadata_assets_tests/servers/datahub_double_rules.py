"""What DataHub's server accepts, refuses and adds. Kept apart from the product's own rules."""

import re
from urllib.parse import quote_plus

TIMESERIES = {
    "assertionRunEvent",
    "dataProcessInstanceRunEvent",
    "datahubIngestionCheckpoint",
    "datahubIngestionRunSummary",
    "datasetProfile",
    "operation",
    *(f"{kind}UsageStatistics" for kind in ("dataset", "chart", "dashboard", "query", "document")),
}
ENVS = "PROD DEV TEST QA UAT EI PRE STG NON_PROD CORP RVW PRD TST SIT SBX SANDBOX CERT"
KEY_FIELDS = {
    "assertion": ["assertionId"],
    "chart": ["dashboardTool", "chartId"],
    "container": ["guid"],
    "corpGroup": ["name"],
    "corpuser": ["username"],
    "dashboard": ["dashboardTool", "dashboardId"],
    "dataFlow": ["orchestrator", "flowId", "cluster"],
    "dataJob": ["flow", "jobId"],
    "dataPlatform": ["platformName"],
    "dataPlatformInstance": ["platform", "instance"],
    "dataset": ["platform", "name", "origin"],
    "glossaryNode": ["name"],
    "glossaryTerm": ["name"],
    "mlModel": ["platform", "name", "origin"],
    "schemaField": ["parent", "fieldPath"],
    "tag": ["name"],
}
REQUIRED = {
    "assertionInfo": ["type"],
    "assertionRunEvent": ["timestampMillis", "runId", "asserteeUrn", "assertionUrn", "status"],
    "container": ["container"],
    "containerProperties": ["name"],
    "dataFlowInfo": ["name"],
    "dataJobInfo": ["name", "type"],
    "dataJobInputOutput": ["inputDatasets", "outputDatasets"],
    "dataPlatformInstance": ["platform"],
    "domains": ["domains"],
    "globalTags": ["tags"],
    "glossaryTerms": ["terms", "auditStamp"],
    "ownership": ["owners"],
    "propertyDefinition": ["qualifiedName", "valueType", "entityTypes"],
    "siblings": ["siblings", "primary"],
    "structuredProperties": ["properties"],
    "subTypes": ["typeNames"],
    "upstreamLineage": ["upstreams"],
    "viewProperties": ["materialized", "viewLogic", "viewLanguage"],
}
FIELD_LISTS = {"schemaMetadata": "fields", "editableSchemaMetadata": "editableSchemaFieldInfo"}
BUILT_IN = re.compile(r"urn:li:(dataType|entityType):datahub\.")
BROWSABLE = {"chart", "container", "dashboard", "dataFlow", "dataJob", "dataset"}


class RefusedError(Exception):
    def __init__(self, message, status=422):
        super().__init__(message)
        self.status = status


def type_of(urn):
    return urn.split(":")[2]


def key_aspect(urn):
    return "corpUserKey" if type_of(urn) == "corpuser" else f"{type_of(urn)}Key"


def key_parts(urn):
    """None if the parentheses do not balance."""
    key = urn.split(":", 3)[3]
    if not key.startswith("("):
        return [key]
    parts, depth, start = [], 0, 1
    for found in re.finditer("[(),]", key):
        depth += {"(": 1, ")": -1, ",": 0}[found[0]]
        if depth == 0 or (depth == 1 and found[0] == ","):
            parts.append(key[start : found.start()])
            start = found.end()
        if depth == 0:
            return parts if start == len(key) else None
    return None


def is_valid_urn(urn, strict):
    if not re.match(r"urn:li:\w+:.", urn) or urn != urn.strip() or "␟" in urn:
        return False
    encoded = quote_plus(urn, safe="*").replace("~", "%7E")
    if len(encoded) > 512 and type_of(urn) != "schemaField":
        return False
    parts, fields = key_parts(urn), KEY_FIELDS.get(type_of(urn))
    if not parts or not all(parts) or (fields and len(fields) != len(parts)):
        return False
    is_placed = parts[-1] in ENVS.split() and parts[0].startswith("urn:li:dataPlatform:")
    if fields and fields[-1] == "origin" and not is_placed:
        return False
    return not strict or all(
        is_valid_urn(part, strict) if part.startswith("urn:li:") else not re.search("[(),]", part)
        for part in parts
    )


def default_aspects(urn):
    """What the server adds at an entity's first write."""
    parts = key_parts(urn)
    made = {key_aspect(urn): dict(zip(KEY_FIELDS.get(type_of(urn), ["id"]), parts, strict=False))}
    if type_of(urn) in BROWSABLE:
        made["browsePathsV2"] = {"path": [{"id": "Default"}]}
    if type_of(urn) == "dataset":
        made["dataPlatformInstance"] = {"platform": parts[0]}
    return made


def validated(urn, aspect, value, server):
    """The value as it would be stored, judged against what was committed before the request."""
    if not isinstance(value, dict):
        raise RefusedError(f"Failed to validate record {aspect}: not a record")
    for name in REQUIRED.get(aspect, ["timestampMillis"] if aspect in TIMESERIES else []):
        if name not in value:
            raise RefusedError(f"Failed to validate {aspect}: /{name} :: field is required")
    _run_validators(urn, aspect, value, server)
    if aspect == "versionProperties":
        return value | {"isLatest": True}
    if aspect == "ownership":
        return value | {"ownerTypes": _owner_types(value["owners"])}
    if aspect == "structuredProperties":
        return value | {"properties": _defined_values(value["properties"], server.aspects)}
    return value


def _run_validators(urn, aspect, value, server):
    if aspect in FIELD_LISTS:
        paths = [field.get("fieldPath") for field in value.get(FIELD_LISTS[aspect], [])]
        if not all(paths) or len(set(paths)) < len(paths):
            raise RefusedError(f"{aspect} aspect has duplicated or empty field paths")
    if aspect == "versionProperties" and "isLatest" in value:
        raise RefusedError("IsLatest should not be specified, it is a computed field.")
    if aspect == "status" and not isinstance(value.get("removed", False), bool):
        raise RefusedError("Failed to validate status: /removed :: not a boolean")
    if aspect == "status" and "lifecycleStage" in value:
        _require(value["lifecycleStage"], server)
    if aspect == "propertyDefinition":
        _check_definition(value, server.aspects.get((urn, aspect)), server)
    if aspect == "assertionRunEvent":
        for name in ("asserteeUrn", "assertionUrn"):
            if not is_valid_urn(value[name], strict=True):
                raise RefusedError(f"Invalid urn: {value[name]}")


def _require(urn, server):
    if not BUILT_IN.match(urn) and not server.exists(urn):
        raise RefusedError(f"{urn} does not exist")


def _owner_types(owners):
    types = {}
    for owner in owners:
        if "owner" not in owner or "type" not in owner:
            raise RefusedError("Failed to validate ownership: owner and type are required")
        system_type = f"urn:li:ownershipType:__system__{owner['type'].lower()}"
        types.setdefault(owner.get("typeUrn", system_type), []).append(owner["owner"])
    return types


def _check_definition(new, old, server):
    for urn in (new["valueType"], *new["entityTypes"], *new.get("allowedPlatforms", [])):
        _require(urn, server)
    if old and old["valueType"] != new["valueType"]:
        raise RefusedError(
            "Value type cannot be changed as this is a backwards incompatible change"
        )
    if old and "allowedValues" in new:
        allowed = [item["value"] for item in new["allowedValues"]]
        if any(item["value"] not in allowed for item in old.get("allowedValues", [])):
            raise RefusedError("Cannot restrict values that were previously allowed")


def _defined_values(assignments, aspects):
    kept = [a for a in assignments if (a.get("propertyUrn"), "propertyDefinition") in aspects]
    if assignments and not kept:
        raise RefusedError("No valid property assignments remain")
    if any(aspects.get((a["propertyUrn"], "status"), {}).get("removed") for a in kept):
        raise RefusedError("Cannot apply a soft deleted Structured Property value")
    return kept
