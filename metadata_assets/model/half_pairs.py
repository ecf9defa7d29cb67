r"""JSON with half of a surrogate pair, such as "\ud83d" where Java cut a text through an emoji.

That is valid JSON, but msgspec refuses it even in a value that it only skips. So the escape is
hidden behind a noncharacter while the text is parsed, and shown again afterwards.
"""

import re
from mmap import mmap
from typing import TypeVar

MARK = "\ufdd0"

_ESCAPED_MARK, _PLAIN_MARK = rb"\uFdD0", MARK.encode()  # in a letter case that no encoder writes
_SURROGATE = re.compile(rb"\\u[dD]")
_ESCAPE = re.compile(rb"(?i)\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|u(d[89a-f][0-9a-f]{2}))")
_HIDDEN = re.compile(b"(?:%s|%s)(?=[dD][89a-fA-F])" % (re.escape(_ESCAPED_MARK), _PLAIN_MARK))

Text = TypeVar("Text", bytes, mmap)


def hide(text: Text) -> Text | bytes:
    if not (_SURROGATE.search(text) and any(escape[1] for escape in _ESCAPE.finditer(text))):
        return text
    return _ESCAPE.sub(lambda escape: _ESCAPED_MARK + escape[1] if escape[1] else escape[0], text)


def show(text: bytes) -> bytes:
    """Undoes `hide`, even if the text has been decoded and encoded again since."""
    return _HIDDEN.sub(rb"\\u", text) if _ESCAPED_MARK in text or _PLAIN_MARK in text else text
