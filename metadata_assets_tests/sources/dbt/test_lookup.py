"""Options that depend on what DataHub already holds."""

from metadata_assets.model.urns import dataset_urn
from metadata_assets_tests.servers.http_double import Reply
from metadata_assets_tests.sources.dbt.samples import dbt_urn, manifest, model, source, table_urn

USERS, CARTS, DAYS = source("users"), source("carts"), model("days", "select 1 as day")
SQL = "select u.id, c.total, d.day from db.main.users u, db.main.carts c, db.main.days d"
PROJECT = manifest(USERS, CARTS, DAYS, model("orders", SQL, [USERS, CARTS, DAYS]))


def refuse_lookups(datahub):
    datahub.fault = lambda request: Reply(status=403) if "batchGet" in request.path else None


def test_upstreams_that_datahub_lacks_are_left_out_until_it_has_them(ingest, datahub):
    def run():
        return ingest(
            PROJECT,
            sink=datahub.sink,
            skip_missing_upstreams_in_lineage=True,
            skip_sources_in_lineage=True,
            entities_enabled={"sources": "NO"},
        )

    datahub.put(table_urn("users"), "status", {"removed": False})
    logged = run()
    assert logged.upstreams(dbt_urn("orders")) == {table_urn("users"), table_urn("days")}
    assert logged.edges(dbt_urn("orders")) == {"id": {"users.id"}, "day": {"days.day"}}

    datahub.put(table_urn("carts"), "status", {"removed": False})
    assert table_urn("carts") in run().upstreams(dbt_urn("orders"))

    refuse_lookups(datahub)
    refused = run().run
    assert "batchGet answered 403" in refused.problems and refused.logged == 0


def test_only_tables_without_a_name_get_one(ingest, datahub):
    def run():
        return ingest(PROJECT, sink=datahub.sink, target_platform_instance="eu").run

    users, carts = (
        dataset_urn("postgres", f"db.main.{n}", instance="eu") for n in ("users", "carts")
    )
    datahub.put(users, "datasetProperties", {"name": "People"})
    datahub.put(carts, "datasetProperties", {"description": "Kept"})

    assert not run().problems
    assert datahub.aspects[users, "datasetProperties"] == {"name": "People"}
    named = datahub.aspects[carts, "datasetProperties"]
    assert (named["name"], named["description"]) == ("carts", "Kept")
    assert run().sent == 0

    refuse_lookups(datahub)
    refused = run()
    assert "no display name" in refused.warnings and not refused.problems
