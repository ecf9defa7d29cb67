"""Cloud Storage's JSON API and Google's token endpoint, for the real client library."""

import base64
import hashlib
import re
import secrets
from itertools import count
from urllib.parse import parse_qs, unquote

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt

from metadata_assets_tests.servers.http_double import HttpDouble, Reply

PAGE_SIZE = 3
PROJECT = "shop-project"
TOKEN = "token-for-cloud-storage"


def new_private_key():
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    public = key.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    return private.decode(), public


def _error(status, message):
    return Reply({"error": {"code": status, "message": message}}, status)


class GcsDouble(HttpDouble):
    """Issues a token only for an assertion signed with `private_key`, and pages its listings."""

    def __init__(self):
        super().__init__()
        self.private_key, self._public_key = new_private_key()
        self.buckets = {}  # name: {key: (content, generation)}
        self.forbidden = set()
        self._generations = count(1)

    @property
    def key_file(self):
        return {
            "type": "service_account",
            "project_id": PROJECT,
            "private_key": self.private_key,
            "client_email": f"reader@{PROJECT}.example",
            "token_uri": f"{self.url}/token",
        }

    def new_bucket(self):
        name = f"bucket-{secrets.token_hex(4)}"
        self.buckets[name] = {}
        return name

    def put(self, bucket, key, content):
        self.buckets[bucket][key] = content, next(self._generations)

    def respond(self, request):
        if request.path == "/token":
            return self._token(parse_qs(request.body.decode())["assertion"][0])
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return _error(401, "Invalid Credentials")
        if request.path == "/storage/v1/b":
            if request.param("project") != PROJECT:
                return _error(400, "Unknown project id")
            return self._page(request, [{"name": name} for name in sorted(self.buckets)])
        match = re.fullmatch(r"(?:/download)?/storage/v1/b/([^/]+)/o(?:/([^/]+))?", request.path)
        if not match or match[1] not in self.buckets:
            return _error(404, "The specified bucket does not exist.")
        if match[1] in self.forbidden:
            return _error(403, "The caller does not have storage.objects.list access.")
        objects = self.buckets[match[1]]
        if match[2]:
            return self._download(request, *objects.get(unquote(match[2]), (b"", None)))
        items = [
            {"name": key, "generation": str(generation), "size": str(len(content))}
            for key, (content, generation) in sorted(objects.items())
            if key.startswith(request.param("prefix", ""))
        ]
        return self._page(request, items)

    def _token(self, assertion):
        try:
            jwt.decode(assertion, certs=self._public_key)
        except ValueError:
            return Reply({"error": "invalid_grant", "error_description": "Invalid JWT"}, 400)
        return Reply({"access_token": TOKEN, "expires_in": 3600, "token_type": "Bearer"})

    def _download(self, request, content, generation):
        if generation is None or request.param("generation", str(generation)) != str(generation):
            return _error(404, "No such object")
        digest = base64.b64encode(hashlib.md5(content).digest()).decode()
        return Reply(content, headers={"x-goog-hash": f"md5={digest}"})

    def _page(self, request, items):
        start = int(request.param("pageToken", 0))
        end = start + PAGE_SIZE
        more = {"nextPageToken": str(end)} if end < len(items) else {}
        return Reply({"items": items[start:end], **more})
