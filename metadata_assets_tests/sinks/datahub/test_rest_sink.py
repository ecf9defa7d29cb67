import gzip
import json
import random
import threading
import time

import pytest

from metadata_assets.common.report import Report
from metadata_assets.pipeline.verification import verify
from metadata_assets.sinks.datahub.config import RestSinkConfig
from metadata_assets.sinks.datahub.rest_sink import RestSink
from metadata_assets_tests.pipeline.fakes import urn
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.support import corpus, wait_until
from metadata_assets_tests.sinks.datahub.rest_support import (
    Publisher,
    batches_sent,
    reasons,
    row,
    rows,
)

PROPERTY = "urn:li:structuredProperty:"


def definition(name, **fields):
    types = {
        "valueType": "urn:li:dataType:datahub.string",
        "entityTypes": ["urn:li:entityType:datahub.dataset"],
    }
    return row(PROPERTY + name, "propertyDefinition", {"qualifiedName": name, **types, **fields})


def values(*names):
    return {"properties": [{"propertyUrn": PROPERTY + n, "values": [{"string": n}]} for n in names]}


def test_text_arrives_intact_and_only_once(datahub):
    datahub.token = "s3cret"
    value = {"description": 'café "日本語" 🦆 \\ \n', "futureField": [1.5, None]}
    publish = Publisher(datahub)
    synced = publish(row("größe_表", "custom", value, system_metadata='{"schemaVersion":2}'))
    assert (synced.problems, synced.sent) == ("", 1)
    assert datahub.aspects[urn("größe_表"), "custom"] == value
    assert datahub.system_metadata[urn("größe_表"), "custom"]["schemaVersion"] == 2
    assert publish().sent == 0
    assert len(datahub.writes) == 1


def test_a_copied_no_op_mark_does_not_keep_an_aspect_out_of_search(datahub):
    Publisher(datahub)(row("a", system_metadata='{"properties":{"isNoOp":"true","k":"v"}}'))
    assert datahub.writes[0].system_metadata["properties"] == {"k": "v"}


