import json
import re
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metadata_assets.common.report import Report
from metadata_assets.sources.dbt.locations.base import Artifact
from metadata_assets.sources.dbt.locations.folders import projects_in
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers import gcs_double
from metadata_assets_tests.sources.dbt.samples import (
    Logged,
    catalog,
    check,
    dbt_urn,
    has_news,
    manifest,
    model,
    results,
    source,
)

pytestmark = pytest.mark.filterwarnings("ignore:The load_credentials_from_dict")

ORDERS = model("orders")
UNIQUE = check("unique", ORDERS)


def aws_credentials(server):
    return {
        "awsAccessKeyId": server.key,
        "awsSecretAccessKey": server.secret,
        "awsRegion": server.region,
        "endPointURL": server.url,
    }


def gcp_credentials(gcs):
    key = gcs.key_file
    config = {
        "type": "service_account",
        "projectId": key["project_id"],
        "privateKey": key["private_key"].replace("\n", "\\n"),
        "clientEmail": key["client_email"],
        "tokenUri": key["token_uri"],
    }
    return {"gcpConfig": config}


def recipe_for(folder, kind, security, bucket, prefix="dbt"):
    block = {
        "dbtConfigType": kind,
        "dbtSecurityConfig": security,
        "dbtPrefixConfig": {"dbtBucketName": bucket, "dbtObjectPrefix": prefix},
    }
    config = {"dbtConfigSource": block, "stateful_ingestion": {"enabled": True}}
    return write_recipe(folder, "dbt", config)


@pytest.fixture(params=["s3", "gcs", "azure"])
def store(request, tmp_path):
    kind = request.param
    server = request.getfixturevalue({"s3": "s3_server", "gcs": "gcs", "azure": "azurite"}[kind])
    if kind == "azure":
        security = {"connectionString": server.connection_string}
    else:
        security = aws_credentials(server) if kind == "s3" else gcp_credentials(server)

    def downloads():
        if kind == "gcs":
            return sum(seen.path.startswith("/download") for seen in server.requests)
        return len(re.findall(r"GET \S+\.json", server.log_path.read_text()))

    return SimpleNamespace(
        new_bucket=server.new_bucket,
        put=server.put,
        downloads=downloads,
        recipe=lambda *place: recipe_for(tmp_path, kind, security, *place),
    )


def test_each_folder_is_a_project_and_new_runs_are_noticed(store):
    bucket = store.new_bucket()
    store.put(bucket, "dbt/sales/2025-03-01/manifest.json", manifest(model("outdated")))
    store.put(bucket, "dbt/sales/2025-03-02/manifest.json", manifest(ORDERS, UNIQUE))
    store.put(bucket, "dbt/sales/2025-03-02/Catalog.json", catalog((ORDERS, {"id": "int"})))
    store.put(bucket, "dbt/a b/manifest.json", manifest(model("stock"), source("orders")))
    store.put(bucket, "dbt-other/manifest.json", manifest(model("elsewhere")))

    logged = Logged(sync(store.recipe(bucket)))
    assert logged.names() == {"orders", "stock"}
    assert list(logged.fields(dbt_urn("orders"))) == ["id"]

    downloads = store.downloads()
    assert not has_news(logged.run.pipeline)
    store.put(bucket, "dbt/sales/2025-03-02/run_results_test.json", results((UNIQUE, "fail")))
    assert has_news(logged.run.pipeline)
    assert store.downloads() == downloads > 0
    assert Logged(sync(logged.run.pipeline)).outcomes() == [("FAILURE", "fail")]


def test_every_bucket_is_scanned_and_a_broken_project_stops_no_other(store):
    first, second = store.new_bucket(), store.new_bucket()
    store.put(first, "scan/manifest.json", manifest(ORDERS))
    store.put(second, "scan/manifest.json", manifest(model("stock"), source("orders")))
    recipe = store.recipe(None, "scan/")
    assert Logged(sync(recipe)).names() == {"orders", "stock"}

    store.put(first, "scan/manifest.json", manifest(ORDERS)[:50])
    store.put(second, "scan/manifest.json", manifest(model("added"), source("orders")))
    logged = Logged(sync(recipe))

    assert f"{first}/scan/manifest.json: not complete JSON" in logged.run.problems
    assert logged.names() == {"orders", "stock", "added"}
    assert logged.get(dbt_urn("orders"), "subTypes") == {"typeNames": ["Model"]}


def test_a_wrong_bucket_is_named(store):
    assert re.search("://absent/dbt/: .* Check the name", sync(store.recipe("absent")).problems)


