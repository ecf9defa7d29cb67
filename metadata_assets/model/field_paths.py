"""DataHub's version 2 field paths, which spell out the types along the way to a field."""

import re

_ANNOTATION = re.compile(r"\[(?:version|type|key)=[^\]]*\]+\.?")


def plain_path(field_path: str) -> str:
    """`[version=2.0].[type=struct].a.[type=int].b` is `a.b`. A top-level value has no name."""
    if not field_path.startswith("["):
        return field_path
    return _ANNOTATION.sub("", field_path).rstrip(".")
