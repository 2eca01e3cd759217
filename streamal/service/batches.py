"""Unpack record batches in a fraction of kafka-python's time.

The library builds two objects for each record, which costs more than scoring the event. Here it
is shown each batch as a single record, so it still checks checksums, skips aborted transactions
and keeps positions, and we take from the batch only what the daemon reads.
"""

from collections.abc import Iterator
from typing import Any

from kafka import KafkaConsumer
from kafka.consumer.fetcher import Fetcher
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecordBatch
from kafka.record.util import decode_varint
from msgspec import Struct


class Record(Struct, gc=False):
    """A record without its timestamp and headers."""

    offset: int
    key: bytes | None
    value: bytes | None


def make_lean(consumer: KafkaConsumer) -> None:
    """Make `poll` return `Record`s. It may then pass `max_records` by part of one batch."""
    consumer._fetcher.PartitionRecords = _LeanRecords


def unpack(batch: Any) -> list[Record]:
    """The records of a batch."""
    if batch.magic != 2 or batch.records_count != batch.last_offset_delta + 1:  # old, or compacted
        return [Record(record.offset, record.key, record.value) for record in batch]
    iter(batch)  # decompresses
    try:
        return _unpack_dense(bytes(batch._buffer), batch._pos, batch.base_offset, batch.next_offset)
    except (IndexError, ValueError):
        raise CorruptRecordError(f"the batch at offset {batch.base_offset} is cut short") from None


def _unpack_dense(data: bytes, at: int, first_offset: int, next_offset: int) -> list[Record]:
    # A record is: length, attributes, time, offset, key length, key, value length, value, headers.
    # The numbers are zigzag varints. Those of one or two bytes are read in line, to save a call.
    records = []
    for offset in range(first_offset, next_offset):
        if (low := data[at]) > 127 and (high := data[at + 1]) < 128:
            size = (low & 127) >> 1 | high << 6
            at += 2
        else:
            size, at = decode_varint(data, at)
        end = at + size
        at += 1
        while data[at] > 127:
            at += 1
        at += 1
        while data[at] > 127:
            at += 1
        at += 1

        key = value = None
        if (low := data[at]) == 1:
            at += 1
        else:
            size, at = (low >> 1, at + 1) if low < 128 else decode_varint(data, at)
            key = data[at : at + size]
            at += size

        if (low := data[at]) > 127 and (high := data[at + 1]) < 128:
            size = (low & 127) >> 1 | high << 6
            at += 2
        else:
            size, at = decode_varint(data, at)
        if size >= 0:
            value = data[at : at + size]

        records.append(Record(offset, key, value))
        at = end
    if at != len(data):
        raise ValueError("the records do not fill the batch")
    return records


class _Parcel:
    """A whole batch, dressed as one record whose value is the list of its records."""

    key = checksum = timestamp = timestamp_type = None
    headers = ()
    size_in_bytes = 0

    def __init__(self, offset: int, records: list[Record]) -> None:
        self.offset = offset
        self.value = records

    def validate_crc(self) -> bool:
        return True  # the batch's checksum has been checked


class _ParcelBatch:
    def __init__(self, batch: Any) -> None:
        self._batch = batch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[_Parcel]:
        if records := unpack(self._batch):
            yield _Parcel(records[-1].offset, records)


class _ParcelBatches:
    def __init__(self, batches: Any) -> None:
        self._batches = batches

    def next_batch(self) -> Any:
        batch = self._batches.next_batch()
        if batch is None or (isinstance(batch, DefaultRecordBatch) and batch.is_control_batch):
            return batch
        return _ParcelBatch(batch)


class _LeanRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    def __init__(self, fetch_offset: int, partition: Any, batches: Any, **options: Any) -> None:
        super().__init__(fetch_offset, partition, _ParcelBatches(batches), **options)

    def take(self, n: int) -> list[Record]:
        taken: list[Record] = []
        while self and len(taken) < n:
            for parcel in super().take(1):
                taken += parcel.value
        if taken and taken[0].offset < self.fetch_offset:  # the fetch began inside a batch
            return [record for record in taken if record.offset >= self.fetch_offset]
        return taken
