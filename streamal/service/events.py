"""From a record of the events topic to an Event, and to a dead letter if it is none."""

from typing import Any

import msgspec

from streamal.errors import Cause, RecordError
from streamal.records import Event
from streamal.service import log
from streamal.settings import Settings
from streamal.views.events import EventReader


class EventDecoder:
    """Reads JSON or, with a schema registry, Avro. Avro needs a consumer that is not `lean`."""

    def __init__(self, settings: Settings) -> None:
        self.reader = EventReader(settings)
        self._avro = None
        if settings.schema_registry_url:
            from streamal.service.avro import AvroDecoder  # an extra

            self._avro = AvroDecoder(settings.schema_registry_url)

    def decode(self, record: Any, topic: str, partition: int) -> Event:
        """Read a record, or raise RecordError. A registry outage raises `web.UnavailableError`."""
        if record.key:
            fallback_id = record.key.decode(errors="backslashreplace")
        else:
            fallback_id = f"{topic}/{partition}/{record.offset}"
        if self._avro is None:
            return self.reader.read(record.value, fallback_id)
        return self.reader.from_object(self._avro.decode(record.value, record.headers), fallback_id)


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
