"""The `pulsar` source: topics and their latest schemas, from the admin API."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.common.http import public_url
from metadata_assets.common.report import Report
from metadata_assets.model.batch import is_among
from metadata_assets.model.urns import entity_type
from metadata_assets.sources.base import (
    Json,
    Poll,
    ReadContext,
    Reading,
    SnapshotStream,
    Source,
    Stream,
    Window,
)
from metadata_assets.sources.pulsar.admin import AdminApi, CallError
from metadata_assets.sources.pulsar.cluster import Cluster
from metadata_assets.sources.pulsar.config import PulsarConfig
from metadata_assets.sources.pulsar.mapping import topic_of
from metadata_assets.sources.pulsar.polling import MAX_CALL_SECONDS, Tick
from metadata_assets.sources.pulsar.reading import ClusterReading

_SHAPING_OPTIONS = {
    "domain",
    "env",
    "exclude_individual_partitions",
    "namespace_patterns",
    "platform_instance",
    "tenant_patterns",
    "tenants",
    "topic_patterns",
}


class TopicStream(SnapshotStream):
    name = "topics"
    description = "The aspects of Pulsar's topics, namespaces and tenants that changed on a day."

    def __init__(self, config: PulsarConfig) -> None:
        self._config = config

    def read(self, window: Window, context: ReadContext) -> Reading:
        with Cluster(self._config, AdminApi(self._config)) as cluster:
            yield from ClusterReading(self._config, cluster, context).run()

    def poll(self, windows: Sequence[Window], context: ReadContext, cursor: Json) -> Poll:
        if not context.memory:
            return Poll(True, "The cluster has not been read yet.")
        # No retries: they would spend the tick's time, and the next round asks again.
        api = AdminApi(self._config, timeout=min(self._config.timeout, MAX_CALL_SECONDS), retries=0)
        with Cluster(self._config, api) as cluster:
            return Tick(self._config, cluster, context).run(cursor)


class PulsarSource(Source[PulsarConfig]):
    config_type = PulsarConfig
    kind = "pulsar"

    def identity(self) -> str:
        return public_url(self.config.web_service_url)

    def streams(self) -> Sequence[Stream]:
        return [TopicStream(self.config)]

    def selection(self) -> str:
        return self.config.model_dump_json(include=_SHAPING_OPTIONS)

    def selects(self, batch: pa.RecordBatch) -> pa.BooleanArray | None:
        excluded = [urn for urn in pc.unique(batch["urn"]).to_pylist() if self._excludes(urn)]
        if not excluded:
            return None
        selected = pc.invert(is_among(batch["urn"], excluded))
        if self.config.stateful_ingestion.removes_stale:  # as in DataHub, they are soft-deleted
            return pc.or_(selected, is_among(batch["aspect"], ["status"]))
        return selected

    def _excludes(self, urn: str) -> bool:
        topic = topic_of(self.config, urn)
        return entity_type(urn) == "dataset" and not (topic and self.config.allows_topic(topic))

    def check(self, report: Report) -> None:
        """List everything, and read one topic of each namespace."""
        with Cluster(self.config, AdminApi(self.config, retries=1)) as cluster:
            tenants = cluster.tenants()
            namespaces: list[str] = []
            for _, found in cluster.each(cluster.namespaces, tenants):
                if isinstance(found, CallError):
                    report.fail("A tenant's namespaces cannot be listed", str(found))
                else:
                    namespaces += found
            samples, total = [], 0
            for _, topics in cluster.each(cluster.topics, namespaces):
                if isinstance(topics, CallError):
                    report.fail("A namespace's topics cannot be listed", str(topics))
                else:
                    samples += topics[:1]
                    total += len(topics)
            for _, details in cluster.each(cluster.details, samples):
                if isinstance(details, CallError):
                    report.fail("A topic's schema cannot be read", str(details))
        report.note("tenants", f"{len(tenants):,}")
        report.note("namespaces", f"{len(namespaces):,}")
        report.note("topics", f"{total:,}")
