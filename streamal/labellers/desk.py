"""A labeller's end of Kafka: read the open requests, lease some, send answers.

It keeps no state of its own. The requests and answers topics say what is open, so a restart
finds everything as it was. A lease on the claims topic keeps two labellers off one request.
"""

import time
import uuid
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from threading import Event
from typing import Any, Self

import msgspec
from kafka import TopicPartition

from streamal.engine.answers import read_answer
from streamal.errors import RecordError, SettingsError
from streamal.labellers.open_requests import LEASE_SECONDS, Claim, Leases, OpenRequests
from streamal.messages import Answer, Request
from streamal.service import log
from streamal.service.clients import BrokerError, Writer, explained, make_admin, make_consumer
from streamal.service.topics import Topics, describe_topics
from streamal.service.web import UnavailableError
from streamal.settings import Settings

_RENEW_SECONDS = LEASE_SECONDS / 3
_PRUNE_SECONDS = 60.0
_MAX_BACKOFF_SECONDS = 30.0
_REQUESTS = msgspec.json.Decoder(Request)
_CLAIMS = msgspec.json.Decoder(Claim)


class Desk:
    """For one thread. After a BrokerError, any call may be made again."""

    def __init__(self, settings: Settings) -> None:
        self.requests = OpenRequests()
        self._settings = settings
        self._topics = Topics.of(settings)
        self._leases = Leases()
        self._holder = uuid.uuid4().hex
        self._claimed_at: dict[str, float] = {}
        self._pruned_at = time.monotonic()
        self._writer: Writer | None = None
        partitions = _find_partitions(settings)
        with ExitStack() as undo, explained(settings, "read the requests"):
            self._consumer = undo.enter_context(make_consumer(settings, fetch_max_wait_ms=100))
            self._consumer.assign(partitions)
            # With the answers read first, the content of answered requests is never held.
            later = [part for part in partitions if part.topic == self._topics.requests]
            self._consumer.pause(*later)
            self._read_to_end([part for part in partitions if part not in later])
            self._consumer.resume(*later)
            self._read_to_end(later)
            undo.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer:
            self._writer.close()
        self._consumer.close(timeout_ms=1000)

    def refresh(self, wait_seconds: float = 0.0) -> None:
        """Take in whatever has arrived."""
        with explained(self._settings, "read the requests"):
            for records in self._consumer.poll(max(10, int(wait_seconds * 1000))).values():
                for record in records:
                    self._see(record)
            if time.monotonic() - self._pruned_at > _PRUNE_SECONDS:
                self._tidy()

    def take(self, labeller: str, count: int, passed_over: Container[str] = ()) -> list[Request]:
        """Lease up to `count` of the oldest requests that `labeller` may answer."""
        free = (
            request
            for request in self.requests.waiting(time.time(), labeller)
            if request.request_id not in passed_over and self._is_free(request.request_id)
        )
        wanted = list(islice(free, count))
        won = self.lease([request.request_id for request in wanted])
        # Winning a lease reads every answer so far, which may have closed the request.
        still = {request.request_id for request in self.requests.waiting(time.time(), labeller)}
        self.release([key for key in won if key not in still])
        return [request for request in wanted if request.request_id in still.intersection(won)]

    def lease(self, keys: Sequence[str]) -> list[str]:
        """Claim these keys, and return those that are now ours."""
        if not keys:
            return []
        self._claim(keys)
        with explained(self._settings, "read the claims"):
            self._read_to_end(list(self._consumer.assignment()))
        return [key for key in keys if self._leases.last_holder(key) == self._holder]

    def renew(self, keys: Iterable[str]) -> None:
        """Keep leases alive. Call it every few seconds; it sends only what is due."""
        self._claim([key for key in keys if self._is_due(key)])

    def hold(self, key: str) -> bool:
        """Take or keep one lease, and say whether it is ours."""
        if self._is_due(key):
            try:
                return bool(self.lease([key]))
            except BrokerError:
                self._claimed_at.pop(key, None)  # we do not know, so ask again next time
                raise
        return self._leases.last_holder(key) == self._holder

    def release(self, keys: Sequence[str]) -> None:
        """Let others have these at once. If the broker is away, the leases run out instead."""
        with suppress(BrokerError):
            self._claim(keys, release=True)

    def answer(self, request: Request, label: str | None, labeller: str) -> None:
        """Send an answer, or a skip. It replaces this labeller's earlier one."""
        self.send(Answer(label, request.request_id, labeller), request.event_id)

    def send(self, answer: Answer, event_id: str) -> None:
        """Return once the broker has the answer. Its key keeps an edit behind the original."""
        self._write(self._topics.answers, [answer], event_id.encode())
        self.requests.see_answer(answer, time.time())

    def _is_due(self, key: str) -> bool:
        return (
            key not in self._claimed_at or time.monotonic() - self._claimed_at[key] > _RENEW_SECONDS
        )

    def _is_free(self, key: str) -> bool:
        # Our clock only says when to try. The pause after a try covers one that runs fast.
        holder = self._leases.holder(key, time.time())
        return holder == self._holder or (holder is None and self._is_due(key))

    def _claim(self, keys: Sequence[str], *, release: bool = False) -> None:
        if keys:
            started = time.monotonic()
            self._write(self._topics.claims, [Claim(key, self._holder, release) for key in keys])
            self._claimed_at |= dict.fromkeys(keys, started)

    def _write(self, topic: str, messages: Sequence[msgspec.Struct], key: bytes = b"") -> None:
        writer = self._writer = self._writer or Writer(self._settings, linger_ms=0)
        try:
            for message in messages:
                writer.send(topic, msgspec.json.encode(message), key)
            writer.confirm()
        except BrokerError:
            self._writer = None
            writer.close()
            raise

    def _read_to_end(self, partitions: list[TopicPartition]) -> None:
        timeout_seconds = self._settings.kafka.timeout
        ends = self._consumer.end_offsets(partitions, int(timeout_seconds * 1000))
        least, moved_at = None, time.monotonic()
        while behind := sum(
            max(0, end - (self._consumer.position(part, 1000) or 0)) for part, end in ends.items()
        ):
            if behind != least:
                least, moved_at = behind, time.monotonic()
            elif time.monotonic() - moved_at > timeout_seconds:
                raise BrokerError(f"cannot read {partitions[0].topic} to its end in time")
            self.refresh()

    def _see(self, record: Any) -> None:
        # The daemon reports bad answers, and nobody else should write to the other two topics.
        with suppress(RecordError, ValueError, RecursionError):
            if record.topic == self._topics.answers:
                self.requests.see_answer(read_answer(record.value), time.time())
            elif record.topic == self._topics.requests:
                self.requests.see_request(_REQUESTS.decode(record.value or b""), time.time())
            else:
                self._leases.see(_CLAIMS.decode(record.value or b""), record.timestamp / 1000)

    def _tidy(self) -> None:
        self._pruned_at = time.monotonic()
        self.requests.prune(time.time())
        self._leases.prune()
        self._claimed_at = {k: at for k, at in self._claimed_at.items() if not self._is_due(k)}
        known = self._consumer.assignment()
        added = [
            part
            for topic in (self._topics.requests, self._topics.answers)
            for number in self._consumer.partitions_for_topic(topic) or ()
            if (part := TopicPartition(topic, number)) not in known
        ]
        if added:
            self._consumer.assign([*known, *added])


def keep_going(step: Callable[[], object], stop: Event) -> None:
    """Call `step` until told to stop, waiting out any outage of Kafka or another service."""
    failures = 0
    while not stop.is_set():
        try:
            step()
        except (BrokerError, UnavailableError) as error:
            log.warning("retrying", detail=str(error))
            stop.wait(min(_MAX_BACKOFF_SECONDS, 2 ** min(failures, 10)))
            failures += 1
        else:
            if failures:
                log.info("recovered")
            failures = 0


def _find_partitions(settings: Settings) -> list[TopicPartition]:
    roles = ("requests", "answers", "claims")
    with make_admin(settings) as admin:
        topics = describe_topics(settings, admin, roles)
    if missing := [role for role in roles if role not in topics]:
        raise SettingsError(
            f"the topic {getattr(Topics.of(settings), missing[0])} does not exist: "
            "give the service's --name or --config, and start `streamal run` first"
        )
    return [partition for topic in topics.values() for partition in topic.partitions]
