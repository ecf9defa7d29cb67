import os

import pytest

from metadata_assets_tests.servers.support import TOOLS


@pytest.fixture(scope="session")
def kafka_broker(tmp_path_factory):
    from metadata_assets_tests.servers.kafka import Broker

    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.fixture(scope="session")
def kafka_mock():
    from metadata_assets_tests.servers.kafka import MockCluster

    return MockCluster()


@pytest.fixture(scope="session")
def kafka(request):
    """The real broker or, on a bare machine, the mock."""
    real = (TOOLS / "kafka").exists() or os.environ.get("CI") == "true"
    return request.getfixturevalue("kafka_broker" if real else "kafka_mock")


@pytest.fixture
def schema_registry():
    from metadata_assets_tests.servers.schema_registry_double import SchemaRegistryDouble

    with SchemaRegistryDouble() as registry:
        yield registry
