"""Which writes go through Kafka, and what becomes of the others."""

from collections.abc import Collection, Sequence
from functools import cached_property

from metadata_assets.common.http import HttpClient
from metadata_assets.common.report import Report
from metadata_assets.model.batch import PATCH, UPSERT
from metadata_assets.sinks.base import Backlog, Refusal
from metadata_assets.sinks.datahub.kafka_writer import KafkaWriter
from metadata_assets.sinks.datahub.outage import OutageWatch
from metadata_assets.sinks.datahub.prerequisites import defined_in_log
from metadata_assets.sinks.datahub.rest_delivery import STRICT_URNS, RestDelivery
from metadata_assets.sinks.datahub.rest_reader import RestReader
from metadata_assets.sinks.datahub.rest_writer import RestWriter
from metadata_assets.sinks.datahub.screening import refusal
from metadata_assets.sinks.datahub.writes import CREATE, CREATE_ENTITY, Write

_TAKEN_FROM_KAFKA = frozenset({UPSERT, PATCH, CREATE, CREATE_ENTITY, "UPDATE"})
_ADD_FALLBACK = "Add rest_fallback to the sink, with the destination's server and token."


class KafkaDelivery:
    """The REST fallback is not contacted until something needs it."""

    def __init__(
        self, writer: KafkaWriter, fallback: HttpClient | None, backlog: Backlog, report: Report
    ) -> None:
        self._writer = writer
        self._fallback = fallback
        self._backlog = backlog
        self._report = report

    @cached_property
    def _rest(self) -> RestDelivery | None:
        if (client := self._fallback) is None:
            return None
        writer = RestWriter(client, client, OutageWatch(self._backlog.retry_rows))
        return RestDelivery(RestReader(client), writer, self._backlog, self._report)

    def defined_properties(self, properties: Collection[str]) -> set[str]:
        if self._rest:
            return self._rest.defined_properties(properties)
        for urn in sorted(set(properties) - defined_in_log(self._backlog.log, properties)):
            self._report.warn(
                "DataHub drops the values of a structured property that it does not know, and "
                f"Kafka cannot tell us whether it knows these. {_ADD_FALLBACK}",
                urn,
            )
        return set(properties)

    def send_ahead(self, writes: Sequence[Write]) -> list[Refusal]:
        """Prerequisites. Only REST can tell that they are stored before we go on."""
        if self._rest is None:
            return self.send(writes)
        return self._send_by_rest(writes, "")

    def send(self, writes: Sequence[Write]) -> list[Refusal]:
        carried = list(filter(_is_taken_from_kafka, writes))
        others = [write for write in writes if not _is_taken_from_kafka(write)]
        refusals, too_large = self._writer.send(carried)
        for write in carried:
            if write.has_doubtful_urn:
                self._report.warn(STRICT_URNS, write.urn)
        return [
            *refusals,
            *self._send_by_rest(too_large, "It is larger than the topic or the producer allows."),
            *self._send_by_rest(others, "DataHub does not take this change type from Kafka."),
        ]

    def _send_by_rest(self, writes: Sequence[Write], why: str) -> list[Refusal]:
        if not writes or self._rest is None:
            return [refusal(write, f"{why} {_ADD_FALLBACK}") for write in writes]
        self._report.count("sent through rest_fallback", len(writes))
        return [found for write in writes for found in self._rest.send([write], queued=False)]


def _is_taken_from_kafka(write: Write) -> bool:
    return write.change_type == UPSERT if write.is_event else write.change_type in _TAKEN_FROM_KAFKA
