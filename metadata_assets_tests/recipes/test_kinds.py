"""Recipes in the shapes in which people keep them. They are only loaded."""

import json
import os

import pytest
import yaml

from metadata_assets.common.errors import RecipeError
from metadata_assets.recipes.loading import load_recipe
from metadata_assets_tests.recipes.editor import flagged
from metadata_assets_tests.running import command, sync, write_recipe

DBT = "source: {type: dbt, config: {manifest_path: m.json, target_platform: postgres, %s}}\n"
FILE = "source: {type: file, config: {path: in.json}}\n"
WORKFLOW = """
source: {type: dbt, serviceName: warehouse, sourceConfig: {config: {dbtConfigSource: %s}}}
sink: {type: metadata-rest, config: {api_endpoint: unused}}
workflowConfig:
  loggerLevel: DEBUG
  openMetadataServerConfig: {hostPort: $OM_ADDRESS, authProvider: no-auth}
"""

# Each kind, and what must hold once it is loaded.
KINDS = {
    "a file under its former option name": (
        "source: {type: file, config: {filename: in.json, read_mode: stream}}",
        lambda recipe: recipe.identity == "file in.json",
    ),
    "exported from DataHub's UI, with quoted numbers": (
        """
        pipeline_name: urn:li:dataHubIngestionSource:0a1b
        source:
            type: dbt-cloud
            config: {account_id: '1', project_id: '2', job_id: '3', run_id: null, token: t0ken,
                     target_platform: redshift, stateful_ingestion: {enabled: false}}
        """,
        lambda recipe: (recipe.source.config.job_id, recipe.source.config.run_id) == (3, None),
    ),
    "a migration that keeps its flags in the source": (
        """
        source:
          type: datahub
          config: {database_connection: {scheme: mysql+pymysql, host_port: "127.0.0.1:1"}}
          extractor_config: {set_system_metadata: false}
        """,
        lambda recipe: not recipe.flags.set_system_metadata,
    ),
    "with DataHub's own reporting and state": (
        DBT % "stateful_ingestion: {enabled: true, state_provider: {type: datahub}}"
        + "reporting: [{type: datahub}]\nflags: {report_failure_sample_size: 50}",
        lambda recipe: recipe.source.config.stateful_ingestion.removes_stale,
    ),
    "dbt under former option names": (
        DBT % "test_results_path: r.json, github_info: {repo: a/b}, load_schemas: True",
        lambda recipe: recipe.source.config.run_results_paths == ["r.json"],
    ),
    "dbt without test results, by a bare No": (
        DBT % "entities_enabled: {test_results: No}",
        lambda recipe: "test_results" not in recipe.source.config.entities_enabled.kinds,
    ),
    "dbt rules that hold a dollar sign": (
        DBT % "meta_mapping: {t: {match: '.*', operation: add_tag, config: {tag: '{{ $match }}'}}}",
        lambda recipe: recipe.source.config.meta_mapping["t"].config.tag == "{{ $match }}",
    ),
    "Pulsar with a CA bundle, and a sink left empty": (
        "source: {type: pulsar, config: {verify_ssl: /ca.pem, env: TEST, tenants: [a]}}\nsink:\n",
        lambda recipe: (recipe.source.config.verify_ssl, recipe.sink) == ("/ca.pem", None),
    ),
    "a Kafka sink": (
        FILE + "sink: {type: datahub-kafka, config: {connection: {bootstrap: '127.0.0.1:1'}}}",
        lambda recipe: "127.0.0.1:1" in recipe.destination,
    ),
    "a workflow from before dbtConfigType": (
        WORKFLOW % "{dbtManifestFilePath: m.json}",
        lambda recipe: recipe.destination.startswith("openmetadata http://127.0.0.1:1"),
    ),
    "a workflow from before gcpConfig": (
        WORKFLOW % "{dbtSecurityConfig: {gcsConfig: key.json}}",
        lambda recipe: recipe.source.config.config_source.dbt_config_type == "gcs",
    ),
}

REFUSED = [
    (FILE + "sink: {type: datahub-lite}", "write blackhole"),
    ("source: {type: snowflake}", "source.type: 'snowflake' is not supported. The types are"),
    (FILE.replace("path:", "filename: a, path:"), "filename is the former name of path"),
    (FILE + "flags: {auto_resolve_lineage_urns: {enabled: true}}", "URNs are not looked up"),
    (DBT % "node_type_pattern: {deny: [test]}", "Choose kinds of node with entities_enabled"),
    (DBT % "load_schemas: false", "load_schemas: this option is not supported"),
    (DBT % "tag_prefix: no", "tag_prefix: should be one piece of text. Put it in quotes."),
    (DBT % "project_dir: shop", "source.config.project_dir: unknown option"),
    (DBT % "owners: []", "owners: unknown option. Remove it, or look for its name in docs/"),
    (DBT.replace("postgres", "dbt") % "", "name the warehouse that dbt builds in"),
    (WORKFLOW.replace("dbt,", "redshift,") % "{}", "recipe.yml: source.type: of OpenMetadata's"),
]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("OM_ADDRESS", "http://127.0.0.1:1/api")

    def load(text):
        (tmp_path / "recipe.yml").write_text(text)
        return load_recipe(tmp_path / "recipe.yml")

    return load


@pytest.mark.parametrize("kind", KINDS)
def test_it_means_what_it_meant(load, kind):
    text, holds = KINDS[kind]
    assert holds(load(text))
    assert flagged(yaml.safe_load(text)) == []


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_what_cannot_run_is_told_why_in_one_line(load, text, message):
    with pytest.raises(RecipeError) as caught:
        load(text)
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)


def test_the_console_sink_prints_everything_at_each_run_and_only_as_text(tmp_path, capsys):
    value = {"name": "two\nlines \x1b[2J \x9b2J \u202e 表"}
    record = {"entityUrn": "urn:li:tag:a", "aspectName": "tagProperties", "aspect": {"json": value}}
    (tmp_path / "in.json").write_text(json.dumps([record], indent=1))
    recipe = write_recipe(tmp_path, "file", {"path": "in.json"}, ("console", None))
    for _ in range(2):
        assert sync(recipe).problems == ""
        [line] = capsys.readouterr().out.splitlines()
        assert line.isprintable()
        assert json.loads(line) == {
            "urn": "urn:li:tag:a",
            "aspect": "tagProperties",
            "value": value,
        }


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    (tmp_path / "in.json").write_text("[]")
    recipe = write_recipe(tmp_path, "file", {"path": "in.json"}, pipeline_name="Zoë 表")
    finished = command("check", recipe, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (finished.returncode, finished.stdout.splitlines()[0]) == (0, r"Zo\xeb \u8868")


def test_a_star_for_an_extension_reads_every_file(tmp_path):
    (tmp_path / "in").mkdir()
    record = '{"entityUrn": "urn:li:tag:a", "aspectName": "status", "aspect": {"json": {}}}'
    (tmp_path / "in" / "export.txt").write_text(record)
    config = {"path": "in", "file_extension": "*"}
    assert sync(write_recipe(tmp_path, "file", config)).logged == 1
