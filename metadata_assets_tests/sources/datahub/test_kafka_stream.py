"""Reading a topic. These run on the real broker or, on a bare machine, on the mock cluster."""

import json

import pytest
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from metadata_assets.pipeline.checking import check
from metadata_assets.pipeline.extraction import ReadChoices, extract
from metadata_assets.pipeline.planning import find_need, plan
from metadata_assets.pipeline.verification import verify
from metadata_assets.sources.datahub import kafka_windows
from metadata_assets_tests.running import command, open_pipeline, sync
from metadata_assets_tests.servers.aspect_table_migration import LIVE, REMOVED, on_sqlite
from metadata_assets_tests.servers.http_double import Reply
from metadata_assets_tests.servers.kafka_change_log import ChangeLog, numbers, profile, table
from metadata_assets_tests.servers.kafka_schemas import NEWER_CHANGE_LOG, change
from metadata_assets_tests.servers.support import free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def log(kafka, schema_registry, tmp_path):
    return ChangeLog(kafka, schema_registry, tmp_path)


@pytest.fixture
def small_windows(monkeypatch):
    monkeypatch.setattr(kafka_windows, "SMALLEST_WINDOW", 4)


def materialize(pipeline, *keys):
    result = extract(pipeline, pipeline.streams["timeseries"], ReadChoices(keys))
    assert not result.failed, result.error
    return result


def test_the_command_copies_events_then_only_new_ones(log, datahub):
    log.write(1, 2)
    log.write(profile(3, table("größe")), partition=2)
    recipe = log.recipe(sink=datahub.sink)

    finished = command("run", recipe)

    assert finished.returncode == 0, finished.stdout
    assert "rdkafka" not in finished.stdout
    assert datahub.timeseries[table("größe"), "datasetProfile"][0]["rowCount"] == 21
    log.write(4)
    later = sync(recipe)
    assert (later.readings[0].rows_read, later.sent, len(datahub.writes)) == (1, 1, 4)
    assert sync(recipe).readings[0].windows == []


def test_the_mock_cluster_serves_too(kafka_mock, schema_registry, tmp_path):
    log = ChangeLog(kafka_mock, schema_registry, tmp_path)
    log.write(1, None, 2, partition=3)
    assert numbers(sync(log.recipe())) == [1, 2]


def test_known_failure_12_every_partition_is_read_to_its_recorded_end(log, small_windows):
    log.write(profile(1, time=4_000_000_000_000), *range(2, 12))  # stamped after any stop time
    log.write(12, 13, partition=1)
    pipeline = open_pipeline(log.recipe())
    stream = pipeline.streams["timeseries"]
    assert len(plan(pipeline, stream).keys) == 4
    log.registry.fault = lambda _: log.write(99, partition=1)  # arrives while we read

    first = sync(pipeline)

    assert numbers(first) == list(range(1, 14))
    assert numbers(sync(pipeline))[-1] == 99


def test_mixed_schemas_tombstones_and_deletions(log):
    log.registry.register(log.topic, 19, NEWER_CHANGE_LOG)
    newer = log.registry.encode(19, profile(2, region="eu", changeType="RESTATE"))
    log.write(1, newer, None, profile(8, changeType="DELETE") | {"aspect": None}, 3, None)

    synced = sync(log.recipe())

    assert (numbers(synced), synced.set_aside) == ([1, 2, 3], [])
    assert {row.change_type for row in synced.current()} == {"UPSERT"}
    assert synced.readings[0].report.counts == {"tombstones skipped": 2, "deletions skipped": 1}


