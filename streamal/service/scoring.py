"""The scorer's loop: at least once, without transactions.

A flush sends the summary, waits until the broker has it and every prediction and dead letter, and
only then commits the offsets. After a crash the records since the last commit are read again:
their predictions repeat, and the trainer knows the offsets in a summary that it has counted.
"""

import math
import secrets
import time
from collections.abc import Collection
from itertools import islice
from statistics import fmean
from typing import Any

import msgspec
from kafka import ConsumerRebalanceListener, KafkaConsumer, OffsetAndMetadata, TopicPartition

from streamal.engine.inputs import Span
from streamal.engine.scorer import Scorer
from streamal.errors import RecordError, StreamalError
from streamal.learn.model import Model
from streamal.records import Event
from streamal.service import log
from streamal.service.clients import Writer, make_consumer
from streamal.service.envelopes import seal_summary
from streamal.service.events import DeadLetter, EventDecoder, Polled
from streamal.service.memory import expect_events
from streamal.service.reading import join_group
from streamal.service.shared import Shared
from streamal.service.state import Parts

PART = "scorer"
FLUSH_SECONDS = 1.0
POLL_MS = 500
BATCH_EVENTS = 5000  # each poll costs two exchanges with the client's thread
BATCH_BYTES = 3_000_000
SMALL_EVENT_BYTES = 2000  # larger ones get half: a wide object decodes to seven times its size
SLOW_BATCH_EVENTS = 200  # with a pretrained model, so that polls and flushes stay frequent


def score_events(shared: Shared) -> None:
    """Score this replica's share of the events until it stops."""
    settings = shared.settings
    shared.health.unready(PART, "joining the group")
    with (
        Writer(settings) as writer,
        make_consumer(
            settings,
            lean=not settings.schema_registry_url,
            group_id=f"{settings.name}.scorers",
            auto_offset_reset=settings.kafka.start_from,
            # A fetch and a batch cost the same however few events they hold, so let some gather.
            fetch_min_bytes=1 << 20,
            fetch_max_wait_ms=100 if settings.publish_predictions else 500,
        ) as consumer,
    ):
        _Scoring(shared, consumer, writer).run()


