"""Artifacts on an HTTP file server."""

import tempfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import requests
from pydantic import SecretStr
from xxhash import xxh3_128_hexdigest

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import HttpClient, Tls, public_url
from metadata_assets.sources.dbt.locations.base import SILENCE_SECONDS, Artifact, refuse_oversized
from metadata_assets.sources.dbt.locations.blocks import HttpBlock

_CHUNK_BYTES = 1 << 20


class FileServer:
    def __init__(self, block: HttpBlock | None, resources: ExitStack) -> None:
        self._resources = resources
        headers = block.dbt_http_headers if block else {}
        self._headers = {name: value.get_secret_value() for name, value in headers.items()}
        self._tls = self._tls_of(block) if block else None

    def stat(self, url: str) -> Artifact | None:
        client = HttpClient(
            url, credentials=lambda: self._headers, tls=self._tls, timeout_seconds=SILENCE_SECONDS
        )
        self._resources.callback(client.close)
        name = public_url(url)
        response = client.request("HEAD")
        if not response.ok and response.status_code != 404:  # a signed URL allows only GET
            response = client.request("GET", stream=True)
        with closing(response):
            if response.status_code == 404:
                return None
            _require_success(response, name)
        download = partial(_download, client, name)
        if "ETag" in response.headers or "Last-Modified" in response.headers:
            validators = map(response.headers.get, ("ETag", "Last-Modified", "Content-Length"))
            return Artifact(name, str(list(validators)), 0, download)
        content = download()  # nothing else can tell whether it has changed
        return Artifact(name, xxh3_128_hexdigest(content), len(content), lambda: content)

    def _tls_of(self, block: HttpBlock) -> Tls:
        given = block.dbt_ssl_config
        authority, certificate, key = map(
            self._pem_file, (given.ca_certificate, given.ssl_certificate, given.ssl_key)
        )
        verify = False if block.dbt_verify_ssl == "ignore" else authority or True
        return Tls(verify, certificate, key)

    def _pem_file(self, pem: SecretStr | None) -> str | None:
        text = pem.get_secret_value() if pem else None
        if not text or "-----BEGIN" not in text:
            return text
        path = Path(self._resources.enter_context(tempfile.TemporaryDirectory()), "tls.pem")
        path.write_text(text, encoding="utf-8")
        return str(path)


def _download(client: HttpClient, name: str) -> bytes:
    with closing(client.request("GET", stream=True)) as response:
        _require_success(response, name)
        return read_body(response, name)


def read_body(response: requests.Response, name: str) -> bytes:
    body = bytearray()
    try:
        for chunk in response.iter_content(_CHUNK_BYTES):
            body += chunk
            refuse_oversized(name, len(body))
    except OSError:
        raise IngestError(f"{name}: the download broke off or stalled. Run again.") from None
    return bytes(body)


def _require_success(response: requests.Response, name: str) -> None:
    if not response.ok:
        is_refusal = response.status_code in (401, 403)
        advice = "Check the recipe's headers." if is_refusal else "Check the server."
        raise IngestError(f"{name}: the server answered {response.status_code}. {advice}")
