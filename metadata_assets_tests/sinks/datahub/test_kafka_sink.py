import gzip
import json
import random
import subprocess

import pytest

from metadata_assets.pipeline.checking import check
from metadata_assets.pipeline.status import delivery
from metadata_assets.pipeline.verification import verify
from metadata_assets_tests.running import command, open_pipeline, sync, write_recipe
from metadata_assets_tests.servers.kafka import unique
from metadata_assets_tests.servers.kafka_change_log import table
from metadata_assets_tests.servers.kafka_schemas import PROPOSAL, real_schema
from metadata_assets_tests.servers.support import corpus, tool

pytestmark = pytest.mark.slow

PROPERTY = "urn:li:structuredProperty:tier"
DEFINITION = {"qualifiedName": "tier", "valueType": "urn:li:dataType:datahub.string"}
DEFINITION["entityTypes"] = ["urn:li:entityType:datahub.dataset"]
VALUES = {"properties": [{"propertyUrn": PROPERTY, "values": [{"string": "gold"}]}]}

# Runs in the peer's environment.
READ_WITH_DATAHUBS_CLASSES = """
import io, json, sys, fastavro
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.metadata.schema_classes import MetadataChangeProposalClass
from datahub.metadata.schemas import getMetadataChangeProposalSchema
schema = fastavro.parse_schema(json.loads(getMetadataChangeProposalSchema()))
for line in sys.stdin:
    body = io.BytesIO(bytes.fromhex(line)[5:])
    record = fastavro.schemaless_reader(body, schema, return_record_name=True)
    proposal = MetadataChangeProposalClass.from_obj(record, tuples=True)
    wrapper = MetadataChangeProposalWrapper.try_from_mcpc(proposal)
    assert proposal.validate() and wrapper.validate() and not body.read()
    print(json.dumps([wrapper.entityUrn, wrapper.aspectName, wrapper.systemMetadata.runId]))
"""


def record(urn, aspect, value, change_type="UPSERT", **fields):
    named = {"entityUrn": urn, "aspectName": aspect, "changeType": change_type}
    return named | {"aspect": {"json": value}} | fields


def described(name, text="A table", **fields):
    return record(table(name), "datasetProperties", {"description": text}, **fields)


class Destination:
    def __init__(self, cluster, registry, folder, **creation):
        self.cluster, self.registry, self._folder = cluster, registry, folder
        self.topic = cluster.create_topic(unique("MetadataChangeProposal"), **creation)
        registry.register(self.topic, 16, PROPOSAL)

    def recipe(self, records, connection=(), **options):
        path = self._folder / "metadata.json"
        path.write_text(json.dumps(records))
        cluster = {
            "bootstrap": self.cluster.bootstrap,
            "schema_registry_url": self.registry.api_url,
        }
        routes = {"MetadataChangeProposal": self.topic, "MetadataChangeEvent": "unused"}
        config = {"connection": cluster | dict(connection), "topic_routes": routes} | options
        sink = ("datahub-kafka", config)
        return write_recipe(self._folder, "file", {"path": str(path)}, sink, run_id="run-1")

    def proposals(self):
        messages = self.cluster.messages(self.topic)
        proposals = [self.registry.decode(message.value()) for message in messages]
        assert [m.key().decode() for m in messages] == [p["entityUrn"] for p in proposals]
        return proposals

    def urns(self):
        return sorted(proposal["entityUrn"] for proposal in self.proposals())


@pytest.fixture
def destination(kafka, schema_registry, tmp_path):
    return Destination(kafka, schema_registry, tmp_path)


def test_the_command_produces_proposals_keyed_by_urn_and_only_once(destination):
    recipe = destination.recipe([described("größe", "naïve 表")])

    finished = command("run", recipe)

    assert finished.returncode == 0, finished.stdout
    assert sync(recipe).sent == 0
    (proposal,) = destination.proposals()
    assert (proposal["entityType"], proposal["entityUrn"]) == ("dataset", table("größe"))
    assert json.loads(proposal["aspect"]["value"]) == {"description": "naïve 表"}
    assert {request.method for request in destination.registry.requests} == {"GET"}


def test_datahubs_own_classes_read_what_we_produce(destination):
    destination.registry.register(destination.topic, 17, real_schema("MetadataChangeProposal"))
    dump = corpus("datahub/connectors/snowflake_golden.json.gz")
    synced = sync(destination.recipe(json.loads(gzip.decompress(dump.read_bytes()))))
    payloads = [message.value() for message in destination.cluster.messages(destination.topic)]

    read = subprocess.run(
        [tool("datahub/bin/python"), "-c", READ_WITH_DATAHUBS_CLASSES],
        input="\n".join(payload.hex() for payload in payloads),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )

    assert {payload[:5] for payload in payloads} == {b"\0\0\0\0\x11"}
    assert len(payloads) > 200
    assert sorted(map(json.loads, read.stdout.splitlines())) == sorted(
        [row.urn, row.aspect, "run-1"] for row in synced.current()
    )


def test_patches_of_one_aspect_keep_their_order(destination):
    tags = [f"urn:li:tag:{number}" for number in range(20)]
    patches = [[{"op": "add", "path": f"/tags/{tag}", "value": {"tag": tag}}] for tag in tags]
    sync(destination.recipe([record(table("a"), "globalTags", p, "PATCH") for p in patches]))
    aspects = [proposal["aspect"] for proposal in destination.proposals()]
    assert [json.loads(aspect["value"]) for aspect in aspects] == patches
    assert {aspect["contentType"] for aspect in aspects} == {"application/json-patch+json"}


