import pytest

from metadata_assets_tests.servers.redis import redis_server


@pytest.fixture
def redis_url(tmp_path):
    with redis_server(tmp_path) as url:
        yield url
