import dagster as dg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metadata_assets import build_definitions
from metadata_assets.pipeline.extraction import ReadChoices, extract
from metadata_assets.pipeline.planning import poll
from metadata_assets.sources.pulsar import polling
from metadata_assets.sources.pulsar.scope import Scope
from metadata_assets.sources.pulsar.topics import Topic
from metadata_assets_tests.defs.driving import Deployment
from metadata_assets_tests.running import open_pipeline, sync
from metadata_assets_tests.servers.pulsar_double import refusal
from metadata_assets_tests.sources.pulsar.support import (
    ORDER,
    STATEFUL,
    fail_on,
    live_topics,
    recipe,
    record,
    schema_calls,
    urn,
)

pytestmark = pytest.mark.usefixtures("no_back_off")

NEXT_ORDER = record(id="long", total="double")


def test_the_sensor_brings_exactly_a_new_schema_version(tmp_path, pulsar, datahub):
    for name in ("orders", "returns", "shop/eu/orders"):
        pulsar.create(name, ORDER)
    definitions = build_definitions(recipe(tmp_path, pulsar, datahub.sink, **STATEFUL))
    with dg.DagsterInstance.ephemeral() as instance:
        deployment = Deployment(definitions, instance)
        [first] = deployment.tick_and_run("recipe_sensor")
        assert first.success
        assert deployment.tick("recipe_sensor") == ([], "No change in 3 topics.")
        datahub.writes.clear()
        pulsar.upload("orders", NEXT_ORDER)

        [run] = deployment.tick_and_run("recipe_sensor")

        assert deployment.tick("recipe_sensor") == ([], "No change in 3 topics.")
    assert sorted((write.urn, write.aspect) for write in datahub.writes) == [
        (urn("orders"), "datasetProperties"),
        (urn("orders"), "schemaMetadata"),
    ]
    assert datahub.aspects[urn("orders"), "schemaMetadata"]["version"] == 1
    [metadata] = [
        event.materialization.metadata
        for event in run.get_asset_materialization_events()
        if event.asset_key.path[-1] == "topics"
    ]
    assert metadata["persistent://public/default/orders"].value == (
        "version 1: added total (double); removed note; retyped id (int to long)"
    )
    assert [metadata[f"fields {verb}"].value for verb in ("added", "removed", "retyped")] == [1] * 3


class Watcher:
    """The sensor's loop without Dagster."""

    def __init__(self, path):
        self.path = path
        self.pipeline = open_pipeline(path)
        self.stream = self.pipeline.streams["topics"]
        self.cursor = {}
        sync(self.pipeline)

    def poll(self):
        return poll(self.pipeline, self.stream, self.cursor)

    def follow(self):
        """Poll, which must find a change, and do the run that it asks for."""
        answer = self.poll()
        assert answer.changed, answer.summary
        return extract(self.pipeline, self.stream, ReadChoices(hint=answer.hint))


@pytest.fixture
def watch(tmp_path, pulsar):
    for name in ("a", "b", "c", "d", "shop/eu/orders", "shop/us/orders"):
        pulsar.create(name, ORDER)
    return lambda **options: Watcher(recipe(tmp_path, pulsar, **STATEFUL | options))


CHANGES = {
    "new topic": lambda pulsar: pulsar.create("e"),
    "new tenant": lambda pulsar: pulsar.create("lab/x/e", ORDER),
    "empty namespace": lambda pulsar: pulsar.tenants["shop"].update(asia={}),
    "deleted topic": lambda pulsar: pulsar.delete("a"),
    "deleted namespace": lambda pulsar: pulsar.tenants["shop"].pop("eu"),
    "deleted tenant": lambda pulsar: pulsar.tenants.pop("shop"),
    "deleted schema": lambda pulsar: pulsar.delete_schema("a"),
    "same version anew": lambda pulsar: (pulsar.delete("a"), pulsar.create("a", NEXT_ORDER)),
    "partitions": lambda pulsar: pulsar.create("a", partitions=4),
}


@pytest.mark.parametrize("change", CHANGES)
def test_one_small_run_leaves_nothing_for_a_full_one(pulsar, watch, change):
    watcher = watch()
    assert not watcher.poll().changed
    CHANGES[change](pulsar)

    result = watcher.follow()

    assert result.rows > 0
    assert result.report.counts["topics read"] <= 1
    assert not watcher.poll().changed
    assert sync(watcher.path).logged == 0


