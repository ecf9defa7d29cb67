"""The `datahub-kafka` sink."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from metadata_assets.common.errors import IngestError
from metadata_assets.common.kafka import Topic
from metadata_assets.common.report import Report
from metadata_assets.common.schema_registry import Schema
from metadata_assets.model.batch import BATCH_ROWS
from metadata_assets.model.log_view import LogView
from metadata_assets.sinks.base import Backlog, Difference, Receipt, Sink, UrnFilter
from metadata_assets.sinks.datahub.dispatch import Dispatcher
from metadata_assets.sinks.datahub.kafka_config import KafkaSinkConfig
from metadata_assets.sinks.datahub.prerequisites import is_ordinary, prerequisite_stages
from metadata_assets.sinks.datahub.rest_sink import RestSink
from metadata_assets.sinks.datahub.screening import Screen

ROWS_IN_FLIGHT = 2 * BATCH_ROWS


class KafkaSink(Sink[KafkaSinkConfig]):
    config_type = KafkaSinkConfig
    kind = "kafka"

    def __init__(self, config: KafkaSinkConfig) -> None:
        super().__init__(config)
        connection = config.connection
        self._topic = Topic(
            config.topic_routes.proposals, connection, connection.producer_config, "producer_config"
        )
        self._rest = RestSink(config.rest_fallback) if config.rest_fallback else None

    def address(self) -> str:
        brokers = ",".join(sorted(self._topic.bootstrap.split(",")))
        return f"{brokers}/{self._topic.name}"

    def check(self, report: Report) -> None:
        try:
            partitions = len(self._topic.state().end)
            report.note("Kafka", f"{self.address()} has {partitions} partitions")
        except IngestError as error:
            report.fail(str(error))
        try:
            report.note("Schema registry", f"serves proposal schema {self._schema().id}")
        except IngestError as error:
            report.fail(str(error))
        if self._rest:
            self._rest.check(report)

    def publish(self, backlog: Backlog, report: Report) -> Iterator[Receipt]:
        from metadata_assets.sinks.datahub.kafka_delivery import KafkaDelivery
        from metadata_assets.sinks.datahub.kafka_writer import KafkaWriter

        is_one_queue = len(self._topic.state().end) == 1
        writer = KafkaWriter(self._topic, self._schema())
        with ExitStack() as stack:
            fallback = self.config.rest_fallback
            client = stack.enter_context(closing(fallback.connect())) if fallback else None
            delivery = KafkaDelivery(writer, client, backlog, report)
            pool = ThreadPoolExecutor(1, "datahub-kafka")
            stack.callback(pool.shutdown, cancel_futures=True)
            stack.callback(writer.stop)

            dispatcher = Dispatcher(pool, Screen(backlog, delivery.defined_properties), BATCH_ROWS)
            for stage in prerequisite_stages(backlog):
                if not (fallback or is_one_queue):
                    report.warn(
                        "The topic has several partitions, so DataHub may meet a value before "
                        "its definition, and drop it. Add rest_fallback to the sink",
                        stage["urn"][0].as_py(),
                    )
                dispatcher.deliver_ahead(stage, delivery.send_ahead)
            yield from dispatcher.deliver(
                backlog.batches(where=is_ordinary),
                delivery.send,
                min(backlog.rows_in_flight or ROWS_IN_FLIGHT, ROWS_IN_FLIGHT),
            )
            yield dispatcher.receipt(backlog.end_row)

    def compare(self, expected: LogView, merges: bool, report: Report) -> Iterator[Difference]:
        return self._reader().compare(expected, merges, report)

    def extra_entities(
        self, source_types: Iterable[str], unknown_among: UrnFilter, report: Report
    ) -> Iterator[Difference]:
        return self._reader().extra_entities(source_types, unknown_among, report)

    def link(self, urn: str) -> str | None:
        return self._rest.link(urn) if self._rest else None

    def _reader(self) -> RestSink:
        if self._rest is None:
            raise IngestError(
                "Kafka cannot say what DataHub has stored. Add rest_fallback to the sink, with "
                "the destination's server and token, and verify reads it back through that."
            )
        return self._rest

    def _schema(self) -> Schema:
        from metadata_assets.sinks.datahub.kafka_writer import proposal_schema

        name = self._topic.name
        return proposal_schema(self.config.connection.registry(name), name)
