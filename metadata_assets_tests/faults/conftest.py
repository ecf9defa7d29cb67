import time

import pytest


@pytest.fixture
def no_back_off(monkeypatch):
    """Retries do not wait, whichever library makes them."""
    monkeypatch.setattr(time, "sleep", lambda _seconds: None)
