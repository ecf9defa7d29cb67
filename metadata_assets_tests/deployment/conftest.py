import pytest

from metadata_assets.store import s3
from metadata_assets_tests.deployment.shared import shared_settings


@pytest.fixture
def shared(postgres_server, s3_server, monkeypatch):
    """Puts the state in PostgreSQL and the log in S3, for this process and its children."""
    settings = shared_settings(postgres_server, s3_server)
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    s3._client.cache_clear()
    return settings
