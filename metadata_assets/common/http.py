"""One HTTP client for every source and sink: TLS, retries, and credentials that stay put."""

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
    client_certificate: str | tuple[str, str] | None = None


class _Session(requests.Session):
    def get_redirect_target(self, resp: requests.Response) -> None:
        """Leave redirects to `HttpClient`, which knows who may see the credentials."""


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
        self._credentials = credentials
        self._tls = tls or Tls()
        self._timeout_seconds = timeout_seconds
        self._trusts = trusts
        self._session = _Session()
        # Proxies and CA bundles are looked up once: requests would do it at every call, and
        # would let ~/.netrc replace our Authorization header.
        self._environment = self._session.merge_environment_settings(
            base_url, {}, None, self._tls.verify, None
        )
        self._session.trust_env = False
        retry = Retry(
            total=retries,
            other=0,
            allowed_methods=None,
            status_forcelist=retry_statuses,
            backoff_factor=0.25,
            retry_after_max=MAX_RETRY_AFTER_SECONDS,
            raise_on_status=False,
        )
        adapter = HTTPAdapter(pool_maxsize=connections, max_retries=retry)
        self._session.mount("http://", adapter)
        self._session.mount("https://", adapter)

    def request(
        self, method: str, path: str = "", *, headers: Headers | None = None, **arguments: Any
    ) -> requests.Response:
        """Return the reply whatever its status. `path` must already be percent-encoded."""
        url = self.base_url + path
        for _ in range(MAX_REDIRECTS):
            trusted = self._is_trusted(url)
            if not trusted and method not in ("GET", "HEAD"):
                raise IngestError(
                    f"{public_url(self.base_url)} redirects to {public_url(url)}, which the "
                    "recipe does not name. If that is the right server, put it in the recipe."
                )
            response = self._send(method, url, trusted, headers or {}, arguments)
            if not response.is_redirect:
                return response
            response.close()
            url = urljoin(url, response.headers["Location"])
            arguments.pop("params", None)
        raise UnreachableError(f"{public_url(url)} keeps redirecting. Check the server's address.")

    def close(self) -> None:
        self._session.close()

    def _is_trusted(self, url: str) -> bool:
        if _origin(url) == _origin(self.base_url):
            return True
        downgraded = self.base_url.startswith("https:") and not url.startswith("https:")
        return not downgraded and self._trusts(url)

    def _send(
        self, method: str, url: str, trusted: bool, headers: Headers, arguments: dict[str, Any]
    ) -> requests.Response:
        try:
            return self._session.request(
                method,
                url,
                headers={**headers, **(self._credentials() if trusted else {})},
                cert=self._tls.client_certificate if trusted else None,
                verify=self._environment["verify"],
                proxies=self._environment["proxies"],
                timeout=self._timeout_seconds,
                allow_redirects=False,
                **arguments,
            )
        except OSError as error:  # includes every exception of requests
            raise UnreachableError(f"{public_url(url)}: {self._explain(error)}") from None

    def _explain(self, error: OSError) -> str:
        if isinstance(error, requests.exceptions.InvalidHeader):
            return "a token or header holds a line break or stray space. Check the recipe."
        cause: BaseException = error
        while inner := cause.__cause__ or cause.__context__:
            cause = inner
        if isinstance(error, requests.exceptions.SSLError):
            return f"TLS failed ({cause}). Check the recipe's certificate options."
        if isinstance(cause, TimeoutError):
            return f"no answer in {self._timeout_seconds:g} s. Check the server, then run again."
        return f"cannot connect ({cause}). Check the address and that the server is up."


def bearer(token: str) -> Headers:
    return {"Authorization": f"Bearer {token.strip()}"}
