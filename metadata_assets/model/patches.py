"""Reading the value of a PATCH proposal."""

from typing import Any

import msgspec


class Operation(msgspec.Struct):
    op: str
    path: str
    value: Any = None

    @property
    def steps(self) -> list[str]:
        steps = self.path.removeprefix("/").split("/")
        return [step.replace("~1", "/").replace("~0", "~") for step in steps]


class _KeyedPatch(msgspec.Struct):
    patch: list[Operation]


def decode_patch(text: str) -> list[Operation]:
    """Either of DataHub's forms: a bare list, or one that comes with its arrays' keys."""
    decoded = msgspec.json.decode(text, type=list[Operation] | _KeyedPatch)
    return decoded.patch if isinstance(decoded, _KeyedPatch) else list(decoded)
