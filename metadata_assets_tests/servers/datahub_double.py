"""DataHub's metadata service, as strict and as awkward as its source code says it is."""

import json
import re
import threading
from collections import defaultdict
from typing import NamedTuple
from urllib.parse import unquote

from metadata_assets_tests.servers import datahub_double_rules as rules
from metadata_assets_tests.servers.datahub_double_patches import PatchError, apply_patch
from metadata_assets_tests.servers.datahub_double_rules import RefusedError
from metadata_assets_tests.servers.http_double import HttpDouble, Reply

MAX_STRING_CHARACTERS = 16_000_000
MAX_EVENTS_READ = 10_000
EVENT_IDENTITY = ("timestampMillis", "eventGranularity", "messageId", "partitionSpec")
UPDATED_SYSTEM_FIELDS = ("runId", "lastObserved", "schemaVersion")


class Write(NamedTuple):
    urn: str
    aspect: str
    change_type: str
    value: object  # parsed, as it was sent
    system_metadata: dict | None


class DataHubDouble(HttpDouble):
    """Any aspect name is known, as if by a plugin, unless it is put in `unknown_aspects`."""

    def __init__(self, token=None, **arguments):
        super().__init__(**arguments)
        self.token = token  # if set, every call but /config needs it
        self.version = "v1.6.0"  # before 1.6, a patch cannot declare its own keys
        self.strict_urns = True
        self.has_batch_action = True
        self.unknown_aspects = set()
        self.objection = lambda write: None  # may return an HTTP status for the whole request
        self.aspects = {}  # (urn, aspect): current value, the server's own additions included
        self.history = defaultdict(list)  # (urn, aspect): every distinct value, the current last
        self.system_metadata = {}  # (urn, aspect): as stored
        self.writes = []  # each accepted proposal, in order
        self.skipped = []  # URNs of proposals that were dropped with a 200
        self._events = defaultdict(dict)
        self._names = defaultdict(dict)  # urn: names of its aspects, as an ordered set
        self._scrolls = {}
        self._lock = threading.RLock()

    @property
    def sink(self):
        """The `sink` argument of `write_recipe`."""
        return "datahub-rest", {"server": self.url, "token": self.token}

    @property
    def timeseries(self):
        """{(urn, aspect): events, in order of arrival}"""
        with self._lock:
            return {key: list(events.values()) for key, events in self._events.items()}

    def exists(self, urn):
        return urn in self._names

    def put(self, urn, aspect, value, system_metadata=None):
        """Store a value unchecked, as a person's edit would. It is not listed in `writes`."""
        with self._lock:
            if aspect in rules.TIMESERIES:
                identity = json.dumps([value.get(name) for name in EVENT_IDENTITY], sort_keys=True)
                self._events[urn, aspect][identity] = value
                return
            defaults = {} if self.exists(urn) else rules.default_aspects(urn)
            for name, content in (defaults | {aspect: value}).items():
                self._store(urn, name, content, system_metadata or {})

    def delete(self, urn, aspect=None):
        """Hard-delete one aspect, or the entity."""
        with self._lock:
            for held in (self.aspects, self.history, self.system_metadata, self._events):
                for key in [key for key in held if key[0] == urn and aspect in (None, key[1])]:
                    del held[key]
            if aspect:
                self._names.get(urn, {}).pop(aspect, None)
            else:
                self._names.pop(urn, None)

    def wipe(self):
        with self._lock:
            stores = self.aspects, self.history, self.system_metadata, self._events, self._names
            for held in (*stores, self.writes, self.skipped):
                held.clear()

    def _store(self, urn, aspect, value, system_metadata):
        key = urn, aspect
        if self.aspects.get(key) != value:
            self.history[key].append(value)
        if key in self.aspects:
            updates = {k: v for k, v in system_metadata.items() if k in UPDATED_SYSTEM_FIELDS}
            system_metadata = self.system_metadata.get(key, {}) | updates
        self.system_metadata[key] = system_metadata | {"version": str(len(self.history[key]))}
        self.aspects[key] = value
        self._names[urn][aspect] = None

    def respond(self, request):
        if request.path == "/config":
            versions = {"acryldata/datahub": {"version": self.version}}
            return Reply({"noCode": "true", "patchCapable": True, "versions": versions})
        try:
            if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
                raise RefusedError("Unauthorized to perform this action.", 401)
            with self._lock:
                return Reply(json.dumps(self._route(request)).encode())
        except RefusedError as error:
            kind = "com.linkedin.restli.server.RestLiServiceException"
            body = {"exceptionClass": kind, "message": str(error), "status": error.status}
            return Reply(body, error.status)

    def _route(self, request):
        routes = {
            "POST /aspects": self._aspect_action,
            "POST /entities": self._delete_entity,
            "POST /api/graphql": self._graphql,
            "GET /entitiesV2/([^/]+)": self._entity_v2,
            "POST /openapi/v3/entity/([^/]+)/batchGet": self._batch_get,
            "GET /openapi/v3/entity/([^/]+)": self._scroll_entities,
            "DELETE /openapi/v3/entity/[^/]+/([^/]+)/([^/]+)": self._delete_aspect,
            "GET /openapi/relationships/v1/": self._contracts_for,
            "GET /openapi/v2/timeseries/([^/]+)/([^/]+)": self._scroll_events,
        }
        if request.body and "json" not in request.headers.get("Content-Type", ""):
            raise RefusedError("Unsupported media type", 415)
        for pattern, handler in routes.items():
            if found := re.fullmatch(pattern, f"{request.method} {request.path}"):
                try:
                    return handler(request, *map(unquote, found.groups()))
                except json.JSONDecodeError as error:
                    raise RefusedError(f"Cannot parse request entity: {error}", 400) from None
        raise RefusedError("No such resource", 404)

    def _aspect_action(self, request):
        action, body = request.param("action"), request.json()
        if request.headers.get("X-RestLi-Protocol-Version") != "2.0.0":
            raise RefusedError("Unsupported protocol version", 400)
        if not isinstance(body.get("async", ""), str):
            raise RefusedError("Parameter 'async' is not a string", 400)
        if action == "getTimeseriesAspectValues":
            return self._read_events(body)
        if action == "ingestProposal":
            self._ingest([body["proposal"]])
            return {"value": body["proposal"]["entityUrn"]}
        if action == "ingestProposalBatch" and self.has_batch_action:
            self._ingest(body["proposals"])
            return {"value": "success"}
        raise RefusedError(f"POST operation named {action} not supported on resource", 400)

    def _ingest(self, proposals):
        writes = []
        for proposal in proposals:
            if rules.is_valid_urn(proposal["entityUrn"], self.strict_urns):
                writes.append(self._parse(proposal))
            else:
                self.skipped.append(proposal["entityUrn"])
        pending, events = {}, []
        for write, headers in writes:
            key = write.urn, write.aspect
            if status := self.objection(write):
                raise RefusedError(f"Objection to {write.aspect} of {write.urn}", status)
            if (value := self._new_value(write, headers, pending)) is None:
                continue
            if write.aspect in rules.TIMESERIES:
                events.append((*key, value))
            else:
                pending[key] = (value, write.system_metadata)  # only the last is stored
        for event in events:
            self.put(*event)
        for urn in {urn: None for urn, _ in pending if not self.exists(urn)}:
            for aspect, value in rules.default_aspects(urn).items():
                pending.setdefault((urn, aspect), (value, None))
        for key, (value, system_metadata) in pending.items():
            self._store(*key, value, system_metadata or {})
        self.writes += [write for write, _ in writes]

    def _parse(self, proposal):
        urn, aspect, change_type = (proposal[k] for k in ("entityUrn", "aspectName", "changeType"))
        content = proposal["aspect"]
        if len(content["value"]) > MAX_STRING_CHARACTERS:
            raise RefusedError("String value length exceeds the maximum allowed", 400)
        try:
            text = content["value"].encode("latin-1").decode(errors="replace")
            value = json.loads(text)
        except UnicodeEncodeError:
            raise RefusedError("/aspect/value is not a valid string of bytes", 400) from None
        except json.JSONDecodeError:
            raise RefusedError(f"Failed to deserialize {aspect}") from None
        if proposal["entityType"].lower() != rules.type_of(urn).lower():
            raise RefusedError(f"URN entity type does not match MCP entity type: {urn}")
        if aspect in self.unknown_aspects:
            raise RefusedError(f"Unknown aspect {aspect} for entity {rules.type_of(urn)}")
        wanted = "application/json-patch+json" if change_type == "PATCH" else "application/json"
        if content["contentType"] != wanted:
            raise RefusedError(f"{content['contentType']} content type is not supported")
        if not isinstance(proposal.get("systemMetadata", {}), dict):
            raise RefusedError("/systemMetadata is not a record", 400)
        write = Write(urn, aspect, change_type, value, proposal.get("systemMetadata"))
        return write, proposal.get("headers", {})

    def _new_value(self, write, headers, pending):
        urn, aspect, change_type, value, _ = write
        current = pending[urn, aspect][0] if (urn, aspect) in pending else None
        current = current or self.aspects.get((urn, aspect))
        supported = ["UPSERT", "UPDATE", "PATCH", "CREATE", "CREATE_ENTITY"]
        if change_type not in (["UPSERT"] if aspect in rules.TIMESERIES else supported):
            raise RefusedError(f"ChangeType not supported: {change_type} for aspect {aspect}")
        taken = {"CREATE": current is not None, "CREATE_ENTITY": self.exists(urn)}
        if taken.get(change_type):
            if headers.get("If-None-Match") == "*":
                return None
            raise RefusedError(f"Cannot perform {change_type} since it already exists.")
        if change_type == "PATCH":
            if isinstance(value, dict) and self.version < "v1.6":
                raise RefusedError("Invalid JSON Patch", 500)
            try:
                value = apply_patch(aspect, current, value)
            except PatchError as error:
                raise RefusedError(str(error), 500) from None
        return rules.validated(urn, aspect, value, self)

    def _delete_entity(self, request):
        if request.param("action") != "delete":
            raise RefusedError("POST operation not supported on resource", 400)
        self.delete(request.json()["urn"])
        return {"value": request.json()}

    def _delete_aspect(self, _request, urn, aspect):
        self.delete(urn, aspect)
        return {}

    def _entity(self, urn, names, with_system_metadata):
        def envelope(name):
            extra = {"systemMetadata": self.system_metadata.get((urn, name), {})}
            return {"value": self.aspects[urn, name]} | (extra if with_system_metadata else {})

        names = names or self._names.get(urn, ())
        return {name: envelope(name) for name in names if (urn, name) in self.aspects}

    def _entity_v2(self, _request, urn):
        aspects = {
            name: {"name": name, "type": "VERSIONED", "version": 0, **envelope}
            for name, envelope in self._entity(urn, (), True).items()
        }
        return {"entityName": rules.type_of(urn), "urn": urn, "aspects": aspects}

    def _batch_get(self, request, entity_type):
        found = []
        for item in request.json():
            urn = item.pop("urn")
            if not rules.is_valid_urn(urn, strict=False) or rules.type_of(urn) != entity_type:
                raise RefusedError(f"Invalid urn for {entity_type}: {urn}", 400)
            if aspects := self._entity(urn, item, request.param("systemMetadata") == "true"):
                found.append({"urn": urn, **aspects})
        return found

    def _contracts_for(self, request):
        asked = request.param("relationshipTypes"), request.param("direction")
        assert asked == ("ContractFor", "INCOMING"), "the only relationship that the double knows"
        entities = [
            {"urn": urn, "relationshipType": "ContractFor"}
            for (urn, name), value in self.aspects.items()
            if name == "dataContractProperties" and value["entity"] == request.param("urn")
        ]
        return {"start": 0, "count": len(entities), "total": len(entities), "entities": entities}

    def _search(self, include_removed, prefix=""):
        return [
            urn
            for urn in sorted(urn for urn in self._names if urn.startswith(prefix))
            if include_removed or not self.aspects.get((urn, "status"), {}).get("removed")
        ]

    def _scroll_entities(self, request, entity_type):
        scroll = request.param("includeSoftDelete") == "true", f"urn:li:{entity_type}:"
        if not request.param("scrollId"):  # later pages are of the same point in time
            self._scrolls[scroll] = self._search(*scroll)
        urns = self._scrolls[scroll]
        page, scroll_id = _page(urns, request.param("count", 10), request.param("scrollId"))
        with_system_metadata = request.param("systemMetadata") == "true"
        names = request.param("aspects", "").replace(",", " ").split()
        entities = [{"urn": urn, **self._entity(urn, names, with_system_metadata)} for urn in page]
        return {"entities": entities} | ({"scrollId": scroll_id} if scroll_id else {})

    def _graphql(self, request):
        """Arguments come from an `input` variable, or from variables named as the peer's are."""
        query, variables = request.json()["query"], request.json().get("variables", {})
        if "scrollAcrossEntities" not in query:
            return {"errors": [{"message": "Validation error (FieldUndefined)"}]}
        given = variables.get("input", variables)
        flags = given.get("searchFlags", given)
        urns = self._search(flags.get("includeSoftDeleted") or "includeSoftDeleted: true" in query)
        if types := {name.replace("_", "").lower() for name in given.get("types") or ()}:
            urns = [urn for urn in urns if rules.type_of(urn).lower() in types]
        count = given.get("count") or given.get("batchSize") or 10
        page, scroll_id = _page(urns, count, given.get("scrollId"))
        results = [{"entity": {"urn": urn}} for urn in page]
        found = {"nextScrollId": scroll_id, "total": len(urns), "searchResults": results}
        return {"data": {"scrollAcrossEntities": found}}

    def _read_events(self, body):
        start, end = body.get("startTimeMillis", 0), body.get("endTimeMillis", float("inf"))
        events = self._events.get((body["urn"], body["aspect"]), {}).values()
        events = [event for event in events if start <= event["timestampMillis"] <= end]
        events.sort(key=lambda event: -event["timestampMillis"])
        texts = [
            json.dumps(event, ensure_ascii=False).encode().decode("latin-1")
            for event in events[: min(body.get("limit", MAX_EVENTS_READ), MAX_EVENTS_READ)]
        ]
        values = [{"aspect": {"value": text, "contentType": "application/json"}} for text in texts]
        return {"value": {"values": values}}

    def _scroll_events(self, request, entity_type, aspect):
        events = [
            {"urn": urn, "timestampMillis": event["timestampMillis"], "event": event}
            for (urn, name), held in self._events.items()
            if name == aspect and rules.type_of(urn) == entity_type
            for event in held.values()
        ]
        page, scroll_id = _page(events, request.param("count", 10), request.param("scrollId"))
        return {"results": page} | ({"scrollId": scroll_id} if scroll_id else {})


def _page(items, count, scroll_id):
    start = int(scroll_id or 0)
    stop = start + min(int(count), 10_000)
    return items[start:stop], str(stop) if stop < len(items) else None