def test_a_half_uploaded_folder_or_a_forbidden_bucket_removes_nothing(tmp_path, gcs):
    first, second = gcs.new_bucket(), gcs.new_bucket()
    recipe = recipe_for(tmp_path, "gcs", gcp_credentials(gcs), None)
    assert "no folder here holds a manifest.json" in sync(recipe).problems

    gcs.put(first, "dbt/2025-03-01/manifest.json", manifest(ORDERS))
    gcs.put(second, "dbt/manifest.json", manifest(model("stock"), model("users")))
    sync(recipe)
    gcs.put(first, "dbt/2025-03-02/catalog.json", catalog())
    half = sync(recipe)
    assert "2025-03-02 has no manifest.json yet" in half.problems and half.logged == 0

    gcs.forbidden.add(first)
    forbidden = sync(recipe)
    assert "storage.objects.list" in forbidden.problems and forbidden.logged == 0
    assert not has_news(forbidden.pipeline)


def test_a_gcs_key_file(tmp_path, gcs):
    bucket, path = gcs.new_bucket(), tmp_path / "key.json"
    gcs.put(bucket, "dbt/manifest.json", manifest(ORDERS))
    recipe = recipe_for(tmp_path, "gcs", {"gcpConfig": {"path": str(path)}}, None)
    assert "key.json" in sync(recipe).problems

    path.write_text(json.dumps(gcs.key_file | {"private_key": gcs_double.new_private_key()[0]}))
    assert "invalid_grant" in sync(recipe).problems

    path.write_text(json.dumps(gcs.key_file))
    assert Logged(sync(recipe)).names() == {"orders"}


def test_an_aws_profile_and_an_assumed_role(tmp_path, s3_server, monkeypatch):
    import botocore.endpoint

    bucket = s3_server.new_bucket()
    s3_server.put(bucket, "dbt/manifest.json", manifest(ORDERS))
    (tmp_path / "aws").write_text("[ci]\naws_access_key_id=PROFILEKEY\naws_secret_access_key=x")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws"))
    signers, send = [], botocore.endpoint.Endpoint._send

    def record(endpoint, request):
        signers.append(re.search(rb"Credential=(\w{4})", request.headers["Authorization"])[1])
        return send(endpoint, request)

    monkeypatch.setattr(botocore.endpoint.Endpoint, "_send", record)
    security = {
        "awsRegion": s3_server.region,
        "endPointURL": s3_server.url,
        "profileName": "ci",
        "assumeRoleArn": "arn:aws:iam::123456789012:role/reader",
    }

    assert Logged(sync(recipe_for(tmp_path, "s3", security, bucket))).names() == {"orders"}
    assert signers == [b"PROF", b"ASIA", b"ASIA"]


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_datahubs_urls_and_globs(tmp_path, s3_server, scheme):
    bucket = s3_server.new_bucket()
    s3_server.put(bucket, "manifest.json", manifest(ORDERS, UNIQUE))
    s3_server.put(bucket, "runs/1/results.json", results((UNIQUE, "warn")))
    s3_server.put(bucket, "runs/too/deep/results.json", b"")
    hmac = {"hmac_access_id": s3_server.key, "hmac_access_secret": s3_server.secret}
    connections = {
        "s3": {"aws_connection": {"aws_endpoint_url": s3_server.url, "aws_region": "us-east-1"}},
        "gs": {"gcs_connection": {"endpoint_url": s3_server.url, "credential": hmac}},
    }
    config = {
        "manifest_path": f"{scheme}://{bucket}/manifest.json",
        "catalog_path": f"{scheme}://{bucket}/catalog.json",
        "run_results_paths": [f"{scheme}://{bucket}/runs/*/results.json"],
        "target_platform": "postgres",
    }

    logged = Logged(sync(write_recipe(tmp_path, "dbt", config | connections[scheme])))

    assert logged.outcomes() == [("SUCCESS", "warn")]


@given(st.lists(st.tuples(st.sampled_from(["a/", "b/run_", "b/x_"]), st.dates()), min_size=1))
def test_only_the_newest_folder_of_each_series_counts(folders):
    names = [f"s3://bucket/{series}{day}/target/manifest.json" for series, day in folders]

    found = projects_in([Artifact(name, "", 0, bytes) for name in names], Report(), known=())

    newest = {series: name for (series, _), name in sorted(zip(folders, names, strict=True))}
    assert sorted(files.manifest.name for files in found) == sorted(newest.values())
