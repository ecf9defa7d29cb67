import pytest

from metadata_assets.common import entity_listing
from metadata_assets.pipeline.checking import check
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.aspect_table_migration import NOTE, REMOVED, dataset
from metadata_assets_tests.servers.datahub_double import DataHubDouble
from metadata_assets_tests.servers.http_double import Reply

TOKEN = "t0ken-of-the-old-instance"
A = dataset("naïve 販売")


@pytest.fixture
def old():
    with DataHubDouble(token=TOKEN) as double:
        yield double


@pytest.fixture
def pull(old, datahub, tmp_path):
    def pull(**options):
        config = {"pull_from_datahub_api": True, "max_workers": 2, **options}
        access = {"server": old.url, "token": TOKEN, "retry_max_times": 1}
        return sync(write_recipe(tmp_path, "datahub", config, datahub.sink, datahub_api=access))

    return pull


def test_everything_is_read_in_batches(old, datahub, pull, monkeypatch):
    monkeypatch.setattr(entity_listing, "URNS_PER_LISTING", 200)
    for number in range(450):
        old.put(dataset(number), NOTE, {"n": number})
    old.put(A, "status", REMOVED, {"lastObserved": 7})
    old.put("urn:li:corpuser:someone", NOTE, {"text": "é"})

    synced = pull()

    assert not synced.problems
    assert datahub.aspects == old.aspects
    assert datahub.system_metadata[A, "status"]["lastObserved"] == 7
    assert sum(request.path.endswith("batchGet") for request in old.requests) == 6
    assert not check(synced.pipeline)[0].failed
    assert pull().sent == 0


def test_filters_compare_aspect_names_exactly(old, datahub, pull):
    old.put(A, "datasetProperties", {})
    old.put(A, NOTE, {})
    old.put("urn:li:dataHubSecret:x", "dataHubSecretValue", {})
    old.put("urn:li:corpuser:someone", "corpUserCredentials", {})

    pull(exclude_aspects=["datasetProperties"])

    sent = {write.aspect for write in datahub.writes}
    assert NOTE in sent
    assert not sent & {"datasetProperties", "dataHubSecretValue", "corpUserCredentials"}


def test_only_a_copied_entity_has_its_removal_forwarded(old, datahub, pull):
    old.put(A, NOTE, {})
    old.put(dataset("never"), "status", REMOVED)
    pull(include_soft_deleted_entities=False)
    old.put(A, "status", REMOVED)

    source = pull(include_soft_deleted_entities=False).pipeline.recipe.source

    assert datahub.aspects[A, "status"] == REMOVED
    assert not datahub.exists(dataset("never"))
    assert source.soft_deleted([A, dataset("absent"), "urn:li:tag:x"]) == {A}


def test_a_lagging_search_index_does_not_look_like_a_deletion(old, datahub, pull):
    for name in "abc":
        old.put(dataset(name), NOTE, {})
    pull()
    old.delete(dataset("a"))
    old.fault = lambda request: Reply({"entities": []}) if request.method == "GET" else None

    assert pull(stateful_ingestion={"remove_stale_metadata": True}).sent == 1
    assert datahub.aspects[dataset("a"), "status"] == REMOVED


def test_a_forbidden_entity_costs_only_itself(old, datahub, pull):
    for name in "abcde":
        old.put(dataset(name), NOTE, {})
    old.fault = lambda request: Reply(status=403) if b",c," in request.body else None

    assert [row.urn for row in pull().set_aside] == [dataset("c")]
    assert sum(write.aspect == NOTE for write in datahub.writes) == 4
    old.fault = lambda request: Reply(status=400) if request.path.endswith("aiAgent") else None
    assert not pull().set_aside
    assert datahub.aspects == old.aspects


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (Reply(status=401), "datahub_api.token"),
        (Reply(status=404), "is the metadata service"),
        (Reply(status=429, headers={"Retry-After": 0}), "answered 429"),
        (Reply(b"<html>"), "did not answer as DataHub does"),
    ],
)
def test_a_failing_server_stops_the_run_and_removes_nothing(old, pull, reply, advice):
    old.put(A, NOTE, {})
    pull()
    old.fault = lambda _: reply

    failed = pull(stateful_ingestion={"remove_stale_metadata": True, "fail_safe_threshold": 100})

    assert advice in failed.problems
    assert failed.sent == 0
