import pytest
from typer.testing import CliRunner

from metadata_assets.cli.main import app
from metadata_assets_tests.running import command, write_recipe
from metadata_assets_tests.servers.databricks_double import TOKEN
from metadata_assets_tests.servers.http_double import Reply
from metadata_assets_tests.sources.lakeflow.samples import (
    EXAMPLE,
    from_foreign_catalog,
    pipeline,
    save,
)


def lakeflow(*arguments, answer=""):
    result = CliRunner().invoke(app, ["lakeflow", *map(str, arguments)], input=answer)
    return result.exit_code, result.output


@pytest.fixture
def recipe(tmp_path, workspace):
    path = save(tmp_path, [pipeline(name="new"), pipeline()])
    return write_recipe(tmp_path, "lakeflow", workspace.config | {"path": path})


def test_the_example_deploys_and_then_has_no_changes(tmp_path, workspace):
    config = workspace.config | {"path": str(EXAMPLE.with_suffix(""))}
    recipe = write_recipe(tmp_path, "lakeflow", config)

    applied = command("lakeflow", "apply", recipe, input="y\n")

    assert applied.returncode == 0, applied.stdout
    assert "+ ingestion_definition.objects[shop.raw.orders]" in applied.stdout
    assert "Created shop_ingestion" in applied.stdout
    code, output = lakeflow("apply", recipe)
    assert (code, len(workspace.writes)) == (0, 2)
    assert "0 to create, 0 to update, 2 unchanged." in output


def test_nothing_is_written_without_a_yes(workspace, recipe):
    assert lakeflow("plan", recipe)[0] == 0
    for answer in ("n\n", "\n", ""):
        code, output = lakeflow("apply", recipe, answer=answer)
        assert code == 1
        assert "Nothing was applied. Answer y, or pass --yes." in output
    assert not workspace.writes

    assert lakeflow("apply", recipe, "--yes")[0] == 0
    assert len(workspace.pipelines) == 2


def test_one_refusal_stops_the_whole_apply(workspace, recipe):
    workspace.add_pipeline(from_foreign_catalog())

    code, output = lakeflow("apply", recipe, "--yes")

    assert (code, lakeflow("plan", recipe)[0]) == (1, 1)
    assert "Refused: ingestion_definition.ingest_from_uc_foreign_catalog cannot change" in output
    assert not workspace.writes


def test_a_refused_write_is_shown_without_the_token(workspace, recipe):
    refusal = Reply({"message": f"{TOKEN} may not create pipelines"}, 403)
    workspace.fault = lambda request: refusal if request.method == "POST" else None

    code, output = lakeflow("apply", recipe, "--yes")

    assert code == 1
    assert "HTTP 403: *** may not create pipelines" in output


def test_a_recipe_that_cannot_deploy_is_a_usage_error(tmp_path):
    other = write_recipe(tmp_path, "file", {"path": "x.json"})

    for recipe, message in ((EXAMPLE, "both `path` and `workspace_url`"), (other, "`lakeflow`")):
        code, output = lakeflow("plan", recipe)
        assert code == 2
        assert message in output
