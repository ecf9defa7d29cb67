"""An OpenMetadata server as strict as its source says, and as far as two clients use it."""

import re
import threading
from fnmatch import fnmatchcase
from urllib.parse import unquote

from metadata_assets_tests.servers.http_double import HttpDouble, Reply
from metadata_assets_tests.servers.openmetadata_rules import (
    COLLECTIONS,
    FIELDS,
    ON_REQUEST,
    ApiError,
    all_fields,
    apply_patch,
    fields_of,
    require,
)
from metadata_assets_tests.servers.openmetadata_store import CASES, Store, copy, reference

TOKEN = "ingestion-bot.jwt.0123456789"

_COLLECTION = "|".join(COLLECTIONS)
_BY_TYPE = {rules.type: collection for collection, rules in COLLECTIONS.items()}
_END = r"(\w+)/((?:name/)?[^/]+)"
_ROUTES = [
    (method, re.compile(f"/api/v1/{pattern}"), handler)
    for method, pattern, handler in [
        ("GET", "system/version", "_version"),
        ("GET", "permissions/table", "_permissions"),
        ("GET", "metadata/types/name/table", "_table_type"),
        ("GET", "search/(?:fieldQuery|query)", "_search"),
        ("PUT", "lineage", "_put_edge"),
        ("GET", r"lineage/getLineageEdge/([^/]+)/([^/]+)", "_edge_by_ids"),
        ("GET", f"lineage/getLineageEdge/{_END}/{_END}", "_edge"),
        ("GET", f"lineage/{_END}", "_lineage"),
        ("PUT", f"lineage/{_END}/{_END}", "_put_named_edge"),
        ("PATCH", f"lineage/{_END}/{_END}", "_patch_edge"),
        ("DELETE", f"lineage/{_END}/{_END}", "_delete_edge"),
        ("PUT", "tables/([^/]+)/dataModel", "_put_data_model"),
        ("PUT", "pipelines/([^/]+)/status", "_put_status"),
        ("GET", "pipelines/([^/]+)/status", "_results"),
        ("POST", f"{CASES}/testCaseResults/([^/]+)", "_post_result"),
        ("GET", f"{CASES}/testCaseResults/([^/]+)", "_results"),
        ("PUT", f"({_COLLECTION})/bulk", "_bulk"),
        ("PUT", f"({_COLLECTION})/restore", "_restore"),
        ("GET", f"({_COLLECTION})/((?:name/)?[^/]+)", "_get"),
        ("PATCH", f"({_COLLECTION})/([^/]+)", "_patch"),
        ("DELETE", f"({_COLLECTION})/([^/]+)", "_delete"),
        ("GET", f"({_COLLECTION})", "_list"),
        ("PUT", f"({_COLLECTION})", "_put"),
    ]
]


