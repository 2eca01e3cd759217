"""One term of a trainer: fence, restore, then learn and buy in rounds. `commits` has the order."""

import math
import secrets
import threading
import time
from collections.abc import Iterable
from contextlib import closing

import msgspec

from streamal.engine.ledger import Entry
from streamal.engine.outputs import Ready
from streamal.engine.stored import Saved
from streamal.engine.trainer import Trainer
from streamal.learn.model import Model
from streamal.service import log
from streamal.service.archive import Archive, Bulletin, Coverage, bulletin_parts, checkpoint_parts
from streamal.service.clients import Writer, make_consumer
from streamal.service.commits import Bundles, Commits, fence
from streamal.service.intake import Intake, accept_gap
from streamal.service.shared import Shared
from streamal.service.state import CHECKPOINT, MODEL, STATUS, Parts
from streamal.service.topics import Topics

PART = "trainer"
# A rest between rounds lets many answers share one refit, and leaves the core to the scorer.
REST_PER_WORK, MIN_REST_SECONDS, MAX_REST_SECONDS = 4, 0.2, 0.7
IDLE_SECONDS = 1.0  # between rounds with no input, which still expire requests and pace a rate
MODEL_SECONDS = 0.5
BULLETIN_SECONDS = 2.0
IDLE_BULLETIN_SECONDS = 60.0  # also keeps the transactional id from expiring
CHECKPOINT_SECONDS = 300.0
CHECKPOINT_ENTRIES = 5000


def serve_term(shared: Shared, over: threading.Event) -> None:
    """Be the trainer until `over` is set or anything fails."""
    started = time.monotonic()
    topics = shared.pick(*Topics._fields)
    shared.health.turn(PART)
    log.info("trainer_elected")
    try:
        with closing(fence(shared.settings)) as writer:
            trainer, commits = _restore(shared, writer)
            with make_consumer(
                shared.settings, lean=True, auto_offset_reset="none", max_poll_records=1000
            ) as consumer:
                term = _Term(shared, trainer, Intake(shared, consumer, trainer), commits, over)
                term.round()
                shared.accept_gap = False  # it acknowledges today's loss, not tomorrow's
                shared.health.ready(PART)
                log.info(
                    "trainer_ready",
                    seconds=round(time.monotonic() - started, 2),
                    spent=trainer.book.spent,
                    pending=len(trainer.book.pending),
                )
                while shared.goes_on(PART, topics) and not over.is_set():
                    term.gather()
                    term.round()
                if shared.stop.is_set():
                    term.round(last=True)
    finally:
        shared.metrics.lead(None)
        shared.health.remove(PART)
        log.info("trainer_stepped_down")


def _restore(shared: Shared, writer: Writer) -> tuple[Trainer, Commits]:
    settings, topics = shared.settings, Topics.of(shared.settings)
    with Archive(settings, fenced=True) as archive:
        if not {"ledger", "examples", "state"} <= archive.topics.keys():
            raise InterruptedError("one of the trainer's topics has just been deleted")
        examples = archive.examples()

        def build(checkpoint: bytes | None, entries: Iterable[Entry]) -> Trainer:
            saved, salt = Saved(checkpoint, entries, examples), secrets.token_hex(8)
            return Trainer(
                settings,
                time.time(),
                saved=saved,
                ledger_id=salt,
                source=topics.events,
                # A larger one would fail every transaction from then on.
                max_event_bytes=shared.payload_limit,
            )

        trainer = archive.restore(build)
        # The state topic is only a cache, but it is a witness too.
        if (last := archive.bulletin()) and last.spent > trainer.book.spent:
            accept_gap(
                shared,
                f"{last.spent} requests were paid for, but {topics.ledger} now holds only "
                f"{trainer.book.spent}: restore it from a backup, or the rest can be spent again",
            )
        return trainer, Commits(topics, writer, archive)


