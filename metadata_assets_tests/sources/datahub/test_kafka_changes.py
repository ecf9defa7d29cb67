import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metadata_assets.common.errors import IngestError
from metadata_assets.common.kafka import KafkaConnection
from metadata_assets.model.batch import EVENT_VERSION
from metadata_assets.sources.datahub.kafka_changes import ChangeDecoder, UndecodableError
from metadata_assets_tests.servers.http_double import HttpDouble, Reply
from metadata_assets_tests.servers.kafka_change_log import profile, table
from metadata_assets_tests.servers.kafka_schemas import CHANGE_LOG, change, real_schema
from metadata_assets_tests.servers.schema_registry_double import SchemaRegistryDouble

TOPIC = "MetadataChangeLog_Timeseries_v1"


@pytest.fixture
def registry(schema_registry):
    schema_registry.register(TOPIC, 3, CHANGE_LOG)
    return schema_registry


def decoder(url, topic=TOPIC, **config):
    connection = KafkaConnection(schema_registry_url=url, schema_registry_config=config)
    return ChangeDecoder(connection.registry(topic), topic)


def test_datahubs_own_schema_gives_the_json_untouched_and_no_nulls(schema_registry):
    schema_registry.register(TOPIC, 19, real_schema("MetadataChangeLog"))
    text = '{ "timestampMillis":1, "newField":"naïve 表", "ratio":1.10 }'
    stamp = {"time": 5, "actor": "urn:li:corpuser:etl"}
    system = {"lastObserved": 9, "runId": "r1", "lastRunId": None, "aspectCreated": stamp}
    record = change(table("é"), "operation", text.encode(), time=77, systemMetadata=system)

    proposal = decoder(schema_registry.api_url)(schema_registry.encode(19, record))

    assert (proposal.urn, proposal.value, proposal.changed_at_ms) == (table("é"), text, 77)
    assert json.loads(proposal.system_metadata) == {
        "lastObserved": 9,
        "runId": "r1",
        "aspectCreated": stamp,
    }


@pytest.mark.parametrize(
    ("topic", "aspect", "value", "version"),
    [
        (TOPIC, "datasetProfile", {"timestampMillis": 1}, 0),
        (TOPIC, "customMetric", {"reading": 1}, EVENT_VERSION),
        ("renamed", "customMetric", {"timestampMillis": 1}, EVENT_VERSION),
        ("renamed", "status", {"removed": False}, 0),
        ("MetadataChangeLog_Versioned_v1", "custom", {"timestampMillis": 1}, 0),
    ],
)
def test_only_unknown_timeseries_aspects_are_marked(registry, topic, aspect, value, version):
    payload = registry.encode(3, change(table("a"), aspect, value))
    assert decoder(registry.api_url, topic)(payload).version == version


def test_any_damage_to_a_message_is_only_undecodable():
    with SchemaRegistryDouble() as registry:
        registry.register(TOPIC, 3, CHANGE_LOG)
        whole = registry.encode(3, profile(1, systemMetadata={"properties": {"a": "b"}}))
        decode = decoder(registry.api_url)

        @given(st.integers(0, len(whole)), st.integers(0, 30), st.binary(max_size=12))
        def damage(start, length, noise):
            with suppress(UndecodableError):
                proposal = decode(whole[:start] + noise + whole[start + length :])
                assert proposal is None or isinstance(json.loads(proposal.value), dict)

        damage()


@pytest.mark.parametrize(
    ("config", "header"),
    [
        ({"basic.auth.user.info": "user:pa:ss"}, "Basic dXNlcjpwYTpzcw=="),
        ({"bearer.auth.token": "abc", "bearer.auth.logical.cluster": "lsrc-1"}, "Bearer abc"),
    ],
)
def test_known_failure_13_registry_credentials_are_honoured(registry, config, header):
    registry.authorization = header
    payload = registry.encode(3, profile(1))
    assert decoder(registry.api_url, **config)(payload).aspect == "datasetProfile"
    with pytest.raises(IngestError, match=r"HTTP 401.*schema_registry_config"):
        decoder(registry.api_url)(payload)


def test_registry_token_comes_from_an_oauth_issuer(registry):
    registry.authorization = "Bearer issued"
    with HttpDouble() as issuer:
        issuer.respond = lambda _: Reply({"access_token": "issued"})
        config = {
            "bearer.auth.credentials.source": "OAUTHBEARER",
            "bearer.auth.issuer.endpoint.url": issuer.url,
            "bearer.auth.client.id": "me",
            "bearer.auth.client.secret": "mine",
        }
        assert decoder(registry.api_url, **config)(registry.encode(3, profile(1)))
    assert b"client_secret=mine" in issuer.requests[0].body


def test_a_wrong_registry_path_is_not_blamed_on_the_message(registry):
    with pytest.raises(IngestError, match="/schema-registry/api"):
        decoder(registry.url)(registry.encode(3, profile(1)))


def test_an_unknown_schema_id_is_asked_for_once(registry):
    decode = decoder(registry.api_url)
    for _ in range(3):
        with pytest.raises(UndecodableError, match="no schema 99"):
            decode(b"\0\0\0\0\x63")
    assert sum(request.path.endswith("/ids/99") for request in registry.requests) == 1