class OpenMetadataDouble(HttpDouble):
    """Starts as a new server does, with only the Tier and PII classifications."""

    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.token = TOKEN
        self.has_bulk = True
        self.may_edit = True
        self.page_size = 1_000
        self.refuses = lambda entity: False  # answered with 400, or as a bulk reply's failure
        self._lock = threading.Lock()
        self.wipe()

    def wipe(self):
        self.store = Store()
        for name, tags in (("Tier", "Tier1 Tier2 Tier3"), ("PII", "Sensitive NonSensitive")):
            self.add("classifications", name, description="", mutuallyExclusive=True)
            for tag in tags.split():
                self.add("tags", tag, description="", classification=name)

    def sink(self, **options):
        return "openmetadata", {"server": f"{self.url}/api", "token": TOKEN, **options}

    # What a connector or a person does.

    def add(self, collection, name, **body):
        return self.store.put(collection, {"name": name, **body})

    def add_table(self, fqn, columns, service_type="Postgres", **body):
        """As a warehouse's connector would. `columns` are names, or whole columns."""
        service, database, schema, name = fqn.split(".") if isinstance(fqn, str) else fqn
        if service not in self.store.entities["services/databaseServices"]:
            connection = {"config": {"type": "CustomDatabase", "sourcePythonClass": "a.Source"}}
            services = "services/databaseServices"
            self.add(services, service, serviceType=service_type, connection=connection)
        database = self.add("databases", database, service=service)["fullyQualifiedName"]
        schema = self.add("databaseSchemas", schema, database=database)["fullyQualifiedName"]
        columns = [{"name": c, "dataType": "TEXT"} if isinstance(c, str) else c for c in columns]
        body = {"databaseSchema": schema, "columns": columns, "sourceHash": "0" * 32, **body}
        return self.add("tables", name, **body)

    def edit(self, fqn, path, value, collection="tables"):
        patch = [{"op": "add", "path": path, "value": value}]
        self.store.patch(collection, self.store.live(collection, fqn), patch)

    def tag_by_hand(self, fqn, tag):
        label = {"tagFQN": tag, "source": "Classification", "state": "Confirmed"}
        self.edit(fqn, "/tags/-", label | {"labelType": "Manual"})

    # What tests look at.

    def all(self, collection):
        return {fqn: e for fqn, e in self.store.entities[collection].items() if not e["deleted"]}

    def table(self, fqn):
        return self.store.entities["tables"][fqn]

    def edges(self):
        """Each edge's details, by the FQNs of its start and end."""
        names = {id_: entity["fullyQualifiedName"] for id_, (_, entity) in self.store.by_id.items()}
        return {
            (names[start], names[end]): details
            for end, starts in self.store.edges.items()
            for start, details in starts.items()
        }

    def results(self, fqn):
        return [result for _, result in sorted(self.store.results[fqn].items())]

    @property
    def writes(self):
        return [request for request in self.requests if request.method != "GET"]

    # The API.

    def respond(self, request):
        try:
            is_known = request.headers["Authorization"] == f"Bearer {self.token}"
            require(is_known or request.path.endswith("/system/version"), "Expired token!", 401)
            require(self.may_edit or request.method == "GET", "Operation is not allowed", 403)
            for method, pattern, handler in _ROUTES:
                if method == request.method and (match := pattern.fullmatch(request.path)):
                    with self._lock:
                        reply = getattr(self, handler)(request, *match.groups())
                        return Reply(b"" if reply is None else copy(reply))
            raise ApiError(404, "HTTP 404 Not Found")
        except ApiError as error:
            return Reply({"code": error.status, "message": str(error)}, error.status)

    def _version(self, request):
        return {"version": "2.0.7", "revision": "double", "timestamp": 0}

    def _permissions(self, request):
        access = "allow" if self.may_edit else "notAllow"
        return {"resource": "table", "permissions": [{"operation": "EditAll", "access": access}]}

    def _table_type(self, request):
        properties = self.store.custom_properties.items()
        listed = [{"name": name, "propertyType": {"name": kind}} for name, kind in properties]
        return {"name": "table", "customProperties": listed}

    def _search(self, request):
        pattern = request.param("fieldValue", "").lower()
        is_of_tables = request.param("index") == "table_search_index"
        names = self.store.entities["tables"] if is_of_tables else ()
        matches = fnmatchcase if "*" in pattern else str.__eq__
        found = [name for name in names if matches(name.lower(), pattern)]
        return {"hits": {"hits": [{"_source": {"fullyQualifiedName": name}} for name in found]}}

    def _find(self, collection, key, include="non-deleted"):
        if key.startswith("name/"):
            entity = self.store.entities[collection].get(unquote(key.removeprefix("name/")))
        else:
            kind, entity = self.store.by_id.get(key, (None, None))
            entity = entity if kind == collection else None
        require(entity and (include == "all" or not entity["deleted"]), f"{key} not found", 404)
        return entity

    def _shown(self, request, entity):
        asked = set(filter(None, request.param("fields", "").split(",")))
        require(asked <= FIELDS, f"Invalid field name {sorted(asked - FIELDS)}")
        if "*" in asked:
            return entity
        hidden = ON_REQUEST - asked - ({"testDefinition"} if "testSuite" in asked else set())
        shown = {key: value for key, value in entity.items() if key not in hidden}
        if "tags" not in asked and fields_of(shown):
            shown = copy(shown)
            for field in all_fields(fields_of(shown)):
                del field["tags"]
        return shown

    def _get(self, request, collection, key):
        return self._shown(request, self._find(collection, key, request.param("include")))

    def _list(self, request, collection):
        key = (COLLECTIONS[collection].parent or [None])[0]
        parent = request.param(key)
        matches = [
            entity
            for fqn, entity in sorted(self.store.entities[collection].items())
            if fqn > request.param("after", "")
            and (not parent or entity[key]["fullyQualifiedName"] == parent)
            and (request.param("include") == "all" or not entity["deleted"])
        ]
        page = matches[: min(int(request.param("limit", 10)), self.page_size)]
        more = {"after": page[-1]["fullyQualifiedName"]} if len(page) < len(matches) else {}
        data = [self._shown(request, entity) for entity in page]
        return {"data": data, "paging": {"total": len(matches), **more}}

    def _create(self, collection, body):
        require(not self.refuses(body), "Refused for the test")
        return self.store.put(collection, body)

    def _put(self, request, collection):
        return self._create(collection, request.json())

    def _bulk(self, request, collection):
        is_served = COLLECTIONS[collection].has_bulk or collection == CASES
        require(self.has_bulk and is_served, "HTTP 405 Method Not Allowed", 405)
        passed, failed = [], []
        for body in request.json():
            try:
                fqn = self._create(collection, body)["fullyQualifiedName"]
                passed.append({"request": fqn, "status": 200})
            except ApiError as error:
                failed.append({"request": body["name"], "message": str(error), "status": 400})
        return {
            "status": "partialSuccess" if failed else "success",
            "numberOfRowsProcessed": len(passed) + len(failed),
            "numberOfRowsPassed": len(passed),
            "numberOfRowsFailed": len(failed),
            "successRequest": passed,
            "failedRequest": failed,
        }

    def _patch(self, request, collection, key):
        is_patch = request.headers["Content-Type"] == "application/json-patch+json"
        require(is_patch, "HTTP 415 Unsupported Media Type", 415)
        held = self._find(collection, key)
        require(not self.refuses(held), "Refused for the test")
        return self.store.patch(collection, held, request.json(), request.headers["If-Match"])

    def _delete(self, request, collection, key):
        require(request.param("hardDelete") != "true", "The double never forgets")
        entity = self._find(collection, key)
        self.store.set_deleted(entity, True, recursive=request.param("recursive") == "true")
        return entity

    def _restore(self, request, collection):
        entity = self._find(collection, request.json()["id"], "all")
        self.store.set_deleted(entity, False)
        return entity

    def _put_data_model(self, request, key):
        return self.store.put_data_model(self._find("tables", key), request.json())

    def _put_status(self, request, fqn):
        pipeline, status = self.store.live("pipelines", unquote(fqn)), request.json()
        require(
            status["executionStatus"] in ("Successful", "Failed", "Pending", "Skipped"), "status"
        )
        tasks = {task["name"] for task in pipeline.get("tasks", [])}
        require({task["name"] for task in status["taskStatus"]} <= tasks, "Invalid task name")
        self.store.results[unquote(fqn)][status["timestamp"]] = status
        return pipeline

    def _post_result(self, request, fqn):
        self.store.live(CASES, unquote(fqn))
        result, stored = request.json(), self.store.results[unquote(fqn)]
        require(result["testCaseStatus"] in ("Success", "Failed", "Aborted", "Queued"), "status")
        require("testResultValue" in result, "testResultValue must not be null")
        require(result["timestamp"] not in stored, "Entity already exists", 409)
        stored[result["timestamp"]] = result
        return result

    def _results(self, request, fqn):
        start, end = int(request.param("startTs")), int(request.param("endTs"))
        return {"data": [r for r in self.results(unquote(fqn)) if start <= r["timestamp"] <= end]}

    def _ends(self, *path):
        return [self._find(_BY_TYPE[kind], key) for kind, key in (path[:2], path[2:])]

    def _put_edge(self, request):
        edge = request.json()["edge"]
        ends = (edge["fromEntity"], edge["toEntity"])
        start, end = (self.store.live_by_id(e["id"], e["type"]) for e in ends)
        require(not self.refuses(edge), "Refused for the test")
        self.store.put_edge(start, end, edge.get("lineageDetails") or {})

    def _put_named_edge(self, request, *path):
        self.store.put_edge(*self._ends(*path), request.json())

    def _edge_by_ids(self, request, start, end):
        require(start in self.store.edges[end], "Lineage edge not found", 404)
        return {"edge": self.store.edges[end][start]}

    def _edge(self, request, *path):
        return self._edge_by_ids(request, *(end["id"] for end in self._ends(*path)))

    def _patch_edge(self, request, *path):
        details = copy(self._edge(request, *path)["edge"])
        for operation in request.json():  # the server's copy has every member, if only as null
            if operation["path"].count("/") == 1:
                details.setdefault(operation["path"][1:], None)
        apply_patch(details, request.json())
        self.store.put_edge(*self._ends(*path), details)

    def _delete_edge(self, request, *path):
        start, end = self._ends(*path)
        require(self.store.edges[end["id"]].pop(start["id"], None), "Edge not found", 404)

    def _lineage(self, request, kind, key):
        entity = self._find(_BY_TYPE[kind], key)
        nodes, edges = [], []
        for start_id, details in self.store.edges[entity["id"]].items():
            collection, start = self.store.by_id[start_id]
            if not start["deleted"]:
                nodes.append(reference(COLLECTIONS[collection].type, start))
                ends = {"fromEntity": start_id, "toEntity": entity["id"]}
                edges.append(ends | {"lineageDetails": details})
        graph = {"nodes": nodes, "upstreamEdges": edges, "downstreamEdges": []}
        return {"entity": reference(kind, entity), **graph}