@pytest.mark.slow
def test_the_corpus_arrives_and_verifies(datahub, tmp_path):
    folder = tmp_path / "dumps"
    folder.mkdir()
    for path in corpus("datahub").glob("*/*.json.gz"):
        (folder / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
    synced = sync(write_recipe(tmp_path, "file", {"path": str(folder)}, datahub.sink))
    assert (synced.problems, synced.set_aside, datahub.skipped) == ("", [], [])
    assert len(datahub.writes) == synced.sent > 8000
    verification = verify(synced.pipeline)
    assert verification.matches
    assert not verification.counts


@pytest.mark.parametrize(("mode", "queued"), [(None, "false"), ("async_batch", "true")])
def test_writes_are_acknowledged_unless_the_recipe_asks_otherwise(datahub, mode, queued):
    Publisher(datahub, mode=mode, max_per_batch=4, max_threads=1)(*rows(10), definition("p"))
    sent = [(len(batch["proposals"]), batch["async"]) for batch in batches_sent(datahub)]
    assert sent == [(1, "false"), (4, queued), (4, queued), (2, queued)]


def test_requests_run_at_once(datahub):
    together = threading.Barrier(3, timeout=60)

    def meet(request):
        if request.body:
            together.wait()

    datahub.fault = meet
    assert Publisher(datahub, max_threads=3, max_per_batch=2, timeout_sec=90)(*rows(6)).sent == 6
    assert not together.broken


@pytest.mark.parametrize("rows_in_flight", [None, 7])
def test_history_arrives_in_order_however_requests_race(datahub, rows_in_flight):
    chance = random.Random(1)
    datahub.fault = lambda request: time.sleep(chance.random() / 200)
    publish = Publisher(datahub, max_per_batch=3)
    publish.source.keeps_history, publish.source.rows_in_flight = True, rows_in_flight
    publish(*(row(f"t{e}", "custom", {"n": n}) for e in range(12) for n in range(5)))
    for entity in range(12):
        assert datahub.history[urn(f"t{entity}"), "custom"] == [{"n": n} for n in range(5)]


def test_events_share_a_request_unless_one_replaces_another(datahub):
    events = [{"timestampMillis": n} for n in range(9)] + [{"timestampMillis": 0, "rowCount": 1}]
    Publisher(datahub)(*(row("a", "datasetProfile", event) for event in events))
    assert [len(batch["proposals"]) for batch in batches_sent(datahub)] == [9, 1]
    assert datahub.timeseries[urn("a"), "datasetProfile"] == [events[-1], *events[1:-1]]


def test_no_more_rows_are_unreceipted_than_the_source_allows(datahub):
    publish = Publisher(datahub, max_per_batch=5)
    publish.source.rows_in_flight = 20
    state, destination, ahead = publish.pipeline.state, publish.pipeline.recipe.destination, []

    def measure(request):
        sent = sum(len(batch["proposals"]) for batch in batches_sent(datahub))
        ahead.append(sent - state.cursors()[destination].next_row)

    datahub.fault = measure
    assert publish(*rows(100)).sent == 100
    assert 5 <= max(ahead) <= 20


def test_the_cursor_stays_behind_a_request_that_has_not_been_answered(datahub):
    publish = Publisher(datahub, max_per_batch=2)
    publish.source.rows_in_flight = 8
    cursors = []

    def hold_the_first(request):
        if b"t0," in request.body:
            wait_until(lambda: len(datahub.writes) == 6, "the other requests in flight")
            cursors.extend(c.next_row for c in publish.pipeline.state.cursors().values())

    datahub.fault = hold_the_first
    assert publish(*rows(20)).sent == 20
    assert cursors == [0]


@pytest.mark.parametrize(
    ("bad_urn", "reason"),
    [
        (urn("a") + " ", "white space"),
        (urn("a,b"), "%2C"),
        (urn("a(b"), "parentheses"),
        (urn("a␟b"), "reserved"),
        (urn("表" * 60), "512 bytes"),
        (urn("a").replace("PROD", "prod"), "environment"),
        ("urn:li:dataset:(hive,a,PROD)", "platform"),
        ("urn:li:tag:", "form"),
    ],
)
def test_a_urn_that_datahub_would_skip_is_set_aside_unsent(datahub, bad_urn, reason):
    synced = Publisher(datahub)(row(bad_urn), row("good"))
    assert reason in reasons(synced)[bad_urn]
    assert (synced.sent, datahub.skipped) == (1, [])


@pytest.mark.parametrize("strict", [True, False])
def test_a_urn_that_only_some_servers_take_is_read_back(datahub, strict):
    datahub.strict_urns = strict
    synced = Publisher(datahub)(row("count(x)"), row("good"))
    assert list(reasons(synced)) == ([urn("count(x)")] if strict else [])
    assert datahub.exists(urn("count(x)")) != strict


def test_prerequisites_go_first_even_from_the_end_of_the_log(datahub):
    stage, kind, platform = (
        "urn:li:lifecycleStageType:x",
        "urn:li:dataType:y",
        "urn:li:dataPlatform:z",
    )
    synced = Publisher(datahub)(
        row("a", "structuredProperties", values("p")),
        row("a", "status", {"lifecycleStage": stage}),
        definition("p", valueType=kind, allowedPlatforms=[platform]),
        *(row(entity, "info", {}) for entity in (stage, kind, platform)),
    )
    assert (synced.set_aside, synced.sent) == ([], 6)
    assert datahub.aspects[urn("a"), "structuredProperties"] == values("p")


def test_values_of_undefined_properties_are_named_and_follow_their_definition(datahub):
    datahub.put(PROPERTY + "theirs", "propertyDefinition", {})
    publish = Publisher(datahub)
    assigned = row("a", "structuredProperties", values("ours", "theirs", "late"))
    synced = publish(assigned, definition("ours"))
    assert f"values of {PROPERTY}late:" in reasons(synced)[urn("a")]
    assert datahub.aspects[urn("a"), "structuredProperties"] == values("ours", "theirs")

    assert len(publish().set_aside) == 1
    assert len(datahub.writes) == 2

    assert publish(assigned, definition("ours"), definition("late")).set_aside == []
    assert datahub.aspects[urn("a"), "structuredProperties"] == values("ours", "theirs", "late")


def test_a_refused_or_soft_deleted_definition_defines_nothing(datahub):
    synced = Publisher(datahub)(
        row("a", "structuredProperties", values("bad", "gone", "good")),
        definition("bad", valueType="urn:li:dataType:missing"),
        definition("gone"),
        row(PROPERTY + "gone", "status", {"removed": True}),
        definition("good"),
    )
    assert f"{PROPERTY}bad, {PROPERTY}gone:" in reasons(synced)[urn("a")]
    assert "does not exist" in reasons(synced)[PROPERTY + "bad"]
    assert datahub.aspects[urn("a"), "structuredProperties"] == values("good")


def test_a_computed_field_is_not_proposed(datahub):
    synced = Publisher(datahub)(row("a", "versionProperties", {"sortId": "1", "isLatest": False}))
    assert synced.set_aside == []
    assert datahub.writes[0].value == {"sortId": "1"}


def test_a_malformed_value_that_we_have_to_read_costs_one_row(datahub):
    synced = Publisher(datahub)(row("a", "structuredProperties", {"properties": [1]}), row("b"))
    assert "not a valid aspect" in reasons(synced)[urn("a")]
    assert synced.sent == 1


def test_create_leaves_what_exists(datahub):
    datahub.put(urn("old"), "custom", {"by": "person"})
    created = [row(name, "custom", {"by": "us"}, change_type="CREATE") for name in ("old", "new")]
    assert Publisher(datahub)(*created).set_aside == []
    assert [datahub.aspects[urn(n), "custom"]["by"] for n in ("old", "new")] == ["person", "us"]


def test_deletes_and_patches_apply_in_log_order(datahub):
    patch = [{"op": "add", "path": "/description", "value": "patched"}]
    publish = Publisher(datahub)
    synced = publish(
        row("a/b"),
        row("a/b", "datasetProperties", {"name": "a"}),
        row("a/b", "datasetProperties", patch, change_type="PATCH"),
        row("gone"),
        row("gone", "datasetKey", {}, change_type="DELETE"),
    )
    assert (synced.problems, synced.set_aside) == ("", [])
    assert datahub.aspects[urn("a/b"), "datasetProperties"]["description"] == "patched"
    assert not datahub.exists(urn("gone"))
    assert verify(publish.pipeline).matches

    publish(row("a/b", "status", {}, change_type="DELETE"))
    assert (urn("a/b"), "status") not in datahub.aspects
    assert (urn("a/b"), "datasetProperties") in datahub.aspects


def test_large_values_stay_within_the_size_limits(datahub):
    sizes = {"a": 3_000_000, "b": 3_000_000, "c": 9_000_000, "d": 16_000_000, "e": 1}
    synced = Publisher(datahub)(*(row(k, "custom", {"t": "x" * n}) for k, n in sizes.items()))
    assert list(reasons(synced)) == [urn("d")]
    assert "DataHub takes 16,000,000" in reasons(synced)[urn("d")]
    assert max(len(request.body) for request in datahub.requests) < 10_000_000


def test_a_server_without_the_batch_action_gets_single_proposals(datahub):
    datahub.has_batch_action = False
    synced = Publisher(datahub)(*rows(5), row("é"), row("bad", "ownership", {}))
    assert (synced.sent, list(reasons(synced))) == (6, [urn("bad")])
    assert datahub.exists(urn("é"))


def test_check_writes_nothing_and_finds_a_wrong_token(datahub):
    datahub.token = "right"
    reports = {token: Report() for token in ("right", "wrong")}
    for token, report in reports.items():
        RestSink(RestSinkConfig(server=datahub.url, token=token)).check(report)
    assert "v1.6.0" in reports["right"].notes["DataHub"]
    assert not reports["right"].failures
    assert "Check `token`" in reports["wrong"].failures["Cannot write to DataHub"].examples[0]
    assert datahub.aspects == {}


def test_the_other_options_of_datahubs_sink_are_accepted():
    options = json.loads(
        '{"endpoint": "OPENAPI", "max_pending_requests": 9, "min_process_interval_seconds": 1,'
        '"default_emit_mode": "ASYNC", "respect_mcp_sync_marker": true, "pool_maxsize": 3}'
    )
    assert RestSinkConfig(**options) == RestSinkConfig()


@pytest.mark.parametrize(
    ("server", "site"),
    [
        ("https://hub.example/api/gms/", "https://hub.example"),
        ("https://user:pw@hub.example/gms", "https://hub.example"),
        ("https://acme.acryl.io", "https://acme.acryl.io"),
        ("http://localhost:8080", "http://localhost:9002"),
        ("http://datahub-gms:8080", None),
    ],
)
def test_links_lead_to_the_ui_where_its_address_can_be_told(server, site):
    link = RestSink(RestSinkConfig(server=server)).link("urn:li:corpuser:a/b")
    assert link == (site and f"{site}/user/urn%3Ali%3Acorpuser%3Aa%2Fb")
