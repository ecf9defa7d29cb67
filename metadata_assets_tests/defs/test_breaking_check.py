import dagster as dg

from metadata_assets.cli.run import run
from metadata_assets.defs.breaking import BREAKING_CHECK
from metadata_assets.defs.instance import open_instance
from metadata_assets_tests.catalog.building import file_recipe, shop, status
from metadata_assets_tests.running import open_pipeline

KEY = dg.AssetCheckKey(dg.AssetKey(["recipe", "published"]), BREAKING_CHECK)


def last_evaluation():
    with open_instance() as instance:
        record = instance.get_latest_asset_check_evaluation_record(KEY)
    return record.event.dagster_event.event_specific_data


def test_a_run_that_removes_a_dataset_is_delivered_with_a_warning(tmp_path, capsys):
    assert run(open_pipeline(file_recipe(tmp_path, shop())))
    assert last_evaluation().passed

    removal = status("mssql:shop.dbo.orders", removed=True)
    assert run(open_pipeline(file_recipe(tmp_path, [*shop(), removal])))
    evaluation = last_evaluation()
    assert (evaluation.passed, evaluation.severity) == (False, dg.AssetCheckSeverity.WARN)
    assert (
        r"Sales \(looker dashboard\) |  | analytics"
        in evaluation.metadata["what they affect"].value
    )
    assert "Breaking change: shop.dbo.orders was removed" in capsys.readouterr().out
