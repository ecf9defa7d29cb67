"""The `datahub-rest` sink."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from urllib.parse import quote, urlsplit

import msgspec

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import HttpClient, public_url
from metadata_assets.common.report import Report
from metadata_assets.model.log_view import LogView
from metadata_assets.model.urns import entity_type
from metadata_assets.sinks.base import Backlog, Difference, Receipt, Refusal, Sink
from metadata_assets.sinks.datahub.config import RestSinkConfig
from metadata_assets.sinks.datahub.dispatch import Dispatcher
from metadata_assets.sinks.datahub.prerequisites import (
    DEFINITION,
    defined_in_log,
    is_ordinary,
    prerequisite_stages,
)
from metadata_assets.sinks.datahub.read_back import ReadBack
from metadata_assets.sinks.datahub.rest_reader import RestReader, UnreadableError
from metadata_assets.sinks.datahub.rest_writer import RestWriter
from metadata_assets.sinks.datahub.screening import Screen, refusal
from metadata_assets.sinks.datahub.writes import DELETE, Write

REQUESTS_IN_FLIGHT_PER_THREAD = 4

_PAGES = {"corpGroup": "group", "corpuser": "user", "dataFlow": "pipelines", "dataJob": "tasks"}
_STRICT_URNS = (
    "A DataHub with strict URN validation drops a URN with a raw parenthesis or comma in a name. "
    "Write them as %28, %29 and %2C."
)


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
                RestWriter(client, client).probe()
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
            reader = RestReader(client)
            reader.server_version()
            writer = RestWriter(client, narrowing_client, backlog.retry_rows)
            pool = ThreadPoolExecutor(config.max_threads, "datahub-rest")
            # No request may outlive the run, or it could land after the next run's.
            stack.callback(pool.shutdown, cancel_futures=True)
            stack.callback(writer.stop)

            screen = Screen(backlog, partial(_defined_properties, reader, backlog.log))
            dispatcher = Dispatcher(pool, screen, config.max_per_batch)
            send = partial(_send, writer, reader, report)
            for stage in prerequisite_stages(backlog):
                dispatcher.deliver_ahead(stage, partial(send, queued=False))
            enough = REQUESTS_IN_FLIGHT_PER_THREAD * config.max_threads * config.max_per_batch
            yield from dispatcher.deliver(
                backlog.batches(where=is_ordinary),
                partial(send, queued=config.mode != "SYNC"),
                min(backlog.rows_in_flight or enough, enough),
                backlog.end_row,
            )

    def compare(self, expected: LogView, merges: bool, report: Report) -> Iterator[Difference]:
        with closing(self._connect()) as client:
            reader, threads = RestReader(client), self.config.max_threads
            reader.server_version()
            read_back = ReadBack(reader, expected, report, merges=merges, threads=threads)
            yield from read_back.differences()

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


def _defined_properties(reader: RestReader, log: LogView, properties: Collection[str]) -> set[str]:
    urns = [urn for urn in properties if entity_type(urn) == "structuredProperty"]
    try:
        held = reader.entities(dict.fromkeys(urns, (DEFINITION, "status"))) if urns else {}
    except UnreadableError:
        return defined_in_log(log, urns)
    return {
        urn
        for urn, aspects in held.items()
        if DEFINITION in aspects
        and not msgspec.json.decode(aspects.get("status", b"{}")).get("removed")
    }


def _send(
    writer: RestWriter, reader: RestReader, report: Report, writes: Sequence[Write], *, queued: bool
) -> list[Refusal]:
    """Only reading back shows whether this server took a doubtful URN."""
    refusals = writer.send(writes, queued=queued)
    refused = {found.row for found in refusals}
    for write in writes:
        if write.has_doubtful_urn and write.row not in refused and write.change_type != DELETE:
            stored = None if queued or write.is_event else _is_stored(reader, write)
            if stored is None:
                report.warn(_STRICT_URNS, write.urn)
            elif not stored:
                refusals.append(refusal(write, f"It was not stored. {_STRICT_URNS}"))
    return refusals


def _is_stored(reader: RestReader, write: Write) -> bool | None:
    try:
        return write.aspect in reader.entities({write.urn: [write.aspect]}).get(write.urn, {})
    except UnreadableError:
        return None
