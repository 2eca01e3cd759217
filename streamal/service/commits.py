"""The commit order, on which the promises rest. Nothing else writes for the trainer.

1. `fence`: initialise the transactional id. The broker ends the last trainer's open transaction
   and refuses all its later writes. Only then may the ledger be read, since only then is it whole.
2. `record`: the ledger's entries, with their examples, labels, dead letters and input positions,
   in one transaction. A crash before the commit leaves nothing: the next trainer reads the same
   answers again, and no labeller has seen the requests.
3. `publish`: the requests, with the entry that says so, in a later transaction. Most consumers
   read uncommitted records, so a request may be answered even if this aborts; but it is already
   paid for. A crash before the commit makes the next trainer send it again, with the same id.
4. `cache`: the model, checkpoint and status. A crash before the commit leaves the older ones,
   which cost some accuracy or restore time.

After any error the producer and the trainer's memory are dropped: a commit that timed out may
have succeeded, and only the ledger knows.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import msgspec

from streamal.engine.ledger import Entry, encode_entry
from streamal.engine.outputs import Ready
from streamal.engine.trainer import Trainer
from streamal.service.archive import Archive
from streamal.service.clients import Writer
from streamal.service.events import DeadLetter
from streamal.service.state import CHECKPOINT, Parts, StateWriter
from streamal.service.topics import Topics
from streamal.settings import Settings

Bundles = Mapping[str, Parts | None]


def fence(settings: Settings) -> Writer:
    """Step 1. Return the only producer that may write from now on."""
    # Back-to-back transactions pay the retry back-off while the last one's markers are written.
    writer = Writer(settings, transactional_id=f"{settings.name}.trainer", retry_backoff_ms=20)
    try:
        writer.producer.init_transactions()
    except BaseException:
        writer.close()
        raise
    return writer


class Commits:
    """Steps 2 to 4."""

    def __init__(self, topics: Topics, writer: Writer, archive: Archive) -> None:
        self._topics, self._writer = topics, writer
        self._state = StateWriter(archive.state().keys)
        self.ledger_end = archive.ledger_end  # just after the last entry written
        self.checkpoint_end = archive.checkpoint_end  # just after the last that it covers

    def record(
        self, ready: Ready, dead_letters: Sequence[DeadLetter], purge: Callable[[], Bundles]
    ) -> None:
        """Step 2. After an erasure, `purge` gives the bundles that no longer hold the event."""
        if not (ready.entries or ready.examples or ready.labels or dead_letters):
            return
        send, topics = self._writer.send, self._topics
        with self._transaction():
            for event_id, example in ready.examples.items():
                send(topics.examples, example, event_id.encode())
            for event_id, label in ready.labels.items():
                value = msgspec.json.encode(label) if label else None
                send(topics.labels, value, event_id.encode())
            for letter in dead_letters:
                send(topics.rejected, msgspec.json.encode(letter))
            self._append(ready.entries)
            if ready.erased:  # not left to step 4, or a crash could keep the event for ever
                self._replace(purge())

    def publish(self, trainer: Trainer) -> None:
        """Step 3."""
        if requests := trainer.outbox(time.time()):
            with self._transaction():
                for request in requests:
                    value = msgspec.json.encode(request)
                    self._writer.send(self._topics.requests, value, request.event_id.encode())
                self._writer.confirm()
                self._append([trainer.published(requests, time.time())])

    def cache(self, bundles: Bundles) -> None:
        """Step 4."""
        if bundles:
            with self._transaction():
                self._replace(bundles)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._writer.producer.begin_transaction()
        yield
        self._writer.confirm()  # the library would commit the half that had arrived
        self._writer.producer.commit_transaction()

    def _append(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self._writer.send(self._topics.ledger, encode_entry(entry), partition=0)
        self._writer.confirm()
        if entries:
            self.ledger_end = self._writer.end_offset

    def _replace(self, bundles: Bundles) -> None:
        if CHECKPOINT in bundles:
            self.checkpoint_end = self.ledger_end
        for bundle, parts in bundles.items():
            for key, value in self._state.records(bundle, parts):
                self._writer.send(self._topics.state, value, key, partition=0)
