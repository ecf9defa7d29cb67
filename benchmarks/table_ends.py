"""The sources and destinations of the table. Each is a context manager that fills or opens one."""

from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property

from benchmarks import catalog, datahub_kafka, datahub_sql, dbt, lakeflow, pulsar
from benchmarks.harness import RecordingDataHub
from metadata_assets_tests.servers.kafka import Broker, unique
from metadata_assets_tests.servers.kafka_schemas import real_schema
from metadata_assets_tests.servers.openmetadata_double import OpenMetadataDouble
from metadata_assets_tests.servers.postgres import PostgresServer
from metadata_assets_tests.servers.pulsar_double import PulsarDouble
from metadata_assets_tests.servers.schema_registry_double import SchemaRegistryDouble

PROPOSAL_SCHEMA_ID = 16
TABLES_PER_BUNDLE = 2_000


class Servers(ExitStack):
    """Each starts when a row first needs it."""

    def __init__(self, folder):
        super().__init__()
        self._folder = folder

    @cached_property
    def postgres(self):
        return self.enter_context(PostgresServer())

    @cached_property
    def broker(self):
        return self.enter_context(Broker(self._folder / "kafka"))

    @cached_property
    def registry(self):
        return self.enter_context(SchemaRegistryDouble())

    def kafka_connection(self):
        return {"bootstrap": self.broker.bootstrap, "schema_registry_url": self.registry.api_url}


@contextmanager
def _table(servers, _folder, size):
    with datahub_sql.filled(servers.postgres, datahub_sql.build_rows(size)) as (table, _):
        yield "datahub", table.config()


@contextmanager
def _change_log(servers, _folder, size):
    topic = datahub_kafka.fill_topic(servers.broker, servers.registry, size)
    yield "datahub", {"kafka_connection": servers.kafka_connection(), "kafka_topic_name": topic}


@contextmanager
def _project(_servers, folder, size):
    yield "dbt", dbt.build_project(folder, size)


@contextmanager
def _cluster(_servers, _folder, size):
    with PulsarDouble() as double:
        pulsar.build_cluster(double, size)
        double.latency_seconds = pulsar.CALL_SECONDS
        yield "pulsar", {"web_service_url": double.url}


@contextmanager
def _bundle(_servers, folder, size):
    lakeflow.build_bundle(folder / "bundle", size // TABLES_PER_BUNDLE)
    yield "lakeflow", {"path": str(folder / "bundle"), **lakeflow.OPTIONS}


@contextmanager
def _export(_servers, folder, size):
    catalog.write_aspects(folder / "aspects.json", catalog.build_aspects(size))
    yield "file", {"path": str(folder / "aspects.json")}


@dataclass(frozen=True)
class Source:
    filled: Callable  # yields the source's type and config
    unit: str
    small: int
    large: int


SOURCES = {
    "datahub-sql": Source(_table, "aspects", 100_000, 1_000_000),
    "datahub-kafka": Source(_change_log, "events", 50_000, 500_000),
    "dbt": Source(_project, "models", 100, 1_000),
    "pulsar": Source(_cluster, "topics", 2_000, 20_000),
    "lakeflow": Source(_bundle, "tables", TABLES_PER_BUNDLE, 10 * TABLES_PER_BUNDLE),
    "file": Source(_export, "aspects", 10_000, 100_000),
}


@dataclass(frozen=True)
class Destination:
    sink: tuple  # its type and config
    received: Callable  # the size in bytes of each request, message or file so far


def _body_sizes(double):
    return lambda: [len(request.body) for request in double.requests]


@contextmanager
def _rest(_servers, _folder):
    with RecordingDataHub() as double:
        yield Destination(("datahub-rest", {"server": double.url}), _body_sizes(double))


@contextmanager
def _kafka(servers, _folder):
    broker = servers.broker
    topic = broker.create_topic(unique("MetadataChangeProposal"))
    servers.registry.register(topic, PROPOSAL_SCHEMA_ID, real_schema("MetadataChangeProposal"))
    routes = {"MetadataChangeProposal": topic}
    sink = "datahub-kafka", {"connection": servers.kafka_connection(), "topic_routes": routes}
    yield Destination(sink, lambda: list(map(len, broker.messages(topic))))
    broker.admin.delete_topics([topic])[topic].result()


@contextmanager
def _openmetadata(_servers, _folder):
    with OpenMetadataDouble() as double:
        yield Destination(double.sink(), _body_sizes(double))


@contextmanager
def _file(_servers, folder):
    path, versions = folder / "output.json", {}

    def received():
        if path.exists():
            versions[path.stat().st_mtime_ns] = path.stat().st_size
        return list(versions.values())

    yield Destination(("file", {"filename": str(path)}), received)


SINKS = {
    "datahub-rest": _rest,
    "datahub-kafka": _kafka,
    "openmetadata": _openmetadata,
    "file": _file,
}
