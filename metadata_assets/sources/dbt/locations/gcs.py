"""Artifacts in Google Cloud Storage."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from metadata_assets.common.errors import needs_extra
from metadata_assets.sources.dbt.locations.base import SILENCE_SECONDS, Artifact
from metadata_assets.sources.dbt.locations.blocks import GcpConfig, GcpCredentials
from metadata_assets.sources.dbt.locations.folders import KeyFilter, ObjectStore, store_error

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class GcsStore(ObjectStore):
    scheme = "gs"

    def __init__(self, security: GcpCredentials) -> None:
        self._security = security

    def buckets(self) -> Sequence[str]:
        with _explained("gs://", "storage.buckets.list"):
            projects = self._security.gcp_config.project_id or [self._client.project]
            return [
                bucket.name
                for project in projects
                for bucket in self._client.list_buckets(project=project, **_limits())
            ]

    def list(self, bucket: str, prefix: str, wanted: KeyFilter) -> Sequence[Artifact]:
        with _explained(f"gs://{bucket}/{prefix}", "storage.objects.list"):
            return [
                _artifact(f"gs://{bucket}/{blob.name}", blob)
                for blob in self._client.list_blobs(bucket, prefix=prefix, **_limits())
                if wanted(blob.name)
            ]

    @cached_property
    def _client(self) -> Any:
        from google.auth import impersonated_credentials
        from google.cloud.storage import Client

        credentials, project = _credentials(self._security.gcp_config)
        acting = self._security.gcp_impersonate_service_account
        if acting.impersonate_service_account:
            credentials = impersonated_credentials.Credentials(
                credentials, acting.impersonate_service_account, _SCOPES, lifetime=acting.lifetime
            )
        return Client(project=project, credentials=credentials)


def _credentials(config: GcpConfig) -> Any:
    """The credentials, and the project that they name."""
    import google.auth

    info: dict[str, Any]
    if config.path:
        info = json.loads(Path(config.path).read_bytes())
    elif config.private_key:
        info = {
            "type": "service_account",
            # A key that came through an environment variable has its line breaks escaped.
            "private_key": config.private_key.get_secret_value().replace("\\n", "\n"),
            **config.model_dump(include={"private_key_id", "client_email", "token_uri"}),
        }
    elif config.audience:
        fields = {"audience", "subject_token_type", "token_url", "credential_source"}
        info = {"type": "external_account", **config.model_dump(include=fields)}
    else:
        return google.auth.default(_SCOPES)
    return google.auth.load_credentials_from_dict(info, _SCOPES)


def _limits() -> dict[str, Any]:
    from google.cloud.storage.retry import DEFAULT_RETRY

    return {"timeout": SILENCE_SECONDS, "retry": DEFAULT_RETRY.with_timeout(3 * SILENCE_SECONDS)}


def _artifact(name: str, blob: Any) -> Artifact:
    return Artifact(name, str(blob.generation), blob.size or 0, partial(_download, name, blob))


def _download(name: str, blob: Any) -> bytes:
    with _explained(name, "storage.objects.get"):
        return bytes(blob.download_as_bytes(**_limits()))


@contextmanager
def _explained(place: str, permission: str) -> Iterator[None]:
    with needs_extra("gcs"):
        from google.api_core.exceptions import GoogleAPIError
        from google.auth.exceptions import GoogleAuthError
        from google.cloud.storage.exceptions import DataCorruption

    try:
        yield
    except (GoogleAPIError, GoogleAuthError, DataCorruption, OSError, ValueError) as error:
        raise store_error(place, error, permission) from None
