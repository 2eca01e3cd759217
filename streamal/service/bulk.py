"""Produce many records in a fraction of kafka-python's time.

The library takes two locks and makes a future for each record. Here it is handed whole batches,
so it still compresses them, numbers them, retries them and reports their errors.
"""

import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from kafka import KafkaProducer, TopicPartition
from kafka.producer.future import FutureRecordMetadata
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder
from kafka.record.util import encode_varint


class BatchFuture:
    """Stands for the futures of a batch's records, which are made only if it has to be split."""

    def __init__(self, batch: Any) -> None:
        self._result = batch.produce_future
        self._count: int = batch.record_count
        self._futures: dict[int, Any] = {}
        self._last = self[self._count - 1]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Any:
        if index not in self._futures:
            self._futures[index] = FutureRecordMetadata(self._result, index, None, None, -1, -1, -1)
        return self._futures[index]

    def get(self, timeout: float) -> Any:
        """Wait for every record, and return the last one's metadata."""
        metadata = self._last.get(timeout)
        for future in list(self._futures.values()):
            future.get(timeout)
        return metadata


def send_all(
    producer: KafkaProducer, partition: TopicPartition, records: Iterable[tuple[bytes, bytes]]
) -> Iterator[tuple[BatchFuture, int]]:
    """Queue keys and values, outside any transaction. Yield each batch's future and size."""
    config, accumulator = producer.config, producer._accumulator
    producer.partitions_for(partition.topic)  # waits for the topic's metadata
    for encoded in _encode(records, config["batch_size"]):
        records_builder = MemoryRecordsBuilder(2, config["compression_attrs"], config["batch_size"])
        builder = records_builder._builder
        builder._buffer += b"".join(encoded)
        builder._num_records, builder._last_offset = len(encoded), len(encoded) - 1
        builder._first_timestamp = builder._max_timestamp = int(time.time() * 1000)
        builder._batch_size = 0  # so that `send` adds nothing to it
        records_builder.skip(len(encoded))
        size, batch = builder.size(), ProducerBatch(partition, records_builder)
        future = batch._record_futures = BatchFuture(batch)
        with accumulator._tp_lock(partition):
            accumulator._batches[partition].append(batch)
            accumulator._incomplete.add(batch)
        producer._sender.wakeup()
        yield future, size


def _encode(records: Iterable[tuple[bytes, bytes]], max_bytes: int) -> Iterator[list[bytes]]:
    # A record is: length, attributes, time, offset, key length, key, value length, value, headers.
    batch: list[bytes] = []
    size = 0
    for key, value in records:
        if batch and size + len(key) + len(value) > max_bytes:
            yield batch
            batch, size = [], 0
        parts = _varint(len(batch)), _varint(len(key)), key, _varint(len(value)), value
        body = b"\0\0%b%b%b%b%b\0" % parts
        batch.append(_varint(len(body)) + body)
        size += len(body)
    if batch:
        yield batch


@lru_cache(8192)
def _varint(number: int) -> bytes:
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)
