import shutil
import subprocess

import dagster as dg
import pytest

from metadata_assets import build_definitions
from metadata_assets.model.urns import dataset_urn
from metadata_assets_tests.defs.driving import Deployment
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.support import tool
from metadata_assets_tests.sources.dbt.samples import EXAMPLE, Logged


def test_the_packaged_example():
    logged = Logged(sync(EXAMPLE.with_suffix(".yml")))

    assert not (logged.run.problems or logged.run.warnings)
    revenue = logged.edges(dataset_urn("dbt", "shop.analytics.daily_revenue"))["revenue"]
    assert revenue == {"paid_orders.amount"}
    assert set(logged.outcomes()) == {("SUCCESS", "pass")}


@pytest.mark.slow
def test_the_sensor_brings_in_a_test_that_starts_to_fail(tmp_path, datahub):
    import duckdb

    project = shutil.copytree(EXAMPLE, tmp_path / "shop")

    def build_after(sql):
        with duckdb.connect(project / "shop.duckdb") as database:
            database.execute(sql)
        command = [tool("dbt/bin/dbt"), "build", "--profiles-dir", ".", "--select", "stg_orders"]
        command += ["--indirect-selection", "cautious"]
        return subprocess.run(command, cwd=project, capture_output=True, check=False).returncode

    def tick_after_a_restart():
        deployment = Deployment(build_definitions(recipe), instance)
        [sensor] = [s.name for s in deployment.definitions.sensors if s.name.endswith("sensor")]
        return [run.success for run in deployment.tick_and_run(sensor)]

    def failures():
        events = [event for found in datahub.timeseries.values() for event in found]
        failed = [event for event in events if event.get("result", {}).get("type") == "FAILURE"]
        infos = [datahub.aspects[event["assertionUrn"], "assertionInfo"] for event in failed]
        return [info["customProperties"]["dbt_test_type"] for info in infos]

    config = {
        "manifest_path": str(project / "target/manifest.json"),
        "run_results_paths": [str(project / "target/run_results.json")],
        "target_platform": "duckdb",
    }
    recipe = write_recipe(tmp_path, "dbt", config, datahub.sink)
    with dg.DagsterInstance.ephemeral() as instance:
        assert build_after((project / "raw_tables.sql").read_text()) == 0
        assert tick_after_a_restart() == [True]
        assert tick_after_a_restart() == []
        assert datahub.timeseries and not failures()

        assert build_after("update raw.orders set status = 'lost' where order_id = 1") == 1
        assert tick_after_a_restart() == [True]
        assert tick_after_a_restart() == []
        assert failures() == ["accepted_values"]
