"""The schema registry built into DataHub: fixed ids, and bare 404s for all else."""

import io
import json
import re
import struct
from urllib.parse import unquote

import fastavro

from metadata_assets_tests.servers.http_double import HttpDouble, Reply

PREFIX = "/schema-registry/api"


class SchemaRegistryDouble(HttpDouble):
    def __init__(self, **server):
        super().__init__(**server)
        self.api_url = self.url + PREFIX
        self.authorization = None  # the header to insist on
        self._texts = {}
        self._parsed = {}
        self._latest = {}

    def register(self, topic, schema_id, schema):
        self._texts[schema_id] = json.dumps(schema)
        self._parsed[schema_id] = fastavro.parse_schema(schema)
        self._latest[f"{topic}-value"] = schema_id

    def encode(self, schema_id, record):
        body = io.BytesIO()
        fastavro.schemaless_writer(body, self._parsed[schema_id], record)
        return struct.pack(">bI", 0, schema_id) + body.getvalue()

    def decode(self, payload):
        magic, schema_id = struct.unpack(">bI", payload[:5])
        assert magic == 0
        return fastavro.schemaless_reader(io.BytesIO(payload[5:]), self._parsed[schema_id])

    def respond(self, request):
        if self.authorization and request.headers["Authorization"] != self.authorization:
            return Reply({"error_code": 401, "message": "Unauthorized"}, 401)
        by_id = re.fullmatch(rf"{PREFIX}/schemas/ids/(\d+)", request.path)
        if by_id and int(by_id[1]) in self._texts:
            return Reply({"schema": self._texts[int(by_id[1])], "schemaType": "AVRO"})
        latest = re.fullmatch(rf"{PREFIX}/subjects/([^/]+)/versions/latest", request.path)
        if latest and (schema_id := self._latest.get(subject := unquote(latest[1]))):
            entry = {"subject": subject, "version": 1, "id": schema_id}
            return Reply(entry | {"schema": self._texts[schema_id]})
        return Reply(status=404)
