"""Run the real auditor over recorded predictions, standing in for the trainer and labellers."""

import heapq
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from benchmarks.audit.recordings import Recording
from streamal.audit.auditor import Auditor
from streamal.audit.outputs import Plan
from streamal.records import NO_CLASS, Guess, Kept, Sighting, Vote
from streamal.settings import Settings

VIEWS = ("left", "right")
BURST_SAMPLE = 20  # what a scorer passes on of a burst


@dataclass(frozen=True)
class Conditions:
    """How events and answers arrive."""

    answers: int = 3000  # for training and the audit together
    batch: int = 50
    labellers: Literal["crowd", "one", "one, anonymous"] = "crowd"
    bursts: bool = False  # also pauses in spending, after which the allowance is spent at once
    hard_delay: int = 0  # events until a wrongly predicted event is answered
    hard_skips: float = 0.0  # the chance that it never is
    drift_noticed: int | None = None  # the position


class Trial:
    """One run. Afterwards, `auditor` has the report and `plans` the history."""

    def __init__(
        self, recording: Recording, conditions: Conditions, seed: int, **settings: Any
    ) -> None:
        self.classes = [str(label) for label in range(recording.answers.shape[1])]
        self.settings = Settings(classes=self.classes, budget="100%", seed=seed, **settings)
        self.auditor = Auditor(self.settings)
        self.auditor.name_views(VIEWS)
        self.plans: list[tuple[int, Plan]] = []  # with the position at which each was made
        self.paid: list[int] = []  # the position of each audit answer's event
        self.labels = 0.0
        self._recording, self._conditions = recording, conditions
        self._rng = np.random.default_rng([seed, 7])
        lots = self._rng.random((2, len(recording.labels), 1))
        self._answers = (lots > recording.answers.cumsum(axis=1)[:, :-1]).sum(axis=2).T
        self._due: list[tuple[int, int, str, list[Vote]]] = []
        self._credit = 0.0

    def run(self, until_stop: bool = False) -> "Trial":
        """Go through the stream."""
        conditions, events = self._conditions, len(self._recording.labels)
        position, stopped = 0, False
        while position < events and not (stopped and until_stop):
            burst = conditions.bursts and self._rng.random() < 0.05
            end = min(events, position + conditions.batch * (10 if burst else 1))
            self.auditor.offer(self._sightings(position, end, burst))
            if position < (conditions.drift_noticed or 0) <= end:
                self.auditor.restart(end)
            plan = self.auditor.plan(int(self.labels), stopped)
            self.plans.append((end, plan))
            allowance = plan.pace * conditions.answers / events * (end - position)
            self.labels += allowance * (1 - plan.audit_share)
            self._credit += allowance * plan.audit_share
            if not (conditions.bursts and 0.5 < end / events < 0.65):
                self._spend(end)
            while self._due and self._due[0][0] <= end:
                *_, event_id, votes = heapq.heappop(self._due)
                self.auditor.hear(event_id, votes, 0)
            position, stopped = end, plan.stop is not None
        return self

    def _sightings(self, start: int, end: int, burst: bool) -> list[Sighting]:
        rows = np.arange(start, end)
        if burst and len(rows) > BURST_SAMPLE:
            rows = np.sort(self._rng.choice(rows, BURST_SAMPLE, replace=False))
        recording, weight = self._recording, (end - start) / len(rows)
        columns = (recording.labels, recording.view_labels, recording.probabilities)
        return [
            Sighting(Kept(str(row), {}, position=row), weight, Guess(label, tuple(views), tuple(p)))
            for row, label, views, p in zip(
                rows.tolist(), *(column[rows].tolist() for column in columns), strict=True
            )
        ]

    def _spend(self, now: int) -> None:
        conditions = self._conditions
        while self._credit >= 1 and (drawn := self.auditor.draw(conditions.labellers != "one")):
            event, draw = drawn
            self.auditor.record(event.id, draw)
            first, second = self._answers[event.position].tolist()
            hard = first != draw.guess.label
            if hard and self._rng.random() < conditions.hard_skips:
                first = second = NO_CLASS
            votes = [Vote("ann", first, 1), Vote("bob", second, 2)]
            if conditions.labellers == "one, anonymous":
                votes = [Vote(None, first, 1), Vote(None, first, 2)]
            del votes[1 + draw.paired :]
            self._credit -= len(votes)
            self.paid += [event.position] * len(votes)
            self.labels += 1
            due = now + hard * conditions.hard_delay
            heapq.heappush(self._due, (due, len(self.paid), event.id, votes))
