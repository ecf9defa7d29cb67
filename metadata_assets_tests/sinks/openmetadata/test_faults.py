"""Refusals, outages and connections."""

import ssl
import threading

import pytest
import trustme

from metadata_assets.pipeline.checking import check
from metadata_assets_tests.running import open_pipeline, sync
from metadata_assets_tests.servers.http_double import Disconnect, Reply
from metadata_assets_tests.servers.openmetadata_double import TOKEN, OpenMetadataDouble
from metadata_assets_tests.sinks.openmetadata.support import (
    edges,
    file_recipe,
    fqn,
    records,
    schema,
    table_urn,
    tags,
    upstreams,
)
from metadata_assets_tests.sources.dbt.samples import model

TABLES = [records(table_urn(f"t{n}"), schemaMetadata=schema("id")) for n in range(40)]


def table_writes(double):
    return [w.path.removeprefix("/api/v1") for w in double.writes if "/tables" in w.path]


def test_tables_are_created_in_bulk(copy, openmetadata):
    copy(*TABLES)

    assert table_writes(openmetadata) == ["/tables/bulk"]
    assert len(openmetadata.all("tables")) == 40


def test_a_server_without_bulk_gets_single_calls(copy, openmetadata):
    openmetadata.has_bulk = False

    assert not copy(*TABLES).set_aside
    assert len(openmetadata.all("tables")) == 40


def test_a_failure_inside_a_bulk_reply_costs_one_table(copy, openmetadata):
    openmetadata.refuses = lambda entity: entity["name"] == "t7"

    (refused,) = copy(*TABLES).set_aside

    assert (refused.urn, refused.aspect) == (table_urn("t7"), "schemaMetadata")
    assert "400: Refused for the test" in refused.reason
    assert table_writes(openmetadata) == ["/tables/bulk", "/tables"]

    openmetadata.refuses = lambda entity: False
    assert not copy(*TABLES).set_aside
    assert len(openmetadata.all("tables")) == 40


def test_a_refused_edge_costs_one_edge(copy, openmetadata):
    copy(*TABLES[:3])
    bad = openmetadata.table("postgres.db.main.t1")["id"]
    openmetadata.refuses = lambda edge: edge.get("fromEntity", {}).get("id") == bad
    lineage = upstreams(table_urn("t1"), table_urn("t2"))
    changes = records(table_urn("t0"), upstreamLineage=lineage, datasetProperties={"name": "t"})

    (refused,) = copy(*TABLES[:3], changes).set_aside

    assert refused.aspect == "upstreamLineage"
    assert set(edges(openmetadata)) == {("t2", "t0")}


def test_a_malformed_aspect_is_refused_and_removes_nothing(copy, openmetadata):
    copy(*TABLES[:2])

    (refused,) = copy(records(table_urn("t0"), schemaMetadata={"fields": 3}), TABLES[1]).set_aside

    assert "schemaMetadata of" in refused.reason
    assert len(openmetadata.table("postgres.db.main.t0")["columns"]) == 1


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply({"code": 401, "message": "Expired token!"}, 401), "did not accept the token"),
        (Reply(b"", 429), "keeps answering 429"),
        (Reply(b"<html>", 503), "keeps answering 503"),
        (Reply({"message": "No database"}, 500), "keeps answering 500"),
        (Reply(b"<html>Sign in</html>"), "does not answer like OpenMetadata"),
    ],
)
def test_a_fault_of_the_whole_server_stops_the_run(copy, openmetadata, reply, message):
    openmetadata.fault = lambda request: None if "version" in request.path else reply

    stopped = copy(*TABLES)

    assert message in stopped.problems
    assert TOKEN not in stopped.problems
    assert not stopped.set_aside
    openmetadata.fault = lambda request: None
    assert copy(*TABLES).sent == 40


def test_a_server_that_hangs_stops_the_run(copy, openmetadata):
    released = threading.Event()
    openmetadata.fault = lambda request: released.wait() and None

    stopped = copy(*TABLES, timeout_sec=0.05, retry_max_times=0)
    released.set()

    assert "no answer in 0.05 s" in stopped.problems


def test_tls_is_verified_against_the_recipes_authority(tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    with OpenMetadataDouble(tls=context) as double:
        assert "TLS failed" in sync(file_recipe(tmp_path, double.sink(), TABLES[0])).problems
        trusting = double.sink(ca_certificate_path=str(tmp_path / "ca.pem"))
        assert sync(file_recipe(tmp_path, trusting, TABLES[0])).sent == 1


@pytest.mark.parametrize("suffix", ["", "/api/", "/api/v1"])
def test_the_address_may_be_the_uis_or_the_apis(copy, openmetadata, suffix):
    assert copy(TABLES[0], server=openmetadata.url + suffix).sent == 1


def test_check_names_what_is_wrong(tmp_path, openmetadata):
    def failures(**options):
        recipe = file_recipe(tmp_path, openmetadata.sink(**options))
        return " ".join(check(open_pipeline(recipe))[-1].report.failures)

    assert not failures()
    assert "did not accept the token" in failures(token="expired-token")
    assert "no service called 'pg'" in failures(database_service="pg", create_missing=False)
    openmetadata.may_edit = False
    assert "may not edit tables" in failures()


def test_a_tag_written_just_before_a_crash_can_still_be_removed(project, openmetadata):
    project.add_tables("orders")

    def die_after_writing(request):
        if request.method == "PATCH":
            openmetadata.respond(request)
            raise Disconnect

    openmetadata.fault = die_after_writing
    assert sync(project.save(model("orders", tags=["core"], description="One"))).problems
    assert tags(project.table("orders")) == {"dbtTags.core"}

    openmetadata.fault = lambda request: None
    project.publish(model("orders", description="Two"))

    assert (tags(project.table("orders")), project.table("orders")["description"]) == (set(), "Two")


def test_an_edit_between_our_read_and_our_write_survives(project, openmetadata):
    project.add_tables("orders")

    def edit_first(request):
        if request.method == "PATCH":
            openmetadata.fault = lambda request: None
            openmetadata.tag_by_hand(fqn("orders"), "PII.Sensitive")

    openmetadata.fault = edit_first
    project.publish(model("orders", tags=["core"]))

    assert tags(project.table("orders")) == {"PII.Sensitive", "dbtTags.core"}
