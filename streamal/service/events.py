"""From a record of the events topic to an Event, and to a dead letter if it is none."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec
from kafka import TopicPartition

from streamal.errors import Cause, RecordError
from streamal.records import Event
from streamal.service import log
from streamal.settings import Settings
from streamal.views.events import EventReader, checked_id
from streamal.views.shapes import ID, Shape, Shaped

MISFITS_PER_SHAPE = 5000  # before another is tried, since a wrong one costs time

Polled = dict[TopicPartition, list[Any]]


class EventDecoder:
    """Reads JSON or, with a schema registry, Avro. Avro needs a consumer that is not `lean`."""

    def __init__(self, settings: Settings) -> None:
        self._reader = EventReader(settings)
        self._shape: Shape | None = None
        self._patience = 0
        self._avro = None
        if settings.schema_registry_url:
            from streamal.service.avro import AvroDecoder  # an extra

            self._avro = AvroDecoder(settings.schema_registry_url)

    def expect(self, views: Sequence[str]) -> None:
        """Refuse other views than a model's from now on."""
        before = self._reader.views
        self._reader.expect(views)
        if self._reader.views != before:
            self._shape, self._patience = None, 0

    def decode_all(
        self, polled: Polled, decode_one: Callable[[Any, TopicPartition], Event | None]
    ) -> tuple[Sequence[Event], list[int]]:
        """The events, and how many each partition gave.

        A record of an unusual shape goes to `decode_one`, which returns None to drop it.
        """
        shape, example = self._shape, None
        rows: list[Any] = []
        ids: list[str] = []
        misfits: dict[int, Event] = {}
        counts = []
        for partition, records in polled.items():
            start = len(ids)
            raws = map(attrgetter("value"), records)
            decoded: list[Any] = shape.decode(raws) if shape else [None] * len(records)
            if all(decoded) and all(given := [row[ID] for row in decoded]):
                rows += decoded
                ids += map(str, given)
            else:
                for record, row in zip(records, decoded, strict=True):
                    if row and (name := _id(row[ID], record, partition)):
                        rows.append(row)
                        ids.append(name)
                    elif event := decode_one(record, partition):
                        misfits[len(ids)], example = event, record.value
                        rows.append(None)
                        ids.append(event.id)
            counts.append(len(ids) - start)
        if example and len(misfits) > len(ids) / 2:
            self._reshape(example, len(misfits))
        if shape is None or len(misfits) == len(ids):
            return list(misfits.values()), counts
        return Shaped(shape, rows, ids, misfits), counts

    def decode(self, record: Any, topic: str, partition: int) -> Event:
        """Read a record, or raise RecordError. A registry outage raises `web.UnavailableError`."""
        fallback_id = _fallback_id(record, topic, partition)
        if self._avro is None:
            return self._reader.read(record.value, fallback_id)
        return self._reader.from_object(
            self._avro.decode(record.value, record.headers), fallback_id
        )

    def _reshape(self, example: bytes, misfits: int) -> None:
        self._shape = None
        self._patience -= misfits
        if self._patience < 0 and not self._avro:
            self._patience = MISFITS_PER_SHAPE
            with suppress(ValueError, RecursionError, msgspec.DecodeError):
                self._shape = Shape(self._reader, example)


def _id(given: str | int | None, record: Any, partition: TopicPartition) -> str | None:
    try:
        return checked_id(given, _fallback_id(record, *partition))
    except RecordError:
        return None  # the usual reader will say why


def _fallback_id(record: Any, topic: str, partition: int) -> str:
    key: bytes | None = record.key
    return key.decode(errors="backslashreplace") if key else f"{topic}/{partition}/{record.offset}"


class DeadLetter(msgspec.Struct, omit_defaults=True):
    """A record of the rejected topic. It points to event content, and never copies any."""

    cause: Cause
    detail: str
    topic: str
    partition: int
    offset: int
    answer: dict[str, Any] | None = None  # the fields of an answer, apart from `event`

    @classmethod
    def of(cls, error: RecordError, topic: str, partition: int, offset: int) -> "DeadLetter":
        """The letter for a record, which is logged too."""
        place: dict[str, Any] = {"topic": topic, "partition": partition, "offset": offset}
        log.warning("record_rejected", cause=error.cause, detail=str(error), **place)
        return cls(error.cause, str(error), **place)