class _Term:
    def __init__(
        self,
        shared: Shared,
        trainer: Trainer,
        intake: Intake,
        commits: Commits,
        over: threading.Event,
    ) -> None:
        self._over = over
        self._shared, self._trainer, self._intake, self._commits = shared, trainer, intake, commits
        self._ledger = shared.topics["ledger"].source(0)
        self._rest_seconds = MIN_REST_SECONDS
        # The one on the state topic. The last trainer's may be of labels that have gone since.
        self._model: Model | msgspec.UnsetType | None = msgspec.UNSET
        self._parts: Parts | None = None
        self._status_is_news = True
        self._written_at = dict.fromkeys((MODEL, STATUS, CHECKPOINT), -math.inf)
        if commits.checkpoint_end:  # one that did not fit the ledger is replaced at once
            self._written_at[CHECKPOINT] = time.monotonic()
        self._checkpoint_events = trainer.book.events

    def gather(self) -> None:
        """Take in records until the next round is due."""
        intake, started = self._intake, time.monotonic()
        rest = 0.0 if intake.catching_up else self._rest_seconds
        unpublished = self._model is not self._trainer.model
        due = started + (MIN_REST_SECONDS if unpublished else IDLE_SECONDS)
        while (left := due - time.monotonic()) > 0 and not intake.is_full:
            if intake.poll(math.ceil(left * 1000)):
                due = started + rest

    def round(self, *, last: bool = False) -> None:
        """Learn from what has come in, buy, and commit."""
        trainer, started = self._trainer, time.monotonic()
        catching_up = self._intake.catching_up
        positions, moved, dead_letters = self._intake.hand_over()
        ready = trainer.step(
            time.time(), positions, catching_up=catching_up or last, save_positions=moved or last
        )
        rest = REST_PER_WORK * (time.monotonic() - started)
        self._rest_seconds = min(max(rest, MIN_REST_SECONDS), MAX_REST_SECONDS)
        self._commits.record(ready, dead_letters, self._purge)
        self._serve()  # an erasure must not wait for the other commits
        self._report(ready)
        if not catching_up:  # what is unread may close a request, and nothing has been fitted
            self._commits.publish(trainer)
            self._commits.cache({name: self._bundle(name) for name in self._due(last=last)})
            self._serve()

    def _serve(self) -> None:
        if self._model is not msgspec.UNSET:
            self._shared.serve_own(self._parts, self._over)

    def _report(self, ready: Ready) -> None:
        for notice in ready.notices:
            (log.info if notice.level == "info" else log.warning)(notice.event, **notice.fields)
        self._status = self._trainer.status(time.time())
        self._status_is_news |= bool(ready.entries or ready.model)
        self._shared.metrics.observe(ready.latencies)
        self._shared.metrics.lead(self._status)

    def _due(self, *, last: bool) -> list[str]:
        book, now = self._trainer.book, time.monotonic()
        age = {name: math.inf if last else now - at for name, at in self._written_at.items()}
        # A checkpoint's size grows with the book, so the entries between two must grow with it.
        entries = self._commits.ledger_end - self._commits.checkpoint_end
        many = entries >= max(CHECKPOINT_ENTRIES, len(book.cases) // 2)
        changed = entries > 0 or book.events != self._checkpoint_events
        patience = BULLETIN_SECONDS if self._status_is_news else IDLE_BULLETIN_SECONDS
        due = {
            MODEL: self._trainer.model is not self._model and age[MODEL] >= MODEL_SECONDS,
            CHECKPOINT: many or (changed and age[CHECKPOINT] >= CHECKPOINT_SECONDS),
            STATUS: age[STATUS] >= patience,
        }
        return [name for name, is_due in due.items() if is_due]

    def _purge(self) -> Bundles:
        return {name: self._bundle(name) for name in (MODEL, CHECKPOINT)}

    def _bundle(self, name: str) -> Parts | None:
        trainer, end = self._trainer, self._commits.ledger_end
        self._written_at[name] = time.monotonic()
        if name == MODEL:
            self._model = trainer.model
            self._parts = trainer.model.parts() if trainer.model else None
            return self._parts
        if name == CHECKPOINT:
            self._checkpoint_events = trainer.book.events
            return checkpoint_parts(trainer.checkpoint(), Coverage(self._ledger, end))
        self._status_is_news = False
        status = msgspec.to_builtins(self._status, enc_hook=lambda number: number.item())
        return bulletin_parts(Bulletin(time.time(), trainer.book.spent, status))
