import json
import os
import subprocess

import pytest
from typer.testing import CliRunner

from metadata_assets.cli.main import app
from metadata_assets.defs.instance import open_instance
from metadata_assets_tests.running import COMMAND, command, write_recipe

TAG = {"entityUrn": "urn:li:tag:a", "aspectName": "status", "aspect": {"json": {"removed": False}}}


def invoke(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    return result.exit_code, result.output


@pytest.fixture
def recipe(tmp_path, datahub):
    (tmp_path / "in.json").write_text(json.dumps([TAG]))
    sink = ("datahub-rest", {"server": datahub.url, "retry_max_times": 0})
    return write_recipe(tmp_path, "file", {"path": "in.json"}, sink)


def test_run_delivers_and_shows_in_dagster_although_a_neighbour_is_broken(recipe, datahub):
    (recipe.parent / "bad.yml").write_text("source: {type: file, config: {pth: x}}")
    finished = command("run", recipe.parent)
    assert finished.returncode == 2
    assert "bad.yml: source.config.pth: unknown option. Did you mean 'path'?" in finished.stdout
    assert "All delivered." in finished.stdout
    assert datahub.aspects["urn:li:tag:a", "status"] == {"removed": False}
    with open_instance() as instance:
        assert [run.is_success for run in instance.get_runs()] == [True]
        assert not instance.telemetry_enabled


def test_a_closed_pipe_stops_no_recipe(recipe, datahub):
    write_recipe(recipe.parent, "file", {"path": "in.json"}, ("console", {}), "printed")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        finished = subprocess.run(
            [*COMMAND, "run", recipe.parent], stdout=closed, stderr=subprocess.PIPE, check=False
        )
    assert (finished.returncode, finished.stderr) == (0, b"")
    assert datahub.aspects["urn:li:tag:a", "status"] == {"removed": False}


def test_what_is_set_aside_fails_the_run_until_it_is_dismissed(recipe):
    illegal = {**TAG, "entityUrn": "urn:li:tag:[red]\x1b[2J␟"}
    (recipe.parent / "in.json").write_text(json.dumps([TAG, illegal]))
    assert invoke("run", recipe)[0] == 1
    code, output = invoke("status")
    assert (code, "\x1b" in output) == (1, False)
    assert r"status of urn:li:tag:[red]\x1b[2J␟" in output
    code, output = invoke("verify", recipe)
    assert (code, "Set aside: 1" in output, "--repair" in output) == (1, True, False)
    assert "Dismissed 1" in invoke("status", "recipe", "--dismiss")[1]
    assert "no longer retried: 1" in invoke("status")[1]
    code, output = invoke("verify", recipe)
    assert (code, "Missing: 1" in output, "but for 1 that you" in output) == (0, True, True)
    assert (invoke("run", recipe)[0], invoke("status", recipe)[0]) == (0, 0)


def test_a_dry_run_writes_nothing(recipe, datahub):
    code, output = invoke("run", recipe, "--dry-run")
    assert (code, "would send 1" in output, datahub.writes) == (0, True, [])
    assert "No recipe has run yet" in invoke("status")[1]


def test_resend_refills_the_destination_although_the_source_is_gone(recipe, datahub):
    invoke("run", recipe)
    datahub.wipe()
    (recipe.parent / "in.json").write_text("[")
    code, output = invoke("run", recipe, "--resend")
    assert (code, "not a whole JSON list" in output) == (1, True)
    assert ("urn:li:tag:a", "status") in datahub.aspects


def test_verify_finds_and_repairs_a_difference(recipe, datahub):
    invoke("run", recipe)
    datahub.put("urn:li:tag:a", "status", {"removed": True})
    code, output = invoke("verify", recipe)
    assert (code, "Different: 1" in output) == (1, True)
    assert (invoke("verify", recipe, "--repair")[0], invoke("verify", recipe)[0]) == (0, 0)


def test_a_verify_that_stops_or_has_nothing_to_compare_claims_no_proof(recipe, datahub):
    datahub.token = "another"
    code, output = invoke("verify", recipe)
    assert (code, "Could not compare" in output, "Compared" in output) == (1, True, False)
    (recipe.parent / "in.json").write_text("[]")
    assert "proves nothing" in invoke("verify", recipe)[1]


def test_check_names_what_fails(recipe):
    assert invoke("check", recipe)[0] == 0
    (recipe.parent / "in.json").unlink()
    code, output = invoke("check", recipe)
    assert (code, "in.json: no .json file there" in output) == (1, True)


def test_a_name_taken_by_another_source_is_a_usage_error(recipe):
    invoke("run", recipe)
    (recipe.parent / "in.json").rename(recipe.parent / "other.json")
    recipe.write_text(recipe.read_text().replace("in.json", "other.json"))
    code, output = invoke("run", recipe)
    assert (code, "--source-moved" in output) == (2, True)
    code, output = invoke("run", recipe, "--source-moved", "--dry-run")
    assert (code, "would send 0" in output) == (0, True)
    assert invoke("run", recipe, "--dry-run")[0] == 2
    assert invoke("run", recipe, "--source-moved")[0] == 0
    assert "These have run: recipe." in command("status", "recipy").stdout
