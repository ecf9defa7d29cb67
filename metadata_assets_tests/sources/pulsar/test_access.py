"""Credentials: that they work, and where they go."""

import ssl

import pytest
import trustme

from metadata_assets_tests.running import sync
from metadata_assets_tests.servers.http_double import Reply
from metadata_assets_tests.servers.pulsar_double import IssuerDouble, PulsarDouble, refusal
from metadata_assets_tests.sources.pulsar.support import ORDER, aspects, recipe, urn

pytestmark = pytest.mark.usefixtures("no_back_off")

TOKEN = "eyJhbGciOi.the-token.signature"
SCHEMA = (urn("orders"), "schemaMetadata")


def by_another_name(url):
    return url.replace("127.0.0.1", "localhost")


@pytest.fixture
def owner(pulsar):
    """A second broker, which owns the topic. Both need the token."""
    with PulsarDouble() as owner:
        for broker in (pulsar, owner):
            broker.create("orders", ORDER, partitions=2)
            broker.accepts = lambda authorization: authorization == f"Bearer {TOKEN}"
        pulsar.owner = owner.url
        yield owner


@pytest.fixture
def issuer(pulsar):
    with IssuerDouble() as issuer:
        pulsar.create("orders", ORDER)
        pulsar.accepts = issuer.is_newest
        yield issuer


def oauth(issuer, **options):
    client_id, secret = issuer.CLIENT
    return {"issuer_url": issuer.url, "client_id": client_id, "client_secret": secret, **options}


def test_the_token_follows_a_redirect_on_the_named_host(tmp_path, pulsar, owner):
    assert SCHEMA in aspects(sync(recipe(tmp_path, pulsar, token=TOKEN)))


def test_the_token_follows_a_redirect_elsewhere_only_if_allowed(tmp_path, pulsar, owner):
    pulsar.owner = by_another_name(owner.url)

    for allowed in ([], ["localhost:1"], ["*.localhost"]):
        [failure] = sync(recipe(tmp_path, pulsar, token=TOKEN, allowed_hosts=allowed)).set_aside
        assert "redirects to localhost" in failure.reason
        assert "allowed_hosts" in failure.reason
    assert owner.requests == []

    synced = sync(recipe(tmp_path, pulsar, token=TOKEN, allowed_hosts="LOCAL*"))
    assert SCHEMA in aspects(synced)
    assert not synced.set_aside


def test_without_credentials_any_redirect_is_followed(tmp_path, pulsar, owner):
    pulsar.accepts = owner.accepts = lambda authorization: True
    pulsar.owner = by_another_name(owner.url)

    assert SCHEMA in aspects(sync(recipe(tmp_path, pulsar)))


def test_a_redirect_loop_costs_that_topic(tmp_path, pulsar, owner):
    owner.owner = pulsar.url

    [failure] = sync(recipe(tmp_path, pulsar, token=TOKEN)).set_aside

    assert "keeps redirecting" in failure.reason


def test_a_refused_token_is_reported_and_not_repeated(tmp_path, pulsar):
    pulsar.fault = lambda request: refusal(401, f"Expired: {request.headers['Authorization']}")

    problems = sync(recipe(tmp_path, pulsar, token=TOKEN)).problems

    assert "HTTP 401" in problems
    assert "Check the credentials" in problems
    assert TOKEN not in problems


@pytest.mark.parametrize("place", ["header", "form"])
def test_oauth_with_an_audience(tmp_path, pulsar, issuer, place):
    issuer.audience, issuer.secret_goes_in = "urn:pulsar:west", place

    synced = sync(recipe(tmp_path, pulsar, **oauth(issuer, audience="urn:pulsar:west")))

    assert SCHEMA in aspects(synced)
    assert issuer.issued == 1


def test_a_token_is_renewed_before_it_expires(tmp_path, pulsar, issuer):
    issuer.expires_in = 0

    synced = sync(recipe(tmp_path, pulsar, **oauth(issuer, max_concurrent_requests=1)))

    assert SCHEMA in aspects(synced)
    tokens = [request.headers["Authorization"] for request in pulsar.requests]
    assert len(set(tokens)) == len(tokens)


def test_a_token_that_expires_early_is_replaced(tmp_path, pulsar, issuer):
    def expire_midway(request):
        if request.path.endswith("/schema") and issuer.issued == 1:
            issuer.issued += 1

    pulsar.fault = expire_midway

    assert SCHEMA in aspects(sync(recipe(tmp_path, pulsar, **oauth(issuer))))


def test_missing_permissions_do_not_flood_the_issuer(tmp_path, pulsar, issuer):
    for number in range(20):
        pulsar.create(f"closed-{number}")
    pulsar.fault = lambda request: refusal(401, "No") if "/closed-" in request.path else None

    synced = sync(recipe(tmp_path, pulsar, **oauth(issuer, max_concurrent_requests=1)))

    assert (len(synced.set_aside), issuer.issued) == (20, 2)


def test_a_wrong_secret_stops_the_run(tmp_path, pulsar, issuer):
    synced = sync(recipe(tmp_path, pulsar, **oauth(issuer, client_secret="not-the-secret")))

    assert "Check client_id and client_secret" in synced.problems
    assert pulsar.requests == []


def test_the_secret_goes_to_another_host_only_if_allowed(tmp_path, pulsar, issuer):
    issuer.token_endpoint = by_another_name(issuer.token_endpoint)

    assert "allowed_hosts" in sync(recipe(tmp_path, pulsar, **oauth(issuer))).problems
    assert [request.method for request in issuer.requests] == ["GET"]

    named = {"oid_config": {"token_endpoint": issuer.token_endpoint}}
    for options in (named, {"allowed_hosts": ["localhost"]}):
        assert not sync(recipe(tmp_path, pulsar, **oauth(issuer, **options))).problems


@pytest.fixture
def secure(tmp_path):
    """A broker that demands a client certificate, and the options that satisfy it."""
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    client = authority.issue_cert("ingest.example")
    files = {
        "verify_ssl": authority.cert_pem,
        "client_certificate_path": client.cert_chain_pems[0],
        "client_key_path": client.private_key_pem,
    }
    for option, pem in files.items():
        pem.write_to_path(tmp_path / f"{option}.pem")
    with PulsarDouble(tls=context) as broker:
        broker.create("orders", ORDER)
        yield broker, {option: f"{option}.pem" for option in files}


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
def test_tls_with_a_client_certificate(tmp_path, secure):
    broker, options = secure

    def problems(**changes):
        return sync(recipe(tmp_path, broker, **options | changes)).problems

    assert "TLS failed" in problems(verify_ssl=True)
    assert problems(client_certificate_path=None, client_key_path=None)
    assert "missing.pem" in problems(client_key_path="missing.pem")
    assert broker.requests == []
    assert not problems(verify_ssl="false")
    assert SCHEMA in aspects(sync(recipe(tmp_path, broker, **options)))


def test_the_token_never_goes_from_https_to_http(tmp_path, secure, pulsar):
    broker, options = secure
    broker.owner = pulsar.url
    pulsar.fault = lambda request: Reply(status=401)

    [failure] = sync(recipe(tmp_path, broker, token=TOKEN, **options)).set_aside

    assert "from HTTPS to HTTP" in failure.reason
    assert [request.headers["Authorization"] for request in pulsar.requests] == [None]
