"""The audit as the trainer sees it. It holds no durable state: the ledger's draws rebuild it."""

from collections.abc import Sequence

import numpy as np

from streamal.audit import window
from streamal.audit.draws import Draw
from streamal.audit.estimates import Unreached, make_report
from streamal.audit.outputs import Plan, Report
from streamal.audit.planning import Planner
from streamal.audit.sampler import Sampler
from streamal.audit.table import Table
from streamal.records import Kept, Sighting, Vote
from streamal.settings import Settings

MAX_DRIFTS = 100  # remembered, to find the last one with enough draws after it
REVIEW_CHANGES = 16  # the plan is reviewed after at most this many draws and answers
MAX_LABEL_WORTH = 2  # a label with many answers is worth at most this many with one
_STREAM = 5  # keeps the draws independent of other generators with the same seed


class Auditor:
    """Draws events, judges their predictions, and plans the spending."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._costs = np.array(settings.miss_costs, dtype=float)
        self._rng = np.random.default_rng([settings.seed, _STREAM])
        self._sampler = Sampler(settings.miss_costs, self._rng)
        self._table = Table()
        self._views: tuple[str, ...] = ()
        self._drifts: list[int] = []
        self._reports: dict[bool, tuple[tuple[int, float], Report]] = {}
        self._planner = Planner(settings)
        self._labels = 0
        self._reviewed: tuple[int, bool] | None = None

    def name_views(self, views: Sequence[str]) -> None:
        """Give the names of the views, in the order of `Guess.views`."""
        self._views = tuple(views)
        self._reports.clear()

    def offer(self, sample: Sequence[Sighting]) -> None:
        """Take in a summary's uniform sample, with the positions set."""
        if self._settings.audit_share != 0:
            self._sampler.offer(sample, self._planner.calibration)

    def draw(self, can_pair: bool) -> tuple[Kept, Draw] | None:
        """Pick an event to audit. Every draw must be recorded, whichever event it is."""
        stratum = self._sampler.next_stratum()
        if stratum is None:
            return None
        member, stands_for, chance = stratum.take(self._rng)
        pair_chance = self._planner.pair_chance(self._labels) if can_pair else 0.0
        return member.event, Draw(
            position=member.event.position,
            guess=member.guess,
            paired=bool(self._rng.random() < pair_chance),
            pair_chance=pair_chance,
            weight=stands_for / chance,
            stands_for=stands_for,
            start=stratum.start,
            end=stratum.end,
            events=stratum.events,
            labels=self._labels,
        )

    def record(self, event_id: str, draw: Draw) -> None:
        """Count a draw that is in the ledger. Draws must come in the order they were made."""
        self._table.add(event_id, draw)

    def hear(self, event_id: str, votes: Sequence[Vote], awaited: int) -> None:
        """Replace the votes of a drawn event; `awaited` requests for it are still pending."""
        self._table.hear(event_id, votes, awaited)

    def drop(self, event_id: str) -> None:
        """Forget an event. If it was drawn, the draw counts as unanswered."""
        self._table.hear(event_id, (), 0)
        self._sampler.erase(event_id)

    def restart(self, position: int) -> None:
        """After a drift: set aside what the earlier events said, and go back to learning."""
        self._drifts = sorted({*self._drifts, position})[-MAX_DRIFTS:]
        self._reports.clear()
        self._reviewed = None

    def report(self, to_end: bool = True) -> Report:
        """Describe the predictions from `from_event` on.

        With `to_end`, the window runs to the newest event, and whatever is too recent to have been
        answered widens the bounds. Otherwise it ends where the answers thin out.
        """
        tail = self._sampler.open if to_end else None
        key = (self._table.changes, tail.events if tail else 0.0)
        if to_end not in self._reports or self._reports[to_end][0] != key:
            self._reports[to_end] = key, self._make_report(to_end)
        return self._reports[to_end][1]

    def plan(self, labels: int, stopped: bool, answers: int = 0) -> Plan:
        """Say how to spend, given the training labels and the requests so far."""
        # Repeats teach too, though less than new events.
        self._labels = labels = max(labels, min(answers, MAX_LABEL_WORTH * labels))
        changes = self._table.changes
        if (
            self._reviewed is None
            or self._reviewed[1] != stopped
            or changes - self._reviewed[0] >= min(1 + changes // 100, REVIEW_CHANGES)
        ):
            self._reviewed = changes, stopped
            self._planner.review(self._table, max(self._drifts, default=None), labels, stopped)
        return self._planner.plan(labels)

    def _make_report(self, to_end: bool) -> Report:
        draws = self._table.draws()
        draws = window.choose(draws if to_end else window.answered_part(draws), self._drifts)
        if not draws.answered.any():
            return Report()
        end, lost = int(draws.rows["end"][-1]), window.lost_events(draws)
        predicted = np.zeros(len(self._costs))
        if to_end and (tail := self._sampler.open):
            predicted, lost = tail.predicted, lost + max(0, tail.start - end)
            end = max(end, tail.end)
        unreached = Unreached(predicted, lost)
        return make_report(draws, unreached, end, self._views, self._settings.classes, self._costs)
