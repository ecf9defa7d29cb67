import threading

import pytest

from metadata_assets_tests.pipeline.fakes import urn
from metadata_assets_tests.servers.datahub_double import DataHubDouble
from metadata_assets_tests.servers.http_double import Disconnect, Reply
from metadata_assets_tests.sinks.datahub.rest_support import Publisher, reasons, row, rows


def stored(datahub):
    return len({write.urn for write in datahub.writes})


@pytest.mark.parametrize("status", [400, 403, 422, 500])
def test_one_bad_row_costs_one_row_and_is_retried(datahub, status):
    datahub.objection = lambda write: status if write.urn == urn("t77") else None
    publish = Publisher(datahub)
    synced = publish(*rows(300))
    assert (synced.problems, synced.sent, stored(datahub)) == ("", 299, 299)
    assert reasons(synced) == {
        urn("t77"): f"DataHub answered HTTP {status}: Objection to status of {urn('t77')}"
    }
    assert len(datahub.requests) < 25
    assert len(publish().set_aside) == 1

    datahub.objection = lambda write: None
    assert (publish().set_aside, stored(datahub)) == ([], 300)


def test_the_search_for_a_row_that_causes_a_500_does_not_back_off_at_each_step(datahub):
    datahub.objection = lambda write: 500 if write.urn == urn("t0") else None
    Publisher(datahub, retry_max_times=1)(*rows(16))
    assert sum(b"t0," in request.body for request in datahub.requests) == 2 + 4


def test_a_forbidden_stretch_never_blocks_the_rows_behind_it(datahub):
    datahub.objection = lambda write: 403 if write.aspect == "policy" else None
    publish = Publisher(datahub, max_threads=1, max_per_batch=20)
    forbidden = rows(30, "policy")
    assert publish(*forbidden, row("a")).sent == 1
    assert publish().problems == ""
    synced = publish(*forbidden, row("b"))
    assert (synced.sent, len(synced.set_aside)) == (1, 30)


@pytest.mark.parametrize(
    ("status", "advice"),
    [(401, "`token`"), (403, "privileges"), (404, "`server`"), (500, "logs"), (503, "logs")],
)
def test_a_fault_of_every_request_stops_the_run_and_the_next_converges(datahub, status, advice):
    datahub.fault = lambda request: Reply({"message": "no"}, status) if request.body else None
    publish = Publisher(datahub, max_threads=2)
    synced = publish(*rows(1000))
    assert f"HTTP {status}" in synced.problems
    assert advice in synced.problems
    assert synced.set_aside == []
    assert len(datahub.requests) < 20

    datahub.fault = lambda request: None
    assert (publish().problems, stored(datahub)) == ("", 1000)


@pytest.mark.parametrize(("status", "count"), [(403, 12), (500, 2000)])
def test_a_fault_of_every_write_stops_the_run_though_empty_batches_pass(
    datahub, monkeypatch, status, count
):
    monkeypatch.setattr("metadata_assets.sinks.datahub.outage.OUTAGE_ROWS", 40)
    datahub.objection = lambda write: status
    synced = Publisher(datahub)(*rows(count))
    assert "Every write is failing" in synced.problems
    assert synced.set_aside == []
    assert len(datahub.requests) < 300


def test_a_token_that_expires_keeps_what_was_acknowledged(datahub):
    datahub.token = "first"

    def expire(request):
        if len(datahub.writes) >= 50:
            datahub.token = "second"

    datahub.fault = expire
    publish = Publisher(datahub, max_per_batch=5)
    publish.source.rows_in_flight = 10
    synced = publish(*rows(100))
    assert "HTTP 401" in synced.problems
    assert 40 <= synced.sent <= stored(datahub) < 100

    datahub.fault = lambda request: None
    assert Publisher(datahub)(*rows(100)).sent == 100 - synced.sent
    assert stored(datahub) == 100


def test_throttling_and_dropped_connections_are_ridden_out(datahub):
    seen = set()

    def fail_once(request):
        if request.body not in seen:
            seen.add(request.body)
            if len(seen) % 2:
                raise Disconnect
            return Reply(status=429, headers={"Retry-After": 0})
        return None

    datahub.fault = fail_once
    synced = Publisher(datahub, retry_max_times=1, max_per_batch=5)(*rows(50))
    assert (synced.problems, synced.set_aside, stored(datahub)) == ("", [], 50)


def test_a_server_that_is_down_gets_everything_when_it_is_back():
    with DataHubDouble() as stopped:
        publish = Publisher(stopped)
    synced = publish(*rows(3))
    assert "cannot connect" in synced.problems
    assert synced.set_aside == []
    with DataHubDouble(port=stopped.port) as datahub:
        assert (publish().problems, stored(datahub)) == ("", 3)


def test_a_hanging_server_stops_the_run(datahub):
    released = threading.Event()
    datahub.fault = lambda request: released.wait() and None
    synced = Publisher(datahub, timeout_sec=0.1)(*rows(3))
    released.set()
    assert "no answer in 0.1 s" in synced.problems


@pytest.mark.parametrize("path", ["/config", "/aspects"])
def test_a_web_page_is_no_acknowledgement(datahub, path):
    datahub.fault = lambda request: Reply(b"<html>Sign in") if request.path == path else None
    synced = Publisher(datahub)(*rows(3))
    assert "`server`" in synced.problems
    assert synced.sent == 0


@pytest.mark.parametrize("hangs_up", [False, True])
def test_a_proxy_with_a_size_limit_costs_only_the_rows_above_it(datahub, hangs_up):
    def limit(request):
        if len(request.body) > 1 << 20 and hangs_up:
            raise Disconnect
        return Reply(b"<html>Too large", 413) if len(request.body) > 1 << 20 else None

    datahub.fault = limit
    sizes = {"a": 700_000, "b": 700_000, "c": 1_500_000}
    synced = Publisher(datahub)(*(row(k, "custom", {"t": "x" * n}) for k, n in sizes.items()))
    assert (list(reasons(synced)), stored(datahub)) == ([urn("c")], 2)


@pytest.mark.parametrize("status", [403, 500])
def test_without_reads_the_definitions_in_the_log_are_trusted(datahub, status):
    datahub.fault = lambda request: Reply(status=status) if "batchGet" in request.path else None
    name = "urn:li:structuredProperty:p"
    definition = {"qualifiedName": "p", "valueType": "urn:li:dataType:datahub.string"}
    synced = Publisher(datahub)(
        row("a", "structuredProperties", {"properties": [{"propertyUrn": name}]}),
        row("b", "structuredProperties", {"properties": [{"propertyUrn": name + "2"}]}),
        row(name, "propertyDefinition", definition | {"entityTypes": []}),
    )
    assert (synced.sent, list(reasons(synced))) == (2, [urn("b")])
