import shutil
import ssl

import pytest
import trustme

from metadata_assets.common.report import Report
from metadata_assets.recipes.loading import load_recipe
from metadata_assets_tests.running import open_pipeline, sync, write_recipe
from metadata_assets_tests.servers.http_double import HttpDouble, Reply
from metadata_assets_tests.sources.dbt.samples import (
    Logged,
    catalog,
    check,
    dbt_urn,
    has_news,
    manifest,
    model,
    results,
)

ORDERS = model("orders")
UNIQUE = check("unique", ORDERS)
SECRET = "header-secret-123"


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return str(path)


def test_a_local_block_needs_no_platform_and_survives_a_move(tmp_path):
    def run(folder):
        block = {
            "dbtManifestFilePath": str(folder / "manifest.json"),
            "dbtCatalogFilePath": str(folder / "catalog.json"),
            "dbtSourcesFilePath": "",
        }
        return sync(write_recipe(tmp_path, "dbt", {"dbtConfigSource": block}))

    save(tmp_path / "old [1]/manifest.json", manifest(ORDERS, adapter="sqlserver"))
    first = run(tmp_path / "old [1]")
    assert any("dataPlatform:mssql" in row.urn for row in first.current())
    assert "not there" in first.warnings and not first.problems
    assert not has_news(first.pipeline)

    save(tmp_path / "old [1]/catalog.json", catalog())
    assert has_news(first.pipeline)

    shutil.move(tmp_path / "old [1]", tmp_path / "new")
    assert not run(tmp_path / "new").problems
    assert "no manifest is there" in run(tmp_path / "old [1]").problems


def test_a_glob_finds_projects_that_are_their_own_instances(tmp_path):
    for name in ("sales", "stock"):
        save(tmp_path / name / "manifest.json", manifest(ORDERS, UNIQUE, project=name))
    save(tmp_path / "sales/catalog.json", catalog((ORDERS, {"id": "int"})))
    save(tmp_path / "stock/run_results.json", results((UNIQUE, "fail")))
    config = {
        "manifest_path": f"{tmp_path}/*/manifest.json",
        "run_results_path": f"{tmp_path}/*/run_results*.json",
        "target_platform": "postgres",
    }
    recipe = write_recipe(tmp_path, "dbt", config)

    logged = Logged(sync(recipe))
    assert list(logged.fields(dbt_urn("orders", "sales"))) == ["id"]
    assert [e["asserteeUrn"] for e in logged.every("assertionRunEvent")] == [
        dbt_urn("orders", "stock")
    ]

    save(tmp_path / "twin/manifest.json", manifest(project="sales"))
    report = Report()
    open_pipeline(recipe).recipe.source.check(report)
    assert len(report.notes) == 3
    assert "a project name of its own" in sync(recipe).problems


def test_globs_and_files_still_to_come_are_looked_for_beside_the_recipe(tmp_path):
    save(tmp_path / "out/manifest.json", manifest(ORDERS, UNIQUE))
    config = {
        "manifest_path": "out/manifest.json",
        "run_results_paths": ["out/run_results*.json"],
        "target_platform": "postgres",
    }
    pipeline = sync(write_recipe(tmp_path, "dbt", config)).pipeline

    save(tmp_path / "out/run_results.json", results((UNIQUE, "pass")))

    assert has_news(pipeline)


def test_a_recipe_is_tied_to_its_project_but_not_to_a_dated_folder(tmp_path):
    def identity(path):
        save(tmp_path / path, manifest())
        config = {"manifest_path": path, "target_platform": "postgres"}
        return load_recipe(write_recipe(tmp_path, "dbt", config)).source.identity()

    first = identity("sales/2025-03-01/manifest.json")

    assert identity("sales/2025-03-02/manifest.json") == first
    assert identity("stock/2025-03-01/manifest.json") != first


class FileServer(HttpDouble):
    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.files = {"/manifest.json": manifest(ORDERS, UNIQUE)}
        self.sends_etags = True

    def respond(self, request):
        if request.headers.get("X-Key") != SECRET:
            return Reply(status=403)
        if (content := self.files.get(request.path)) is None:
            return Reply(status=404)
        return Reply(content, headers={"ETag": hash(content)} if self.sends_etags else {})

    def recipe(self, folder, **block):
        block = {
            "dbtConfigType": "http",
            "dbtManifestHttpPath": f"{self.url}/manifest.json?signature=signed-456",
            "dbtRunResultsHttpPath": f"{self.url}/run_results.json",
            "dbtHttpHeaders": {"X-Key": SECRET},
        } | block
        return write_recipe(folder, "dbt", {"dbtConfigSource": block})


@pytest.fixture
def server():
    with FileServer() as double:
        yield double


@pytest.mark.parametrize("sends_etags", [True, False])
def test_a_file_server_is_polled_without_downloads_if_it_can_be(tmp_path, server, sends_etags):
    server.sends_etags = sends_etags
    pipeline = sync(server.recipe(tmp_path)).pipeline
    server.requests.clear()

    assert not has_news(pipeline)
    assert any(request.method == "GET" for request in server.requests) != sends_etags

    server.files["/run_results.json"] = results((UNIQUE, "fail"))
    assert has_news(pipeline)
    assert Logged(sync(pipeline)).outcomes() == [("FAILURE", "fail")]


def test_a_url_that_allows_only_get(tmp_path, server):
    server.fault = lambda request: Reply(status=403) if request.method == "HEAD" else None

    assert Logged(sync(server.recipe(tmp_path))).names() == {"orders"}


def test_refusals_and_broken_downloads_are_explained_without_secrets(tmp_path, server):
    def cut_off(request):
        if request.method == "GET":
            return Reply(b"{", headers={"Content-Length": 900, "Connection": "close"})
        return None

    refused = sync(server.recipe(tmp_path, dbtHttpHeaders={})).problems
    assert "answered 403" in refused and "signed-456" not in refused

    server.fault = cut_off
    assert "the download broke off" in sync(server.recipe(tmp_path)).problems

    server.fault = lambda request: None
    assert Logged(sync(server.recipe(tmp_path))).names() == {"orders"}


def test_tls_is_verified_and_can_be_mutual(tmp_path):
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    client = authority.issue_cert("client.example")
    identity = {
        "sslCertificate": client.cert_chain_pems[0].bytes().decode(),
        "sslKey": save(tmp_path / "key.pem", client.private_key_pem.bytes()),
    }
    trust = {"caCertificate": authority.cert_pem.bytes().decode()}

    with FileServer(tls=context) as server:
        assert "TLS failed" in sync(server.recipe(tmp_path, dbtSSLConfig=identity)).problems
        recipe = server.recipe(tmp_path, dbtVerifySSL="validate", dbtSSLConfig=identity | trust)
        assert Logged(sync(recipe)).names() == {"orders"}