def test_undecodable_messages_are_set_aside_and_retried(log):
    log.registry.register(log.topic, 19, NEWER_CHANGE_LOG)
    early = b"\0\0\0\0\x20" + log.registry.encode(19, profile(2))[5:]
    broken = change(table("broken"), "operation", b'{"timestampMillis":')
    log.write(early, 1, b"plain text", log.encode(profile(9))[:20], broken, b"", 3)

    first = sync(log.recipe())

    assert numbers(first) == [1, 3]
    reasons = {row.locator.split(" of ")[0]: row for row in first.set_aside}
    assert sorted(reasons) == [f"partition 0, offset {n}" for n in (0, 2, 3, 4, 5)]
    assert reasons["partition 0, offset 4"].urn == table("broken")

    log.registry.register(log.topic, 32, NEWER_CHANGE_LOG)
    second = sync(log.recipe())
    assert (numbers(second), len(second.set_aside)) == ([1, 2, 3], 4)


def test_a_message_that_can_never_be_mended_fails_verify_only_until_dismissed(log, datahub):
    log.write(b"plain text", 1)
    pipeline = sync(log.recipe(sink=datahub.sink)).pipeline
    assert not verify(pipeline).matches
    pipeline.state.dismiss()
    assert verify(pipeline).matches


def test_commit_with_parse_errors_warns_instead(log):
    log.write(b"plain text", 1)
    synced = sync(log.recipe(commit_with_parse_errors=True))
    assert (numbers(synced), synced.set_aside) == ([1], [])
    assert "partition 0, offset 0" in synced.warnings


def test_filters_apply_and_widening_brings_the_rest(log):
    usage = change(table("orders"), "datasetUsageStatistics", {"timestampMillis": 3})
    unwanted_and_broken = change(table("secret"), "datasetUsageStatistics", b"{")
    log.write(1, profile(2, table("secret")), usage, unwanted_and_broken)
    narrow = {"urn_pattern": {"deny": [".*secret"]}, "exclude_aspects": ["datasetUsageStatistics"]}

    first = sync(log.recipe(**narrow))

    assert (numbers(first), first.set_aside) == ([1], [])
    widened = sync(log.recipe())
    assert (numbers(widened), widened.logged) == ([1, 2, 3], 2)


@pytest.mark.parametrize("preserved", [True, False])
def test_system_metadata_follows_the_recipe(log, preserved):
    log.write(profile(1, systemMetadata={"lastObserved": 42}))
    (row,) = sync(log.recipe(preserve_system_metadata=preserved)).current()
    assert (json.loads(row.system_metadata)["lastObserved"] == 42) is preserved


@on_sqlite
@pytest.mark.parametrize("restored_by", ["a new status", "a rollback"])
def test_events_follow_the_database_and_wait_while_their_entity_is_soft_deleted(
    log, aspect_table, datahub, small_windows, restored_by
):
    aspect_table.write(table("orders"), "status", LIVE)
    for name in ("old", "older"):
        aspect_table.write(table(name), "datasetKey", {})
        aspect_table.write(table(name), "status", REMOVED)
    log.write(1, profile(2, table("old")), 3, 4, profile(5, table("older")), 6, 7, 8)
    log.write(profile(9, table("old")))
    options = aspect_table.config(include_soft_deleted_entities=False, reconcile_interval_hours=0)
    pipeline = open_pipeline(log.recipe(sink=datahub.sink, **options))
    sync(pipeline)
    log.write(10)
    assert [row.aspect for row in sync(pipeline).current()] == ["status"] + 7 * ["datasetProfile"]
    assert find_need(pipeline, {}).stream is None

    if restored_by == "a new status":
        aspect_table.write(table("old"), "status", LIVE)
    else:
        aspect_table.roll_back(table("old"), "status")
    for name in ("aspects", "reconciliation"):
        extract(pipeline, pipeline.streams[name])
    assert "has been restored" in find_need(pipeline, {}).reason
    restored = sync(pipeline)

    assert (restored.problems, restored.set_aside) == ("", [])
    assert (len(restored.readings[-1].windows), restored.logged) == (2, 2)
    assert len(datahub.timeseries[table("old"), "datasetProfile"]) == 2
    assert find_need(pipeline, {}).stream is None
    assert verify(pipeline).matches