class _Scoring(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, shared: Shared, consumer: KafkaConsumer, writer: Writer) -> None:
        self._shared, self._consumer, self._writer = shared, consumer, writer
        self._topics = shared.pick("events", "predictions", "rejected", "candidates")
        self._decoder = EventDecoder(shared.settings)
        self._scorer = Scorer(shared.settings, seed=secrets.randbits(64))
        self._parts: Parts | None = None
        self._spans: dict[TopicPartition, Span] = {}
        self._flushed_at = 0.0
        slow = shared.settings.text_model and not shared.settings.text_student
        self._most_events = SLOW_BATCH_EVENTS if slow else BATCH_EVENTS
        self._event_bytes = BATCH_BYTES / 10  # until some have been seen

    def run(self) -> None:
        join_group(self._consumer, self._topics["events"], self)
        try:
            while self._shared.goes_on(PART, self._topics):
                polled = self._poll()
                if self._shared.model_parts is not self._parts:
                    self._load_model(self._shared.model_parts)
                self._score(polled)
                if time.monotonic() - self._flushed_at >= FLUSH_SECONDS:
                    self._flush()
                    self._measure_lag()
            self._flush()
        finally:
            self._spans = {}  # closing revokes the partitions, and half a batch must not commit
            self._shared.metrics.lag = None

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        # This runs on the consumer's I/O thread while ours waits in `poll`. Flushing here spares
        # the next owner a second of repeats; the commit is asynchronous, as it has to be.
        self._flush()

    def on_partitions_lost(self, lost: Collection[TopicPartition]) -> None:
        self._spans = {}
        self._scorer.summarise([])  # the new owner reads these events again

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        log.info("partitions_assigned", partitions=sorted(p.partition for p in assigned))
        self._shared.health.ready(PART)

    def _poll(self) -> Polled:
        room = BATCH_BYTES if self._event_bytes < SMALL_EVENT_BYTES else BATCH_BYTES / 2
        count = min(self._most_events, math.ceil(room / self._event_bytes))
        polled: Polled = self._consumer.poll(POLL_MS, count)
        if sizes := [len(r.value or b"") for records in polled.values() for r in records[::100]]:
            self._event_bytes = 1 + fmean(sizes)
        return polled

    def _score(self, polled: Polled) -> None:
        topic = self._topics.get("predictions")
        events, counts = self._decoder.decode_all(polled, self._decode)
        predictions = iter(self._scorer.score(events, time.time(), predict=topic is not None))
        self._shared.metrics.events += len(events)
        for (partition, records), count in zip(polled.items(), counts, strict=True):
            if topic:
                # Following the events' own partitioning is cheaper than hashing, and keeps order.
                keyed = [
                    (p.id.encode(), msgspec.json.encode(p)) for p in islice(predictions, count)
                ]
                self._writer.send_all(
                    topic.name, partition.partition % topic.partition_count, keyed
                )
            source = self._topics["events"].source(partition.partition)
            span = self._spans.get(partition) or Span(source, records[0].offset, 0, 0)
            self._spans[partition] = Span(
                source, span.first, records[-1].offset, span.events + count
            )

    def _decode(self, record: Any, partition: TopicPartition) -> Event | None:
        try:
            try:
                return self._decoder.decode(record, *partition)
            except RecordError:
                raise
            except StreamalError as outage:
                return self._decode_after(outage, record, partition)
        except RecordError as error:
            letter = DeadLetter.of(error, partition.topic, partition.partition, record.offset)
            self._writer.send(self._topics["rejected"].name, msgspec.json.encode(letter))
            self._shared.metrics.rejected_events[error.cause] += 1
            return None

    def _decode_after(self, outage: StreamalError, record: Any, partition: TopicPartition) -> Event:
        """Wait for the schema registry. It is not the record's fault, so it is not skipped."""
        log.warning("registry_unavailable", error=str(outage))
        self._shared.health.unready("registry", str(outage))
        try:
            while self._shared.goes_on(PART, self._topics) and not self._shared.stop.wait(1):
                try:
                    return self._decoder.decode(record, *partition)
                except RecordError:
                    raise
                except StreamalError:
                    continue
            raise InterruptedError("stopped waiting for the schema registry")
        finally:
            self._shared.health.ready("registry")

    def _flush(self) -> None:
        spans, self._spans = self._spans, {}
        if not spans:
            return
        self._flushed_at = time.monotonic()
        expect_events(self._event_bytes)
        summary = self._scorer.summarise(list(spans.values()))
        value = seal_summary(summary, self._shared.payload_limit)
        source = self._topics["events"].name.encode()
        self._writer.send(self._topics["candidates"].name, value, source, partition=0)
        self._writer.confirm()
        self._shared.metrics.contended += summary.contended
        # A commit that fails costs only repeats, and the next one covers it.
        self._consumer.commit_async(
            {
                partition: OffsetAndMetadata(span.last + 1, "", -1)
                for partition, span in spans.items()
            }
        )

    def _measure_lag(self) -> None:
        lag = 0
        for partition in self._consumer.assignment():
            if (end := self._consumer.highwater(partition)) is not None:
                position = self._consumer.position(partition, 0)
                lag += 0 if position is None else max(0, end - position)
        self._shared.metrics.lag = lag

    def _load_model(self, parts: Parts | None) -> None:
        self._parts = parts
        try:
            model = Model.from_parts(parts, self._scorer.model) if parts else None
        except StreamalError as error:
            log.warning("model_ignored", reason=str(error))
            return
        if model and not self._fits(model):
            log.info("model_ignored", reason="it was trained with other classes or views")
            return
        self._scorer.model = model
        self._decoder.expect(model.views if model else ())
        self._shared.metrics.model_version = model.version if model else 0

    def _fits(self, model: Model) -> bool:
        settings, views = self._shared.settings, set(model.views) - {""}
        renamed = views & settings.renamed_views.keys()
        unmapped = settings.views and views - settings.views.keys()
        return model.classes == settings.classes and not renamed and not unmapped
