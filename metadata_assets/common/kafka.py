"""How to reach a DataHub's Kafka and schema registry, for the source and the sink alike."""

import logging
import os
import pkgutil
import re
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator, Field

from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import BaseUrl
from metadata_assets.common.options import Options
from metadata_assets.common.schema_registry import RegistryConfig, SchemaRegistry

if TYPE_CHECKING:
    from confluent_kafka import KafkaError
    from confluent_kafka.admin import AdminClient

ATTEMPT_SECONDS = 3  # long enough to try every address of a name such as localhost

_NO_SUCH_TOPIC = ("UNKNOWN_TOPIC_OR_PART", "TOPIC_EXCEPTION", "_UNKNOWN_TOPIC")

Offsets = dict[int, int]  # by partition
T = TypeVar("T")

# librdkafka would write to the terminal. What matters reaches us through `error_cb`.
_UNHEARD = logging.Logger("librdkafka")
_UNHEARD.addHandler(logging.NullHandler())

_BROKER = re.compile(r"(\w+://)?([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?")


def _broker_list(bootstrap: str) -> str:
    brokers = [broker.strip() for broker in bootstrap.split(",")]
    if not all(map(_BROKER.fullmatch, brokers)):
        raise ValueError("must be host:port, or several of them separated by commas")
    return ",".join(brokers)


def _built_in_registry() -> str:
    base_path = os.environ.get("DATAHUB_GMS_BASE_PATH", "").rstrip("/")
    built_in = f"http://localhost:8080{base_path}/schema-registry/api"
    return os.environ.get("KAFKA_SCHEMAREGISTRY_URL") or built_in


class KafkaCluster(Options):
    bootstrap: Annotated[str, AfterValidator(_broker_list)] = Field(
        "localhost:9092", description="Brokers as host:port, separated by commas."
    )
    schema_registry_url: BaseUrl = Field(
        default_factory=_built_in_registry,
        validate_default=True,
        description="URL of the schema registry. By default KAFKA_SCHEMAREGISTRY_URL, else the "
        "one built into a DataHub on localhost:8080.",
    )
    schema_registry_config: RegistryConfig = Field(
        RegistryConfig(),
        description="Credentials and TLS for the registry, under Confluent's names.",
    )
    client_timeout_seconds: float = Field(
        60, gt=0, description="How long a broker or the registry may stay silent."
    )

    def registry(self, topic: str) -> SchemaRegistry:
        url, timeout = self.schema_registry_url, self.client_timeout_seconds
        return SchemaRegistry(self.schema_registry_config.connect(url, timeout), topic)


class KafkaConnection(KafkaCluster):
    consumer_config: dict[str, Any] = Field(
        {}, description="Settings for librdkafka's consumer, such as TLS and SASL."
    )


class TopicState(NamedTuple):
    name: str
    id: str  # changes when the topic is recreated; empty if the cluster does not say
    first: Offsets  # the oldest that retention has left
    end: Offsets  # stops short of any open transaction


