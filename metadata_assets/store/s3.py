"""Segments in S3, or in a store that speaks its API.

Only S3's own word that a key is absent counts as a missing file. Every other failure is an
`IngestError`, so that an outage is never mistaken for damage.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import pyarrow as pa

from metadata_assets.common.errors import IngestError

ATTEMPTS = 5
BLOCK_BYTES = 2 << 20
BLOCKS_KEPT = 4


class S3Folder:
    def __init__(self, url: str) -> None:
        self._url = f"{url}/"
        self._bucket, _, self._prefix = self._url.removeprefix("s3://").partition("/")

    def location(self, file: str) -> str:
        return self._url + file

    def sizes(self) -> dict[str, int]:
        with self._asking("") as client:
            pages = client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix, Delimiter="/"
            )
            return {
                item["Key"].removeprefix(self._prefix): item["Size"]
                for page in pages
                for item in page.get("Contents", ())
            }

    @contextmanager
    def create(self, file: str) -> Iterator[BinaryIO]:
        with TemporaryFile() as content:
            yield content
            content.seek(0)
            with self._asking(file) as client:
                client.upload_fileobj(content, **self._object(file))

    def open(self, file: str) -> pa.NativeFile:
        with self._asking(file) as client:
            try:
                head = client.head_object(**self._object(file))
            except client.exceptions.ClientError as error:
                # A HEAD gives the same 404 for a missing bucket, which a listing tells apart.
                if error.response["Error"]["Code"] != "404" or file in self.sizes():
                    raise
                raise FileNotFoundError(self.location(file)) from None
        blocks = _BlockReader(head["ContentLength"], partial(self._block, file, head["ETag"]))
        return pa.PythonFile(io.BufferedReader(blocks), "r")

    def rename(self, file: str, new_name: str) -> None:
        with self._asking(file) as client:
            client.copy_object(CopySource=self._object(file), **self._object(new_name))
        self.delete(file)

    def delete(self, file: str) -> None:
        with self._asking(file) as client:
            client.delete_object(**self._object(file))

    def _block(self, file: str, etag: str, number: int) -> bytes:
        span = f"bytes={number * BLOCK_BYTES}-{(number + 1) * BLOCK_BYTES - 1}"
        with self._asking(file) as client:
            reply = client.get_object(**self._object(file), Range=span, IfMatch=etag)
            return bytes(reply["Body"].read())

    def _object(self, file: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + file}

    @contextmanager
    def _asking(self, file: str) -> Iterator[Any]:
        from botocore.exceptions import BotoCoreError, ClientError
        from urllib3.exceptions import HTTPError

        try:
            yield _client()
        except (BotoCoreError, ClientError, HTTPError) as error:
            raise IngestError(
                f"S3 failed on {self.location(file)}: {str(error).rstrip('.')}. "
                "Check the bucket, the endpoint and the credentials, then run again."
            ) from None


class _BlockReader(io.RawIOBase):
    """Parquet reads each column of a row group by itself. One request serves many of those."""

    def __init__(self, size: int, fetch: Callable[[int], bytes]) -> None:
        self._size = size
        self._block = lru_cache(BLOCKS_KEPT)(fetch)
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        number, start = divmod(self._position, BLOCK_BYTES)
        data = memoryview(self._block(number))[start : start + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


@cache
def _client() -> Any:
    """Credentials, region and endpoint come from AWS's usual variables and files."""
    from dagster_aws.s3 import S3Resource

    return S3Resource(max_attempts=ATTEMPTS).get_client()
