"""Finding a recipe's secrets, and keeping them out of text."""

import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, unquote

from pydantic import BaseModel, SecretStr

MASK = "***"

_SECRET_KEY = re.compile(
    r"passw|secret|token|credential|user\.info|jaas|bearer\.config|key\.pem|private_?key", re.I
)
_NOT_SECRET_KEY = re.compile(r"(url|uri|path|file|location|endpoint|provider|source)$", re.I)
_IN_URL = re.compile(
    r"://[^/\s:@]*:(?P<password>[^\s/]+)@"
    r"|[?&;][\w.-]*(?:password|token|secret|sig|signature|credential)=(?P<parameter>[^&\s]+)",
    re.I,
)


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

    def __call__(self, text: str) -> str:
        return self._pattern.sub(MASK, text) if self._pattern else text
