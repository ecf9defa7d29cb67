"""Part of a cluster, in a form small enough for a run's tag."""

import json
from dataclasses import dataclass, field

from metadata_assets.sources.base import Json
from metadata_assets.sources.pulsar.topics import Topic

MAX_CHARACTERS = 2_000  # PostgreSQL indexes Dagster's tags, and refuses a longer entry


@dataclass
class Scope:
    """The namespaces to list and, for each, the names of the topics to read. None reads all."""

    namespaces: dict[str, list[str] | None] = field(default_factory=dict)

    def add_listing(self, namespace: str) -> None:
        self.namespaces.setdefault(namespace, [])

    def add_namespace(self, namespace: str) -> None:
        self.namespaces[namespace] = None

    def add_topic(self, topic: Topic) -> None:
        names = self.namespaces.setdefault(topic.namespace, [])
        if names is not None:
            names.append(topic.local_name)

    def covers(self, topic: Topic) -> bool:
        names = self.namespaces.get(topic.namespace, [])
        return names is None or topic.local_name in names

    def __or__(self, other: "Scope") -> "Scope":
        joined = dict(self.namespaces)
        for namespace, theirs in other.namespaces.items():
            ours = joined.get(namespace, [])
            joined[namespace] = None if ours is None or theirs is None else ours + theirs
        return Scope(joined)

    def packed(self) -> Json | None:
        """This scope or, if that is too long, a wider one. None is the whole cluster."""
        for namespaces in (self.namespaces, dict.fromkeys(self.namespaces)):
            if len(json.dumps(namespaces)) <= MAX_CHARACTERS:
                return namespaces
        return None
