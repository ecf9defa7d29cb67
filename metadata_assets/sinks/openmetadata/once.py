"""A cache whose threads wait for each other, so that nothing is fetched or created twice."""

from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")


class Once:
    def __init__(self) -> None:
        self._locks: dict[Hashable, Lock] = {}
        self._results: dict[Hashable, Any] = {}

    def __call__(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._locks.setdefault(key, Lock()):
            if key not in self._results:
                self._results[key] = compute()
            result: T = self._results[key]
            return result
