"""What the sink remembers about a destination between runs."""

from collections.abc import Iterable, Mapping

import msgspec
from xxhash import xxh3_64_hexdigest

from metadata_assets.sinks.base import Recall


class Notebook:
    """Lists of strings, by topic and URN. Changes wait here for the next receipt."""

    def __init__(self, recall: Recall) -> None:
        self._recall = recall
        self._unsaved: dict[str, str | None] = {}

    def read(self, topic: str, urns: Iterable[str]) -> dict[str, list[str]]:
        keys = {f"{topic} {urn}": urn for urn in urns}
        saved = self._recall(key for key in keys if key not in self._unsaved)
        texts = {urn: self._unsaved.get(key, saved.get(key)) for key, urn in keys.items()}
        return {urn: msgspec.json.decode(text) if text else [] for urn, text in texts.items()}

    def write(self, topic: str, urn: str, items: Iterable[str]) -> None:
        listed = list(items)
        self._unsaved[f"{topic} {urn}"] = msgspec.json.encode(listed).decode() if listed else None

    def extend(self, topic: str, additions: Mapping[str, Iterable[str]]) -> None:
        for urn, known in self.read(topic, additions).items():
            if len(items := dict.fromkeys([*known, *additions[urn]])) > len(known):
                self.write(topic, urn, items)

    def hand_over(self) -> dict[str, str | None]:
        unsaved, self._unsaved = self._unsaved, {}
        return unsaved


class Claims:
    """The values on one entity that are ours to change, kept as digests.

    Planning asks which were ours, and claims afresh those that still are.
    """

    def __init__(self, before: Iterable[str] = ()) -> None:
        self.before = frozenset(before)
        self.now: set[str] = set()

    def had(self, *value: object) -> bool:
        return _digest(value) in self.before

    def hold(self, *value: object) -> None:
        self.now.add(_digest(value))

    def keep(self, *value: object) -> bool:
        """Hold it if it was ours, and say whether it was."""
        if ours := self.had(*value):
            self.hold(*value)
        return ours

    def keep_all(self) -> None:
        self.now |= self.before


def _digest(value: object) -> str:
    return xxh3_64_hexdigest(msgspec.json.encode(value, order="sorted"))