def test_too_many_changes_for_a_hint_are_all_read(pulsar, watch):
    watcher = watch()
    for number in range(20):
        pulsar.create(f"shop/{'long-' * 25}{number}/orders")

    assert watcher.poll().hint is None
    watcher.follow()

    assert sync(watcher.path).logged == 0


def test_broken_things_stay_set_aside_and_launch_nothing(pulsar, watch):
    failing = ("/a/schema", "/persistent/shop/eu")
    pulsar.fault = lambda request: refusal(500, "Lost") if request.path.endswith(failing) else None
    watcher = watch()

    quiet = watcher.poll()
    assert not quiet.changed
    assert "Failed calls: 2" in quiet.summary

    pulsar.upload("shop/us/orders", NEXT_ORDER)
    assert watcher.follow().rows == 2
    assert len(watcher.pipeline.state.set_aside()) == 2


def test_a_tenant_that_cannot_be_listed_is_no_deletion(pulsar, watch):
    watcher = watch()
    fail_on(pulsar, "/namespaces/shop", refusal(403, "Forbidden"))

    assert not watcher.poll().changed


def test_deletions_that_are_not_acted_on_launch_one_run_at_most(pulsar, watch):
    ticks = pulsar.create("non-persistent://shop/eu/ticks", ORDER)
    watcher = watch(stateful_ingestion={"enabled": True, "fail_safe_threshold": 1})
    pulsar.delete("a")
    pulsar.delete(ticks)
    del pulsar.tenants["shop"]["us"]

    assert "fail-safe" in "".join(watcher.follow().report.failures)
    assert not watcher.poll().changed

    pulsar.create("lab/x/elsewhere")
    assert "fail-safe" in "".join(watcher.follow().report.failures)
    assert not watcher.poll().changed

    pulsar.delete("b")
    assert watcher.poll().changed
    assert not watch(stateful_ingestion={"remove_stale_metadata": False}).poll().changed


def test_a_topic_can_be_deleted_twice(pulsar, watch):
    watcher = watch()

    for change in (pulsar.delete, pulsar.create, pulsar.delete):
        change("a")
        watcher.follow()

    assert sync(watcher.path).logged == 0


def test_unloading_is_quiet_and_deleting_is_not(pulsar, watch):
    ticks = pulsar.create("non-persistent://shop/eu/ticks", ORDER)
    watcher = watch()

    pulsar.unload(ticks)
    assert not watcher.poll().changed
    pulsar.delete_schema(ticks)
    assert watcher.follow().report.counts["entities soft-deleted"] == 1
    assert ticks not in live_topics(sync(watcher.path))


def go_round(watcher, pulsar):
    """The calls of each tick, until the sensor has been round the cluster once."""
    ticks = []
    while not ticks or watcher.cursor:
        pulsar.requests.clear()
        assert not watcher.poll().changed
        ticks.append((len(pulsar.requests), schema_calls(pulsar)))
        assert len(ticks) < 50
    return ticks


def test_a_large_cluster_is_spread_over_ticks(pulsar, watch):
    for number in range(90):
        pulsar.create(
            f"{('shop', 'shop-2')[number % 2]}/n{number % 3}/t{number}", ORDER, number % 4
        )
    watcher = watch(sensor_requests_per_tick=40)

    ticks = go_round(watcher, pulsar)

    assert max(calls for calls, _ in ticks) <= 40 + 6  # a namespace that is begun is listed whole
    checked = [name for _, names in ticks for name in names]
    assert (len(checked), len(set(checked))) == (96, 95)
    pulsar.upload("shop-2/n2/t89", NEXT_ORDER)
    assert sum(watcher.poll().changed for _ in ticks) == 1


def test_a_tick_that_is_out_of_time_still_moves_on(pulsar, watch, monkeypatch):
    watcher = watch(max_concurrent_requests=2)
    monkeypatch.setattr(polling, "TICK_SECONDS", -1)

    ticks = go_round(watcher, pulsar)

    assert [len(names) for _, names in ticks if names] == [2, 2, 1, 1]


@given(
    st.lists(
        st.builds(
            Topic, st.just("persistent"), st.sampled_from(["a/b", "a/c"]), st.text(max_size=200)
        ),
        max_size=40,
    )
)
def test_joining_and_packing_never_narrow_a_scope(topics):
    halves = Scope(), Scope()
    for number, topic in enumerate(topics):
        halves[number % 2].add_topic(topic)

    joined = Scope(halves[0].packed()) | Scope(halves[1].packed())

    assert all(map(joined.covers, topics))
