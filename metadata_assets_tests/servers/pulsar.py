"""A real standalone Pulsar broker, with token authentication and authorization turned on."""

import hmac
import json
from base64 import b64encode, urlsafe_b64encode
from contextlib import contextmanager, suppress
from urllib.parse import quote

import requests

from metadata_assets_tests.servers.support import free_port, program, running, tool, wait_until

_SIGNING_KEY = b"thirty-two bytes for these tests"
_OPENED = ("java.io", "java.lang", "java.net", "java.nio", "jdk.internal.misc", "sun.nio.ch")

# The embedded bookie reads the same file.
_SETTINGS = """
clusterName=standalone
bindAddress=127.0.0.1
advertisedAddress=127.0.0.1
listeningInterface=lo
allowLoopback=true
webServicePort={port}
brokerServicePort={binary_port}
managedLedgerDefaultEnsembleSize=1
managedLedgerDefaultWriteQuorum=1
managedLedgerDefaultAckQuorum=1
journalSyncData=false
diskUsageThreshold=0.999
diskUsageWarnThreshold=0.999
loadBalancerEnabled=false
brokerDeleteInactiveTopicsEnabled=false
schemaCompatibilityStrategy=ALWAYS_COMPATIBLE
schemaJsonAllowLegacyJacksonFormat=true
authenticationEnabled=true
authenticationProviders=org.apache.pulsar.broker.authentication.AuthenticationProviderToken
tokenSecretKey=data:;base64,{key}
authorizationEnabled=true
superUserRoles=admin
brokerClientAuthenticationPlugin=org.apache.pulsar.client.impl.auth.AuthenticationToken
brokerClientAuthenticationParameters=token:{token}
"""


def token(role):
    def encode(data):
        return urlsafe_b64encode(data).rstrip(b"=")

    signed = b".".join(encode(json.dumps(p).encode()) for p in ({"alg": "HS256"}, {"sub": role}))
    return (signed + b"." + encode(hmac.digest(_SIGNING_KEY, signed, "sha256"))).decode()


class Broker:
    """Changed by the same calls as the double. Topics go by their full names."""

    def __init__(self, url):
        self.url = url

    def call(self, method, path, body=None):
        headers = {"Authorization": f"Bearer {token('admin')}", "Content-Type": "application/json"}
        url = f"{self.url}/admin/v2{path}"
        response = requests.request(method, url, json=body, headers=headers, timeout=120)
        assert response.ok, f"{method} {path}: {response.status_code} {response.text}"
        return response

    def is_ready(self):
        with suppress(AssertionError):
            return self.call("GET", "/namespaces/pulsar/system")

    def create_tenant(self, tenant, namespace):
        """The role of the same name is its admin."""
        settings = {"adminRoles": [tenant], "allowedClusters": ["standalone"]}
        self.call("PUT", f"/tenants/{tenant}", settings)
        self.call("PUT", f"/namespaces/{tenant}/{namespace}")

    def create(self, topic, schema=None, partitions=0):
        if partitions:
            self.call("PUT", f"{_path(topic)}/partitions", partitions)
        else:
            self.call("PUT", _path(topic))
        if schema is not None:
            self.upload(topic, schema)
        return topic

    def upload(self, topic, data, schema_type="AVRO", properties=None):
        text = data if isinstance(data, str) else json.dumps(data)
        schema = {"type": schema_type, "schema": text, "properties": properties or {}}
        self.call("POST", _schema_path(topic), schema)

    def delete_schema(self, topic):
        self.call("DELETE", _schema_path(topic))

    def unload(self, topic):
        self.call("PUT", f"{_path(topic)}/unload")

    def delete(self, topic):
        self.call("DELETE", _path(topic))


def _path(topic):
    return "/" + quote(topic.replace("://", "/", 1))


def _schema_path(topic):
    """Unlike the other calls, those about schemas decode the name twice."""
    return f"/schemas/{quote(quote(topic.partition('://')[2]))}/schema"


@contextmanager
def standalone(folder):
    port = free_port()
    settings = folder / "standalone.conf"
    settings.write_text(
        _SETTINGS.format(
            port=port,
            binary_port=free_port(),
            key=b64encode(_SIGNING_KEY).decode(),
            token=token("admin"),
        )
    )
    command = [
        *(program("java"), "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
        *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED),
        *("-cp", tool("pulsar") / "*", "org.apache.pulsar.PulsarStandaloneStarter"),
        *("--config", settings, "--bookkeeper-port", free_port()),
        *("--no-functions-worker", "--no-stream-storage"),
    ]
    with running(command, folder / "broker.log", port, cwd=folder) as process:
        broker = Broker(f"http://127.0.0.1:{port}")
        wait_until(broker.is_ready, "Pulsar's first namespaces")
        yield broker
        process.kill()  # an orderly stop is slow, and the data is not needed
