"""Read partitions from a given offset to a given end, or as a member of a group."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition

from streamal.service.clients import BrokerError, make_consumer
from streamal.service.topics import Topic
from streamal.settings import Settings


def make_reader(settings: Settings, *, lean: bool = True) -> KafkaConsumer:
    """A consumer outside any group, which raises rather than skip records that have gone."""
    return make_consumer(
        settings,
        lean=lean,
        auto_offset_reset="none",
        fetch_max_wait_ms=100,
        max_partition_fetch_bytes=4 << 20,
        max_poll_records=5000,
    )


def seek_to(consumer: KafkaConsumer, offsets: Mapping[TopicPartition, int]) -> None:
    """Read these partitions, and no others, from these offsets."""
    consumer.assign(list(offsets))
    for partition, offset in offsets.items():
        consumer.seek(partition, offset)


def join_group(consumer: KafkaConsumer, topic: Topic, listener: ConsumerRebalanceListener) -> None:
    """Subscribe. The group is joined in the polls that follow."""
    consumer.subscribe([topic.name], listener=listener)
    # This waits for the topic's metadata, without which the first rebalance assigns nothing.
    consumer.beginning_offsets(topic.partitions[:1])


def read_range(
    settings: Settings,
    consumer: KafkaConsumer,
    starts: Mapping[TopicPartition, int],
    ends: Mapping[TopicPartition, int],
) -> Iterator[Any]:
    """The committed records from `starts` up to, but without, `ends`."""
    positions = {partition: start for partition, start in starts.items() if start < ends[partition]}
    if not positions:
        return
    seek_to(consumer, positions)
    moved_at = time.monotonic()
    # Transaction markers take offsets, so only the position can tell that the end is reached.
    while any(position < ends[partition] for partition, position in positions.items()):
        for partition, records in consumer.poll(50).items():
            end = ends[partition]
            yield from (record for record in records if record.offset < end)
        for partition, before in positions.items():
            if (position := consumer.position(partition, 1000) or before) > before:
                positions[partition], moved_at = position, time.monotonic()
        # With the broker gone, polls look just like those of an idle topic.
        if time.monotonic() - moved_at > settings.kafka.timeout:
            raise BrokerError(f"cannot read {next(iter(positions)).topic} to its end in time")
