"""From a record of the events topic to an Event, and to a dead letter if it is none."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec

from streamal.errors import Cause, RecordError
from streamal.records import Event
from streamal.service import log
from streamal.settings import Settings
from streamal.views.events import EventReader, checked_id
from streamal.views.shapes import Shape

MISSES_PER_SHAPE = 1000  # before another is tried: making one costs as much as 100 events


class EventDecoder:
    """Reads JSON or, with a schema registry, Avro. Avro needs a consumer that is not `lean`."""

    def __init__(self, settings: Settings) -> None:
        self._reader = EventReader(settings)
        self._shape: Shape | None = None
        self._misses = 0
        self._avro = None
        if settings.schema_registry_url:
            from streamal.service.avro import AvroDecoder  # an extra

            self._avro = AvroDecoder(settings.schema_registry_url)

    def expect(self, views: Sequence[str]) -> None:
        """Refuse other views than a model's from now on."""
        before = self._reader.views
        self._reader.expect(views)
        if self._reader.views != before:
            self._shape, self._misses = None, 0

    def decode_for_scorer(self, record: Any, topic: str, partition: int) -> Event:
        """Like `decode`, and quicker, but a view may be `Shaped`."""
        if self._shape and (event := self._shape.read(record.value or b"")):
            if not event.id:
                event.id = checked_id(None, _fallback_id(record, topic, partition))
            return event
        event = self.decode(record, topic, partition)
        if self._misses % MISSES_PER_SHAPE == 0 and self._reader.is_plain and not self._avro:
            with suppress(ValueError):
                self._shape = Shape(event.views)
        self._misses += 1
        return event

    def decode(self, record: Any, topic: str, partition: int) -> Event:
        """Read a record, or raise RecordError. A registry outage raises `web.UnavailableError`."""
        fallback_id = _fallback_id(record, topic, partition)
        if self._avro is None:
            return self._reader.read(record.value, fallback_id)
        return self._reader.from_object(
            self._avro.decode(record.value, record.headers), fallback_id
        )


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
