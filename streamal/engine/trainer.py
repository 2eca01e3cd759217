"""The trainer: it owns the budget, the requests, the votes, the audit and the learner.

Its promises rest on one order, which the caller keeps: store all of a step's `Ready` at once,
and only then send what `outbox` returns. After any failure, drop the trainer and restore another.
"""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import get_args

import msgspec

from streamal.engine import inputs, ledger
from streamal.engine.answers import ClassNames, labeller_name, make_vote
from streamal.engine.book import Book
from streamal.engine.buyer import Buyer
from streamal.engine.changes import reconcile
from streamal.engine.desk import Desk
from streamal.engine.intake import Intake
from streamal.engine.outputs import Ready, Status
from streamal.engine.stored import Saved, encode_checkpoint, encode_example, restore_book
from streamal.errors import RecordError
from streamal.learn.model import Model
from streamal.messages import Answer, Reason, Request
from streamal.records import Kept
from streamal.settings import Settings
from streamal.views.events import EventReader, content_id, readable

PROGRESS_SECONDS = 600  # a ledger that is kept for ever must not fill up with counts


class Trainer:
    """Raises SettingsError if the settings do not fit what is saved.

    `ledger_id` salts the request ids of a new ledger. `source` names the events topic. An
    event that comes with a label is refused if it would be stored in more than `max_event_bytes`.
    """

    def __init__(
        self,
        settings: Settings,
        now: float,
        *,
        saved: Saved | None = None,
        ledger_id: str | None = None,
        source: str = "",
        max_event_bytes: float = math.inf,
    ) -> None:
        saved = saved or Saved(None, (), {})
        self.settings = settings
        book, sample = restore_book(saved.checkpoint, saved.entries)
        self.book = book
        opening: list[ledger.Entry] = []
        if not book.ledger_id:
            ledger_id = ledger_id or f"{settings.name}/{settings.seed}"
            opening.append(ledger.Opened(now, ledger.FORMAT, ledger_id, source))
        opening += reconcile(book, settings, source, now)
        for entry in opening:
            book.apply(entry)
        self._desk = Desk(settings, book, dict(saved.examples))
        self._desk.ready.entries += opening
        self._desk.restore(sample)
        self._intake, self._buyer = Intake(self._desk), Buyer(self._desk, now)
        self._reader = EventReader(settings)
        former = [name for change in book.class_changes for name in change.successors]
        self._class_names = ClassNames(settings.classes, former)
        self._max_event_bytes = max_event_bytes
        self._duplicates = 0
        self._must_fit = True
        self._stored_events = book.events

    @property
    def model(self) -> Model | None:
        """The model in service."""
        return self._desk.model

    def receive(self, summary: inputs.Summary, now: float) -> None:
        """Take in a scorer's summary. One that has been seen before changes nothing."""
        self._intake.receive(summary, now)

    def answer(self, answer: Answer, now: float) -> None:
        """Take in an answer, or raise RecordError and change nothing."""
        if answer.label is msgspec.UNSET:
            raise RecordError("bad_answer", 'the answer has no "label"; a skip is "label": null')
        label = None if answer.label is None else self._class_names.match(answer.label)
        labeller = labeller_name(answer.labeller)
        if answer.request_id is not None:
            if (request := self.book.requests.get(answer.request_id)) is None:
                raise RecordError("unknown_request", f"no request has id {answer.request_id!r:.80}")
            self._vote(request, labeller, label, now)
        elif answer.event is not None:
            given_id = "" if answer.event_id is None else str(answer.event_id)
            event = self._reader.from_object(answer.event, given_id)
            event.id = event.id or content_id(event)
            self._free_label(Kept.of(event), labeller, label, now)
        elif answer.event_id is None:
            raise RecordError("bad_answer", 'give a "request_id", an "event_id" or an "event"')
        elif self._desk.has_example(event_id := str(answer.event_id)):
            self._vote(event_id, labeller, label, now)
        else:
            raise RecordError(
                "unknown_event", f'no stored event has id {event_id!r:.80}; send it as "event"'
            )

    def command(self, command: inputs.Command, now: float) -> None:
        """Carry out an operator's command, or raise RecordError and change nothing."""
        desk = self._desk
        match command:
            case inputs.Pause() | inputs.Resume():
                desk.record(ledger.Paused(now, isinstance(command, inputs.Pause)))
                desk.notice("paused" if self.book.paused else "resumed")
            case inputs.ForgetEvent():
                desk.record(ledger.Erased(now, command.event_id))
                desk.notice("event_erased", event_id=command.event_id)
                self._must_fit = True
            case inputs.ForgetLabeller():
                desk.record(ledger.Withdrawn(now, command.labeller.strip(), command.since))
                desk.notice("labeller_withdrawn", labeller=command.labeller, since=command.since)
                self._must_fit = True
            case inputs.ImportLabel():
                label = self._class_names.match(command.label)
                labeller = labeller_name(command.labeller)
                self._free_label(Kept.of(command.event), labeller, label, now)

    def step(
        self,
        now: float,
        positions: Mapping[str, int] | None = None,
        *,
        save_positions: bool = False,
        catching_up: bool = False,
        final: bool = False,
    ) -> Ready:
        """Expire, learn and buy. `positions` are the caller's input offsets, stored with any entry.

        `save_positions` stores them even if there is no other, as a dead letter needs.
        While `catching_up` on queued input, which may hold a pause, nothing is bought or settled.
        A `final` step buys nothing, and brings the model up to date with every label.
        """
        desk, book = self._desk, self.book
        if not catching_up:
            self._expire(now)
            self._learn(final)
            if not final:
                self._buyer.buy(now)
            desk.settle(now, last_call=final or self._buyer.exhausted)
        elif desk.ready.erased:  # the model is stored with the erasure, so it cannot wait
            desk.teach()
            desk.serve(desk.fit(force=True))
        overdue = book.events > self._stored_events and now - book.banked_at >= PROGRESS_SECONDS
        # A new model's version goes on record too, or the next trainer could use it again.
        if desk.ready.entries or desk.ready.model or overdue or save_positions:
            self._note_progress(now, positions or {})
        ready, desk.ready = desk.ready, Ready()
        return ready

    def outbox(self, now: float) -> list[Request]:
        """The requests that are paid for, unexpired and not yet published."""
        paid = (self.book.requests[request_id] for request_id in self.book.unpublished)
        return [
            Request(
                entry.request_id,
                entry.event_id,
                entry.reason,
                entry.round,
                self.settings.classes,
                entry.exclude,
                datetime.fromtimestamp(int(entry.expires_at), UTC),
                readable(self._desk.fields.narrow(self._desk.example(entry.event_id).open())),
            )
            for entry in paid
            if entry.expires_at > now and self._desk.has_example(entry.event_id)
        ]

    def published(self, requests: Sequence[Request], now: float) -> ledger.Entry:
        """Note that requests were sent by `now`. Store the entry together with them."""
        entry = ledger.Published(now, tuple(request.request_id for request in requests))
        self.book.apply(entry)
        return entry

    def checkpoint(self) -> bytes:
        """The state after the last step. Take it before any further input."""
        return encode_checkpoint(self.book, self._desk.learner.sample())

    def status(self, now: float, *, to_end: bool = False) -> Status:
        """The trainer's figures. With `to_end`, the audit also covers events too new to judge."""
        book, labels = self.book, len(self._desk.taught)
        answers = dict.fromkeys(get_args(ledger.Outcome), 0) | book.outcomes
        given = answers["accepted"] + answers["late"] + answers["unasked"]
        remaining, limit = self._buyer.budget.remaining(self._buyer.usage, now)
        return Status(
            events=book.events,
            requests=dict.fromkeys(get_args(Reason), 0) | book.by_reason,
            answers=answers | {"duplicate": self._duplicates},
            spend=book.spend,
            remaining=remaining,
            limit=limit,
            pending=len(book.pending),
            labels=labels,
            answers_per_label=given / labels if labels else None,
            audit=self._desk.auditor.report(to_end),
            drifts=len(book.drifts),
            model_version=self.model.version if self.model else 0,
            paused=book.paused,
            stopped=book.stopped,
        )

    def _expire(self, now: float) -> None:
        book = self.book
        if expired := tuple(r for r in book.pending if book.requests[r].expires_at <= now):
            self._desk.record(ledger.Expired(now, expired))
            self._desk.notice("requests_expired", "warning", requests=len(expired))

    def _learn(self, final: bool) -> None:
        desk = self._desk
        desk.teach()
        due = desk.strategy.advance(self._buyer)
        # A strategy that works in rounds gets one fit for each, which must not be put off.
        force = self._must_fit or final or desk.strategy.in_rounds
        desk.serve(desk.fit(force=force) if due or self._must_fit or final else None)
        self._must_fit = False

    def _free_label(self, event: Kept, labeller: str | None, label: str | None, now: float) -> None:
        case = self.book.cases.get(event.id)
        if case and case.erased:
            raise RecordError("unknown_event", f"the event {event.id!r:.80} was erased")
        if label is None and not (case and case.ballot(labeller, 0)):
            raise RecordError("bad_answer", "a skip needs a request_id")
        size = 0 if self._desk.has_example(event.id) else len(encode_example(event))
        if size > self._max_event_bytes:
            raise RecordError(
                "too_large", f"stored, it is {size:,} bytes; the limit is {self._max_event_bytes:,}"
            )
        self._intake.name_views([event], now)
        if not self._intake.fits(event):
            known = [name for name in self.book.views or () if name]
            raise RecordError("unknown_view", f"the event's views are not {known}")
        event.position = self.book.events
        self._desk.store(event)
        self._vote(event.id, labeller, label, now)

    def _vote(
        self, about: ledger.Requested | str, labeller: str | None, label: str | None, now: float
    ) -> None:
        desk, vote = self._desk, make_vote(self.book, about, labeller, label, now)
        if vote is None:
            self._duplicates += 1
            return
        first = vote.request_id in self.book.pending
        desk.record(vote)
        if first and isinstance(about, ledger.Requested):
            self._buyer.answered_at = now
            desk.ready.latencies.append(max(0.0, now - about.at))
            if about.reason == "audit" and label in self.settings.classes:
                self._judge(about.event_id, self.settings.classes.index(label), now)

    def _judge(self, event_id: str, label: int, now: float) -> None:
        draws = (drawn.draw for drawn in reversed(self.book.draws) if drawn.event_id == event_id)
        if (draw := next(draws, None)) and self._desk.learner.audited(draw.guess.label != label):
            self._intake.drifted("the audit", now)

    def _note_progress(self, now: float, positions: Mapping[str, int]) -> None:
        marks, self._intake.moved = self._intake.moved, {}
        book, banked = self.book, self._buyer.budget.banked
        self._desk.record(
            ledger.Progress(now, book.events, marks, dict(positions), banked, book.model_version)
        )
        self._stored_events = book.events


def check_methods(settings: Settings) -> None:
    """Raise SettingsError if the learner, the strategy or the repeats cannot work as set."""
    Desk(settings, Book(), {})
