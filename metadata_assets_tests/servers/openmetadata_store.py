"""The entities of the OpenMetadata double, and what a bot's writes do to them."""

import json
import re
import uuid
from collections import defaultdict

from metadata_assets_tests.servers.openmetadata_rules import (
    COLLECTIONS,
    all_fields,
    apply_patch,
    check_keys,
    check_request,
    fields_of,
    prepare_fields,
    quoted,
    require,
)

CASES = "dataQuality/testCases"
_LINK = re.compile(r"<#E::table::(?P<table>[^<>|]+?)(?:::columns::(?P<column>[^<>|]+))?>")


def copy(value):
    return json.loads(json.dumps(value))


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [*map(without_nulls, value)] if isinstance(value, list) else value


def reference(entity_type, entity):
    keys = ("id", "name", "fullyQualifiedName")
    return {"type": entity_type, **{key: entity[key] for key in keys}}


class Store:
    def __init__(self):
        self.entities = {collection: {} for collection in COLLECTIONS}  # by FQN
        self.by_id = {}
        self.edges = defaultdict(dict)  # details, by the id of the end and then of the start
        self.results = defaultdict(dict)  # test results and pipeline statuses, by FQN and time
        self.custom_properties = {}  # their types, by name

    def live(self, collection, fqn):
        entity = self.entities[collection].get(fqn)
        name = COLLECTIONS[collection].type
        require(entity and not entity["deleted"], f"{name} instance for {fqn} not found", 404)
        return entity

    def live_by_id(self, entity_id, entity_type):
        collection, entity = self.by_id.get(entity_id, (None, None))
        exists = entity and not entity["deleted"] and COLLECTIONS[collection].type == entity_type
        require(exists, f"{entity_type} instance for {entity_id} not found", 404)
        return entity

    def put(self, collection, body):
        entity = without_nulls(body)
        check_request(collection, entity)
        rules = COLLECTIONS[collection]
        prefix = ""
        if rules.parent:
            key, parent_collection = rules.parent
            parent = self.live(parent_collection, entity[key])
            entity[key] = reference(COLLECTIONS[parent_collection].type, parent)
            prefix = f"{parent['fullyQualifiedName']}."
            if collection == "tables":
                entity |= {"database": parent["database"], "service": parent["service"]}
            elif collection == "databaseSchemas":
                entity["service"] = parent["service"]
        elif collection == CASES:
            prefix = self._prepare_test_case(entity)
        entity["fullyQualifiedName"] = fqn = prefix + quoted(entity["name"])
        require(len(fqn) <= 3072, "fullyQualifiedName is too long")
        if "domains" in entity:
            entity["domains"] = [
                reference("domain", self.live("domains", d)) for d in entity["domains"]
            ]
        held = self.entities[collection].get(fqn)
        if held:
            _keep_what_a_bot_cannot_replace(entity, held)
        entity |= {"id": held["id"] if held else str(uuid.uuid4()), "deleted": False}
        return self._save(collection, entity, held)

    def patch(self, collection, held, operations, version=None):
        require(version in (None, f'W/"{held["version"]}"'), "The entity has changed", 412)
        entity = copy(held)
        apply_patch(entity, operations)
        return self._save(collection, without_nulls(entity), held)

    def set_deleted(self, entity, deleted, *, recursive=True):
        prefix = entity["fullyQualifiedName"] + "."
        children = [case for fqn, case in self.entities[CASES].items() if fqn.startswith(prefix)]
        require(recursive or not children, "The entity is not empty")
        for item in (entity, *children):
            item |= {"deleted": deleted, "version": round(item["version"] + 0.1, 1)}

    def put_data_model(self, table, body):
        model, stored = without_nulls(body), table.get("dataModel", {})
        require(model.get("modelType") in ("DBT", "DDL"), "modelType must not be null")
        for key in ("rawSql", "sql"):
            if not model.get(key, "").strip() and key in stored:
                model[key] = stored[key]
        entity = copy(table) | {"dataModel": model}
        entity["owners"] = entity["owners"] or model.get("owners", [])
        entity["tags"] = _merged_tags(entity, model)
        for column in entity["columns"]:
            for described in model.get("columns", []):
                if described["name"].lower() == column["name"].lower():
                    column["tags"] = _merged_tags(column, described)
        return self._save("tables", entity, table)

    def put_edge(self, start, end, details):
        details = {"source": "Manual", **without_nulls(details)}
        if "pipeline" in details:
            pipeline = self.live_by_id(details["pipeline"]["id"], "pipeline")
            details["pipeline"] = reference("pipeline", pipeline)
        starts, ends = (
            {field["fullyQualifiedName"] for field in all_fields(fields_of(entity))}
            for entity in (start, end)
        )
        details["columnsLineage"] = [  # unknown columns are dropped without an error
            {"fromColumns": known, "toColumn": item["toColumn"]}
            for item in details.get("columnsLineage", [])
            if item["toColumn"] in ends
            and (known := [c for c in item["fromColumns"] if c in starts])
        ]
        self.edges[end["id"]][start["id"]] = details

    def _prepare_test_case(self, case):
        link = _LINK.fullmatch(case["entityLink"])
        require(link, "entityLink does not match its pattern")
        table, column = self.live("tables", link["table"]), link["column"]
        names = [stored["name"] for stored in table["columns"]]
        require(column is None or column in names, f"Invalid column name {column}")
        definition = self.live("dataQuality/testDefinitions", case["testDefinition"])
        level = "COLUMN" if column else "TABLE"
        require(definition["entityType"] == level, f"The definition is not for a {level}")
        case["testDefinition"] = reference("testDefinition", definition)
        case["testSuite"] = {"id": table["id"], "type": "testSuite"}
        return f"{link['table']}.{quoted(column)}." if column else f"{link['table']}."

    def _save(self, collection, entity, held):
        self._validate(collection, entity)
        entity["version"] = round(held["version"] + 0.1, 1) if held else 0.1
        self.entities[collection][entity["fullyQualifiedName"]] = entity
        self.by_id[entity["id"]] = collection, entity
        return entity

    def _validate(self, collection, entity):
        rules = COLLECTIONS[collection]
        prepare_fields(fields_of(entity), entity["fullyQualifiedName"], rules.type)
        for item in (entity, *all_fields(fields_of(entity))):
            if "tags" in rules.optional:
                self._check_tags(item.setdefault("tags", []))
            if "owners" in item or (item is entity and "owners" in rules.optional):
                item["owners"] = self._owners(item.get("owners", []))
        for domain in entity.get("domains", []):
            domain |= reference("domain", self.live_by_id(domain["id"], "domain"))
        require(len(entity.get("domains", [])) <= 1, "Multiple domains are not allowed")
        for name, value in entity.get("extension", {}).items():
            require(name in self.custom_properties, f"Unknown custom field {name}")
            expected = {"integer": int, "enum": list}.get(self.custom_properties[name], str)
            require(isinstance(value, expected), f"Custom field {name} has invalid JSON")
        if collection == "tables":
            check_keys(entity)
        elif collection == "topics":
            require(entity.get("partitions", 0) >= 1, "partitions must be at least 1")
        elif collection == "users":
            others = (u for u in self.entities["users"].values() if u["id"] != entity["id"])
            require(all(u["email"] != entity["email"] for u in others), "Entity exists", 409)
        elif collection == CASES:
            definition = self.live_by_id(entity["testDefinition"]["id"], "testDefinition")
            declared = {p["name"] for p in definition.get("parameterDefinition", [])}
            given = {p["name"] for p in entity.get("parameterValues", [])}
            require(given <= declared, "Parameter Values doesn't match Test Definition Parameters")

    def _check_tags(self, labels):
        exclusive = []
        for label in labels:
            require({"tagFQN", "source", "labelType", "state"} <= label.keys(), "Incomplete label")
            is_term = label["source"] == "Glossary"
            tag = self.live("glossaryTerms" if is_term else "tags", label["tagFQN"])
            parent = None if is_term else self.by_id[tag["classification"]["id"]][1]
            if parent and parent.get("mutuallyExclusive"):
                exclusive.append(parent["name"])
        require(len(set(exclusive)) == len(exclusive), "Tag labels are mutually exclusive")

    def _owners(self, owners):
        found = [(o["type"], self.live_by_id(o["id"], o["type"])) for o in owners]
        teams = [owner for kind, owner in found if kind != "user"]
        require(all(team.get("teamType") == "Group" for team in teams), "Only a Group can own")
        require(not teams or len(found) == 1, "Owners are several users, or one team")
        return [reference(*owner) for owner in found]


def _merged_tags(held, new):
    return list({t["tagFQN"]: t for t in (*new.get("tags", []), *held.get("tags", []))}.values())


def _keep_what_a_bot_cannot_replace(entity, held):
    """Omitted columns and a service's connection are lost: the worst that the facts allow."""
    old = {field["name"]: field for field in fields_of(held)}
    pairs = [(field, old[field["name"]]) for field in fields_of(entity) if field["name"] in old]
    for new, stored in ((entity, held), *pairs):
        for key in ("description", "displayName", "domains", "extension", "owners", "dataModel"):
            if stored.get(key):
                new[key] = stored[key]
        if stored.get("tags"):
            new["tags"] = _merged_tags(stored, new)
