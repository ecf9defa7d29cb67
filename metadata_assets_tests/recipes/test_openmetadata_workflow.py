import codecs
from pathlib import Path

import pytest
import yaml

from metadata_assets.common.errors import RecipeError
from metadata_assets.recipes.loading import load_recipe
from metadata_assets_tests.running import command
from metadata_assets_tests.servers.openmetadata_double import TOKEN
from metadata_assets_tests.sinks.openmetadata.support import Project, save_workflow, workflow
from metadata_assets_tests.sources.dbt.samples import model

URL = "http://localhost:8585"
SECRET = "very-secret-value"
PREFIX = {"dbtPrefixConfig": {"dbtBucketName": "artifacts", "dbtObjectPrefix": "dbt/"}}
LOCATIONS = {
    "local": {"dbtManifestFilePath": "target/manifest.json"},
    "http": {"dbtManifestHttpPath": f"{URL}/manifest.json", "dbtHttpHeaders": {"X-Key": SECRET}},
    "cloud": {"dbtCloudUrl": URL, "dbtCloudAuthToken": SECRET, "dbtCloudAccountId": "1"},
    "s3": {
        "dbtSecurityConfig": {
            "awsRegion": "eu-west-1",
            "awsAccessKeyId": "id",
            "awsSecretAccessKey": SECRET,
        },
        **PREFIX,
    },
    "gcs": {"dbtSecurityConfig": {"gcpConfig": {"path": "key.json"}}, **PREFIX},
    "azure": {
        "dbtSecurityConfig": {
            "accountName": "lake",
            "clientId": "id",
            "tenantId": "t",
            "clientSecret": SECRET,
        },
        **PREFIX,
    },
}
SERVER = "workflowConfig.openMetadataServerConfig"
OPTIONS = "source.sourceConfig.config"


def document(kind="local", **options):
    return workflow(URL, {"dbtConfigType": kind, **LOCATIONS[kind]}, **options)


def changed(place, value):
    whole = section = document()
    *parents, last = place.split(".")
    for key in parents:
        section = section[key]
    section[last] = value
    return whole


@pytest.mark.parametrize("kind", LOCATIONS)
def test_each_location_loads_and_its_secrets_are_known(tmp_path, kind):
    recipe = load_recipe(save_workflow(tmp_path, document(kind)))

    assert (recipe.source_type, recipe.destination) == ("dbt", f"openmetadata {URL}/api")
    assert recipe.scrub(TOKEN) == "***"
    assert recipe.scrub(SECRET) == ("***" if SECRET in str(LOCATIONS[kind]) else SECRET)


def test_a_file_as_an_editor_saves_it_loads(tmp_path):
    text = yaml.safe_dump(document(dbtUpdateOwners="true", tableFilterPattern=None, type="dbt"))
    path = tmp_path / "workflow.yaml"
    path.write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())

    config = load_recipe(path).sink.config

    assert (config.update_owners, config.create_missing) == (True, False)


def test_tls_is_verified_unless_the_file_says_ignore(tmp_path):
    def tls(key, value):
        return load_recipe(
            save_workflow(tmp_path, changed(f"{SERVER}.{key}", value))
        ).sink.config.tls

    pem = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    assert tls("verifySSL", "no-ssl").verify is True
    assert tls("verifySSL", "ignore").verify is False
    assert Path(tls("sslConfig", {"caCertificate": pem}).verify).read_text() == pem


@pytest.mark.parametrize(
    ("place", "value", "advice"),
    [
        ("source.type", "snowflake", "'dbt'"),
        ("source.serviceName", None, "is required"),
        ("sink.type", "elasticsearch", "'metadata-rest'"),
        (f"{SERVER}.hostPort", "localhost:8585", "must be a URL"),
        (f"{SERVER}.securityConfig.jwtToken", "secret:/bot/jwt", "secrets manager"),
        (f"{OPTIONS}.dbtUpdateDescription", True, "Did you mean 'dbtUpdateDescriptions'"),
        (f"{OPTIONS}.includeMetrics", True, "not supported"),
        (f"{OPTIONS}.tableFilterPattern", {"includes": ["("]}, "not a regular expression"),
        (f"{OPTIONS}.dbtConfigSource.dbtManifestFilePath", None, "is required"),
    ],
)
def test_an_error_names_the_files_own_key(tmp_path, place, value, advice):
    with pytest.raises(RecipeError) as raised:
        load_recipe(save_workflow(tmp_path, changed(place, value)))

    assert f"workflow.yaml: {place}" in str(raised.value)
    assert advice in str(raised.value)


@pytest.mark.slow
def test_the_command_runs_one_and_lists_the_models_without_a_table(tmp_path, openmetadata):
    project = Project(tmp_path, openmetadata)
    project.add_tables("orders")

    finished = command("run", project.save(model("orders", description="Orders"), model("unbuilt")))

    assert finished.returncode == 0, finished.stdout
    assert "warehouse.db.main.unbuilt" in finished.stdout
    assert project.table("orders")["description"] == "Orders"


@pytest.mark.parametrize("step", ["processor", "stage", "bulkSink"])
def test_a_step_that_a_dbt_workflow_never_runs_is_accepted(tmp_path, step):
    recipe = load_recipe(save_workflow(tmp_path, changed(step, None)))

    assert recipe.sink.config.database_service == "warehouse"
