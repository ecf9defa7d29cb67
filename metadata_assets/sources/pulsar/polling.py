"""One tick of the sensor. Pulsar has no change feed, so ticks take turns around the cluster."""

import time
from collections.abc import Collection, Iterator

from metadata_assets.model.batch import Proposal, to_batches
from metadata_assets.sources.base import Json, Poll, ReadContext
from metadata_assets.sources.pulsar.admin import CallError
from metadata_assets.sources.pulsar.cluster import Cluster
from metadata_assets.sources.pulsar.config import PulsarConfig
from metadata_assets.sources.pulsar.ledger import Ledger, fingerprint
from metadata_assets.sources.pulsar.mapping import Mapper, dataset_urn
from metadata_assets.sources.pulsar.reading import MISSING
from metadata_assets.sources.pulsar.scope import Scope
from metadata_assets.sources.pulsar.topics import Topic, tenant_of

# Dagster allows a tick 60 s. The last step can start just in time, and makes up to four calls.
TICK_SECONDS = 15
MAX_CALL_SECONDS = 8

AFTER = "after"  # in the cursor: the last tenant, namespace and topic that were checked
_PAST_THE_END = "\U0010ffff"

Position = list[str]


class Tick:
    def __init__(self, config: PulsarConfig, cluster: Cluster, context: ReadContext) -> None:
        self._deadline = time.monotonic() + TICK_SECONDS
        self._config = config
        self._cluster = cluster
        self._already_missing = context.memory.get(MISSING, {})
        self._mapper = Mapper(config, context.report)
        self._ledger = Ledger(config, context.log, self._mapper)
        self._as_logged = context.as_logged
        self._news = Scope()
        self._new: set[Topic] = set()
        self._changed = self._deleted = self._checked = 0
        self._failures: list[CallError] = []

    def run(self, cursor: Json) -> Poll:
        for position in self._steps(cursor.get(AFTER, ["", "", ""])):
            if self._calls_left <= 0 or time.monotonic() > self._deadline:
                cursor[AFTER] = position
                break
        else:
            cursor.pop(AFTER, None)
        summary = self._summary(finished=AFTER not in cursor)
        return Poll(bool(self._news.namespaces), summary, self._news.packed() or None)

    @property
    def _calls_left(self) -> int:
        return self._config.sensor_requests_per_tick - self._cluster.api.calls

    def _steps(self, after: Position) -> Iterator[Position]:
        """Do a few calls' work at a time, and say how far that got."""
        tenants = self._cluster.tenants()
        known: dict[str, set[str]] = {}
        for namespace in self._ledger.topics:
            known.setdefault(tenant_of(namespace), set()).add(namespace)
        for tenant in known.keys() - tenants:
            self._check_vanished(known[tenant])
        for tenant in tenants:
            if [tenant, _PAST_THE_END] > after[:2]:
                yield from self._tenant_steps(tenant, known.get(tenant, set()), after)
                yield [tenant, _PAST_THE_END, ""]

    def _tenant_steps(self, tenant: str, known: set[str], after: Position) -> Iterator[Position]:
        try:
            namespaces = self._cluster.namespaces(tenant)
        except CallError as error:
            self._failures.append(error)
            return
        self._check_vanished(known.difference(namespaces))
        for namespace in namespaces:
            if [tenant, namespace, _PAST_THE_END] > after:
                after_topic = after[2] if namespace == after[1] else ""
                for topic_name in self._namespace_steps(namespace, after_topic):
                    yield [tenant, namespace, topic_name]
                yield [tenant, namespace, _PAST_THE_END]

    def _namespace_steps(self, namespace: str, after_topic: str) -> Iterator[str]:
        if self._mapper.container_urn(namespace) not in self._ledger.live:
            self._news.add_listing(namespace)
        try:
            listed = self._cluster.topics(namespace)
        except CallError as error:
            self._failures.append(error)
            return
        gone, dormant = self._ledger.unlisted(namespace, listed)
        self._check_gone(namespace, gone)
        for topic in listed:
            if dataset_urn(self._config, topic) not in self._ledger.live:
                self._new.add(topic)
                self._news.add_topic(topic)
        waiting = sorted(
            (t for t in (*listed, *dormant) if t.name > after_topic and t not in self._new),
            key=lambda topic: topic.name,
            reverse=True,
        )
        while waiting:
            # A partitioned topic takes two calls.
            size = min(self._config.max_concurrent_requests, self._calls_left // 2, len(waiting))
            wave = [waiting.pop() for _ in range(max(size, 1))]
            self._check_details(wave, dormant)
            yield wave[-1].name

    def _check_details(self, topics: list[Topic], dormant: set[Topic]) -> None:
        for topic, details in self._cluster.each(self._cluster.details, topics):
            self._checked += 1
            if isinstance(details, CallError):
                self._failures.append(details)
            elif topic in dormant and details.schema is None:
                if self._is_newly_gone(topic.name, [dataset_urn(self._config, topic)]):
                    self._deleted += 1
                    self._news.add_topic(topic)
            elif self._differs_from_log(self._ledger.proposals(topic, details)):
                self._changed += 1
                self._news.add_topic(topic)

    def _differs_from_log(self, proposals: list[Proposal]) -> bool:
        expected = (p._replace(value=self._as_logged(p.urn, p.aspect, p.value)) for p in proposals)
        return any(any(self._ledger.changed(batch)) for batch in to_batches(expected))

    def _check_vanished(self, namespaces: Collection[str]) -> None:
        for namespace in namespaces:
            self._check_gone(namespace, self._ledger.topics[namespace])

    def _check_gone(self, namespace: str, urns: Collection[str]) -> None:
        if urns and self._is_newly_gone(namespace, urns):
            self._deleted += len(urns)
            self._news.add_listing(namespace)

    def _is_newly_gone(self, place: str, urns: Collection[str]) -> bool:
        """A run may have seen these go and kept them, as at the fail-safe threshold."""
        removes = self._config.stateful_ingestion.removes_stale
        return removes and fingerprint(urns) != self._already_missing.get(place)

    def _summary(self, *, finished: bool) -> str:
        counts = {"new": len(self._new), "changed": self._changed, "deleted": self._deleted}
        found = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        if found:
            sentences = [f"Topics: {found}."]
        elif self._news.namespaces:
            sentences = ["There is a new namespace."]
        else:
            sentences = [f"No change in {self._checked:,} topics."]
        if not finished:
            sentences.append("The next tick goes on from there.")
        if self._failures:
            sentences.append(f"Failed calls: {len(self._failures):,}. {self._failures[0]}")
        return " ".join(sentences)
