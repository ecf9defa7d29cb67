"""What a new user does with the examples, in Chromium. Screenshots go to the test's folder."""

import json
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from metadata_assets.cli.dev import GRAPH_PAGE
from metadata_assets.defs.handle import REASON_TAG
from metadata_assets_tests.servers.dagster_ui import PATIENCE_SECONDS, browser_page, dev_server
from metadata_assets_tests.servers.support import program

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

# Source database, Lakeflow's destination, dbt and the dashboard.
CHAIN = [
    *("mssql/shopdb.dbo.orders", "raw/orders", "stg_orders", "paid_orders", "daily_revenue"),
    *("looker/Revenue by day", "looker/Shop overview"),
]


def test_from_an_empty_folder_to_a_column_table(home, tmp_path):
    program("chromium")
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with dev_server(tmp_path) as ui, browser_page(ui) as page:

        def show(name):
            page.screenshot(path=tmp_path / f"{name}.png", animations="disabled")

        the_graph_connects_with_nothing_clicked(ui, page)
        show("graph")
        retype_a_column(home / "examples/dbt_shop/artifacts/catalog.json")
        materialize_from_the_ui(ui, page)
        show("run")
        the_sensor_notices_and_the_check_warns(ui, page)
        show("check")
        follow_lineage_to_the_columns(ui, page)
        show("columns")
    assert "Traceback" not in (tmp_path / "dev.log").read_text()


def the_graph_connects_with_nothing_clicked(ui, page):
    def is_connected():
        parents = ui.parents()
        return all(a in parents.get(b, ()) for a, b in pairwise(CHAIN))

    page.goto(GRAPH_PAGE)
    ui.wait_until(is_connected, "the example graph")
    expect(page.get_by_text("Shop overview").first).to_be_visible()


def retype_a_column(path):
    artifact = json.loads(path.read_text())
    artifact["nodes"]["model.shop.stg_payments"]["columns"]["amount"]["type"] = "FLOAT"
    path.with_suffix(".new").write_text(json.dumps(artifact))
    path.with_suffix(".new").replace(path)


def materialize_from_the_ui(ui, page):
    page.goto("/locations/recipes/jobs/lakeflow_shop_aspects_job")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("dialog").get_by_text("All", exact=True).click()
    page.get_by_role("button", name="Launch").click()
    ui.wait_for_runs(1, lambda tags: REASON_TAG not in tags)


def the_sensor_notices_and_the_check_warns(ui, page):
    ui.wait_for_runs(2, lambda tags: tags.get("dagster/sensor_name") == "dbt_shop_sensor")
    page.goto("/runs")
    expect(page.get_by_role("link", name="dbt_shop_sensor")).to_have_count(2)
    page.goto("/assets/dbt_shop/published?view=checks")
    page.get_by_text("no_breaking_changes").first.click()
    page.get_by_text("Show Markdown").click()
    expect(page.get_by_text("Shop overview (looker dashboard)").first).to_be_visible()


def follow_lineage_to_the_columns(ui, page):
    # An asset's page keeps the definition that it opened with.
    ui.wait_until(lambda: ui.column_types("stg_payments").get("amount") == "FLOAT", "a redraw")
    page.goto("/assets/paid_orders?view=lineage")
    page.get_by_text("stg_payments", exact=True).click()
    page.wait_for_url("**/assets/stg_payments?*")
    page.get_by_role("tab", name="Overview").click()
    amount = page.get_by_role("row").filter(has_text="From: shop.raw.payments.amount_cents")
    expect(amount).to_contain_text("FLOAT")
