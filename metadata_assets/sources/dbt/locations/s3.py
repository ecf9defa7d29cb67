"""Artifacts in S3, or in a store that speaks its API."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

from metadata_assets.sources.dbt.locations.base import SILENCE_SECONDS, Artifact
from metadata_assets.sources.dbt.locations.connections import AwsConnection
from metadata_assets.sources.dbt.locations.folders import KeyFilter, ObjectStore, store_error


class S3Store(ObjectStore):
    def __init__(self, connection: AwsConnection, scheme: str = "s3") -> None:
        self._connection = connection
        self.scheme = scheme

    def buckets(self) -> Sequence[str]:
        with _explained(f"{self.scheme}://", "s3:ListAllMyBuckets"):
            return [bucket["Name"] for bucket in self._client.list_buckets()["Buckets"]]

    def list(self, bucket: str, prefix: str, wanted: KeyFilter) -> Sequence[Artifact]:
        with _explained(self._url(bucket, prefix), "s3:ListBucket"):
            paginator = self._client.get_paginator("list_objects_v2")
            return [
                self._artifact(bucket, item["Key"], item["ETag"], item["Size"])
                for page in paginator.paginate(Bucket=bucket, Prefix=prefix)
                for item in page.get("Contents", ())
                if wanted(item["Key"])
            ]

    def stat(self, bucket: str, key: str) -> Artifact | None:
        with _explained(self._url(bucket, key), "s3:GetObject"):
            client = self._client
            try:
                head = client.head_object(Bucket=bucket, Key=key)
            except client.exceptions.ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] == 404:
                    return None
                raise
        return self._artifact(bucket, key, head["ETag"], head["ContentLength"])

    def _artifact(self, bucket: str, key: str, etag: str, size: int) -> Artifact:
        return Artifact(self._url(bucket, key), etag, size, partial(self._download, bucket, key))

    def _download(self, bucket: str, key: str) -> bytes:
        with _explained(self._url(bucket, key), "s3:GetObject"):
            return bytes(self._client.get_object(Bucket=bucket, Key=key)["Body"].read())

    def _url(self, bucket: str, key: str) -> str:
        return f"{self.scheme}://{bucket}/{key}"

    @cached_property
    def _client(self) -> Any:
        from dagster_aws.s3 import S3Resource

        connection = self._connection
        client = S3Resource(
            endpoint_url=connection.aws_endpoint_url,
            region_name=connection.aws_region,
            profile_name=connection.aws_profile,
            max_attempts=connection.aws_retry_num,
            **self._keys(),
        ).get_client()
        # The resource takes no timeouts, and its own are a minute for each of six tries.
        client.meta.events.register("request-created.s3", self._limit_silence)
        client.meta.events.register_first("needs-retry.s3", _give_up_if_unreachable)
        return client

    @property
    def _silence_seconds(self) -> float:
        return self._connection.read_timeout or SILENCE_SECONDS

    def _limit_silence(self, request: Any, **_: object) -> None:
        request.context["read_timeout"] = self._silence_seconds

    def _keys(self) -> dict[str, Any]:
        import boto3
        from botocore.config import Config

        connection = self._connection
        secret, token = connection.aws_secret_access_key, connection.aws_session_token
        keys = {
            "aws_access_key_id": connection.aws_access_key_id,
            "aws_secret_access_key": secret and secret.get_secret_value(),
            "aws_session_token": token and token.get_secret_value(),
        }
        for role in connection.aws_role:
            session = boto3.Session(
                profile_name=connection.aws_profile, region_name=connection.aws_region, **keys
            )
            limits = Config(connect_timeout=SILENCE_SECONDS, read_timeout=self._silence_seconds)
            sts = session.client("sts", endpoint_url=_sts_endpoint(connection), config=limits)
            assumed = sts.assume_role(**role.model_dump(by_alias=True, exclude_none=True))
            keys = {
                "aws_access_key_id": assumed["Credentials"]["AccessKeyId"],
                "aws_secret_access_key": assumed["Credentials"]["SecretAccessKey"],
                "aws_session_token": assumed["Credentials"]["SessionToken"],
            }
        return keys


def _give_up_if_unreachable(caught_exception: Exception | None, **_: object) -> None:
    from botocore.exceptions import ConnectTimeoutError

    if isinstance(caught_exception, ConnectTimeoutError):
        raise caught_exception


def _sts_endpoint(connection: AwsConnection) -> str | None:
    """A store such as MinIO issues its own tokens, whereas AWS's S3 endpoints issue none."""
    endpoint = connection.aws_endpoint_url
    return None if endpoint and ".amazonaws.com" in endpoint else endpoint


@contextmanager
def _explained(place: str, permission: str) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise store_error(place, error, permission) from None
