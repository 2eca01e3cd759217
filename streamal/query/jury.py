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

from streamal.query.jury_case import Case, Finding
from streamal.query.jury_roster import Roster
from streamal.query.repeats import Certifier
from streamal.query.repeats_adaptive import Adaptive
from streamal.records import NO_CLASS, Floats, Vote
from streamal.settings import Settings

WINDOW_EVENTS = 2000
WINDOW_CELLS = 200_000  # events times classes
REFIT_SHARE = 0.03  # of the window, heard since the last fit
RETEACH_SHIFT = 0.03  # in a target's chance of any class
ADAPTIVE_CAP = 7  # requests for one event
MAX_WASTED = 2  # of those: skipped, expired, or answered by the same labeller again
SPARE_WORTH = 0.03  # a repeat's least worth, in new events, when there is no new event to buy
ECHO_PAIRS = 60  # this many pairs that all agree put disagreement below 5%


class Verdict(NamedTuple):
    """What the labellers say of one event. The model's opinion has no vote in it."""

    label: int
    confidence: float
    answers: int
    ambiguous: bool  # asking has ended with no clear, or no certified, winner
    settled: bool  # no more answers are wanted or awaited


class Jury:
    """The votes on every labelled event, under the `repeats` setting."""

    def __init__(self, settings: Settings) -> None:
        self._classes = len(settings.classes)
        self._trusted = frozenset(settings.trusted_labellers)
        self._adapts = settings.repeats == "adaptive"
        self._cap = settings.paper.max_answers or ADAPTIVE_CAP
        certifies = settings.repeats in ("doubling", "certified")
        self._certifier = Certifier(settings) if certifies else None
        self._adaptive: Adaptive | None = None
        self._roster = Roster()
        self._cases: dict[str, Case] = {}
        # Corrections stay out: they are made because they differ, so they would overstate noise.
        self._window: OrderedDict[str, None] = OrderedDict()
        self._window_size = min(WINDOW_EVENTS, WINDOW_CELLS // self._classes)
        self._held_out: Mapping[str, Floats] = {}
        self._news = 0  # changes to the window since the last fit
        self._worth: dict[str, float] = {}  # of another answer, where one can be had
        # Dictionaries serve as ordered sets.
        self._stale: dict[str, None] = {}
        self._unreviewed: dict[str, None] = {}
        self._changed: dict[str, None] = {}

    @property
    def has_second_labeller(self) -> bool:
        """Whether a second opinion can be had. Nameless answers that never differ give none."""
        seen = self._adaptive
        echoes = seen is not None and seen.pairs >= ECHO_PAIRS and not seen.disputed
        return len(self._roster) > 1 or (self._roster.anonymous and not echoes)

    def hear(self, event_id: str, votes: Sequence[Vote], asked: int, awaited: int) -> None:
        """Replace all that was heard about an event."""
        old = self._cases.get(event_id)
        case = self._cases[event_id] = Case(votes, asked, awaited, self._trusted)
        if old:
            case.prediction, case.finding = old.prediction, old.finding
        self._stale[event_id] = None
        before = old.votes if old else ()
        if case.votes != before:
            self._note_labellers(case, set(before))
            self._move_window(event_id, case)

    def drop(self, event_id: str) -> None:
        """Forget an event."""
        self._news += event_id in self._window
        sets = self._window, self._stale, self._unreviewed, self._changed
        for table in (self._cases, self._worth, *sets):
            table.pop(event_id, None)

    def close(self, event_id: str) -> None:
        """Make do with an event's votes, since it cannot be asked about again."""
        if case := self._cases.get(event_id):
            case.closed, self._stale[event_id] = True, None

    def review(self, held_out: Mapping[str, Floats]) -> None:
        """Take the model's predictions, each made without that event's own label."""
        if not self._adapts:
            return
        self._held_out = held_out
        # Only new votes are looked at again, or jury and learner would stir each other for ever.
        self._stale |= self._unreviewed
        if 2 * len(self._unreviewed) > len(self._window):  # as after a restart
            self._news += len(self._unreviewed)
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
        return case.finding.target if case else None

    def verdict(self, event_id: str) -> Verdict | None:
        """The label to publish, or None if nobody has given one."""
        self._refresh()
        case = self._cases.get(event_id)
        if not case or not case.ballots:
            return None
        found = case.finding
        settled = case.ruling != NO_CLASS or not (found.wanted or case.awaited)
        answers = len(case.ballots)
        return Verdict(found.label, found.confidence, answers, found.ambiguous and settled, settled)

    def repeats(self, count: int, *, spare: bool = False) -> list[str]:
        """At most `count` events to ask about again, the most useful first; one may recur.

        `spare` says that there is no new event to buy instead, which lowers the bar.
        """
        self._refresh()
        if self._certifier:
            # The oldest first, so that a short budget finishes some events.
            wanted = (key for key in self._worth for _ in range(self._cases[key].finding.wanted))
            return list(islice(wanted, count))
        best = heapq.nlargest(count, self._worth, key=self._worth.__getitem__)
        chosen = [key for key in best if self._worth[key] > (SPARE_WORTH if spare else 1)]
        if best and not chosen and self._adaptive and self._adaptive.take_probe(spare=spare):
            return best[:1]
        return chosen

    def exclude(self, event_id: str) -> tuple[str, ...]:
        """Who should not answer the next request. Somebody who may is always left."""
        case = self._cases.get(event_id)
        return self._roster.exclude(case.votes) if case else ()

    def _note_labellers(self, case: Case, known: set[Vote]) -> None:
        alone = not self._roster.has_second
        self._roster.note(
            (vote.labeller for vote in case.votes if vote.round and vote not in known),
            new_event=bool(case.asked) and not known,
        )
        if alone and self._roster.has_second:
            self._stale |= self._window

    def _move_window(self, event_id: str, case: Case) -> None:
        belongs = bool(case.labels) and not case.volunteered
        self._news += belongs or event_id in self._window
        self._window.pop(event_id, None)
        if belongs:
            self._window[event_id] = None
            if self._adapts:
                self._unreviewed[event_id] = None
        if len(self._window) > self._window_size:
            oldest, _ = self._window.popitem(last=False)
            self._unreviewed.pop(oldest, None)
            self._stale[oldest] = None

    def _refresh(self) -> None:
        if not self._stale:
            return
        refit = self._adapts and self._window and self._news > REFIT_SHARE * len(self._window)
        if refit:
            self._stale |= self._window
        stale = {event_id: self._cases[event_id] for event_id in self._stale}
        self._stale = {}
        for event_id, case in stale.items():
            if (prediction := self._held_out.get(event_id)) is not None:
                case.prediction = prediction.copy()  # a view would keep the whole fit alive
        if refit:
            self._news = 0
            self._adaptive = Adaptive([stale[key] for key in self._window], self._classes)

        weighed = []
        for event_id, case in stale.items():
            if self._certifier:
                found = self._certifier.find(case, can_repeat=self._roster.has_second)
                self._record(event_id, found)
            elif self._adaptive and case.open:
                weighed.append(event_id)
            else:
                self._record(event_id, case.plain_vote(self._classes))
        for start in range(0, len(weighed), self._window_size):
            self._weigh(weighed[start : start + self._window_size])

    def _weigh(self, ids: Sequence[str]) -> None:
        assert self._adaptive
        cases = [self._cases[event_id] for event_id in ids]
        for event_id, case, found in zip(ids, cases, self._adaptive.find(cases), strict=True):
            recent = event_id in self._window
            if not recent:
                case.prediction = None
            if not recent or not self._may_repeat(case):
                found = found._replace(wanted=0, worth=0.0)
            self._record(event_id, found)

    def _may_repeat(self, case: Case) -> bool:
        if case.awaited or case.asked >= self._cap or not self._roster.has_fresh(case.votes):
            return False
        return case.asked - case.opinions < MAX_WASTED

    def _record(self, event_id: str, new: Finding) -> None:
        case = self._cases[event_id]
        old, target = case.finding, new.target
        if target is None or old.target is None:
            moved = target is not old.target
        else:
            moved = abs(target - old.target).max() > RETEACH_SHIFT
        settled_now = old.wanted and not new.wanted and not case.awaited
        if moved or settled_now or new.label != old.label:
            self._changed[event_id] = None
        if not moved:
            target = old.target
        elif target is not None and target.base is not None:
            target = target.copy()  # a row would keep its whole batch alive
        case.finding = Finding(*new[:3], target, new.wanted, new.worth)
        if new.worth > 0:
            self._worth[event_id] = new.worth
        elif not (self._certifier and case.awaited):  # which keeps its place in the queue
            self._worth.pop(event_id, None)