def test_known_failures_2_and_4_illegal_urns_and_is_no_op(destination):
    illegal = record(table("x" * 600), "status", {"removed": False})
    copied = described("a", systemMetadata={"properties": {"isNoOp": "true", "kept": "yes"}})
    odd = described("b", systemMetadata={"lastObserved": "yesterday"})

    synced = sync(destination.recipe([illegal, copied, odd]))

    assert [row.urn for row in synced.set_aside] == [table("x" * 600)]
    system = {p["entityUrn"]: p["systemMetadata"] for p in destination.proposals()}
    assert system[table("a")]["properties"] == {"kept": "yes"}
    assert system[table("b")] is None


def test_what_kafka_cannot_carry_waits_for_a_rest_fallback(destination, datahub):
    datahub.put(table("old"), "status", {"removed": False})
    deletion = record(table("old"), "status", {}, "DELETE")
    records = [described("huge", "x" * 3000), deletion, described("small")]
    connection = {"producer_config": {"message.max.bytes": 2000}}

    first = sync(destination.recipe(records, connection))

    assert sorted(row.urn for row in first.set_aside) == [table("huge"), table("old")]
    assert all("rest_fallback" in row.reason for row in first.set_aside)
    second = sync(destination.recipe(records, connection, rest_fallback=datahub.sink[1]))
    assert (second.set_aside, destination.urns()) == ([], [table("small")])
    assert (table("huge"), "datasetProperties") in datahub.aspects
    assert (table("old"), "status") not in datahub.aspects


def test_known_failure_1_a_message_the_broker_refuses_costs_only_itself(
    kafka_broker, schema_registry, tmp_path
):
    limits = {"partitions": 1, "max.message.bytes": 2000}
    destination = Destination(kafka_broker, schema_registry, tmp_path, **limits)
    noise = random.Random(1).randbytes(4000).hex()
    records = [described("a"), described("huge", noise), described("b")]

    synced = sync(destination.recipe(records, {"producer_config": {"linger.ms": 100}}))

    assert [row.urn for row in synced.set_aside] == [table("huge")]
    assert destination.urns() == [table("a"), table("b")]


def test_a_full_producer_queue_only_slows_us(destination):
    connection = {"producer_config": {"queue.buffering.max.messages": 5}}
    synced = sync(destination.recipe([described(number) for number in range(40)], connection))
    assert (synced.problems, len(destination.urns())) == ("", 40)


def test_definitions_go_ahead_by_rest_if_they_can(destination, datahub):
    for urn in (DEFINITION["valueType"], *DEFINITION["entityTypes"]):
        datahub.put(urn, "status", {"removed": False})
    records = [
        record(table("a"), "structuredProperties", VALUES),
        record(PROPERTY, "propertyDefinition", DEFINITION),
    ]
    synced = sync(destination.recipe(records, rest_fallback=datahub.sink[1]))
    assert (synced.set_aside, synced.warnings, destination.urns()) == ([], "", [table("a")])
    assert (PROPERTY, "propertyDefinition") in datahub.aspects


def test_without_rest_values_of_unknown_properties_go_with_a_warning(destination):
    synced = sync(destination.recipe([record(table("a"), "structuredProperties", VALUES)]))
    assert destination.urns() == [table("a")]
    assert PROPERTY in synced.warnings


def test_known_failure_10_the_cursor_waits_for_delivery_reports(
    kafka_broker, schema_registry, tmp_path
):
    destination = Destination(kafka_broker, schema_registry, tmp_path)
    records = [described("a"), described("b")]
    hasty = {
        "producer_config": {"message.timeout.ms": 500, "acks": 0},
        "schema_registry_config": {"timeout": 120},
    }
    schema_registry.fault = lambda _: kafka_broker.stop()  # after the topic has been looked up
    try:
        failed = sync(destination.recipe(records, hasty))
    finally:
        kafka_broker.stop()
        kafka_broker.start()
    assert "is not serving" in failed.problems
    assert (delivery(failed.pipeline).unpublished_rows, failed.set_aside) == (2, [])

    schema_registry.fault = lambda _: None
    resumed = sync(destination.recipe(records))
    assert (resumed.problems, resumed.sent) == ("", 2)
    assert destination.urns() == [table("a"), table("b")]


def test_verify_reads_back_through_the_rest_fallback(destination, datahub):
    records = [described("a"), described("b")]
    alone = verify(open_pipeline(destination.recipe(records)))
    assert "Add rest_fallback" in alone.steps[-1].error

    datahub.put(table("a"), "datasetProperties", {"description": "A table"})
    found = verify(open_pipeline(destination.recipe(records, rest_fallback=datahub.sink[1])))
    assert found.examples == {"missing": [f"datasetProperties of {table('b')}"]}


def test_check_names_a_missing_topic_and_subject_and_creates_neither(destination):
    assert not check(open_pipeline(destination.recipe([])))[1].failed
    recipe = destination.recipe([], topic_routes={"MetadataChangeProposal": "Mistyped"})
    topic, subject = check(open_pipeline(recipe))[1].report.failures
    assert "has no topic Mistyped" in topic
    assert "has no subject Mistyped-value" in subject
    assert "Mistyped" not in destination.cluster.topics()


def test_a_topic_of_something_else_is_refused(destination):
    destination.registry.register(destination.topic, 5, "string")
    assert "not a topic of proposals" in sync(destination.recipe([described("a")])).problems
    assert destination.urns() == []
