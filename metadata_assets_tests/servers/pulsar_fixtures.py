import pytest

from metadata_assets_tests.servers.pulsar_double import PulsarDouble


@pytest.fixture
def pulsar():
    with PulsarDouble() as double:
        yield double
