"""Servers that take a request and then say nothing, or stop in the middle of an artifact."""

import threading
import time

import pytest

from metadata_assets.sources.dbt.locations import azure, cloud_api, gcs, s3, web
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.http_double import Disconnect, HttpDouble, Reply
from metadata_assets_tests.sources.dbt.samples import manifest
from metadata_assets_tests.sources.dbt.test_stores import gcp_credentials, recipe_for

pytestmark = pytest.mark.filterwarnings("ignore:The load_credentials_from_dict")

STOPPED = "the server stopped answering. Check its address"
AWS_KEYS = {"awsAccessKeyId": "test", "awsSecretAccessKey": "test-secret", "awsRegion": "eu-west-1"}


@pytest.fixture(autouse=True)
def impatience(monkeypatch):
    for module in (azure, cloud_api, gcs, s3, web):
        monkeypatch.setattr(module, "SILENCE_SECONDS", 0.2)
    monkeypatch.setattr(time, "sleep", lambda _: None)


@pytest.fixture
def hang():
    """A fault that outlasts the test, unless the client waits for half a minute."""
    over, outwaited = threading.Event(), []

    def fault(request):
        if not over.wait(30):
            outwaited.append(request.path)
            over.set()
        raise Disconnect

    yield fault
    over.set()
    assert not outwaited


def block_for(kind, url):
    azure_account = f"AccountName=test;AccountKey=dGVzdA==;BlobEndpoint={url}/test"
    role = {"assumeRoleArn": "arn:aws:iam::123456789012:role/reader"}
    return {
        "s3": {"dbtSecurityConfig": AWS_KEYS | {"endPointURL": url}},
        "sts": {"dbtSecurityConfig": AWS_KEYS | {"endPointURL": url} | role},
        "azure": {
            "dbtConfigType": "azure",
            "dbtSecurityConfig": {"connectionString": azure_account},
        },
        "http": {"dbtManifestHttpPath": f"{url}/manifest.json"},
        "cloud": {"dbtCloudUrl": url, "dbtCloudAuthToken": "test-token", "dbtCloudAccountId": 1},
    }[kind]


@pytest.mark.parametrize("kind", ["s3", "sts", "azure", "http", "cloud"])
def test_a_server_that_never_answers(tmp_path, hang, kind):
    with HttpDouble() as server:
        server.fault = hang
        config = {"dbtConfigSource": block_for(kind, server.url)}
        problems = sync(write_recipe(tmp_path, "dbt", config)).problems

    assert ("no answer in 0.2 s" if kind in ("http", "cloud") else STOPPED) in problems
    assert len(server.requests) <= 6


@pytest.mark.parametrize("path", ["/token", "/storage", "/download"])
def test_gcs_going_silent_at_any_step(tmp_path, gcs, hang, path):
    bucket = gcs.new_bucket()
    gcs.put(bucket, "dbt/manifest.json", manifest())
    gcs.fault = lambda request: hang(request) if request.path.startswith(path) else None

    assert STOPPED in sync(recipe_for(tmp_path, "gcs", gcp_credentials(gcs), bucket)).problems


@pytest.mark.parametrize("kind", ["s3", "azure", "http"])
def test_a_download_that_stalls(tmp_path, kind):
    listings = {
        "s3": "<ListBucketResult><Contents><Key>manifest.json</Key><ETag>1</ETag>"
        "<Size>900</Size></Contents></ListBucketResult>",
        "azure": "<EnumerationResults><Blobs><Blob><Name>manifest.json</Name><Properties>"
        "<Etag>1</Etag><Content-Length>900</Content-Length><BlobType>BlockBlob</BlobType>"
        "</Properties></Blob></Blobs><NextMarker/></EnumerationResults>",
    }

    def respond(request):
        if not request.path.endswith("manifest.json"):
            return Reply(listings[kind].encode(), headers={"Content-Type": "application/xml"})
        headers = {"ETag": "1", "Content-Length": 900, "Content-Range": "bytes 0-899/900"}
        return Reply(b"{", headers=headers)

    with HttpDouble() as server:
        server.respond = respond
        place = {} if kind == "http" else {"dbtPrefixConfig": {"dbtBucketName": "runs"}}
        config = {"dbtConfigSource": block_for(kind, server.url) | place}
        problems = sync(write_recipe(tmp_path, "dbt", config)).problems

    reason = "the download broke off or stalled" if kind == "http" else STOPPED
    assert f"manifest.json: {reason}" in problems
