import base64
import os
import secrets

import pytest

from metadata_assets_tests.servers.support import free_port, running, tool

ACCOUNT = "artifacts"
KEY = base64.b64encode(b"a key for tests only").decode()


class Azurite:
    def __init__(self, port, log_path):
        from azure.storage.blob import BlobServiceClient

        self.log_path = log_path  # one line for each request
        self.connection_string = (
            f"AccountName={ACCOUNT};AccountKey={KEY};BlobEndpoint=http://127.0.0.1:{port}/{ACCOUNT}"
        )
        self.client = BlobServiceClient.from_connection_string(self.connection_string)

    def new_bucket(self):
        return self.client.create_container(f"container-{secrets.token_hex(4)}").container_name

    def put(self, bucket, key, content):
        self.client.get_blob_client(bucket, key).upload_blob(content, overwrite=True)


@pytest.fixture(scope="session")
def azurite(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("azurite")
    command = [
        tool("azurite/node_modules/.bin/azurite-blob"),
        *("--blobHost", "127.0.0.1", "--blobPort", port),
        *("--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck"),
    ]
    environment = os.environ | {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"}
    with running(command, folder / "azurite.log", port, cwd=folder, env=environment):
        yield Azurite(port, folder / "azurite.log")
