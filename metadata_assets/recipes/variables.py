"""`${VAR}` expansion and `__DATAHUB_TO_FILE_` keys, by DataHub's rules."""

import re
from functools import cache
from tempfile import NamedTemporaryFile
from typing import IO, Any

from expandvars import ExpandvarsException, UnboundVariable, expand

TO_FILE_PREFIX = "__DATAHUB_TO_FILE_"

_BRACED = re.compile(r"\$\{.+\}")


class VariableError(ValueError):
    def __init__(self, place: tuple[str, ...], problem: str) -> None:
        super().__init__(f"{'.'.join(place)}: {problem}")


def expand_variables(value: Any, place: tuple[str, ...] = ()) -> Any:
    if isinstance(value, dict):
        return dict(_expand_entry(key, item, place) for key, item in value.items())
    if isinstance(value, list):
        return [expand_variables(item, (*place, str(i))) for i, item in enumerate(value)]
    return _expand_text(value, place) if isinstance(value, str) else value


def _expand_entry(key: Any, value: Any, place: tuple[str, ...]) -> tuple[Any, Any]:
    value = expand_variables(value, (*place, str(key)))
    if isinstance(key, str) and key.startswith(TO_FILE_PREFIX):
        return key.removeprefix(TO_FILE_PREFIX), private_file(str(value)).name
    return key, value


def _expand_text(text: str, place: tuple[str, ...]) -> str:
    braced = _BRACED.search(text)
    if not (braced or text.startswith("$")):
        return text
    try:
        return str(expand(text, nounset=True))
    except ExpandvarsException as error:
        if not braced:
            return text
        if isinstance(error, UnboundVariable):
            name = str(error.args[0]).partition(":")[0]
            problem = f"the variable {name} is not set. Export it, or write ${{{name}:-default}}."
            raise VariableError(place, problem) from None
        raise VariableError(place, "a variable is malformed. Write ${NAME}.") from None


@cache  # the cache keeps the file open, and so in place, until the process ends
def private_file(content: str) -> IO[str]:
    file = NamedTemporaryFile("w", encoding="utf-8")  # noqa: SIM115
    file.write(content)
    file.flush()
    return file
