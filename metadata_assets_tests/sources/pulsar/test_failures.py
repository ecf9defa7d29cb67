"""What is removed, what is kept, and what happens when brokers misbehave."""

from itertools import count
from threading import Event

import pytest

from metadata_assets_tests.running import sync
from metadata_assets_tests.servers.http_double import Disconnect, Reply
from metadata_assets_tests.servers.pulsar_double import refusal
from metadata_assets_tests.sources.pulsar.support import (
    ORDER,
    STATEFUL,
    aspects,
    fail_on,
    live_topics,
    recipe,
    schema_calls,
    urn,
)

pytestmark = pytest.mark.usefixtures("no_back_off")

SHOP = {"persistent://shop/eu/orders", "persistent://shop/eu/returns"}


@pytest.fixture
def path(tmp_path, pulsar):
    """A recipe that has read a small cluster once."""
    for name in ("a", "b", "c", *SHOP):
        pulsar.create(name, ORDER)
    path = recipe(tmp_path, pulsar, **STATEFUL)
    assert not sync(path).problems
    return path


def removed(synced):
    return {entity for (entity, _), value in aspects(synced).items() if value.get("removed")}


def test_a_deleted_topic_is_soft_deleted_and_can_return(pulsar, path):
    pulsar.delete("a")
    assert removed(sync(path)) == {urn("a")}

    pulsar.create("a")
    synced = sync(path)
    assert not removed(synced)
    assert aspects(synced)[urn("a"), "schemaMetadata"]["fields"] == []


def test_a_deleted_tenant_takes_its_containers_along(pulsar, path):
    del pulsar.tenants["shop"]

    synced = sync(path)

    assert live_topics(synced) == {"a", "b", "c"}
    assert sum("container" in entity for entity in removed(synced)) == 2


def test_a_newly_denied_topic_is_soft_deleted(tmp_path, pulsar, path):
    narrowed = recipe(tmp_path, pulsar, topic_patterns={"deny": [".*/a$"]}, **STATEFUL)

    assert removed(sync(narrowed)) == {urn("a")}


@pytest.mark.parametrize(
    "reply",
    [refusal(403, "Forbidden"), refusal(500, "Failed"), refusal(404, "No"), Reply(b"<html>")],
)
@pytest.mark.parametrize("listing", ["/namespaces/shop", "/persistent/shop/eu", "/eu/partitioned"])
def test_a_failed_listing_removes_nothing_of_its_own(pulsar, path, listing, reply):
    fail_on(pulsar, listing, reply)
    pulsar.delete("a")
    pulsar.create("d")

    synced = sync(path)

    [failure] = synced.set_aside
    assert f"{listing}: HTTP {reply.status}" in failure.reason
    assert removed(synced) == {urn("a")}
    assert live_topics(synced) == {"b", "c", "d", *SHOP}


def test_a_failed_tenant_list_stops_the_run(pulsar, path):
    fail_on(pulsar, "/tenants", refusal(500, "Metadata store is down"))

    synced = sync(path)

    assert "HTTP 500 (Metadata store is down). Check the broker" in synced.problems
    assert synced.logged == 0


def test_a_failing_topic_keeps_its_schema_until_it_recovers(pulsar, path):
    fail_on(pulsar, "/a/schema", refusal(500, "Ledger is lost"))
    pulsar.upload("a", ORDER)
    pulsar.upload("b", ORDER)

    failed = sync(path)

    assert [record.urn for record in failed.set_aside] == [urn("a")]
    assert [aspects(failed)[urn(name), "schemaMetadata"]["version"] for name in "ab"] == [0, 1]
    assert failed.logged == 2

    pulsar.fault = lambda request: None
    recovered = sync(path)
    assert not recovered.set_aside
    assert aspects(recovered)[urn("a"), "schemaMetadata"]["version"] == 1


def test_a_topic_that_hangs_is_reported_and_the_rest_arrives(tmp_path, pulsar):
    released = Event()
    pulsar.create("slow", ORDER)
    pulsar.create("quick", ORDER)
    pulsar.fault = lambda request: "/slow/" in request.path and released.wait() and None

    synced = sync(recipe(tmp_path, pulsar, timeout=1))
    released.set()

    [failure] = synced.set_aside
    assert "/slow/schema: no answer in 1 s" in failure.reason
    assert live_topics(synced) == {"slow", "quick"}
    assert (urn("quick"), "schemaMetadata") in aspects(synced)


def test_throttling_is_waited_out(pulsar, path):
    attempts = {}
    pulsar.fault = lambda request: (
        Reply(status=429) if next(attempts.setdefault(request.path, count())) < 2 else None
    )
    pulsar.create("d", ORDER)

    synced = sync(path)

    assert not (synced.problems or synced.set_aside)
    assert (urn("d"), "schemaMetadata") in aspects(synced)


@pytest.mark.parametrize("throttles", [False, True])
def test_a_cluster_that_goes_down_stops_the_run_early(pulsar, path, throttles):
    for number in range(600):
        pulsar.create(f"topic-{number}")

    def down_after_the_listings(request):
        if schema_calls(pulsar):
            if throttles:
                return Reply(status=429)
            raise Disconnect
        return None

    pulsar.requests.clear()
    pulsar.fault = down_after_the_listings
    synced = sync(path)

    assert "stopped answering, or is overloaded" in synced.problems
    assert len(set(schema_calls(pulsar))) < 200
    assert not removed(synced)
    pulsar.fault = lambda request: None
    assert len(live_topics(sync(path))) == 605


def test_many_failing_topics_do_not_stop_a_cluster_that_is_up(pulsar, path):
    for number in range(80):
        pulsar.create(f"lost-{number}")
    pulsar.create("z", ORDER)
    pulsar.fault = lambda request: refusal(500, "Lost") if "/lost-" in request.path else None

    synced = sync(path)

    assert len(synced.set_aside) == 80
    assert (urn("z"), "schemaMetadata") in aspects(synced)


def test_an_unloaded_topic_lives_as_long_as_its_schema(pulsar, path):
    typed = pulsar.create("non-persistent://shop/eu/ticks", ORDER)
    raw = pulsar.create("non-persistent://shop/eu/raw")
    sync(path)

    pulsar.unload(typed)
    pulsar.unload(raw)
    assert removed(sync(path)) == {urn(raw)}

    pulsar.delete_schema(typed)
    assert removed(sync(path)) == {urn(raw), urn(typed)}


def test_a_name_that_no_url_can_hold_is_reported(pulsar, path):
    pulsar.create("..", ORDER)

    [failure] = sync(path).set_aside

    assert "topic_patterns" in failure.reason
