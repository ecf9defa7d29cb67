"""One HTTP client for every source and sink: TLS, retries, and credentials that stay put."""

from base64 import b64encode
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urljoin, urlsplit

import requests
from pydantic import AfterValidator
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from metadata_assets.common.errors import IngestError

MAX_REDIRECTS = 8
MAX_RETRY_AFTER_SECONDS = 300
RETRY_STATUSES = (429, 500, 502, 503, 504)

Headers = Mapping[str, str]

_DEFAULT_HEADERS: dict[str, Any] = dict(requests.utils.default_headers())


def _base_url(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must be a URL that starts with http:// or https://")
    _ = parts.port  # raises if it is no number
    return parts.geturl().rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_base_url)]


def public_url(url: str) -> str:
    """The URL without the parts that can hold credentials."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


class UnreachableError(IngestError):
    """No usable reply came, even after retrying."""


@dataclass(frozen=True)
class Tls:
    verify: bool | str = True  # or the path of a CA bundle
    certificate: str | None = None
    key: str | None = None  # unless the certificate's file holds it

    @property
    def client_certificate(self) -> str | tuple[str, str] | None:
        return (self.certificate, self.key) if self.certificate and self.key else self.certificate


class _Adapter(HTTPAdapter):
    """Finds each origin's pool once. A client's TLS and proxy settings never change."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._pools: dict[object, Any] = {}

    def get_connection_with_tls_context(
        self, request: requests.PreparedRequest, verify: Any, proxies: Any = None, cert: Any = None
    ) -> Any:
        key = urlsplit(request.url or "")[:2], cert
        if not (pool := self._pools.get(key)):
            pool = super().get_connection_with_tls_context(request, verify, proxies, cert)
            self._pools[key] = pool
        return pool

    def request_url(self, request: requests.PreparedRequest, proxies: Any) -> Any:
        return super().request_url(request, proxies) if proxies else request.path_url

    def close(self) -> None:
        self._pools.clear()
        super().close()


def _prepare(
    method: str, url: str, headers: Headers, params: Any = None, data: Any = None, json: Any = None
) -> requests.PreparedRequest:
    """`Request.prepare` without cookies, hooks and empty arguments, which double its cost."""
    request = requests.PreparedRequest()
    request.prepare_method(method)
    request.prepare_url(url, params)
    request.prepare_headers({**_DEFAULT_HEADERS, **headers})
    request.prepare_body(data, None, json)
    if "@" in url:
        request.prepare_auth(None)  # takes a login from the URL
    return request


class HttpClient:
    """Talks to one server, from any number of threads.

    `credentials` is asked for its headers at each request, so that it can renew a token. They
    and the client certificate go only to the base URL's origin and to origins that `trusts`
    accepts, and never from HTTPS to HTTP. A redirect elsewhere is followed only by a GET, bare.
    """

    def __init__(
        self,
        base_url: str,
        *,
        credentials: Callable[[], Headers] = dict,
        tls: Tls | None = None,
        timeout_seconds: float = 30,
        retries: int = 4,
        retry_statuses: Collection[int] = RETRY_STATUSES,
        connections: int = 10,
        trusts: Callable[[str], bool] = lambda _url: False,
    ) -> None:
        self.base_url = base_url
        self._origin = _origin(base_url)
        self._credentials = credentials
        self._tls = tls or Tls()
        self._timeout_seconds = timeout_seconds
        self._trusts = trusts
        # Requests go straight to an adapter. A session would look up proxies and CA bundles at
        # every call, keep cookies, follow redirects, and let ~/.netrc replace our credentials.
        with requests.Session() as session:
            self._environment: Mapping[str, Any] = session.merge_environment_settings(
                base_url, {}, None, self._tls.verify, None
            )
        retry = Retry(
            total=retries,
            other=0,
            allowed_methods=None,
            status_forcelist=retry_statuses,
            backoff_factor=0.25,
            retry_after_max=MAX_RETRY_AFTER_SECONDS,
            raise_on_status=False,
        )
        self._adapter = _Adapter(pool_maxsize=connections, max_retries=retry)

    def request(
        self,
        method: str,
        path: str = "",
        *,
        headers: Headers | None = None,
        stream: bool = False,
        **arguments: Any,
    ) -> requests.Response:
        """Return the reply whatever its status. `path` must already be percent-encoded.

        `arguments` are `params`, `data` and `json`, as `requests` takes them.
        """
        url = self.base_url + path
        for _ in range(MAX_REDIRECTS):
            trusted = self._is_trusted(url)
            if not trusted and method not in ("GET", "HEAD"):
                raise IngestError(
                    f"{public_url(self.base_url)} redirects to {public_url(url)}, which the "
                    "recipe does not name. If that is the right server, put it in the recipe."
                )
            own_headers = {**(headers or {}), **(self._credentials() if trusted else {})}
            response = self._send(
                method, url, own_headers, arguments, trusted=trusted, stream=stream
            )
            if not response.is_redirect:
                return response
            response.close()
            url = urljoin(url, response.headers["Location"])
            arguments.pop("params", None)
        raise UnreachableError(f"{public_url(url)} keeps redirecting. Check the server's address.")

    def close(self) -> None:
        self._adapter.close()

    def _is_trusted(self, url: str) -> bool:
        if url.startswith(f"{self.base_url}/") or _origin(url) == self._origin:
            return True
        downgraded = self.base_url.startswith("https:") and not url.startswith("https:")
        return not downgraded and self._trusts(url)

    def _send(
        self,
        method: str,
        url: str,
        headers: Headers,
        arguments: Mapping[str, Any],
        *,
        trusted: bool,
        stream: bool,
    ) -> requests.Response:
        try:
            response = self._adapter.send(
                _prepare(method, url, headers, **arguments),
                timeout=self._timeout_seconds,
                verify=self._environment["verify"],
                cert=self._tls.client_certificate if trusted else None,
                proxies=self._environment["proxies"],
            )
            if not stream:
                _ = response.content  # a reply that breaks off must fail here
        except (OSError, UnicodeEncodeError) as error:  # requests raises only OSErrors
            raise UnreachableError(f"{public_url(url)}: {self._explain(error)}") from None
        return response

    def _explain(self, error: Exception) -> str:
        if isinstance(error, requests.exceptions.InvalidHeader | UnicodeEncodeError):
            return "a token or header holds a line break or stray character. Check the recipe."
        cause: BaseException = error
        while inner := cause.__cause__ or cause.__context__:
            cause = inner
        if isinstance(error, requests.exceptions.SSLError):
            return f"TLS failed ({cause}). Check the recipe's certificate options."
        if isinstance(cause, TimeoutError):
            return f"no answer in {self._timeout_seconds:g} s. Check the server, then run again."
        return f"cannot connect ({cause}). Check the address and that the server is up."


def basic(user_and_password: str) -> Headers:
    return {"Authorization": f"Basic {b64encode(user_and_password.encode()).decode()}"}


def bearer(token: str) -> Headers:
    return {"Authorization": f"Bearer {token.strip()}"}
