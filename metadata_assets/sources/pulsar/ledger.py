"""What the log says of the cluster, to compare the present with."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import msgspec
import pyarrow as pa
from xxhash import xxh3_64_hexdigest

from metadata_assets.model.aspects import DatasetProperties, SchemaMetadata, Status
from metadata_assets.model.batch import Proposal, is_among, to_batches
from metadata_assets.model.log_view import LogView
from metadata_assets.model.urns import entity_type
from metadata_assets.sources.pulsar.admin import CallError
from metadata_assets.sources.pulsar.cluster import Details
from metadata_assets.sources.pulsar.config import PulsarConfig
from metadata_assets.sources.pulsar.mapping import Mapper, dataset_urn, topic_of
from metadata_assets.sources.pulsar.topics import Topic

STATUS = Status.aspect_name
PROPERTIES = DatasetProperties.aspect_name
SCHEMA = SchemaMetadata.aspect_name


class Ledger:
    """Holds digests, so that no value is read unless it has changed."""

    def __init__(self, config: PulsarConfig, log: LogView, mapper: Mapper) -> None:
        self._config = config
        self._log = log
        self._mapper = mapper
        self._digests: dict[str, dict[str, int]] = {STATUS: {}, PROPERTIES: {}, SCHEMA: {}}
        for batch in log.current(
            where=lambda batch: is_among(batch["aspect"], list(self._digests)),
            columns=["urn", "aspect", "digest"],
        ):
            for urn, aspect, digest in _rows(batch):
                self._digests[aspect][urn] = digest

        present = next(to_batches([Status(removed=False).of("")]))["digest"][0].as_py()
        self.live = {urn for urn, digest in self._digests[STATUS].items() if digest == present}
        self.containers = [urn for urn in self.live if entity_type(urn) == "container"]
        # The live topics of each namespace, by URN.
        self.topics: dict[str, dict[str, Topic]] = defaultdict(dict)
        for urn in self.live:
            if (topic := topic_of(config, urn)) and config.allows_topic(topic):
                self.topics[topic.namespace][urn] = topic

    def changed(self, batch: pa.RecordBatch) -> Iterator[tuple[int, str]]:
        """The position and URN of each status, schema or set of properties that is news."""
        for position, (urn, aspect, digest) in enumerate(_rows(batch)):
            if aspect in self._digests and self._digests[aspect].get(urn) != digest:
                yield position, urn

    def unlisted(self, namespace: str, listed: Iterable[Topic]) -> tuple[list[str], set[Topic]]:
        """The URNs of the topics that are gone, and the topics that may only be dormant.

        A plain non-persistent topic is listed only while it is loaded. Its schema outlasts an
        unloading, so it lives for as long as that does.
        """
        present = {dataset_urn(self._config, topic) for topic in listed}
        known = self.topics.get(namespace, {})
        gone = {urn: topic for urn, topic in known.items() if urn not in present}
        in_memory = [(urn, PROPERTIES) for urn in gone if gone[urn].domain == "non-persistent"]
        dormant = set()
        for (urn, _), value in self._log.latest(in_memory).items():
            properties = msgspec.json.decode(value, type=DatasetProperties).custom_properties
            if "schema_version" in properties and properties["partitioned"] == "false":
                dormant.add(gone.pop(urn))
        return list(gone), dormant

    def proposals(self, topic: Topic, details: Details | CallError) -> list[Proposal]:
        """A topic's aspects. If its details could not be read, those in the log stand."""
        urn = dataset_urn(self._config, topic)
        aspects = list(self._mapper.listed(topic))
        if isinstance(details, Details):
            aspects += self._mapper.detailed(
                topic, details, had_schema=urn in self._digests[SCHEMA]
            )
        elif urn not in self._digests[PROPERTIES]:
            aspects += self._mapper.detailed(topic, Details(None), had_schema=False)
        return [aspect.of(urn) for aspect in aspects]


def fingerprint(urns: Collection[str]) -> str:
    return xxh3_64_hexdigest("\n".join(sorted(urns)).encode())


def _rows(batch: pa.RecordBatch) -> Iterator[tuple[str, str, int]]:
    return zip(*(batch[name].to_pylist() for name in ("urn", "aspect", "digest")), strict=True)
