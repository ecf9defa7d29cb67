import ssl
import threading

import pytest
import trustme

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import HttpClient, Tls, UnreachableError, bearer
from metadata_assets_tests.servers.http_double import Disconnect, HttpDouble, Reply


class Greeter(HttpDouble):
    def respond(self, request):
        return Reply({"hello": request.path})

    def answer_first(self, *replies):
        pending = list(replies)
        self.fault = lambda request: pending.pop(0) if pending else None


def redirect(url, status=307):
    return Reply(status=status, headers={"Location": url})


def signed_in(server, **options):
    return HttpClient(server.url, credentials=lambda: bearer("s3cret"), **options)


@pytest.fixture
def server():
    with Greeter() as double:
        yield double


@pytest.fixture
def other():
    with Greeter() as double:
        yield double


@pytest.fixture
def pauses(monkeypatch):
    """The waits between retries, which are recorded instead of slept."""
    waited = []
    monkeypatch.setattr("urllib3.util.retry.Retry._sleep_backoff", lambda retry: None)
    monkeypatch.setattr("urllib3.util.retry.time.sleep", lambda s: waited.append(s) if s else None)
    return waited


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.path = str(tmp_path / "ca.pem")
    authority.cert_pem.write_to_path(authority.path)
    return authority


def secure_server(authority, name="127.0.0.1", wants_client_certificate=False):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    if wants_client_certificate:
        authority.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
    return Greeter(tls=context)


def test_an_unknown_authority_is_refused_until_it_is_named(authority):
    with secure_server(authority) as server:
        with pytest.raises(UnreachableError, match=r"TLS failed.*certificate"):
            signed_in(server).request("GET")
        assert server.requests == []
        assert signed_in(server, tls=Tls(authority.path)).request("GET").ok


def test_a_certificate_for_another_host_is_refused(authority):
    with secure_server(authority, "elsewhere.example") as server:
        with pytest.raises(UnreachableError, match="TLS failed"):
            signed_in(server, tls=Tls(authority.path)).request("GET")
        assert server.requests == []


def test_the_ca_bundle_of_the_environment_is_trusted(authority, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", authority.path)
    with secure_server(authority) as server:
        assert signed_in(server).request("GET").ok


def test_a_client_certificate_is_presented(authority, tmp_path):
    path = str(tmp_path / "client.pem")
    authority.issue_cert("client.example").private_key_and_cert_chain_pem.write_to_path(path)
    with secure_server(authority, wants_client_certificate=True) as server:
        with pytest.raises(UnreachableError):
            signed_in(server, tls=Tls(authority.path), retries=0).request("GET")
        assert signed_in(server, tls=Tls(authority.path, path)).request("GET").ok


def test_a_redirect_within_the_server_keeps_body_and_credentials(server):
    server.answer_first(redirect("/moved"))
    assert signed_in(server).request("POST", "/old", json=[1]).json() == {"hello": "/moved"}
    assert server.requests[1].json() == [1]
    assert server.requests[1].headers["Authorization"] == "Bearer s3cret"


def test_a_read_follows_a_redirect_elsewhere_without_credentials_or_cookies(server, other):
    server.answer_first(Reply(status=302, headers={"Location": other.url, "Set-Cookie": "id=1"}))
    assert signed_in(server).request("GET").ok
    assert not {"Authorization", "Cookie"} & set(other.requests[0].headers)


def test_a_write_is_never_redirected_elsewhere(server, other):
    server.answer_first(redirect(other.url))
    with pytest.raises(IngestError, match="which the recipe does not name"):
        signed_in(server).request("POST", json={})
    assert other.requests == []


def test_a_trusted_origin_gets_the_credentials(server, other):
    server.answer_first(redirect(other.url))
    signed_in(server, trusts=lambda url: url.startswith(other.url)).request("GET")
    assert other.requests[0].headers["Authorization"] == "Bearer s3cret"


def test_credentials_never_go_from_https_to_http(authority, other):
    with secure_server(authority) as server:
        server.answer_first(redirect(other.url))
        signed_in(server, tls=Tls(authority.path), trusts=lambda url: True).request("GET")
    assert "Authorization" not in other.requests[0].headers


def test_a_redirect_loop_ends(server):
    server.fault = lambda request: redirect("/again")
    with pytest.raises(UnreachableError, match="keeps redirecting"):
        signed_in(server).request("GET")


def test_netrc_does_not_replace_the_token(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login someone password else")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    signed_in(server).request("GET")
    assert server.requests[0].headers["Authorization"] == "Bearer s3cret"


def test_retry_after_is_honoured_within_a_limit(server, pauses):
    server.answer_first(*(Reply(status=429, headers={"Retry-After": s}) for s in (7, 86_400)))
    assert signed_in(server).request("POST", json={}).ok
    assert pauses == [7, 300]


def test_the_last_reply_is_returned_when_retries_run_out(server, pauses):
    server.fault = lambda request: Reply(status=503)
    assert signed_in(server, retries=2).request("GET").status_code == 503
    assert len(server.requests) == 3


def test_a_dropped_connection_is_retried(server):
    def drop_once(request):
        if len(server.requests) == 1:
            raise Disconnect

    server.fault = drop_once
    assert signed_in(server).request("POST", data=b"body").ok
    assert server.requests[1].body == b"body"


def test_a_reply_that_breaks_off_is_a_clear_error(server):
    server.answer_first(Reply(b"half", headers={"Content-Length": 99, "Connection": "close"}))
    with pytest.raises(UnreachableError, match=server.url):
        signed_in(server).request("GET")


def test_a_hanging_server_times_out(server):
    released = threading.Event()
    server.fault = lambda request: released.wait() and None
    with pytest.raises(UnreachableError, match=r"no answer in 0\.05 s"):
        signed_in(server, timeout_seconds=0.05, retries=0).request("GET")
    released.set()


def test_a_dead_server_is_named_without_the_password_in_its_url():
    with Greeter() as server:
        url = server.url.replace("//", "//user:s3cret@")
    with pytest.raises(UnreachableError, match=f"{server.url}/a: cannot connect") as caught:
        HttpClient(url, retries=0).request("GET", "/a?key=s3cret")
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("token", ["s3cret\nline", "s3cret…"])
def test_a_mangled_token_is_explained_and_not_shown(server, token):
    with pytest.raises(IngestError, match="a token or header holds") as caught:
        HttpClient(server.url, credentials=lambda: bearer(token)).request("GET")
    assert "s3cret" not in str(caught.value)


def test_a_login_in_the_url_is_sent(server):
    HttpClient(server.url.replace("//", "//user:s3cret@")).request("GET", "/a")
    assert server.requests[0].headers["Authorization"] == "Basic dXNlcjpzM2NyZXQ="


def test_the_proxy_of_the_environment_is_used(server, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("no_proxy", "elsewhere.example")
    client = HttpClient(server.url)
    assert all(client.request("GET", path).ok for path in ("/a", "/b"))
    assert (len(server.requests), len(other.requests)) == (0, 2)
