"""Read back what a service has stored in Kafka: its book, examples, model and last status."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, Self, TypeVar

import msgspec
from kafka.admin import OffsetSpec

from streamal.engine.book import Book
from streamal.engine.ledger import Entry, decode_entry
from streamal.engine.stored import CheckpointError, restore_book, shrink_example
from streamal.errors import StreamalError
from streamal.learn.model import Model
from streamal.service import log
from streamal.service.batches import Record
from streamal.service.clients import explained, make_admin
from streamal.service.reading import make_reader, read_range
from streamal.service.state import CHECKPOINT, MODEL, STATUS, Parts, StateReader
from streamal.service.topics import Topics, describe_topics
from streamal.settings import Settings

T = TypeVar("T")


class GapError(StreamalError):
    """Records that the service needs are gone. Only an operator can decide what to do."""


class Coverage(msgspec.Struct):
    """The part of the ledger that a checkpoint stands for."""

    source: str
    end: int


class Bulletin(msgspec.Struct):
    """What the trainer last said of itself."""

    at: float
    spent: int
    status: dict[str, Any]


def checkpoint_parts(checkpoint: bytes, coverage: Coverage) -> Parts:
    """The bundle that `Archive.restore` reads."""
    return {"book": checkpoint, "coverage": msgspec.json.encode(coverage)}


def bulletin_parts(bulletin: Bulletin) -> Parts:
    """The bundle that `Archive.bulletin` reads."""
    return {"bulletin": msgspec.json.encode(bulletin)}


class Archive:
    """A context manager. Topics that do not exist read as empty, and none is created.

    `fenced` is for a trainer that has shut out every other writer: it reads to the very end of
    each log. Others stop at the first open transaction, so they never wait for a dead trainer.
    """

    def __init__(self, settings: Settings, *, fenced: bool = False) -> None:
        self._settings = settings
        self._isolation = "read_uncommitted" if fenced else "read_committed"
        self._state: StateReader | None = None
        self.checkpoint_end = self.ledger_end = 0  # ledger offsets, as of the last restore
        with ExitStack() as stack:
            self._admin = stack.enter_context(make_admin(settings))
            self._reader = stack.enter_context(make_reader(settings))
            roles = ["ledger", "examples", "state", "control"]
            self.topics = describe_topics(settings, self._admin, roles)
            self._clients = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clients.close()

    def book(self) -> Book:
        """What the ledger adds up to. Its `ledger_id` is empty if the service has never run."""
        return self.restore(lambda checkpoint, entries: restore_book(checkpoint, entries)[0])

    def started_book(self) -> Book:
        """The same, but raise if the service has never run, since its name may be misspelt."""
        if not (book := self.book()).ledger_id:
            raise StreamalError(
                f"the service {self._settings.name!r} has never run on this cluster: the topic "
                f"{Topics.of(self._settings).ledger} is missing or empty"
            )
        return book

    def examples(self) -> dict[str, bytes]:
        """The stored events by id, for `engine.stored.decode_example`."""
        examples: dict[str, bytes] = {}
        for record in self._read("examples"):
            event_id = (record.key or b"").decode(errors="replace")
            if record.value is None:
                examples.pop(event_id, None)
            else:
                examples[event_id] = shrink_example(record.value)
        return examples

    def model(self) -> Model | None:
        """The model that the scorers serve, if there is one."""
        parts = self.state().get(MODEL)
        return Model.from_parts(parts) if parts else None

    def bulletin(self) -> Bulletin | None:
        """The trainer's last status, if there is one."""
        return self._decode(STATUS, "bulletin", Bulletin)

    def state(self) -> StateReader:
        """The state topic, as of the first call."""
        if self._state is None:
            self._state = StateReader([MODEL, CHECKPOINT, STATUS])
            for record in self._read("state"):
                self._state.feed(record.key, record.value)
        return self._state

    def restore(self, build: Callable[[bytes | None, Iterable[Entry]], T]) -> T:
        """Call `build` with the checkpoint and the entries after it, or else with all entries."""
        coverage = self._decode(CHECKPOINT, "coverage", Coverage)
        ledger = self.topics.get("ledger")
        if ledger is None:
            return build(None, ())
        ((start, self.ledger_end),) = self._bounds("ledger")
        parts = self.state().get(CHECKPOINT) or {}
        if coverage and coverage.source == ledger.source(0):
            try:
                if start <= coverage.end <= self.ledger_end:
                    built = build(parts.get("book"), self._entries(coverage.end))
                    self.checkpoint_end = coverage.end
                    return built
            except CheckpointError as error:
                log.warning("checkpoint_ignored", reason=str(error))
        if start > 0:
            raise GapError(
                f"the first {start} records of {ledger.name} have been deleted, so what was spent "
                "is unknown: restore the topic from a backup, or start afresh under a new name"
            )
        return build(None, self._entries(0))

    def newer_entries(self) -> Iterator[Entry]:
        """The entries that have been committed since the last restore, or the last call."""
        start = self.ledger_end
        if "ledger" in self.topics:
            ((_, self.ledger_end),) = self._bounds("ledger")
        return self._entries(start)

    def _entries(self, start: int) -> Iterator[Entry]:
        records = self._read("ledger", [(start, self.ledger_end)])
        return (decode_entry(record.value or b"") for record in records)

    def _decode(self, bundle: str, part: str, kind: type[T]) -> T | None:
        try:
            return msgspec.json.decode((self.state().get(bundle) or {})[part], type=kind)
        except (KeyError, ValueError):
            return None

    def _bounds(self, role: str) -> list[tuple[int, int]]:
        topic = self.topics[role]
        with explained(self._settings, f"read {topic.name}"):
            # The consumer goes first, since it waits for a leader and the admin client does not.
            starts = self._reader.beginning_offsets(topic.partitions)
            latest = dict.fromkeys(topic.partitions, OffsetSpec.LATEST)
            ends = self._admin.list_partition_offsets(latest, self._isolation)
        return [(starts[partition], ends[partition].offset) for partition in topic.partitions]

    def _read(self, role: str, bounds: list[tuple[int, int]] | None = None) -> Iterator[Record]:
        if topic := self.topics.get(role):
            spans = list(zip(topic.partitions, bounds or self._bounds(role), strict=True))
            starts = {partition: start for partition, (start, _) in spans}
            ends = {partition: end for partition, (_, end) in spans}
            with explained(self._settings, f"read {topic.name}"):
                yield from read_range(self._settings, self._reader, starts, ends)
