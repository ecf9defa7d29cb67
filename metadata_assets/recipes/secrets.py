"""Finding a recipe's secrets, and keeping them out of text."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from urllib.parse import quote, unquote

from pydantic import BaseModel, SecretStr

MASK = "***"
TELLTALE_LENGTH = 12  # this much of a token's start is masked even if the rest is cut off

_SECRET_KEY = re.compile(
    r"passw|secret|token|credential|user\.info|jaas|bearer\.config|key\.pem|private_?key", re.I
)
_NOT_SECRET_KEY = re.compile(r"(url|uri|path|file|location|endpoint|provider|source)$", re.I)
_IN_URL = re.compile(
    r"://[^/\s:@]*:(?P<password>[^\s/]+)@"
    r"|[?&;][\w.-]*(?:password|token|secret|sig|signature|credential)=(?P<parameter>[^&\s]+)",
    re.I,
)
_TOKEN = re.compile(r"[\w.~+/=-]{20,}")
# Covers what no recipe holds: tokens that an issuer gave us, and passwords in base 64.
_AUTHORIZATION = re.compile(rf"(?:(?<=Bearer )|(?<=Basic )){_TOKEN.pattern}")


def find_secrets(value: object, key: str = "") -> Iterator[str]:
    """Fields typed as secret, credentials inside URLs, and free-form options named like one."""
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
        yield from find_secrets(value.get_secret_value())
    elif isinstance(value, BaseModel):
        for _, item in value:
            yield from find_secrets(item)
    elif isinstance(value, Mapping):
        for name, item in value.items():
            yield from find_secrets(item, str(name))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from find_secrets(item, key)
    elif isinstance(value, str):
        if _SECRET_KEY.search(key) and not _NOT_SECRET_KEY.search(key):
            yield value
        yield from (match["password"] or match["parameter"] for match in _IN_URL.finditer(value))


def _looks_like_a_word(secret: str) -> bool:
    return len(secret) < 4 or (len(secret) <= 8 and secret.isalpha() and secret.islower())


def _agreement(text: str, token: str) -> int:
    """How many characters they have in common at the start."""
    return len(list(takewhile(bool, map(str.__eq__, text, token))))


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        spellings = {
            spelling
            for secret in map(str.strip, secrets)
            for spelling in (secret, quote(secret, safe=""), unquote(secret), repr(secret)[1:-1])
            if spelling
        }
        # Masking the stock password "datahub" everywhere would garble messages and reveal it.
        patterns = [
            rf"(?<=:){re.escape(text)}(?=@)|(?<==){re.escape(text)}\b"
            if _looks_like_a_word(text)
            else re.escape(text)
            for text in sorted(spellings, key=len, reverse=True)
        ]
        self._pattern = re.compile("|".join(patterns)) if patterns else None
        self._tokens = [t for text in spellings if "://" not in text for t in _TOKEN.findall(text)]

    def __call__(self, text: str) -> str:
        text = self._pattern.sub(MASK, text) if self._pattern else text
        return _AUTHORIZATION.sub(MASK, self._mask_beginnings(text))

    def _mask_beginnings(self, text: str) -> str:
        """A server's reply is shortened before it is quoted, perhaps in the middle of a token."""
        for start in {token[:TELLTALE_LENGTH] for token in self._tokens}:
            while (at := text.find(start)) >= 0:
                length = max(_agreement(text[at:], token) for token in self._tokens)
                text = text[:at] + MASK + text[at + length :]
        return text
