import pytest
from urllib3.util import Retry


@pytest.fixture
def no_back_off(monkeypatch):
    monkeypatch.setattr(Retry, "get_backoff_time", lambda self: 0)
