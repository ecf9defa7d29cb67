"""What only a real broker does: transactions, retention, compaction, restarts and SASL."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from metadata_assets.pipeline import extraction
from metadata_assets.pipeline.planning import find_need, plan
from metadata_assets.sources.datahub import kafka_batches
from metadata_assets_tests.running import sync
from metadata_assets_tests.servers.kafka import SASL_PASSWORD, SASL_USER
from metadata_assets_tests.servers.kafka_change_log import ChangeLog, numbers, profile
from metadata_assets_tests.servers.support import wait_until

pytestmark = pytest.mark.slow

# The consumer holds almost nothing beyond the message in hand.
NO_READ_AHEAD = {
    "queued.min.messages": 1,
    "fetch.message.max.bytes": 1000,
    "fetch.error.backoff.ms": 50,
}


@pytest.fixture
def log(kafka_broker, schema_registry, tmp_path):
    return ChangeLog(kafka_broker, schema_registry, tmp_path)


def write_singly(log, events):
    """One record batch each, so that a reader has to come back to the broker for more."""
    producer = log.cluster.producer(**{"batch.num.messages": 1, "max.in.flight": 1})
    for number in events:
        producer.produce(log.topic, log.encode(profile(number)), b"key", 0)
    assert producer.flush(120) == 0


def once_reading(log, action):
    """Act when the first message is in hand, which is when its schema is looked up."""

    def fault(_request):
        log.registry.fault = lambda _: None
        action()

    log.registry.fault = fault


def places(synced):
    return [row.locator.split(" of ")[0] for row in synced.set_aside]


def test_only_committed_transactions_are_read(log):
    producer = log.cluster.producer(**{"transactional.id": log.topic})
    producer.init_transactions(120)

    def begin(number):
        producer.begin_transaction()
        producer.produce(log.topic, log.encode(profile(number)), b"key", 0)
        producer.flush(120)

    begin(1)
    producer.commit_transaction(120)
    begin(2)
    producer.abort_transaction(120)
    begin(3)  # left open, behind an aborted message and its marker

    first = sync(log.recipe())

    assert (numbers(first), first.problems, first.set_aside) == ([1], "", [])
    producer.commit_transaction(120)
    wait_until(lambda: find_need(first.pipeline, {}).stream, "the commit marker")
    assert numbers(sync(log.recipe())) == [1, 3]


def test_compacted_offsets_are_no_gap(kafka_broker, schema_registry, tmp_path):
    eager = {"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0}
    log = ChangeLog(kafka_broker, schema_registry, tmp_path, partitions=1, **eager)
    recipe = log.recipe()
    sync(recipe)
    log.write(1, 2, 3)
    time.sleep(0.01)
    log.write(4, key=b"starts a new segment")
    wait_until(lambda: len(kafka_broker.messages(log.topic)) == 2, "compaction")

    synced = sync(recipe)

    assert (numbers(synced), synced.set_aside) == ([3, 4], [])


def test_what_retention_took_unread_is_a_gap_until_dismissed(log):
    log.write(0, 1, 2)
    log.cluster.expire(log.topic, before=1)
    first = sync(log.recipe())
    assert (numbers(first), first.set_aside) == ([1, 2], [])  # the topic's start is no gap

    log.write(3, 4, 5, 6)
    log.cluster.expire(log.topic, before=6)
    second = sync(log.recipe())
    assert (numbers(second), places(second)) == ([1, 2, 6], ["partition 0, offsets 3 to 5"])
    assert places(sync(log.recipe())) == places(second)

    second.pipeline.state.dismiss()
    log.cluster.expire(log.topic, before=7)
    reread = sync(log.recipe(exclude_aspects=[]))
    assert (len(reread.readings[0].windows), reread.set_aside, reread.problems) == (1, [], "")


def test_retention_that_overtakes_a_read_is_a_gap(log):
    write_singly(log, range(300))
    once_reading(log, lambda: log.cluster.expire(log.topic, before=290))

    synced = sync(log.recipe({"consumer_config": NO_READ_AHEAD}))

    read = len(numbers(synced)) - 10
    assert numbers(synced) == [*range(read), *range(290, 300)]
    assert places(synced) == [f"partition 0, offsets {read} to 289"]


def test_a_set_aside_message_that_expires_stays_reported(log):
    log.write(b"plain text", 1)
    sync(log.recipe())
    log.cluster.expire(log.topic, before=2)
    assert places(sync(log.recipe())) == ["partition 0, offset 0"]


def test_added_partitions_are_read_from_their_start(log):
    log.write(1)
    sync(log.recipe())
    log.cluster.add_partitions(log.topic, 6)
    log.write(2, 3, partition=5)
    log.cluster.expire(log.topic, before=1, partition=5)

    synced = sync(log.recipe())

    assert (numbers(synced), places(synced)) == ([1, 3], ["partition 5, offsets 0 to 0"])


def test_a_recreated_topic_is_read_from_its_start_even_if_longer(log):
    log.write(1, b"plain text")
    pipeline = sync(log.recipe()).pipeline
    log.write(3)
    plan(pipeline, pipeline.streams["timeseries"])
    log.cluster.recreate_topic(log.topic)
    log.write(11, 12, 13, 14)

    synced = sync(log.recipe())

    assert numbers(synced) == [1, 11, 12, 13, 14]
    assert sorted(places(synced)) == ["partition 0, offset 1", "partition 0, offsets 2 to 2"]
    assert "recreated" in synced.warnings
    assert not sync(log.recipe()).warnings


def test_a_broker_restart_in_mid_read_loses_nothing(log):
    write_singly(log, range(300))
    with ThreadPoolExecutor() as background:
        once_reading(log, lambda: (log.cluster.stop(), background.submit(log.cluster.start)))
        patient = {"consumer_config": NO_READ_AHEAD, "client_timeout_seconds": 200}
        synced = sync(log.recipe(patient))
    assert (synced.problems, synced.set_aside) == ("", [])
    assert numbers(synced) == list(range(300))
    assert synced.readings[0].rows_read == 300


def test_a_broker_that_stays_down_stops_the_run_and_the_next_resumes(log, monkeypatch):
    monkeypatch.setattr(kafka_batches, "BATCH_ROWS", 1)
    monkeypatch.setattr(extraction, "COMMIT_EVERY_SECONDS", 0)
    write_singly(log, range(300))
    once_reading(log, log.cluster.stop)
    hasty = {"client_timeout_seconds": 2, "schema_registry_config": {"timeout": 120}}
    try:
        failed = sync(log.recipe({"consumer_config": NO_READ_AHEAD, **hasty}))
    finally:
        log.cluster.stop()
        log.cluster.start()
    assert f"Kafka at {log.cluster.bootstrap} is not serving" in failed.problems
    assert failed.set_aside == []

    monkeypatch.setattr(kafka_batches, "BATCH_ROWS", 1000)
    resumed = sync(log.recipe())
    assert numbers(resumed) == list(range(300))
    assert resumed.readings[0].rows_read == 300 - failed.logged


def test_sasl_credentials_are_used_and_never_shown(log, capfd):
    def connection(password):
        sasl = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "debug": "all"}
        settings = sasl | {"sasl.username": SASL_USER, "sasl.password": password}
        return {"bootstrap": log.cluster.sasl_bootstrap, "consumer_config": settings}

    log.write(1)
    refused = sync(log.recipe(connection("Wr0ng-Secret"))).problems
    assert "SASL authentication error" in refused
    assert "Wr0ng-Secret" not in refused
    assert numbers(sync(log.recipe(connection(SASL_PASSWORD)))) == [1]
    assert capfd.readouterr() == ("", "")


def test_no_group_offsets_are_committed_whatever_the_recipe_says(log):
    log.write(1)
    settings = {"group.id": log.topic, "enable.auto.commit": True}
    assert numbers(sync(log.recipe({"consumer_config": settings}))) == [1]
    groups = log.cluster.admin.list_consumer_groups().result().valid
    assert log.topic not in [group.group_id for group in groups]
