from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs

import pytest

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import HttpClient
from metadata_assets.common.oauth import ClientCredentials
from metadata_assets_tests.servers.http_double import HttpDouble, Reply


class Issuer(HttpDouble):
    lifetime_seconds = 3600

    def respond(self, request):
        form = parse_qs(request.body.decode())
        if form != {"grant_type": ["client_credentials"], "client_secret": ["a&b=c"]}:
            return Reply({"error": "invalid_client", "echo": request.body.decode()}, 401)
        return Reply(
            {"access_token": f"t{len(self.requests)}", "expires_in": self.lifetime_seconds}
        )

    def credentials(self, secret="a&b=c"):
        return ClientCredentials(HttpClient(self.url), {"client_secret": secret})


@pytest.fixture
def issuer():
    with Issuer() as double:
        yield double


def test_threads_share_one_token(issuer):
    credentials = issuer.credentials()
    with ThreadPoolExecutor(8) as pool:
        headers = list(pool.map(lambda _: credentials(), range(20)))
    assert headers == [{"Authorization": "Bearer t1"}] * 20


@pytest.mark.parametrize("lifetime", [0, "0"])
def test_an_expired_token_is_renewed(issuer, lifetime):
    issuer.lifetime_seconds = lifetime
    credentials = issuer.credentials()
    assert [credentials()["Authorization"] for _ in range(2)] == ["Bearer t1", "Bearer t2"]


def test_a_wrong_secret_is_explained_and_not_shown(issuer):
    with pytest.raises(IngestError, match=r"HTTP 401.*client_secret") as caught:
        issuer.credentials("hunter2")()
    assert "hunter2" not in str(caught.value)


def test_the_secret_does_not_follow_a_redirect(issuer):
    with Issuer() as elsewhere:
        issuer.fault = lambda request: Reply(status=307, headers={"Location": elsewhere.url})
        with pytest.raises(IngestError, match="redirects to"):
            issuer.credentials()()
        assert elsewhere.requests == []
