import gzip
import re

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from metadata_assets.common.errors import RecipeError
from metadata_assets.pipeline.checking import check
from metadata_assets.sources.pulsar.topics import Topic
from metadata_assets_tests.running import command, open_pipeline, sync
from metadata_assets_tests.servers.http_double import Reply
from metadata_assets_tests.servers.pulsar_double import refusal
from metadata_assets_tests.servers.support import corpus
from metadata_assets_tests.sources.pulsar.support import (
    ORDER,
    STATEFUL,
    aspects,
    fail_on,
    live_topics,
    recipe,
    record,
    urn,
)


def create_all_four_kinds(pulsar):
    return [
        pulsar.create(f"{domain}://shop/eu/{domain}-{partitions}", ORDER, partitions)
        for domain in ("persistent", "non-persistent")
        for partitions in (0, 3)
    ]


def test_the_command_publishes_all_four_kinds_of_topic(tmp_path, pulsar, datahub):
    names = create_all_four_kinds(pulsar)

    finished = command("run", recipe(tmp_path, pulsar, datahub.sink))

    assert finished.returncode == 0, finished.stdout
    assert {entity for entity, name in datahub.aspects if name == "schemaMetadata"} == set(
        map(urn, names)
    )
    plain, partitioned = (datahub.aspects[urn(name), "datasetProperties"] for name in names[2:])
    shared = {"schema_version": "0", "schema_type": "AVRO"}
    assert plain["customProperties"] == shared | {"partitioned": "false"}
    assert partitioned["customProperties"] == shared | {"partitioned": "true", "partitions": "3"}
    assert datahub.aspects[urn(names[0]), "subTypes"] == {"typeNames": ["Topic"]}


def test_a_topic_sits_in_its_namespace_and_tenant(tmp_path, pulsar):
    topic = urn(pulsar.create("shop/eu/orders", ORDER | {"doc": "One a purchase."}))

    logged = aspects(sync(recipe(tmp_path, pulsar)))

    namespace = logged[topic, "container"]["container"]
    tenant = logged[namespace, "container"]["container"]
    assert [logged[c, "containerProperties"]["name"] for c in (tenant, namespace)] == ["shop", "eu"]
    assert logged[tenant, "subTypes"] == {"typeNames": ["Tenant"]}
    assert [step["urn"] for step in logged[topic, "browsePathsV2"]["path"]] == [tenant, namespace]
    assert logged[topic, "datasetProperties"]["description"] == "One a purchase."


def test_a_second_run_sends_nothing(tmp_path, pulsar, datahub):
    create_all_four_kinds(pulsar)
    path = recipe(tmp_path, pulsar, datahub.sink, **STATEFUL)
    assert sync(path).sent

    assert sync(path).sent == 0


def test_calls_and_replies_keep_to_the_api_description(tmp_path, pulsar):
    with gzip.open(corpus("pulsar/admin-v2-openapi3-2024.yaml.gz")) as file:
        description = yaml.load(file, yaml.CSafeLoader)
    create_all_four_kinds(pulsar)
    pulsar.create("schemaless")
    sync(recipe(tmp_path, pulsar))

    templates = set()
    for request in pulsar.requests:
        matching = [
            template
            for template, operations in description["paths"].items()
            if "get" in operations
            and re.fullmatch("/admin/v2" + re.sub(r"\{\w+\}", "[^/]+", template), request.path)
        ]
        templates.add(template := min(matching, key=lambda template: template.count("{")))
        # The description leaves out this one reply of a non-persistent topic.
        twin = re.sub(r"^/non-(?=.*/partitions$)", "/", template)
        reply = pulsar.respond(request)
        documented = description["paths"][twin]["get"]["responses"][str(reply.status)]
        if reply.status == 200:
            shape = documented["content"]["application/json"]["schema"]
            jsonschema.validate(reply.body, shape | {"components": description["components"]})
    assert len(templates) == 9
    assert not any(template.endswith("/schemas") for template in templates)


def test_system_topics_are_left_out_whatever_the_patterns(tmp_path, pulsar):
    for name in ("orders", "__change_events", "orders-sub__transaction_pending_ack"):
        pulsar.create(name)
    pulsar.create("__transaction_buffer_snapshot-partition-0")
    pulsar.create("public/functions/assignments")

    assert live_topics(sync(recipe(tmp_path, pulsar))) == {"orders"}
    assert live_topics(sync(recipe(tmp_path, pulsar, topic_patterns={"deny": ["/__.*$"]}))) == {
        "orders"
    }


def test_only_the_tenant_called_pulsar_is_left_out(tmp_path, pulsar):
    pulsar.create("pulsar/system/internal")
    kept = {pulsar.create("pulsar-prod/eu/orders"), pulsar.create("public/functions-out/a")}

    assert live_topics(sync(recipe(tmp_path, pulsar))) == kept


def test_only_real_partitions_are_folded(tmp_path, pulsar):
    pulsar.create("x", partitions=2)
    pulsar.create("x-partition-1-archive")
    pulsar.create("y-partition-7")

    folded = live_topics(sync(recipe(tmp_path, pulsar)))
    apart = live_topics(sync(recipe(tmp_path, pulsar, exclude_individual_partitions=False)))

    assert folded == {"x", "x-partition-1-archive", "y-partition-7"}
    assert apart == folded | {"x-partition-0", "x-partition-1"}


@pytest.mark.parametrize("name", ["a:b", "a b", "a+b", "a?b#c", "a%20b", "a,(b)", "größe"])
def test_an_awkward_name_gets_its_own_schema(tmp_path, pulsar, name):
    pulsar.create("a", record("Other"))
    pulsar.create(name, ORDER)

    logged = aspects(sync(recipe(tmp_path, pulsar)))

    assert logged[urn(name), "schemaMetadata"]["schemaName"] == "Order"


