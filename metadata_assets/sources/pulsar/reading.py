"""One read of a cluster: all of it, or the part in which the sensor saw a change."""

from collections.abc import Collection, Iterator

import pyarrow as pa

from metadata_assets.model.batch import Proposal, to_batches
from metadata_assets.sources.base import Chunk, ReadContext, Reading, Unread, Unreadable
from metadata_assets.sources.pulsar.admin import CallError
from metadata_assets.sources.pulsar.cluster import Cluster
from metadata_assets.sources.pulsar.config import PulsarConfig
from metadata_assets.sources.pulsar.field_changes import FieldChanges
from metadata_assets.sources.pulsar.ledger import SCHEMA, Ledger, fingerprint
from metadata_assets.sources.pulsar.mapping import Mapper, dataset_urn, topic_of
from metadata_assets.sources.pulsar.scope import Scope
from metadata_assets.sources.pulsar.topics import Topic, tenant_of

# Keys of the memory.
FAILING = "failing"  # a packed scope of what the last read set aside
MISSING = "missing"  # by namespace or dormant topic, a fingerprint of the URNs found gone


class ClusterReading:
    def __init__(self, config: PulsarConfig, cluster: Cluster, context: ReadContext) -> None:
        self._config = config
        self._cluster = cluster
        self._context = context
        self._mapper = Mapper(config, context.report)
        self._ledger = Ledger(config, context.log, self._mapper)
        self._field_changes = FieldChanges(context.report)
        self._scope = _scope(context)
        self._failing = Scope()
        self._unreadable: list[Unreadable] = []
        self._unread: list[str] = []
        self._dormant: set[Topic] = set()
        self._missing: dict[str, str] = {}

    def run(self) -> Reading:
        for batch in to_batches(self._proposals()):
            self._note_field_changes(batch)
            yield Chunk(batch)
        yield from self._unreadable
        yield Unread(self._unread)
        self._context.memory.update({FAILING: self._failing.packed(), MISSING: self._missing})

    def _proposals(self) -> Iterator[Proposal]:
        tenants = self._cluster.tenants()
        namespaces = self._namespaces(tenants)
        for name in (*tenants, *namespaces):
            yield from self._mapper.container(name)
        for topic, details in self._cluster.each(self._cluster.details, self._topics(namespaces)):
            urn = dataset_urn(self._config, topic)
            if isinstance(details, CallError):
                self._unreadable.append(Unreadable(topic.name, str(details), urn, SCHEMA))
                self._failing.add_topic(topic)
            elif topic in self._dormant and details.schema is None:
                self._note_gone(topic.name, [urn])
                continue
            self._context.report.count("topics read")
            yield from self._ledger.proposals(topic, details)

    def _namespaces(self, tenants: list[str]) -> list[str]:
        found: list[str] = []
        failed = set()
        for tenant, namespaces in self._cluster.each(self._cluster.namespaces, tenants):
            if isinstance(namespaces, CallError):
                self._unreadable.append(Unreadable(f"tenant {tenant}", str(namespaces)))
                failed.add(tenant)
            else:
                found += namespaces
        for namespace in self._ledger.topics.keys() - found:
            if tenant_of(namespace) in failed:
                self._keep(namespace)
            else:
                self._note_gone(namespace, self._ledger.topics[namespace])
        if failed:  # a container's URN does not say whose it is
            self._unread += self._ledger.containers
        return found

    def _topics(self, namespaces: list[str]) -> Iterator[Topic]:
        scope = self._scope
        wanted = []
        for namespace in namespaces:
            if scope is None or namespace in scope.namespaces:
                wanted.append(namespace)
            else:
                self._keep(namespace)
        for namespace, listed in self._cluster.each(self._cluster.topics, wanted):
            if isinstance(listed, CallError):
                self._unreadable.append(Unreadable(f"namespace {namespace}", str(listed)))
                self._failing.add_namespace(namespace)
                self._keep(namespace)
                continue
            gone, dormant = self._ledger.unlisted(namespace, listed)
            self._note_gone(namespace, gone)
            self._dormant.update(dormant)
            for topic in (*listed, *sorted(dormant)):
                if scope is None or scope.covers(topic):
                    yield topic
                else:
                    self._unread.append(dataset_urn(self._config, topic))

    def _keep(self, namespace: str) -> None:
        self._unread += self._ledger.topics.get(namespace, {})

    def _note_gone(self, place: str, urns: Collection[str]) -> None:
        if urns:
            self._missing[place] = fingerprint(urns)

    def _note_field_changes(self, batch: pa.RecordBatch) -> None:
        positions = {
            urn: position
            for position, urn in self._ledger.changed(batch)
            if urn in self._ledger.live and batch["aspect"][position].as_py() == SCHEMA
        }
        for (urn, _), old in self._context.log.latest((urn, SCHEMA) for urn in positions).items():
            topic = topic_of(self._config, urn)
            new = batch["value"][positions[urn]].as_py()
            self._field_changes.record(topic.name if topic else urn, old, new)


def _scope(context: ReadContext) -> Scope | None:
    """What the sensor asked for, and what earlier runs left open, which this one would close."""
    failing = context.memory.get(FAILING)
    if context.hint is None or failing is None:
        return None
    missing = Scope()
    for place in context.memory[MISSING]:
        if topic := Topic.parse(place):
            missing.add_topic(topic)
        else:
            missing.add_listing(place)
    return Scope(context.hint) | Scope(failing) | missing
