import secrets
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from metadata_assets_tests.servers.support import free_port, running


@dataclass
class S3Server:
    """Accepts any keys. Buckets last for the session, so make your own with `new_bucket`."""

    url: str
    log_path: Path  # one line for each request
    key: str = "testing"
    secret: str = "testing-secret-key"
    region: str = "us-east-1"

    def __post_init__(self):
        import boto3

        self.client = boto3.Session(self.key, self.secret, region_name=self.region).client(
            "s3", endpoint_url=self.url
        )

    def new_bucket(self):
        name = f"bucket-{secrets.token_hex(4)}"
        self.client.create_bucket(Bucket=name)
        return name

    def put(self, bucket, key, content):
        self.client.put_object(Bucket=bucket, Key=key, Body=content)


@contextmanager
def moto_server(folder):
    port, log_path = free_port(), folder / "moto.log"
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", port]
    with running(command, log_path, port):
        yield S3Server(f"http://127.0.0.1:{port}", log_path)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with moto_server(tmp_path_factory.mktemp("s3")) as server:
        yield server
