"""The tenants, namespaces and topics of a cluster that a recipe selects."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self, TypeVar

from metadata_assets.common.concurrency import in_order
from metadata_assets.sources.pulsar.admin import AdminApi, CallError, Schema
from metadata_assets.sources.pulsar.config import PulsarConfig
from metadata_assets.sources.pulsar.topics import DOMAINS, Topic

T = TypeVar("T")
R = TypeVar("R")

QUEUED_PER_THREAD = 8


class Details(NamedTuple):
    schema: Schema | None
    partitions: int | None = None


class Cluster:
    """Use it as a context manager. Every list is sorted."""

    def __init__(self, config: PulsarConfig, api: AdminApi) -> None:
        self.api = api
        self._config = config
        self._pool = ThreadPoolExecutor(config.max_concurrent_requests, "pulsar")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        self.api.close()

    def tenants(self) -> list[str]:
        names = self._config.tenants or self.api.tenants()
        return sorted(set(filter(self._config.allows_tenant, names)))

    def namespaces(self, tenant: str) -> list[str]:
        return sorted(filter(self._config.namespace_patterns.allows, self.api.namespaces(tenant)))

    def topics(self, namespace: str) -> list[Topic]:
        # Partitioned topics come last, so that one created meanwhile still claims its partitions.
        # A listing can hold the other domain's topics too, so only the names are trusted.
        listed = {
            name: partitioned
            for partitioned in (False, True)
            for domain in DOMAINS
            for name in self.api.topic_names(domain, namespace, partitioned=partitioned)
        }
        topics = []
        for name, partitioned in sorted(listed.items()):
            topic = Topic.parse(name, partitioned=partitioned)
            if topic is None:
                raise CallError(f"The broker lists '{name}', which is not a topic's name.")
            is_partition = not partitioned and listed.get(topic.name_without_partition)
            is_folded = is_partition and self._config.exclude_individual_partitions
            if not is_folded and self._config.allows_topic(topic):
                topics.append(topic)
        return topics

    def details(self, topic: Topic) -> Details:
        if topic.local_name in (".", ".."):
            raise CallError("No URL can name this topic. Leave it out with topic_patterns.")
        partitions = self.api.partitions(topic) if topic.partitioned else None
        return Details(self.api.latest_schema(topic), partitions)

    def each(self, call: Callable[[T], R], items: Iterable[T]) -> Iterator[tuple[T, R | CallError]]:
        """Call concurrently, a bounded way ahead, and yield in order."""

        def attempt(item: T) -> tuple[T, R | CallError]:
            try:
                return item, call(item)
            except CallError as error:
                return item, error

        ahead = self._config.max_concurrent_requests * QUEUED_PER_THREAD
        return in_order(self._pool, attempt, items, ahead)
