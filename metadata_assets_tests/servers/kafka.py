"""A real Kafka broker, and librdkafka's mock cluster for a machine that has none."""

import logging
import uuid
from contextlib import ExitStack, closing, suppress

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from metadata_assets_tests.servers.support import free_port, program, running, tool, wait_until

QUIET = {"logger": logging.getLogger("kafka"), "reconnect.backoff.max.ms": 200}
SASL_USER, SASL_PASSWORD = "reader", "Br0ker-Secret"

_PROPERTIES = """
process.roles=broker,controller
node.id=1
log.dirs={data}
listeners=PLAINTEXT://127.0.0.1:{port},SASL_PLAINTEXT://127.0.0.1:{sasl_port},\
CONTROLLER://127.0.0.1:{controller_port}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,\
CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:{controller_port}
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_plaintext.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_{user}="{password}";
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
log.cleaner.backoff.ms=100
log.cleaner.dedupe.buffer.size=2000000
broker.heartbeat.interval.ms=200
"""


class Cluster:
    """What tests do with either kind of cluster."""

    bootstrap: str

    def producer(self, **settings):
        return Producer({"bootstrap.servers": self.bootstrap, **QUIET, **settings})

    def send(self, topic, values, partition=0, key=b"key"):
        producer = self.producer(**{"compression.type": "snappy", "max.in.flight": 1})
        for value in values:
            producer.produce(topic, value, key, partition)
        assert producer.flush(120) == 0

    def topics(self):
        return self.producer().list_topics(timeout=120).topics

    def messages(self, topic):
        settings = {"bootstrap.servers": self.bootstrap, "group.id": "tests", **QUIET}
        settings |= {"enable.partition.eof": True, "enable.auto.commit": False}
        unfinished, messages = set(self.topics()[topic].partitions), []
        with closing(Consumer(settings | {"fetch.wait.max.ms": 10})) as consumer:
            consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in unfinished])
            while unfinished:
                message = consumer.poll(120)
                if message.error():
                    unfinished.discard(message.partition())
                else:
                    messages.append(message)
        return messages


class MockCluster(Cluster):
    def __init__(self):
        self._host = Producer({"test.mock.num.brokers": 1, **QUIET})
        (broker,) = self._host.list_topics(timeout=120).brokers.values()
        self.bootstrap = f"{broker.host}:{broker.port}"

    def create_topic(self, name):
        """It gets four partitions."""
        self._host.list_topics(name, timeout=120)
        return name


class Broker(Cluster):
    """One KRaft node. Use it as a context manager."""

    def __init__(self, folder):
        self._folder = folder
        self._port, sasl_port = free_port(), free_port()
        self._process = ExitStack()
        self.bootstrap, self.sasl_bootstrap = f"127.0.0.1:{self._port}", f"127.0.0.1:{sasl_port}"
        data = folder / "data"
        data.mkdir(parents=True)
        # What `kafka-storage format` would write, without a second JVM.
        (data / "meta.properties").write_text(
            "version=1\nnode.id=1\ncluster.id=bWV0YWRhdGEtYXNzZXRzIQ\n"
        )
        (folder / "server.properties").write_text(
            _PROPERTIES.format(
                data=data,
                port=self._port,
                sasl_port=sasl_port,
                controller_port=free_port(),
                user=SASL_USER,
                password=SASL_PASSWORD,
            )
        )

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        light = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        java = [program("java"), *light, quiet, "-cp", tool("kafka") / "*"]
        command = [*java, "kafka.Kafka", self._folder / "server.properties"]
        self._process.enter_context(running(command, self._folder / "broker.log", self._port))
        self.admin = AdminClient({"bootstrap.servers": self.bootstrap, **QUIET})
        self.admin.list_topics(timeout=120)

    def stop(self):
        self._process.close()

    def create_topic(self, name, partitions=4, **config):
        self.admin.create_topics([NewTopic(name, partitions, 1, config=config)])[name].result()
        self._wait_for_leaders(name, partitions)
        return name

    def add_partitions(self, topic, total):
        self.admin.create_partitions([NewPartitions(topic, total)])[topic].result()
        self._wait_for_leaders(topic, total)

    def recreate_topic(self, name):
        self.admin.delete_topics([name])[name].result()
        wait_until(lambda: name not in self.topics(), "the topic to go")
        self.create_topic(name)

    def expire(self, topic, before, partition=0):
        """Do what retention does."""
        (done,) = self.admin.delete_records([TopicPartition(topic, partition, before)]).values()
        done.result()

    def _wait_for_leaders(self, topic, partitions):
        def serves():
            asked = {TopicPartition(topic, p): OffsetSpec.latest() for p in range(partitions)}
            with suppress(KafkaException):
                if len(self.admin.list_topics(timeout=120).topics[topic].partitions) == partitions:
                    return [answer.result() for answer in self.admin.list_offsets(asked).values()]
            return False

        wait_until(lambda: topic in self.topics() and serves(), "partition leaders")


def unique(name):
    return f"{name}_{uuid.uuid4().hex[:8]}"
