"""A Databricks workspace: pipelines, their updates and events, and Unity Catalog."""

import re
import uuid
from base64 import b64encode
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from threading import Lock
from urllib.parse import parse_qs, unquote

from metadata_assets_tests.servers.http_double import HttpDouble, Reply

TOKEN = "dapi-0123456789abcdef"
CLIENT_ID = "service-principal"
CLIENT_SECRET = "dose-fedcba9876543210"
USER = "data.team@example.com"
FIRST_MS = 1_750_000_000_000
UPDATE_MS = 60_000  # how long each update takes
FINAL_STATES = ("COMPLETED", "FAILED", "CANCELED")

_BESIDE_SPEC = ("parameters", "run_as")
_REQUEST_ONLY = ("allow_duplicate_names", "dry_run", "expected_last_modified")
_CONDITION = re.compile(r"(level|timestamp) *(>=|<=|=) *'([^']*)'")


class ApiError(Exception):
    def __init__(self, status, code, message):
        self.reply = Reply({"error_code": code, "message": message}, status)


@dataclass
class LivePipeline:
    id: str
    spec: dict
    last_modified: int
    beside_spec: dict = field(default_factory=dict)
    updates: list = field(default_factory=list)  # oldest first
    events: list = field(default_factory=list)


def _iso(milliseconds):
    moment = datetime.fromtimestamp(milliseconds / 1000, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class DatabricksDouble(HttpDouble):
    """Pages are short, and each listing of tables starts with an empty one."""

    def __init__(self):
        super().__init__()
        self.pipelines = {}
        self.connections = {}  # name: type
        self.catalogs = {}  # name: foreign catalog
        self.tables = {}  # "catalog.schema": tables
        self.page_size = 3
        self.tokens = {TOKEN}
        self.token_seconds = 3600
        self.course = ["QUEUED", "RUNNING", "COMPLETED"]  # a started update takes a step a poll
        self.replies = []  # (name of the handler, body)
        self._courses = {}
        self._clock = count(FIRST_MS, 10 * UPDATE_MS)
        self._ids = (str(uuid.UUID(int=number << 96 | number)) for number in count(1))
        self._lock = Lock()

    @property
    def config(self):
        return {"workspace_url": self.url, "token": TOKEN}

    @property
    def writes(self):
        return [r for r in self.requests if r.method != "GET" and r.path.startswith("/api/")]

    def named(self, name):
        (pipeline,) = (p for p in self.pipelines.values() if p.spec["name"] == name)
        return pipeline

    def add_pipeline(self, settings):
        pipeline = LivePipeline(next(self._ids), {}, 0)
        self.edit(pipeline, settings)
        self.pipelines[pipeline.id] = pipeline
        return pipeline

    def edit(self, pipeline, settings):
        spec = {k: deepcopy(v) for k, v in settings.items() if k not in _REQUEST_ONLY}
        pipeline.beside_spec = {key: spec.pop(key) for key in _BESIDE_SPEC if key in spec}
        if definition := spec.get("ingestion_definition"):
            definition.pop("source_type", None)
            if source_type := self._source_type(definition):
                definition["source_type"] = source_type
        pipeline.spec = spec | {"id": pipeline.id}
        pipeline.last_modified = next(self._clock)

    def add_table(self, full_name, columns, pipeline=None):
        catalog, schema, name = full_name.lower().split(".")
        table = {"name": name, "catalog_name": catalog, "schema_name": schema}
        table["columns"] = [
            {"name": column, "position": position, "type_text": "string", "nullable": True}
            for position, column in enumerate(columns)
        ]
        table |= {"pipeline_id": pipeline.id} if pipeline else {}
        self.tables.setdefault(f"{catalog}.{schema}", []).append(table)

    def add_update(self, pipeline, state, **details):
        update = {"update_id": next(self._ids), "pipeline_id": pipeline.id, "cause": "JOB_TASK"}
        update |= {"creation_time": next(self._clock), "config": pipeline.spec, **details}
        pipeline.updates.append(update)
        self.move(pipeline, update, state)
        return update

    def move(self, pipeline, update, state):
        update["state"] = state
        elapsed = UPDATE_MS if state in FINAL_STATES else 0
        event = {
            "event_type": "update_progress",
            "level": "ERROR" if state == "FAILED" else "INFO",
            "message": f"Update {update['update_id'][:6]} is {state}.",
            "origin": {"pipeline_id": pipeline.id, "update_id": update["update_id"]},
            "timestamp": _iso(update["creation_time"] + elapsed),
        }
        if state == "FAILED":
            event["error"] = {"fatal": True, "exceptions": [{"message": "Login failed."}]}
        pipeline.events.append(event)

    def respond(self, request):
        if request.path == "/oidc/v1/token":
            return self._grant(request)
        if request.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            return ApiError(401, "UNAUTHENTICATED", "Token is expired or invalid.").reply
        for method, pattern, handler in _ROUTES:
            if request.method == method and (match := re.fullmatch(pattern, request.path)):
                try:
                    with self._lock:
                        body = deepcopy(handler(self, request, *map(unquote, match.groups())))
                except ApiError as error:
                    return error.reply
                self.replies.append((handler.__name__, body))
                return Reply(body)
        return ApiError(404, "ENDPOINT_NOT_FOUND", f"No API found for {request.path}").reply

    def _grant(self, request):
        basic = "Basic " + b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        form = {"grant_type": ["client_credentials"], "scope": ["all-apis"]}
        if request.headers.get("Authorization") != basic or parse_qs(request.body.decode()) != form:
            return Reply({"error": "invalid_client"}, 401)
        self.tokens.add(token := f"oauth-{len(self.requests)}")
        return Reply({"access_token": token, "expires_in": self.token_seconds})

    def _source_type(self, definition):
        if definition.get("ingest_from_uc_foreign_catalog"):
            return "FOREIGN_CATALOG"
        gateway = self.pipelines.get(definition.get("ingestion_gateway_id"))
        source = gateway.spec["gateway_definition"] if gateway else definition
        return self.connections.get(source.get("connection_name"))

    def _page(self, request, key, items):
        asked = int(request.param("max_results", 25))
        if asked > 100:
            raise ApiError(400, "INVALID_PARAMETER_VALUE", "max_results must be at most 100.")
        start, _, context = request.param("page_token", "0").partition("|")
        end = int(start) + min(asked or self.page_size, self.page_size)
        page = {key: items[int(start) : end]} if items[int(start) : end] else {}
        context = context or request.param("filter", "")
        return page | ({"next_page_token": f"{end}|{context}"} if end < len(items) else {})

    def _one(self, things, name):
        if name not in things:
            raise ApiError(404, "RESOURCE_DOES_NOT_EXIST", f"{name} does not exist.")
        return things[name]

    def _summary(self, pipeline):
        summary = {"pipeline_id": pipeline.id, "name": pipeline.spec["name"], "state": "IDLE"}
        latest = [
            {"update_id": u["update_id"], "state": u["state"]}
            | {"creation_time": _iso(u["creation_time"])}
            for u in pipeline.updates[:-6:-1]
        ]
        return summary | ({"latest_updates": latest} if latest else {})

    def _validate(self, settings, own_id=None):
        others = {p.spec["name"] for p in self.pipelines.values() if p.id != own_id}
        if settings["name"] in others and not settings.get("allow_duplicate_names"):
            raise ApiError(409, "RESOURCE_CONFLICT", "The pipeline name is already used.")
        if "schema" in settings and "target" in settings:
            raise ApiError(400, "INVALID_PARAMETER_VALUE", "Give either schema or target.")
        gateway_id = settings.get("ingestion_definition", {}).get("ingestion_gateway_id")
        if gateway_id and gateway_id not in self.pipelines:
            raise ApiError(400, "INVALID_PARAMETER_VALUE", f"No gateway {gateway_id}.")

    def me(self, request):
        return {"userName": USER}

    def list_pipelines(self, request):
        return self._page(request, "statuses", list(map(self._summary, self.pipelines.values())))

    def get_pipeline(self, request, pipeline_id):
        pipeline = self._one(self.pipelines, pipeline_id)
        details = {"spec": pipeline.spec, "last_modified": pipeline.last_modified}
        return self._summary(pipeline) | details | pipeline.beside_spec

    def create_pipeline(self, request):
        self._validate(request.json())
        return {"pipeline_id": self.add_pipeline(request.json()).id}

    def replace_pipeline(self, request, pipeline_id):
        pipeline, settings = self._one(self.pipelines, pipeline_id), request.json()
        if settings.get("expected_last_modified", pipeline.last_modified) != pipeline.last_modified:
            raise ApiError(409, "RESOURCE_CONFLICT", "The pipeline has been modified.")
        self._validate(settings, pipeline_id)
        self.edit(pipeline, settings)
        return {}

    def start_update(self, request, pipeline_id):
        pipeline = self._one(self.pipelines, pipeline_id)
        if any(update["state"] not in FINAL_STATES for update in pipeline.updates):
            raise ApiError(409, "RESOURCE_CONFLICT", "An active update already exists.")
        update = self.add_update(pipeline, "CREATED", **request.json())
        return {"update_id": update["update_id"]}

    def list_updates(self, request, pipeline_id):
        return self._page(request, "updates", self._one(self.pipelines, pipeline_id).updates[::-1])

    def get_update(self, request, pipeline_id, update_id):
        pipeline = self._one(self.pipelines, pipeline_id)
        update = self._one({u["update_id"]: u for u in pipeline.updates}, update_id)
        course = self._courses.setdefault(update_id, list(self.course))
        if course and update["state"] not in FINAL_STATES:
            self.move(pipeline, update, course.pop(0))
        return {"update": update}

    def list_events(self, request, pipeline_id):
        token = request.param("page_token")
        if token and request.query.keys() - {"page_token", "max_results"}:
            raise ApiError(400, "INVALID_PARAMETER_VALUE", "page_token takes only max_results.")
        events = self._one(self.pipelines, pipeline_id).events
        condition = token.partition("|")[2] if token else request.param("filter", "")
        for clause in filter(None, condition.split(" AND ")):
            if not (match := _CONDITION.fullmatch(clause)):
                raise ApiError(400, "INVALID_PARAMETER_VALUE", f"Cannot parse {clause}.")
            key, operator, bound = match.groups()
            compare = {">=": str.__ge__, "<=": str.__le__, "=": str.__eq__}[operator]
            events = [event for event in events if compare(event[key], bound)]
        return self._page(request, "events", sorted(events, key=lambda e: e["timestamp"])[::-1])

    def get_connection(self, request, name):
        options = {"host": "db.example.com", "user": "replicator"}
        kind = self._one(self.connections, name)
        return {"name": name, "connection_type": kind, "options": options}

    def get_catalog(self, request, name):
        return {"name": name, "catalog_type": "FOREIGN_CATALOG", **self._one(self.catalogs, name)}

    def list_tables(self, request):
        schema = f"{request.param('catalog_name')}.{request.param('schema_name')}".lower()
        tables = self._one(self.tables, schema)
        if not request.param("page_token"):
            return {"next_page_token": "0|"}
        return self._page(request, "tables", tables)


_PIPELINE = "/api/2.0/pipelines/([^/]+)"
_ROUTES = [
    ("GET", "/api/2.0/preview/scim/v2/Me", DatabricksDouble.me),
    ("GET", "/api/2.0/pipelines", DatabricksDouble.list_pipelines),
    ("POST", "/api/2.0/pipelines", DatabricksDouble.create_pipeline),
    ("GET", _PIPELINE, DatabricksDouble.get_pipeline),
    ("PUT", _PIPELINE, DatabricksDouble.replace_pipeline),
    ("GET", f"{_PIPELINE}/updates", DatabricksDouble.list_updates),
    ("POST", f"{_PIPELINE}/updates", DatabricksDouble.start_update),
    ("GET", f"{_PIPELINE}/updates/([^/]+)", DatabricksDouble.get_update),
    ("GET", f"{_PIPELINE}/events", DatabricksDouble.list_events),
    ("GET", "/api/2.1/unity-catalog/connections/([^/]+)", DatabricksDouble.get_connection),
    ("GET", "/api/2.1/unity-catalog/catalogs/([^/]+)", DatabricksDouble.get_catalog),
    ("GET", "/api/2.1/unity-catalog/tables", DatabricksDouble.list_tables),
]
