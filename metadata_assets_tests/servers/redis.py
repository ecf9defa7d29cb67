"""A real Redis on loopback."""

from contextlib import contextmanager

from metadata_assets_tests.servers.support import free_port, program, running

PASSWORD = "marked-broker-password"


@contextmanager
def redis_server(folder):
    """Gives its URL."""
    port = free_port()
    options = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass", PASSWORD]
    with running([program("redis-server"), *options], folder / "redis.log", port, cwd=folder):
        yield f"redis://:{PASSWORD}@127.0.0.1:{port}/0"
