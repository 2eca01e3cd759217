"""The trainer's desk: the book, and everything that is derived from it, kept in step."""

import dataclasses
from functools import partial
from typing import Any, Literal

import numpy as np

from streamal.audit.auditor import Auditor
from streamal.engine.book import Book, OrderedSet
from streamal.engine.fields import Fields
from streamal.engine.ledger import Drawn, Drifted, Entry, Erased, Named, Requested, Settled
from streamal.engine.outputs import Notice, Ready
from streamal.engine.stored import decode_example, encode_example, shrink_example
from streamal.learn.learner import Learner
from streamal.learn.model import Model
from streamal.messages import SettledLabel
from streamal.query.jury import Jury
from streamal.query.registry import make_strategy
from streamal.records import Kept
from streamal.settings import Settings

LABELS_PER_STEP = 400  # keeps a transaction small when a change touches every label


class Desk:
    """Every change goes through `record`, so the ledger alone can rebuild what is here."""

    def __init__(self, settings: Settings, book: Book, examples: dict[str, bytes]) -> None:
        self.settings, self.book, self.ready = settings, book, Ready()
        self.jury, self.auditor, self.learner = Jury(settings), Auditor(settings), Learner(settings)
        self.strategy = make_strategy(settings, np.random.default_rng([settings.seed, 2]))
        self.fields = Fields(settings)
        self.model: Model | None = None
        self.taught: OrderedSet = {}
        self.seconds: OrderedSet = {}  # audited events whose second answer can now be asked
        self._examples = examples
        # Not a method: the learner keeps it, and a cycle would keep a dropped trainer in memory.
        self.example = partial(_read_example, book, examples)
        self._indices = {name: index for index, name in enumerate(settings.classes)}
        self._touched: OrderedSet = {}
        self._mended: OrderedSet = {}  # events that had votes, and now have their content back

    def restore(self, sample: list[Kept]) -> None:
        """Tell the jury, the audit, the learner and the strategy what the book holds."""
        book = self.book
        self._name_views(book.views or ("", ""))
        events = (self.fields.to_ask(book.rename_views(event)) for event in sample)
        self.learner.observe([e for e in events if e and e.id not in book.cases], [])
        for event_id, case in book.cases.items():
            if case.reason:
                self.strategy.bought(event_id, case.reason, case.stage)
        self._touched = dict.fromkeys(book.cases)
        self.teach()
        for position in book.drifts:
            self.learner.drifted(position)

    def record(self, entry: Entry) -> None:
        """Write an entry to the ledger, and act on it."""
        self.ready.entries.append(entry)
        self._touched.update(dict.fromkeys(self.book.apply(entry)))
        match entry:
            case Requested(round=1):
                self.learner.take(entry.event_id)
                self.strategy.bought(entry.event_id, entry.reason, entry.stage)
            case Drawn():
                self.auditor.record(entry.event_id, entry.draw)
            case Named():
                self._name_views(entry.views)
            case Drifted():
                self.auditor.restart(entry.position)
                self.learner.drifted(entry.position)
            case Erased():
                self._examples.pop(entry.event_id, None)
                self.ready.examples[entry.event_id], self.ready.erased = None, True
                self.taught.pop(entry.event_id, None)
                for part in (self.jury, self.auditor):
                    part.drop(entry.event_id)
                self.learner.erase(entry.event_id)

    def notice(self, event: str, level: Literal["info", "warning"] = "info", **fields: Any) -> None:
        """Tell the operator something."""
        self.ready.notices.append(Notice(level, event, fields))

    def has_example(self, event_id: str) -> bool:
        """Whether the event's content is stored."""
        return event_id in self._examples

    def store(self, event: Kept) -> None:
        """Keep an event's content, unless we have it. Votes refer to what was stored first."""
        if event.id not in self._examples:
            self.ready.examples[event.id] = record = encode_example(event)
            self._examples[event.id] = shrink_example(record)
            if (case := self.book.cases.get(event.id)) and case.ballots:
                self._mended[event.id] = None

    def hear(self) -> None:
        """Pass the cases that have changed to the jury and the audit."""
        touched, self._touched = self._touched, {}
        for event_id in touched:
            case = self.book.cases[event_id]
            if case.erased:
                self.seconds.pop(event_id, None)
                continue
            votes = case.votes(self._indices)
            self.jury.hear(event_id, votes, case.asked, case.awaited)
            if case.audited:
                self.auditor.hear(event_id, votes, case.awaited)
            if case.paired and case.asked == 1 and any(vote.round for vote in votes):
                self.seconds[event_id] = None
            else:
                self.seconds.pop(event_id, None)

    def teach(self) -> None:
        """Give the learner the labels that have moved."""
        self.hear()
        changed, self._mended = dict.fromkeys(self.jury.changed()) | self._mended, {}
        for event_id in changed:
            case, target = self.book.cases[event_id], self.jury.target(event_id)
            verdict = self.jury.verdict(event_id)
            if verdict and self.settings.classes[verdict.label] != case.settled:
                self.book.unsettled[event_id] = None  # a hint only: a restore finds it again
            wanted = self.strategy.learns_from(case.reason, case.stage)
            if target is not None and wanted and event_id in self._examples:
                event, asked = self.example(event_id), case.asked > 0
                self.learner.teach(event, target, asked=asked, load=self.example)
                self.taught[event_id] = None
            elif event_id in self.taught:
                self.learner.forget(event_id)
                del self.taught[event_id]

    def fit(self, *, force: bool) -> Model | None:
        """Refit. With no label left, there is no model either."""
        model = self.learner.fit(force=force) if self.book.views else None
        if model:
            self.jury.review(self.learner.held_out())
        if not self.taught:
            self.model = None
        return model

    def serve(self, model: Model | None) -> None:
        """Put a new model into service, or the same one under another combiner."""
        combiner = self.strategy.combiner
        model = model or (self.model if self.model and self.model.combiner != combiner else None)
        if model:
            self.book.model_version += 1
            version = self.book.model_version
            self.model = dataclasses.replace(model, version=version, combiner=combiner)
            self.ready.model = self.model

    def settle(self, now: float, *, last_call: bool) -> None:
        """Publish the labels that no answer is awaited for, and replace any that is now wrong."""
        self.hear()
        labels = self.ready.labels
        done: dict[str, str | None] = {}
        for event_id in self.book.unsettled:
            if len(done) == LABELS_PER_STEP:
                break
            case, verdict = self.book.cases[event_id], self.jury.verdict(event_id)
            if verdict is None:
                if case.settled is not None:
                    done[event_id] = labels[event_id] = None
                elif not case.awaited:
                    done[event_id] = None
                continue
            name = self.settings.classes[verdict.label]
            wrong = case.settled not in (None, name)
            # A repeat that the budget never gets to must not hold a paid label back for ever.
            overdue = now - max(b.at for b in case.ballots) >= self.settings.request_ttl
            given_up = (overdue or last_call) and not case.awaited
            if (verdict.settled and event_id not in self.seconds) or wrong or given_up:
                done[event_id] = name
                ambiguous = verdict.ambiguous or not verdict.settled
                confidence = round(verdict.confidence, 4)
                labels[event_id] = SettledLabel(
                    event_id, name, confidence, verdict.answers, ambiguous
                )
        if done:
            self.record(Settled(now, done))

    def _name_views(self, views: tuple[str, str]) -> None:
        """The audit is rebuilt, since the guesses that it holds follow the views' order."""
        self.learner.name_views(views)
        self.auditor = Auditor(self.settings)
        self.auditor.name_views(views)
        for drawn in self.book.draws:
            self.auditor.record(drawn.event_id, drawn.draw)
            self._touched[drawn.event_id] = None
        for position in self.book.drifts:
            self.auditor.restart(position)


def _read_example(book: Book, examples: dict[str, bytes], event_id: str) -> Kept:
    """A stored event, under today's names for the views."""
    event = decode_example(examples[event_id])
    event.id = event_id  # the learner keeps it, and need not keep a copy
    return book.rename_views(event)
