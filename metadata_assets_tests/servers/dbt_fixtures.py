import pytest

from metadata_assets_tests.servers.dbt_cloud_double import DbtCloudDouble


@pytest.fixture
def dbt_cloud():
    with DbtCloudDouble() as double:
        yield double


@pytest.fixture
def gcs(monkeypatch):
    from metadata_assets_tests.servers.gcs_double import GcsDouble

    with GcsDouble() as double:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", double.url)
        monkeypatch.setenv("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
        yield double
