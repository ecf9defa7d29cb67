import pytest

from metadata_assets.catalog.search import resolve, search
from metadata_assets.common.errors import RecipeError
from metadata_assets_tests.catalog.building import (
    aspect,
    catalog,
    ingest,
    made_from,
    owned,
    schema,
    shop,
    status,
    urn,
)
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.support import corpus


def found(text):
    with catalog() as opened:
        return [hit.node.name for hit in search(opened, text)]


def resolved(name):
    with catalog() as opened:
        return resolve(opened, name).urn


def test_ranks_names_over_tags_over_columns_over_descriptions():
    ingest(
        aspect("db.described", "datasetProperties", description="One row a customer."),
        schema("db.with_column", Customer="int"),
        aspect("db.tagged", "globalTags", tags=[{"tag": "urn:li:tag:customer"}]),
        status("db.customers"),
        status("db.dim_customer"),
        status("db.customer"),
        status("db.unrelated"),
    )
    names = ["customer", "dim_customer", "customers", "tagged", "with_column", "described"]
    assert found("CUSTOMER") == [f"db.{name}" for name in names]


def test_needs_every_word_and_ignores_punctuation_and_case():
    ingest(schema("a", order_id="int", Größe="int"), schema("b", order_id="int"))
    assert found("order.id GRÖSSE") == ["a"]
    assert found("'; DROP TABLE texts --") == []
    with pytest.raises(RecipeError, match="letters or digits"):
        found("%_")


def test_finds_owners_and_terms_by_the_names_that_people_use():
    term = "urn:li:glossaryTerm:91f3"
    ingest(
        owned("a", "u17"),
        aspect("urn:li:corpuser:u17", "corpUserInfo", displayName="Billing Bot"),
        aspect("b", "glossaryTerms", terms=[{"urn": term}]),
        aspect(term, "glossaryTermInfo", name="Sensitive"),
    )
    assert found("billing") == ["Billing Bot", "a"]
    assert found("sensitive") == ["Sensitive", "b"]


def test_lists_twins_once_and_nothing_that_is_gone():
    ingest(*shop(), status("old_revenue"), made_from("x", "revenue_ghost"))
    assert len(found("revenue")) == 3
    ingest(status("old_revenue", removed=True), made_from("x"))
    assert found("revenue") == ["main.gold.revenue"]


def test_a_name_may_be_short_qualified_or_a_dagster_key():
    ingest(*shop())
    for name in ("revenue", "GOLD.revenue", "gold/revenue", "databricks:main.gold.revenue"):
        assert resolved(name) == urn("dbt:main.gold.revenue")
    assert resolved("mssql:orders") == urn("mssql:shop.dbo.orders")
    assert resolved("databricks:orders") == urn("dbt:main.bronze.orders")
    assert resolved("sales") == "urn:li:dashboard:(looker,7)"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("orders", r"(?s)could mean several.*main.bronze.orders.*shop.dbo.orders"),
        ("kafka:revenue", "Nothing in the catalog is called"),
        ("venue", "Nothing in the catalog is called"),
        (urn("nowhere"), "The catalog has no urn:li:dataset"),
    ],
)
def test_an_unclear_name_is_refused(name, message):
    ingest(*shop())
    with pytest.raises(RecipeError, match=message):
        resolved(name)


def test_on_datahubs_own_dumps(tmp_path):
    sync(write_recipe(tmp_path, "file", {"path": f"{corpus('datahub')}/*/*.json.gz"}))
    assert "b2fd91.ORDER_ENTRY_DB.analytics.order_details" in found("order_details")[:3]
    with catalog() as opened:
        # Only a PATCH ties this warehouse table to its dbt model.
        model = opened.node(urn("postgres:pagila.dbt_postgres.an-aliased-view-for-payments"))
        assert model.platforms == ["dbt", "postgres"]
