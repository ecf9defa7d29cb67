"""The read side of Pulsar's admin API, and an OAuth2 issuer to go with it."""

import json
import re
from base64 import b64decode
from urllib.parse import parse_qsl, unquote_plus

from metadata_assets_tests.servers.http_double import HttpDouble, Reply

_NAMESPACE = "(?P<tenant>[^/]+)/(?P<namespace>[^/]+)"
_DOMAIN = "(?P<domain>persistent|non-persistent)"


def refusal(status, reason):
    return Reply({"reason": reason}, status)


def _schema_name(topic):
    """Both domains, and all partitions, share a schema."""
    return re.sub(r"-partition-\d+$", "", topic.partition("://")[2])


class PulsarDouble(HttpDouble):
    """Topics go by their full names. A name without a domain is persistent."""

    def __init__(self, **arguments):
        super().__init__(**arguments)
        # tenant: namespace: topic: number of partitions, which is 0 for a plain topic
        self.tenants = {"public": {"default": {}, "functions": {}}, "pulsar": {"system": {}}}
        self.schemas = {}
        self.accepts = lambda authorization: True
        self.is_superuser = True
        self.owner = None  # the URL of a broker to which calls about one topic are redirected

    def create(self, topic, schema=None, partitions=0):
        """`schema` is an Avro schema. Returns the full name."""
        topic = _full(topic)
        self._namespace_of(topic)[topic] = partitions
        if schema is not None:
            self.upload(topic, schema)
        return topic

    def upload(self, topic, data, schema_type="AVRO", properties=None):
        previous = self.schemas.get(_schema_name(_full(topic)), {"version": -1})
        self.schemas[_schema_name(_full(topic))] = {
            "version": previous["version"] + 1,
            "type": schema_type,
            "timestamp": 1_700_000_000_000,
            "data": data if isinstance(data, str) else json.dumps(data),
            "properties": properties or {},
        }

    def delete_schema(self, topic):
        self.schemas.pop(_schema_name(_full(topic)), None)

    def unload(self, topic):
        """Hide a non-persistent topic. Its schema stays."""
        del self._namespace_of(topic)[topic]

    def delete(self, topic):
        del self._namespace_of(_full(topic))[_full(topic)]
        self.delete_schema(topic)

    def _namespace_of(self, topic):
        tenant, namespace, _ = topic.partition("://")[2].split("/", 2)
        return self.tenants.setdefault(tenant, {}).setdefault(namespace, {})

    def respond(self, request):
        if not self.accepts(request.headers.get("Authorization")):
            return Reply(b"<html>Authentication required</html>", 401)
        routes = {
            "/brokers/version": lambda: Reply(b"4.2.4"),
            "/tenants": self._tenants,
            "/namespaces/(?P<tenant>[^/]+)": self._namespaces,
            f"/{_DOMAIN}/{_NAMESPACE}(?P<partitioned>/partitioned)?": self._topics,
            f"/{_DOMAIN}/{_NAMESPACE}/(?P<topic>[^/]+)/partitions": self._partitions,
            f"/schemas/{_NAMESPACE}/(?P<topic>[^/]+)/schema": self._schema,
        }
        for pattern, handler in routes.items():
            if request.method == "GET" and (
                found := re.fullmatch(f"/admin/v2{pattern}", request.path)
            ):
                parts = {name: unquote_plus(part or "") for name, part in found.groupdict().items()}
                if self.owner and "topic" in parts:
                    location = f"{self.owner}{request.path}?authoritative=false"
                    return Reply(status=307, headers={"Location": location})
                try:
                    return handler(**parts)
                except KeyError:
                    return refusal(404, "Tenant or namespace does not exist")
        return Reply(b"<html>Not Found</html>", 404)

    def _tenants(self):
        if self.is_superuser:
            return Reply(list(self.tenants))
        return refusal(401, "This operation requires super-user access")

    def _namespaces(self, tenant):
        return Reply([f"{tenant}/{namespace}" for namespace in self.tenants[tenant]])

    def _topics(self, domain, tenant, namespace, partitioned):
        names = []
        for topic, partitions in self.tenants[tenant][namespace].items():
            if not topic.startswith(domain):
                continue
            if bool(partitions) == bool(partitioned):
                names.append(topic)
            elif partitions:
                names += [f"{topic}-partition-{number}" for number in range(partitions)]
        return Reply(names)

    def _partitions(self, domain, tenant, namespace, topic):
        partitions = self.tenants[tenant][namespace][f"{domain}://{tenant}/{namespace}/{topic}"]
        return Reply({"partitions": partitions, "deleted": False})

    def _schema(self, tenant, namespace, topic):
        topic = unquote_plus(topic)  # a second time, as a broker does for this call alone
        schema = self.schemas.get(_schema_name(f"://{tenant}/{namespace}/{topic}"))
        return Reply(schema) if schema else refusal(404, "Schema not found")


def _full(topic):
    if "://" in topic:
        return topic
    return f"persistent://{topic if '/' in topic else f'public/default/{topic}'}"


class IssuerDouble(HttpDouble):
    CLIENT = ("ingest", "s3cret-of-the-client")

    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.token_endpoint = f"{self.url}/oauth/token"
        self.secret_goes_in = "header"  # or "form"
        self.audience = None
        self.expires_in = 3600
        self.issued = 0

    def is_newest(self, authorization):
        return authorization == f"Bearer token-{self.issued}"

    def respond(self, request):
        if request.path == "/.well-known/openid-configuration":
            return Reply({"token_endpoint": self.token_endpoint})
        form = dict(parse_qsl(request.body.decode()))
        basic = b64decode(request.headers.get("Authorization", "").removeprefix("Basic "))
        client = {
            "header": tuple(basic.decode().split(":", 1)),
            "form": (form.get("client_id"), form.get("client_secret")),
        }[self.secret_goes_in]
        if client != self.CLIENT or form.get("grant_type") != "client_credentials":
            return Reply({"error": "invalid_client"}, 401)
        if form.get("audience") != self.audience:
            return Reply({"error": "access_denied"}, 403)
        self.issued += 1
        return Reply({"access_token": f"token-{self.issued}", "expires_in": self.expires_in})
