"""Reading fixed offset ranges. No consumer group is joined, and no offset is committed."""

import time
from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from metadata_assets.common.errors import IngestError
from metadata_assets.common.kafka import Offsets, Topic

POLL_SECONDS = 0.2

_DEFAULTS = {
    "group.id": "metadata-assets",  # librdkafka wants one even to read assigned partitions
    "fetch.queue.backoff.ms": 10,  # it would idle for a second whenever its queue is full
    "fetch.wait.max.ms": 50,
    "queued.max.messages.kbytes": 16_384,
    "queued.min.messages": 20_000,
}
_REQUIRED = {
    "auto.offset.reset": "error",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "isolation.level": "read_committed",
}
# We need no group, and librdkafka recovers from the rest, which a restart causes.
_HARMLESS = {
    "FENCED_LEADER_EPOCH",
    "GROUP_AUTHORIZATION_FAILED",
    "LEADER_NOT_AVAILABLE",
    "NOT_LEADER_FOR_PARTITION",
    "OFFSET_NOT_AVAILABLE",
    "UNKNOWN_LEADER_EPOCH",
    "UNKNOWN_TOPIC_OR_PART",
    "_TIMED_OUT",
    "_TRANSPORT",
    "_UNKNOWN_PARTITION",
}


class OffsetsMovedError(IngestError):
    def __init__(self, topic: str) -> None:
        super().__init__(f"{topic} was recreated or cut short while it was read. Run again.")


def read_messages(topic: Topic, start: Offsets, end: Offsets) -> Iterator[tuple[int, int, Message]]:
    """Yield (partition, offset, message), in order within each partition."""
    pending = {partition: end[partition] for partition in end if start[partition] < end[partition]}
    if not pending:
        return
    with closing(topic.client(Consumer, _DEFAULTS, _REQUIRED)) as consumer:
        consumer.assign([TopicPartition(topic.name, p, start[p]) for p in pending])
        while pending:
            message = _next(consumer, topic)
            partition, offset = message.partition() or 0, message.offset() or 0
            if partition not in pending:
                continue
            # The last offsets may hold only transaction markers, or have been compacted away.
            # Then a later message or the end-of-partition event shows that we are past them.
            if offset < pending[partition] and not message.error():
                yield partition, offset, message
                offset += 1
            if offset >= pending[partition]:
                del pending[partition]
                consumer.incremental_unassign([TopicPartition(topic.name, partition)])


def _next(consumer: Consumer, topic: Topic) -> Message:
    """A message, or an end-of-partition event."""
    deadline = time.monotonic() + topic.timeout_seconds
    while time.monotonic() < deadline:
        if (message := consumer.poll(POLL_SECONDS)) is None:
            continue
        error = message.error()
        if error is None or error.code() == KafkaError._PARTITION_EOF:
            return message
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise OffsetsMovedError(topic.name)
        if error.name() not in _HARMLESS:
            raise topic.failure(error)
    raise topic.failure()