@pytest.mark.parametrize("order", [(0, 1, 2, 0, 1), (1, 0, 2, 0), (2, 1, 0)])
def test_old_values_of_the_versioned_topic_never_overwrite_new(
    kafka, schema_registry, tmp_path, small_windows, order
):
    log = ChangeLog(kafka, schema_registry, tmp_path, "MetadataChangeLog_Versioned")
    log.write(*(change(table("a"), "subTypes", {"typeNames": [n]}, time=n) for n in range(12)))
    pipeline = open_pipeline(log.recipe())
    keys = plan(pipeline, pipeline.streams["timeseries"]).keys

    newest = 0
    for window in order:
        materialize(pipeline, keys[window])
        newest = max(newest, window * 4 + 3)
        (value,) = pipeline.log().latest([(table("a"), "subTypes")]).values()
        assert json.loads(value) == {"typeNames": [newest]}


def test_the_sensor_wants_a_run_only_for_new_offsets(log):
    pipeline = sync(log.recipe()).pipeline
    assert find_need(pipeline, {}).stream is None
    log.write(1, 2)
    need = find_need(pipeline, {})
    assert (need.stream.name, need.reason) == ("timeseries", f"{log.topic} is 2 offsets ahead.")
    sync(pipeline)
    assert find_need(pipeline, {}).stream is None


def test_known_failure_10_events_wait_for_a_destination_that_failed(log, datahub):
    log.write(1, 2)
    datahub.fault = lambda request: Reply(status=401) if request.method == "POST" else None
    assert sync(log.recipe(sink=datahub.sink)).problems
    datahub.fault = lambda _: None
    assert not sync(log.recipe(sink=datahub.sink)).problems
    assert len(datahub.timeseries[table("orders"), "datasetProfile"]) == 2


def test_a_failing_registry_stops_the_run_and_sets_nothing_aside(log):
    log.write(1, 2)
    recipe = log.recipe({"schema_registry_config": {"max.retries": 0}})
    log.registry.fault = lambda _: Reply(b"<html>", 503)

    failed = sync(recipe)

    assert "gave no schema (HTTP 503)" in failed.problems
    assert failed.set_aside == []
    log.registry.fault = lambda _: None
    assert numbers(sync(recipe)) == [1, 2]


def test_known_failure_6_an_omitted_registry_url_is_explained(log, monkeypatch):
    monkeypatch.setenv("KAFKA_SCHEMAREGISTRY_URL", log.registry.url)  # lacks the path
    (result,) = check(open_pipeline(log.recipe({"schema_registry_url": None})))
    (failure,) = result.report.failures
    assert "built into DataHub" in failure
    assert "0 offsets in 4 partitions" in result.report.notes["Kafka"]


def test_a_missing_topic_is_named_and_not_created(log):
    synced = sync(log.recipe(kafka_topic_name="Misspelt"))
    assert "has no topic Misspelt" in synced.problems
    assert "Misspelt" not in log.cluster.topics()


def test_a_broker_that_has_just_started_is_asked_again(log, monkeypatch):
    list_offsets = AdminClient.list_offsets

    def not_yet(*_, **__):
        monkeypatch.setattr(AdminClient, "list_offsets", list_offsets)
        raise KafkaException(KafkaError(KafkaError.UNKNOWN_LEADER_EPOCH))

    log.write(1)
    monkeypatch.setattr(AdminClient, "list_offsets", not_yet)
    assert numbers(sync(log.recipe())) == [1]


def test_a_dead_broker_is_named_without_noise(log, capfd):
    bootstrap = f"127.0.0.1:{free_port()}"
    synced = sync(log.recipe({"bootstrap": bootstrap, "client_timeout_seconds": 0.3}))
    assert f"Kafka at {bootstrap} is not serving" in synced.problems
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"sasl.pasword": "x"}, '"sasl.pasword"'), ({"oauth_cb": "no_such:token"}, "no_such")],
)
def test_bad_consumer_settings_are_named(log, settings, message):
    problems = sync(log.recipe({"consumer_config": settings})).problems
    assert problems.startswith("consumer_config: ")
    assert message in problems
