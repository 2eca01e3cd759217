"""Feed a real broker with events, and answer the requests about them as noisy labellers would."""

import secrets
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

import msgspec

from streamal.messages import Answer, Request
from streamal.records import Event
from streamal.replay.driver import answer_from
from streamal.replay.recording import Labels, Recording
from streamal.replay.synthetic import Crowd, Object, crowd_errors
from streamal.service.clients import Writer, explained, make_admin, make_consumer
from streamal.service.topics import ensure_topics
from streamal.settings import Settings
from streamal.settings.values import fold_name

_MAX_WAITING = 100_000
_MAX_BURST = 2000


class Source(Protocol):
    """Events, and the labels that go with them."""

    def events(self) -> Iterator[tuple[str, Object]]:
        """Each event's id and its JSON value, which has no label."""

    def labels(self, request: Request) -> Labels | None:
        """The labels of an event of ours. Any other event is left to real labellers."""


class MadeUp:
    """A synthetic stream. An id ends in its class's index, so nothing need be remembered."""

    _PREFIX = "simulated-"

    def __init__(self, rows: Iterator[Object], classes: tuple[str, ...]) -> None:
        self._rows, self._classes = rows, classes

    def events(self) -> Iterator[tuple[str, Object]]:
        run = secrets.token_hex(3)  # a second run's events are new ones
        for row in self._rows:
            event_id = f"{self._PREFIX}{run}-{row['id']}-{self._classes.index(row['label'])}"
            yield event_id, {"id": event_id, "views": row["views"]}

    def labels(self, request: Request) -> Labels | None:
        index = request.event_id.rpartition("-")[2]
        if not (request.event_id.startswith(self._PREFIX) and index.isdecimal()):
            return None
        return Labels(request.classes[int(index) % len(request.classes)], ())


class Recorded:
    """A file's rows, in the form that the settings expect on the topic."""

    def __init__(self, recording: Recording, settings: Settings) -> None:
        self._recording, self._settings = recording, settings

    def events(self) -> Iterator[tuple[str, Object]]:
        return ((event.id, self._value(event)) for event, _ in self._recording.play())

    def labels(self, request: Request) -> Labels | None:
        known = request.event_id in self._recording
        return self._recording.labels(request.event_id) if known else None

    def _value(self, event: Event) -> Object:
        value: Object = {self._settings.id_field or "id": event.id, **(event.shown or {})}
        if not self._settings.views:
            return value | {"views": event.views}
        for view in event.views.values():
            value.update(view if isinstance(view, dict) else {})
        return value


@dataclass(frozen=True)
class Plan:
    """How a simulation goes."""

    events_per_second: float
    events: int | None
    seconds: float | None
    noise: float
    answer_seconds: float
    answering: bool
    linger_seconds: float


class Simulator:
    """Runs until it is stopped, its time is up, or all is sent and the requests have dried up."""

    def __init__(self, settings: Settings, source: Source, plan: Plan) -> None:
        self.sent = 0
        self.answered = 0
        self._settings, self._source, self._plan = settings, source, plan
        self._waiting: deque[tuple[float, Answer]] = deque()
        with make_admin(settings) as admin:
            self.topics = ensure_topics(settings, admin, ["events", "requests", "answers"])

    def run(self, stop: threading.Event) -> Iterator[None]:
        """Do the work, and yield several times a second."""
        plan, settings = self._plan, self._settings
        events = islice(self._source.events(), plan.events)
        with Writer(settings) as writer, make_consumer(settings) as consumer, explained(settings):
            consumer.assign(self.topics["requests"].partitions)
            started = busy_at = time.monotonic()
            while not stop.is_set() and time.monotonic() - started < (plan.seconds or float("inf")):
                due = int((time.monotonic() - started) * plan.events_per_second) + 1 - self.sent
                dried_up = self._send(writer, events, min(due, _MAX_BURST))
                heard = self._listen(consumer, 0 if due > _MAX_BURST and not dried_up else 100)
                self._answer(writer)
                writer.confirm()
                if heard or self._waiting or not dried_up:
                    busy_at = time.monotonic()
                elif not plan.answering or time.monotonic() - busy_at > plan.linger_seconds:
                    return
                yield

    def _send(self, writer: Writer, events: Iterator[tuple[str, Object]], count: int) -> bool:
        """Send so many events. True if there were not enough."""
        batch = list(islice(events, max(0, count)))
        for event_id, value in batch:
            writer.send(self.topics["events"].name, msgspec.json.encode(value), event_id.encode())
        self.sent += len(batch)
        return len(batch) < count

    def _listen(self, consumer: Any, wait_ms: int) -> bool:
        if not self._plan.answering or len(self._waiting) > _MAX_WAITING:
            time.sleep(wait_ms / 1000)
            return False
        before = len(self._waiting)
        for records in consumer.poll(wait_ms).values():
            for record in records:
                if answer := self._answer_to(record.value):
                    self._waiting.append((time.monotonic() + self._plan.answer_seconds, answer))
        return len(self._waiting) > before

    def _answer_to(self, raw: bytes | None) -> Answer | None:
        try:
            request = msgspec.json.decode(raw or b"", type=Request)
        except msgspec.DecodeError:
            return None
        if (labels := self._source.labels(request)) is None:
            return None
        if labels.answers or labels.label is None:
            return answer_from(labels, request, self._settings)
        # Seeded by the request, so that one which is read twice gets the same answer twice.
        seed = zlib.crc32(request.request_id.encode())
        crowd = Crowd(request.classes, crowd_errors(self._plan.noise), seed)
        spelling = {fold_name(name): name for name in request.classes}
        truth = spelling.get(fold_name(labels.label), labels.label)
        labeller, label = crowd.answer(truth, request.exclude_labellers)
        return Answer(label, request.request_id, labeller)

    def _answer(self, writer: Writer) -> None:
        while self._waiting and self._waiting[0][0] <= time.monotonic():
            answer = self._waiting.popleft()[1]
            key = (answer.request_id or "").encode()
            writer.send(self.topics["answers"].name, msgspec.json.encode(answer), key)
            self.answered += 1
