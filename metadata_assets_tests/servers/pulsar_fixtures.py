import pytest

from metadata_assets_tests.servers.pulsar import standalone
from metadata_assets_tests.servers.pulsar_double import PulsarDouble


@pytest.fixture
def pulsar():
    with PulsarDouble() as double:
        yield double


@pytest.fixture(scope="module")
def pulsar_broker(tmp_path_factory):
    with standalone(tmp_path_factory.mktemp("pulsar")) as broker:
        yield broker
