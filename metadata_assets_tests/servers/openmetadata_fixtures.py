import pytest

from metadata_assets_tests.servers.openmetadata_double import OpenMetadataDouble


@pytest.fixture
def openmetadata():
    with OpenMetadataDouble() as double:
        yield double
