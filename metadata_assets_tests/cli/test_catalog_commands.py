import json
import shutil
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from metadata_assets.cli.changes import parse_time
from metadata_assets.cli.main import app
from metadata_assets.common.errors import RecipeError
from metadata_assets.examples.install import PACKAGED
from metadata_assets.store.store import Store
from metadata_assets_tests.catalog.building import (
    JOB,
    aspect,
    file_recipe,
    ingest,
    made_from,
    schema,
    shop,
    status,
    urn,
)
from metadata_assets_tests.running import command, sync, write_recipe

NOW = datetime(2025, 3, 10, 12, tzinfo=UTC)


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def printed(*arguments):
    return invoke(*arguments).stdout


def test_search():
    ingest(*shop())
    assert printed("search", "finance").splitlines()[:2] == [
        "main.gold.revenue (dbt+databricks model)",
        "  owners: finance@example.com",
    ]
    answer = json.loads(printed("search", "orders", "--limit", 1, "--json"))
    assert (len(answer["results"]), answer["truncated"]) == (1, True)


def test_lineage_as_a_tree_and_as_json():
    ingest(*shop())
    assert printed("lineage", "bronze.orders", "--column", "TOTAL").splitlines() == [
        "main.bronze.orders.TOTAL (dbt+databricks source)",
        "Upstream:",
        "└── shop.dbo.orders.Total (mssql dataset, via lakeflow: Copy orders)",
        "Downstream:",
        "└── main.gold.revenue.amount (dbt+databricks model)",
        "    └── Sales (looker dashboard, columns unknown)",
    ]
    answer = json.loads(printed("lineage", "bronze.orders", "--upstream", "--json"))
    assert "downstream" not in answer
    assert answer["edges"] == [
        {
            "upstream": {"urn": urn("mssql:shop.dbo.orders"), "column": None},
            "downstream": {"urn": urn("dbt:main.bronze.orders"), "column": None},
            "jobs": [JOB],
        }
    ]
    assert 'n1 -->|"Copy orders"| n0' in printed("lineage", "bronze.orders", "--format", "mermaid")


def test_lineage_says_what_is_removed_and_names_a_job_once():
    ingest(aspect(JOB, "dataJobInputOutput", inputDatasets=[urn("a")]), status("a", removed=True))
    assert printed("lineage", urn("a"), "--downstream").splitlines() == [
        "a (hive dataset, removed)",
        "Downstream:",
        "└── copy_orders (lakeflow data job)",
    ]


def test_a_mistyped_name_is_told_from_one_without_changes():
    ingest(status("a"))
    assert "The logs hold nothing about urn:li:tag:?" in printed("changes", " urn:li:tag:\udcff")
    with pytest.raises(RecipeError, match="Nothing in the catalog is called"):
        invoke("lineage", "caf\udce9")


def test_changes_of_a_removed_table():
    ingest(schema("a", id="int"), status("b"))
    ingest(schema("a", id="text"), status("a", removed=True))
    assert '~ fields[id].nativeDataType: "int" -> "text"' in printed(
        "changes", "a", "--since", "1h"
    )
    answer = json.loads(printed("changes", "a", "--json"))
    assert [change["action"] for change in answer["changes"]] == ["added", "changed", "added"]
    assert printed("changes", "--since", "2999-01-01") == "No changes.\n"


def test_changes_of_a_table_include_the_removal_of_its_dbt_model():
    ingest(*shop())
    ingest(status("dbt:main.gold.revenue", removed=True), made_from("databricks:main.gold.revenue"))
    lines = printed("changes", "revenue")
    assert "~ removed: false -> true" in lines
    assert "- fineGrainedLineages[databricks:main.gold.revenue.amount]" in lines


def test_users_text_stays_text():
    ingest(aspect("a\x1b[2J", "datasetProperties", description="[red]x\n\x1b]0;title\x07"))
    assert printed("search", "title").splitlines()[:2] == [
        "a\\x1b[2J (hive dataset)",
        "  [red]x \\x1b]0;title\\x07",
    ]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("90m", "2025-03-10T10:30Z"),
        ("2 Days ago", "2025-03-08T12:00Z"),
        ("30s", "2025-03-10T11:59:30Z"),
        ("2025-01-31", "2025-01-31T00:00Z"),
        ("2025-01-31 09:00:00 UTC", "2025-01-31T09:00Z"),
        ("2025-01-31T09:00+01:00", "2025-01-31T08:00Z"),
    ],
)
def test_times(text, moment):
    assert parse_time(text, NOW) == datetime.fromisoformat(moment)


@pytest.mark.parametrize("text", ["01/02/2025", "2 months", "500ms", "9999999999w"])
def test_unclear_times_are_refused(text):
    with pytest.raises(RecipeError, match="--since: cannot read"):
        parse_time(text, NOW)


def test_an_empty_catalog_says_what_to_do():
    finished = command("search", "orders")
    assert finished.returncode == 2
    assert "Run a recipe first" in finished.stdout


def test_the_gate_fails_on_a_breaking_change_and_writes_nothing(tmp_path):
    gate = ["run", file_recipe(tmp_path, shop()), "--dry-run", "--fail-on-breaking"]
    assert "nothing to compare with" in printed(*gate)
    end_row = sync(gate[1]).pipeline.log().end_row
    assert (invoke(*gate).exit_code, "No breaking changes." in printed(*gate)) == (0, True)

    file_recipe(
        tmp_path, [schema("mssql:shop.dbo.orders", OrderID="int", Note="text"), *shop()[1:]]
    )
    failed = invoke(*gate)
    assert failed.exit_code == 1
    assert "Breaking change: shop.dbo.orders: column Total was dropped" in failed.stdout
    assert "revenue (dbt+databricks model): amount, owned by finance@example.com" in failed.stdout
    assert invoke(*gate[:-1]).exit_code == 0
    assert Store().log("recipe").end_row == end_row
    with pytest.raises(RecipeError, match="needs --dry-run"):
        invoke("run", gate[1], "--fail-on-breaking")


def test_the_gate_counts_what_is_gone_when_removal_is_off(tmp_path):
    sync(file_recipe(tmp_path, [status("a"), status("b")]))
    lines = printed("run", file_recipe(tmp_path, [status("a")]), "--dry-run", "--fail-on-breaking")
    assert "entities no longer read, but kept because removal is off: 1" in lines


def test_a_deleted_model_breaks_once_although_removal_is_off(tmp_path):
    manifest = shutil.copy(PACKAGED / "dbt_shop/artifacts/manifest.json", tmp_path / "whole.json")
    document = json.loads(manifest.read_bytes())
    del document["nodes"]["model.shop.stg_payments"]
    texts = {"whole": manifest.read_text(), "without": json.dumps(document)}
    config = {"manifest_path": str(manifest), "target_platform": "databricks"}
    run = ["run", write_recipe(tmp_path, "dbt", config)]
    gate, warning = [*run, "--dry-run", "--fail-on-breaking"], "stg_payments was removed"

    for _ in range(2):  # the second time, it has been restored
        manifest.write_text(texts["whole"])
        assert warning not in printed(*run)
        manifest.write_text(texts["without"])
        failed = invoke(*gate)
        assert (failed.exit_code, warning in failed.stdout) == (1, True)
        assert "affects shop.analytics.daily_revenue" in failed.stdout
        assert warning in printed(*run)
        assert invoke(*gate).exit_code == 0
