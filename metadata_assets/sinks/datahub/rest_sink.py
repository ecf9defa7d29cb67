"""The `datahub-rest` sink."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from urllib.parse import quote, urlsplit

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import HttpClient, public_url
from metadata_assets.common.report import Report
from metadata_assets.model.log_view import LogView
from metadata_assets.model.urns import entity_type
from metadata_assets.sinks.base import Backlog, Difference, Receipt, Sink, UrnFilter
from metadata_assets.sinks.datahub.config import RestSinkConfig
from metadata_assets.sinks.datahub.dispatch import Dispatcher
from metadata_assets.sinks.datahub.extra_entities import extra_entities
from metadata_assets.sinks.datahub.outage import OutageWatch
from metadata_assets.sinks.datahub.prerequisites import is_ordinary, prerequisite_stages
from metadata_assets.sinks.datahub.read_back import ReadBack
from metadata_assets.sinks.datahub.rest_delivery import RestDelivery
from metadata_assets.sinks.datahub.rest_reader import RestReader, UnreadableError
from metadata_assets.sinks.datahub.rest_writer import RestWriter
from metadata_assets.sinks.datahub.screening import Screen

REQUESTS_IN_FLIGHT_PER_THREAD = 4

_PAGES = {"corpGroup": "group", "corpuser": "user", "dataFlow": "pipelines", "dataJob": "tasks"}


class RestSink(Sink[RestSinkConfig]):
    config_type = RestSinkConfig
    kind = "datahub"

    def address(self) -> str:
        return public_url(self.config.server)

    def check(self, report: Report) -> None:
        with closing(self._connect()) as client:
            reader = RestReader(client)
            try:
                report.note("DataHub", f"{reader.server_version()} at {self.address()}")
                RestWriter(client, client, OutageWatch()).probe()
                report.note("Writing", "an empty batch was accepted")
                reader.entities({"urn:li:corpuser:datahub": ["corpUserKey"]})
                report.note("Reading", "allowed")
            except UnreadableError as error:
                report.warn("Cannot read from DataHub, which `verify` needs", str(error))
            except IngestError as error:
                report.fail("Cannot write to DataHub", str(error))

    def publish(self, backlog: Backlog, report: Report) -> Iterator[Receipt]:
        config = self.config
        with ExitStack() as stack:
            client = stack.enter_context(closing(self._connect()))
            narrowing_client = stack.enter_context(closing(self._connect(retry_500=False)))
            watch = OutageWatch(backlog.retry_rows)
            writer = RestWriter(client, narrowing_client, watch)
            delivery = RestDelivery(RestReader(client), writer, backlog, report)
            pool = ThreadPoolExecutor(config.max_threads, "datahub-rest")
            # No request may outlive the run, or it could land after the next run's.
            stack.callback(pool.shutdown, cancel_futures=True)
            stack.callback(writer.stop)

            screen = Screen(backlog, delivery.defined_properties)
            dispatcher = Dispatcher(pool, screen, config.max_per_batch)
            for stage in prerequisite_stages(backlog):
                dispatcher.deliver_ahead(stage, partial(delivery.send, queued=False))
            enough = REQUESTS_IN_FLIGHT_PER_THREAD * config.max_threads * config.max_per_batch
            yield from dispatcher.deliver(
                backlog.batches(where=is_ordinary),
                partial(delivery.send, queued=config.mode != "SYNC"),
                min(backlog.rows_in_flight or enough, enough),
            )
            watch.conclude()
            yield dispatcher.receipt(backlog.end_row)

    def compare(self, expected: LogView, merges: bool, report: Report) -> Iterator[Difference]:
        with closing(self._connect()) as client:
            reader, threads = RestReader(client), self.config.max_threads
            reader.server_version()
            read_back = ReadBack(reader, expected, report, merges=merges, threads=threads)
            yield from read_back.differences()

    def extra_entities(
        self, source_types: Iterable[str], unknown_among: UrnFilter, report: Report
    ) -> Iterator[Difference]:
        with closing(self._connect()) as client:
            yield from extra_entities(RestReader(client), source_types, unknown_among, report)

    def link(self, urn: str) -> str | None:
        server = self.address()
        parts = urlsplit(server)
        if parts.path.endswith("/gms"):
            site = server.removesuffix("/gms").removesuffix("/api")
        elif parts.hostname in ("localhost", "127.0.0.1") and parts.port == 8080:
            site = f"{parts.scheme}://{parts.hostname}:9002"  # as DataHub's quickstart has it
        else:
            return None
        kind = entity_type(urn)
        return f"{site}/{quote(_PAGES.get(kind, kind), safe='')}/{quote(urn, safe='')}"

    def _connect(self, *, retry_500: bool = True) -> HttpClient:
        statuses = [code for code in self.config.retry_status_codes if retry_500 or code != 500]
        config = self.config.model_copy(update={"retry_status_codes": statuses})
        return config.connect(config.max_threads + 1)
