import pytest
from urllib3.util import Retry

from metadata_assets_tests.running import sync
from metadata_assets_tests.sinks.openmetadata.support import Project, file_recipe


@pytest.fixture(autouse=True)
def no_back_off(monkeypatch):
    monkeypatch.setattr(Retry, "sleep", lambda *_: None)


@pytest.fixture
def project(tmp_path, openmetadata):
    return Project(tmp_path, openmetadata)


@pytest.fixture
def copy(tmp_path, openmetadata):
    """Publishes DataHub's records from a file."""
    return lambda *entities, **options: sync(
        file_recipe(tmp_path, openmetadata.sink(**options), *entities)
    )
