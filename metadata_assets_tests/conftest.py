import os
from pathlib import Path

import pytest
from hypothesis import settings

# Each servers/*_fixtures.py offers its fixtures to every test.
pytest_plugins = [
    f"metadata_assets_tests.servers.{path.stem}"
    for path in sorted(Path(__file__).parent.glob("servers/*_fixtures.py"))
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A developer's own deployment must be out of the tests' reach.
FOREIGN = ("CELERY_", "DAGSTER_", "DATAHUB_")
FOREIGN += ("METADATA_ASSETS_EXECUTOR", "METADATA_ASSETS_LOG_URL", "METADATA_ASSETS_STATE_URL")
for name in [name for name in os.environ if name.startswith(FOREIGN)]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_SECRET_ACCESS_KEY="testing",
    DATAHUB_SKIP_CONFIG="true",
    DATAHUB_TELEMETRY_ENABLED="false",
    DO_NOT_TRACK="1",
    NO_GCE_CHECK="true",
)


def pytest_collection_modifyitems(items):
    """Slow files start first, so that no worker is left with one at the end."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own state folder."""
    monkeypatch.setenv("METADATA_ASSETS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