class Topic:
    """Makes librdkafka clients for one topic, and explains their failures."""

    def __init__(
        self, name: str, cluster: KafkaCluster, settings: Mapping[str, Any], section: str
    ) -> None:
        """`settings` are the recipe's own, from the option named `section`."""
        self.name = name
        self.bootstrap = cluster.bootstrap
        self.timeout_seconds = cluster.client_timeout_seconds
        self._settings = {key: value for key, value in settings.items() if value is not None}
        self._section = section
        self._trouble = ""
        self._all_down = False

    def client(self, kind: type[T], defaults: Mapping[str, Any], required: Mapping[str, Any]) -> T:
        """The recipe's settings override `defaults`, but not `required`."""
        from confluent_kafka import KafkaException

        self._trouble, self._all_down = "", False
        settings = {
            "bootstrap.servers": self.bootstrap,
            "client.id": "metadata-assets",
            "reconnect.backoff.max.ms": 1000,
            **defaults,
            **self._settings,
            **required,
            "allow.auto.create.topics": False,
            "enable.metrics.push": False,
            "error_cb": self._remember,
            "logger": _UNHEARD,
        }
        try:
            if callback := settings.get("oauth_cb"):
                settings["oauth_cb"] = pkgutil.resolve_name(callback)
            return kind(settings)  # type: ignore[call-arg]
        except KafkaException as error:
            problem = error.args[0].str()
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            problem = str(error)
        raise IngestError(f"{self._section}: {problem.rstrip('.')}. Correct it in the recipe.")

    def state(self, *, patient: bool = False) -> TopicState:
        """Only a patient caller, in the middle of its work, waits for brokers that are down."""
        from confluent_kafka import KafkaException
        from confluent_kafka.admin import AdminClient

        admin = self.client(AdminClient, {}, {})
        deadline = time.monotonic() + self.timeout_seconds
        while True:
            try:
                return self._ask_state(admin)
            except KafkaException as exception:
                error = exception.args[0]
            admin.poll(0.1)
            # Any other error may be one of the many that a broker gives while it starts.
            is_denied = error.name().endswith("AUTHORIZATION_FAILED")
            is_absent = self._all_down or error.name() in _NO_SUCH_TOPIC
            if is_denied or (is_absent and not patient) or time.monotonic() > deadline:
                raise self.failure(error)

    def failure(self, error: "KafkaError | None" = None) -> IngestError:
        """Why the run stops. With no `error`, the brokers have been silent."""
        place = f"Kafka at {self.bootstrap}"
        name = error.name() if error else "_TIMED_OUT"
        if name in _NO_SUCH_TOPIC:
            return IngestError(f"{place} has no topic {self.name}. Check its name in the recipe.")
        if name.endswith("AUTHORIZATION_FAILED"):
            return IngestError(
                f"{place} denies access to {self.name} ({name}). "
                f"Check its ACLs, and the credentials in {self._section}."
            )
        if error and not name.endswith(("TIMED_OUT", "_TRANSPORT")):
            return IngestError(
                f"{place} failed on {self.name}: {error.str()}. Check it, then run again."
            )
        return IngestError(
            f"{place} is not serving {self.name} ({self._trouble or 'no answer in time'}). Check "
            f"that it is up, and the address, TLS and SASL settings in {self._section}."
        )

    def _ask_state(self, admin: "AdminClient") -> TopicState:
        from confluent_kafka import IsolationLevel, KafkaException, TopicCollection, TopicPartition
        from confluent_kafka.admin import OffsetSpec  # type: ignore[attr-defined]

        name, timeout = self.name, self.timeout_seconds
        cluster = admin.list_topics(name, timeout=min(ATTEMPT_SECONDS, timeout))
        if error := cluster.topics[name].error:
            raise KafkaException(error)

        def offsets(spec: OffsetSpec) -> Offsets:
            answers = admin.list_offsets(
                {TopicPartition(name, p): spec for p in cluster.topics[name].partitions},
                isolation_level=IsolationLevel.READ_COMMITTED,
                request_timeout=timeout,
            )
            return {asked.partition: answer.result().offset for asked, answer in answers.items()}

        topic_id = ""
        if cluster.controller_id in cluster.brokers:  # librdkafka would wait for one
            described = admin.describe_topics(TopicCollection([name]), request_timeout=timeout)
            uuid = described[name].result().topic_id
            topic_id = str(uuid) if uuid.get_least_significant_bits() else ""
        first = offsets(OffsetSpec.earliest())  # type: ignore[no-untyped-call]
        end = offsets(OffsetSpec.latest())  # type: ignore[no-untyped-call]
        return TopicState(name, topic_id, first, end)

    def _remember(self, error: "KafkaError") -> None:
        if error.name() == "_ALL_BROKERS_DOWN":
            self._all_down = True
        else:
            self._trouble = error.str()
