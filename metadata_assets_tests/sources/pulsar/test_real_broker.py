"""A real standalone broker. Each test has a tenant of its own."""

import uuid

import dagster as dg
import pytest

from metadata_assets import build_definitions
from metadata_assets_tests.defs.driving import Deployment
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.pulsar import token
from metadata_assets_tests.sources.pulsar.support import (
    ORDER,
    STATEFUL,
    aspects,
    live_topics,
    native_protobuf,
    recipe,
    record,
    urn,
)

pytestmark = pytest.mark.slow

PRIMITIVES = (
    *("BYTES", "STRING", "BOOLEAN", "INT8", "INT16", "INT32", "INT64", "FLOAT", "DOUBLE"),
    *("DATE", "TIME", "TIMESTAMP", "INSTANT", "LOCAL_DATE", "LOCAL_TIME", "LOCAL_DATE_TIME"),
)
JACKSON = {"type": "object", "id": "urn:jsonschema:Order", "properties": {"id": {"type": "string"}}}
SIDES = {"key.schema.type": "INT64", "value.schema.type": "AVRO", "kv.encoding.type": "SEPARATED"}
# What to upload, and the first field that it gives.
SCHEMAS = {
    "avro": ((ORDER, "AVRO"), "[type=Order].[type=int].id"),
    "json": ((ORDER, "JSON"), "[type=Order].[type=int].id"),
    "jackson": ((JACKSON, "JSON"), "[type=Order].[type=string].id"),
    "protobuf": ((ORDER, "PROTOBUF"), "[type=Order].[type=int].id"),
    "native": ((native_protobuf(), "PROTOBUF_NATIVE"), "[type=Type].[type=string].name"),
    "pair": (({"key": "", "value": ORDER}, "KEY_VALUE", SIDES), "[key=True].[type=long]"),
}


class Tenant:
    def __init__(self, broker, folder):
        self.name = f"shop-{uuid.uuid4().hex[:8]}"
        self._broker, self._folder = broker, folder
        broker.create_tenant(self.name, "eu")

    def topic(self, name, domain="persistent"):
        return f"{domain}://{self.name}/eu/{name}"

    def recipe(self, sink=None, **options):
        """Read as the tenant's admin, who is no superuser."""
        access = {"token": token(self.name), "tenants": [self.name], "timeout": 60}
        return recipe(self._folder, self._broker, sink, **STATEFUL | access | options)


@pytest.fixture
def tenant(pulsar_broker, tmp_path):
    return Tenant(pulsar_broker, tmp_path)


def test_all_four_kinds_of_topic_arrive_as_from_the_double(tmp_path, pulsar_broker, tenant, pulsar):
    topics = {
        tenant.topic(f"{domain}-{partitions}", domain): partitions
        for domain in ("persistent", "non-persistent")
        for partitions in (0, 3)
    }
    for broker in (pulsar_broker, pulsar):
        for topic, partitions in topics.items():
            broker.create(topic, ORDER, partitions)
        broker.create(tenant.topic("schemaless"))

    synced = sync(tenant.recipe())

    assert not synced.problems + synced.warnings
    assert live_topics(synced) == {*topics, tenant.topic("schemaless")}
    logged = aspects(synced)
    for topic, partitions in topics.items():
        properties = logged[urn(topic), "datasetProperties"]["customProperties"]
        assert properties.get("partitions") == (str(partitions) if partitions else None)
        assert logged[urn(topic), "schemaMetadata"]["schemaName"] == "Order"
    assert sync(tenant.recipe()).logged == 0
    doubled = write_recipe(
        tmp_path, "pulsar", {"web_service_url": pulsar.url, "tenants": tenant.name}, name="double"
    )
    assert aspects(sync(doubled)) == logged


def test_every_schema_type_gives_fields(pulsar_broker, tenant):
    for name, (upload, _) in SCHEMAS.items():
        pulsar_broker.upload(pulsar_broker.create(tenant.topic(name)), *upload)
    for name in PRIMITIVES:
        pulsar_broker.upload(pulsar_broker.create(tenant.topic(name)), "", name)

    synced = sync(tenant.recipe())

    assert not synced.problems + synced.warnings
    logged = aspects(synced)
    for name, (_, path) in SCHEMAS.items():
        first = logged[urn(tenant.topic(name)), "schemaMetadata"]["fields"][0]
        assert first["fieldPath"] == f"[version=2.0].{path}"
    for name in PRIMITIVES:
        [only] = logged[urn(tenant.topic(name)), "schemaMetadata"]["fields"]
        assert only["nativeDataType"] == name.lower()


def test_awkward_names_get_their_own_schemas(pulsar_broker, tenant):
    names = ("a b", "a+b", "a%20b", "a%b", "a:b", "a?b#c", "größe,(x)", "x-partition-1-archive")
    for name in names:
        pulsar_broker.create(tenant.topic(name), ORDER | {"doc": name}, partitions=name.count("+"))

    synced = sync(tenant.recipe())

    assert not synced.set_aside
    logged = aspects(synced)
    for name in names:
        assert logged[urn(tenant.topic(name)), "datasetProperties"]["description"] == name


def test_what_is_deleted_goes_and_what_is_unloaded_stays(pulsar_broker, tenant):
    emptied, deleted = (pulsar_broker.create(tenant.topic(name), ORDER) for name in "ab")
    unloaded, dropped = (
        pulsar_broker.create(tenant.topic(name, "non-persistent"), ORDER) for name in "cd"
    )
    sync(tenant.recipe())
    pulsar_broker.delete_schema(emptied)
    pulsar_broker.delete(deleted)
    pulsar_broker.unload(unloaded)
    pulsar_broker.delete(dropped)

    synced = sync(tenant.recipe())

    assert not synced.problems
    assert live_topics(synced) == {emptied, unloaded}
    assert aspects(synced)[urn(emptied), "schemaMetadata"]["fields"] == []


def test_a_missing_permission_is_named_and_removes_nothing(pulsar_broker, tenant):
    orders = pulsar_broker.create(tenant.topic("orders"), ORDER)
    everything = sync(tenant.recipe(token=token("admin"), tenants=[]))
    assert orders in live_topics(everything)

    assert "needs a superuser" in sync(tenant.recipe(tenants=[])).problems
    stranger = sync(tenant.recipe(token=token("stranger"), tenants=[tenant.name]))

    assert "needs an admin role of the tenant" in str(stranger.set_aside)
    assert orders in live_topics(stranger)


def test_the_sensor_brings_exactly_a_new_schema_version(pulsar_broker, tenant, datahub):
    orders, _ = (pulsar_broker.create(tenant.topic(name), ORDER) for name in ("orders", "returns"))
    definitions = build_definitions(tenant.recipe(datahub.sink))
    with dg.DagsterInstance.ephemeral() as instance:
        deployment = Deployment(definitions, instance)
        deployment.tick_and_run("recipe_sensor")
        datahub.writes.clear()
        pulsar_broker.upload(orders, record(id="long"))

        [run] = deployment.tick_and_run("recipe_sensor")

        assert run.success
        assert deployment.tick("recipe_sensor") == ([], "No change in 2 topics.")
    assert sorted((write.urn, write.aspect) for write in datahub.writes) == [
        (urn(orders), "datasetProperties"),
        (urn(orders), "schemaMetadata"),
    ]
    schema = datahub.aspects[urn(orders), "schemaMetadata"]
    assert (schema["version"], [f["nativeDataType"] for f in schema["fields"]]) == (1, ["long"])
