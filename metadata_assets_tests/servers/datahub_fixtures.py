import pytest

from metadata_assets_tests.servers.datahub_double import DataHubDouble


@pytest.fixture
def datahub():
    with DataHubDouble() as double:
        yield double
