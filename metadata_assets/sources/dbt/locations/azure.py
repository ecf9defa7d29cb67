"""Artifacts in Azure Blob Storage, whose containers are its buckets."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

from metadata_assets.common.errors import needs_extra
from metadata_assets.sources.dbt.locations.base import SILENCE_SECONDS, Artifact
from metadata_assets.sources.dbt.locations.blocks import AzureCredentials
from metadata_assets.sources.dbt.locations.folders import KeyFilter, ObjectStore, store_error

# The SDK's own back-off starts at 15 s, which outlasts a sensor's tick.
_RETRIES: dict[str, Any] = {"initial_backoff": 1, "increment_base": 2, "random_jitter_range": 1}


class AzureStore(ObjectStore):
    scheme = "az"

    def __init__(self, security: AzureCredentials) -> None:
        self._security = security

    def buckets(self) -> Sequence[str]:
        with _explained("az://"):
            return [container.name for container in self._client.list_containers()]

    def list(self, bucket: str, prefix: str, wanted: KeyFilter) -> Sequence[Artifact]:
        with _explained(f"az://{bucket}/{prefix}"):
            container = self._client.get_container_client(bucket)
            return [
                Artifact(
                    f"az://{bucket}/{blob.name}",
                    blob.etag,
                    blob.size,
                    partial(self._download, bucket, blob.name),
                )
                for blob in container.list_blobs(name_starts_with=prefix or None)
                if wanted(blob.name)
            ]

    def _download(self, bucket: str, key: str) -> bytes:
        with _explained(f"az://{bucket}/{key}"):
            return bytes(self._client.get_blob_client(bucket, key).download_blob().readall())

    @cached_property
    def _client(self) -> Any:
        with needs_extra("azure"):
            from azure.storage.blob import BlobServiceClient

        options = _RETRIES | _timeouts()
        if text := self._security.connection_string:
            return BlobServiceClient.from_connection_string(text.get_secret_value(), **options)
        url = f"https://{self._security.account_name}.blob.core.windows.net"
        return BlobServiceClient(url, self._identity(), **options)

    def _identity(self) -> Any:
        with needs_extra("azure"):
            from azure.identity import ClientSecretCredential, DefaultAzureCredential

        security = self._security
        if security.tenant_id and security.client_id and security.client_secret:
            secret = security.client_secret.get_secret_value()
            return ClientSecretCredential(
                security.tenant_id, security.client_id, secret, **_timeouts()
            )
        return DefaultAzureCredential(**_timeouts())


def _timeouts() -> dict[str, Any]:
    return {"connection_timeout": SILENCE_SECONDS, "read_timeout": SILENCE_SECONDS}


@contextmanager
def _explained(place: str) -> Iterator[None]:
    with needs_extra("azure"):
        from azure.core.exceptions import AzureError

    try:
        yield
    except (AzureError, ValueError) as error:
        raise store_error(place, error, "Storage Blob Data Reader") from None
