"""Turn votes into labels to learn from, and decide which events to ask about again.

The jury keeps nothing durable: all that it knows follows from the votes. `hear` only takes note,
and the work is done in one batch by the next question. Labellers are judged on a bounded window
of recent events, at intervals that grow with it, so the cost of an answer is bounded too.
"""

import heapq
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from streamal.query.jury_case import Case
from streamal.query.jury_roster import Roster
from streamal.query.repeats import make_rule
from streamal.query.repeats_adaptive import Adaptive
from streamal.records import NO_CLASS, Floats, Vote
from streamal.settings import Settings

WINDOW_EVENTS = 2000
WINDOW_CELLS = 200_000  # events times classes
REFIT_SHARE = 0.03  # of the window, heard since the last fit
RETEACH_SHIFT = 0.03
ADAPTIVE_CAP = 7
MAX_MISSES = 3  # requests in a row that bring no answer
SPARE_WORTH = 0.25  # a repeat's least worth, in new events, when there is no new event to buy


class Verdict(NamedTuple):
    """What the labellers say of one event. The model has no part in it."""

    label: int
    confidence: float
    answers: int
    ambiguous: bool  # asking has ended with no clear winner
    settled: bool  # no more answers are wanted or awaited


class Jury:
    """The votes on every labelled event, under the `repeats` setting."""

    def __init__(self, settings: Settings) -> None:
        self._classes = len(settings.classes)
        self._trusted = frozenset(settings.trusted_labellers)
        self._rule = None
        self._cap = 1 if settings.repeats == "off" else settings.paper.max_answers or ADAPTIVE_CAP
        if settings.repeats in ("doubling", "certified"):
            self._rule, self._cap = make_rule(settings)
        self._adaptive = Adaptive(self._classes)
        self._roster = Roster()
        self._cases: dict[str, Case] = {}
        self._window: OrderedDict[str, Case] = OrderedDict()
        self._window_size = min(WINDOW_EVENTS, WINDOW_CELLS // self._classes)
        self._held_out: Mapping[str, Floats] = {}
        self._news = 0  # changes of votes since the last fit
        # Dictionaries serve as ordered sets.
        self._stale: dict[str, None] = {}
        self._unreviewed: dict[str, None] = {}
        self._changed: dict[str, None] = {}
        self._worth: dict[str, float] = {}  # of another answer, where one can be had

    @property
    def has_second_labeller(self) -> bool:
        """Whether a second opinion can be had."""
        return self._roster.has_second

    def hear(self, event_id: str, votes: Sequence[Vote], asked: int, awaited: int) -> None:
        """Replace all that was heard about an event."""
        case = self._cases.get(event_id)
        before = case.votes if case else []
        case = self._cases[event_id] = case or Case()
        case.hear(votes, asked, awaited, self._trusted)
        self._stale[event_id] = None
        if case.votes == before:
            return
        known = set(before)
        self._roster.note(
            (vote.labeller for vote in case.votes if vote.round and vote not in known),
            new_event=bool(asked) and not before,
        )
        self._news += 1
        self._window.pop(event_id, None)
        if case.ballots:
            self._window[event_id] = case
            self._unreviewed[event_id] = None
        if len(self._window) > self._window_size:
            self._retire(*self._window.popitem(last=False))

    def drop(self, event_id: str) -> None:
        """Forget an event."""
        self._news += event_id in self._window
        tables = self._cases, self._window, self._stale, self._unreviewed, self._changed
        for table in (*tables, self._worth):
            table.pop(event_id, None)

    def review(self, held_out: Mapping[str, Floats]) -> None:
        """Take the model's predictions, each made without that event's own label."""
        self._held_out = held_out
        # Only new votes are looked at again, or jury and learner would stir each other for ever.
        self._stale |= self._unreviewed
        self._unreviewed = {}

    def changed(self) -> list[str]:
        """The events whose target or verdict has moved since the last call."""
        self._refresh()
        changed, self._changed = list(self._changed), {}
        return changed

    def target(self, event_id: str) -> Floats | None:
        """The soft label to train on, or None if there is nothing to learn."""
        self._refresh()
        case = self._cases.get(event_id)
        return case.target if case else None

    def verdict(self, event_id: str) -> Verdict | None:
        """The label to publish, or None if nobody has given one."""
        self._refresh()
        case = self._cases.get(event_id)
        if not case or not case.ballots:
            return None
        settled = case.ruling != NO_CLASS or not (case.wanted or case.awaited)
        answers = len(case.ballots)
        return Verdict(case.label, case.confidence, answers, case.ambiguous and settled, settled)

    def repeats(self, count: int, *, spare: bool = False) -> list[str]:
        """At most `count` events to ask about again, the most useful first; one may recur.

        `spare` says that there is no new event to buy instead, which lowers the bar.
        """
        self._refresh()
        if self._rule:
            # Finish one event before the next, as only a finished one teaches.
            wanted = (key for key in self._worth for _ in range(self._cases[key].wanted))
            return list(islice(wanted, count))
        best = heapq.nlargest(count, self._worth, key=self._worth.__getitem__)
        chosen = [key for key in best if spare or self._cases[key].wanted]
        if best and not chosen and self._adaptive.probes:
            self._adaptive.probes -= 1
            return best[:1]
        return chosen

    def exclude(self, event_id: str) -> tuple[str, ...]:
        """Who should not answer the next request. Somebody who may is always left."""
        case = self._cases.get(event_id)
        return self._roster.exclude(case.votes) if case else ()

    def _retire(self, event_id: str, case: Case) -> None:
        self._unreviewed.pop(event_id, None)
        if not self._rule:
            self._worth.pop(event_id, None)
            self._want(event_id, case, 0)

    def _refresh(self) -> None:
        if not self._stale:
            return
        refit = self._window and self._news > REFIT_SHARE * len(self._window)
        if refit:
            self._stale |= dict.fromkeys(self._window)
        stale, self._stale = self._stale, {}
        voted = []
        for event_id in stale:
            case = self._cases[event_id]
            case.prior = self._held_out.get(event_id, case.prior)
            if case.ballots:
                voted.append(event_id)
            else:
                self._worth.pop(event_id, None)
                self._want(event_id, case, 0)
                self._aim(event_id, case, None)
        if refit:
            self._news = 0
            self._adaptive.fit(list(self._window.values()))
        for start in range(0, len(voted), self._window_size):
            self._judge(voted[start : start + self._window_size])

    def _judge(self, ids: Sequence[str]) -> None:
        cases = [self._cases[event_id] for event_id in ids]
        votes, targets, worth = self._adaptive.weigh(cases)
        labels, confidences = votes.argmax(axis=1).tolist(), votes.max(axis=1).tolist()
        for row, (event_id, case) in enumerate(zip(ids, cases, strict=True)):
            label, case.confidence, target = labels[row], confidences[row], targets[row]
            case.ambiguous = len(case.ballots) > 1 and case.confidence < 0.7
            wanted, value = 0, 0.0
            if case.ruling != NO_CLASS:
                label, case.confidence, case.ambiguous = case.ruling, 1.0, False
                target = self._certain(label)
            elif self._rule and case.open:
                winner = self._rule.winner(case.labels)
                case.ambiguous = winner is None
                if winner is not None:
                    label, case.confidence = winner, 1 - self._rule.delta
                    target = self._certain(label)
                elif self._roster.has_second and self._worth_chasing(case):
                    goal = min(self._rule.next_look(case.labels), self._cap)
                    value = wanted = max(goal - len(case.labels) - case.awaited, 0)
            elif event_id in self._window and self._may_repeat(case):
                value = float(worth[row])
                wanted = int(value > 1)
            if value > 0.01:
                self._worth[event_id] = value
            else:
                self._worth.pop(event_id, None)
            if label != case.label:
                case.label = label
                self._changed[event_id] = None
            self._want(event_id, case, wanted)
            self._aim(event_id, case, target)

    def _may_repeat(self, case: Case) -> bool:
        return (
            case.open
            and not case.awaited
            and case.asked < self._cap
            and case.missed < 2
            and self._roster.has_fresh(case.votes)
        )

    def _worth_chasing(self, case: Case) -> bool:
        last = max(vote.round for vote in case.votes if vote.label != NO_CLASS)
        lately = case.asked - last - case.awaited
        return lately < MAX_MISSES and case.missed < MAX_MISSES + len(case.labels)

    def _certain(self, label: int) -> Floats:
        return np.eye(1, self._classes, label)[0]

    def _want(self, event_id: str, case: Case, wanted: int) -> None:
        if case.wanted and not wanted and not case.awaited:
            self._changed[event_id] = None  # it has settled
        case.wanted = wanted

    def _aim(self, event_id: str, case: Case, target: Floats | None) -> None:
        if target is None or case.target is None:
            moved = target is not case.target
        else:
            moved = abs(target - case.target).max() > RETEACH_SHIFT
        if moved:
            case.target = None if target is None else target.copy()
            self._changed[event_id] = None