@given(st.text(st.characters(exclude_characters="/"), min_size=1))
def test_names_survive_parsing(local_name):
    name = f"non-persistent://shop/eu/{local_name}"

    assert Topic.parse(name) == Topic("non-persistent", "shop/eu", local_name)
    assert Topic.parse(name).name == name


def test_a_topic_listed_under_the_other_domain_too_is_read_once(tmp_path, pulsar):
    name = pulsar.create("orders", ORDER)
    fail_on(pulsar, "/non-persistent/public/default", Reply([name]))

    synced = sync(recipe(tmp_path, pulsar))

    assert live_topics(synced) == {"orders"}
    assert synced.readings[0].report.counts["topics read"] == 1


def test_a_topic_without_a_schema_has_properties(tmp_path, pulsar):
    pulsar.create("raw", partitions=2)

    synced = sync(recipe(tmp_path, pulsar))

    properties = aspects(synced)[urn("raw"), "datasetProperties"]["customProperties"]
    assert properties == {"partitioned": "true", "partitions": "2"}
    assert (urn("raw"), "schemaMetadata") not in aspects(synced)
    assert not synced.problems + synced.warnings


def test_a_deleted_schema_takes_its_fields_away(tmp_path, pulsar, datahub):
    pulsar.create("orders", ORDER)
    path = recipe(tmp_path, pulsar, datahub.sink)
    sync(path)
    pulsar.delete_schema("orders")

    sync(path)

    assert datahub.aspects[urn("orders"), "schemaMetadata"]["fields"] == []
    properties = datahub.aspects[urn("orders"), "datasetProperties"]["customProperties"]
    assert properties == {"partitioned": "false"}
    assert sync(path).sent == 0


def test_a_schema_that_cannot_be_parsed_costs_only_its_fields(tmp_path, pulsar):
    pulsar.create("broken", '{"type": "record"')
    pulsar.create("text", '"string"')

    synced = sync(recipe(tmp_path, pulsar))

    assert "default/broken: it is not JSON" in synced.warnings
    assert not synced.problems
    assert aspects(synced)[urn("broken"), "schemaMetadata"]["fields"] == []
    [field] = aspects(synced)[urn("text"), "schemaMetadata"]["fields"]
    assert field["fieldPath"] == "[version=2.0].[type=string]"


def test_patterns_domains_and_platform_instance(tmp_path, pulsar):
    for name in ("shop/eu/orders", "shop/eu/tmp", "shop/us/orders", "lab/eu/orders"):
        pulsar.create(name)
    path = recipe(
        tmp_path,
        pulsar,
        env="dev",
        platform_instance="west",
        tenant_patterns={"deny": ["LAB"]},
        namespace_patterns={"allow": [".*/eu"]},
        topic_patterns={"deny": [".*/tmp"]},
        domain={"all": {"allow": [".*"]}, "urn:li:domain:sales": {"allow": [".*orders"]}},
    )

    synced = sync(path)

    assert live_topics(synced) == {"west.persistent://shop/eu/orders"}
    topic = "urn:li:dataset:(urn:li:dataPlatform:pulsar,west.persistent://shop/eu/orders,DEV)"
    assert aspects(synced)[topic, "domains"] == {"domains": ["urn:li:domain:sales"]}
    assert aspects(synced)[topic, "browsePaths"] == {"paths": ["/dev/pulsar/west/shop/eu/orders"]}


def test_a_newly_denied_topic_does_not_reach_a_new_destination(tmp_path, pulsar, datahub):
    pulsar.create("orders", ORDER)
    pulsar.create("salaries", ORDER)
    sync(recipe(tmp_path, pulsar))

    sync(recipe(tmp_path, pulsar, datahub.sink, topic_patterns={"deny": [".*salaries"]}))

    assert datahub.exists(urn("orders"))
    assert not datahub.exists(urn("salaries"))


def test_named_tenants_need_no_superuser(tmp_path, pulsar):
    name = pulsar.create("shop/eu/orders")
    pulsar.is_superuser = False

    assert "name them under `tenants`" in sync(recipe(tmp_path, pulsar)).problems
    synced = sync(recipe(tmp_path, pulsar, tenants=["shop"]))
    assert (live_topics(synced), synced.problems) == ({name}, "")


def test_check_tries_each_permission(tmp_path, pulsar):
    pulsar.create("orders", ORDER)
    pipeline = open_pipeline(recipe(tmp_path, pulsar))
    [passed] = check(pipeline)
    assert (passed.failed, passed.report.notes["topics"]) == (False, "1")

    for path_end in ("/namespaces/public", "/default/partitioned", "/orders/schema"):
        fail_on(pulsar, path_end, refusal(403, "Forbidden"))
        [failed] = check(pipeline)
        [finding] = failed.report.failures.values()
        assert f"{path_end}: HTTP 403" in finding.examples[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"token": "abc", "issuer_url": "https://id.example"}, "not both"),
        ({"issuer_url": "https://id.example"}, "needs client_id and client_secret"),
        ({"client_key_path": "key.pem"}, "needs client_certificate_path"),
        ({"web_service_url": "pulsar://localhost:6650"}, "http://"),
    ],
)
def test_a_contradictory_recipe_is_refused(tmp_path, pulsar, options, message):
    with pytest.raises(RecipeError, match=message):
        open_pipeline(recipe(tmp_path, pulsar, **options))
