"""Share the budget between learning and the audit, and tune the draws to what they have shown.

These choices look at earlier answers, but each is made before the draws that it affects, so
every draw's probabilities stay known.
"""

import numpy as np

from streamal.audit import window
from streamal.audit.calibration import Calibration, calibrate
from streamal.audit.estimates import Judge
from streamal.audit.outputs import Plan
from streamal.audit.stopping import Evidence, Target
from streamal.audit.table import Draws, Table
from streamal.settings import Settings

LEARNING_SHARE = 0.06  # while each label still teaches much
TARGET_SHARE = 0.15  # the same with a target, which may be met early
MEASURING_SHARE = 0.6  # until the intervals are narrow; audited events train too
WATCHING_SHARE = 0.2  # from then on
STOPPED_PACE = 0.1
STEEP_LABELS = 400  # learning curves are steep for about this long,
STEEP_LABELS_PER_CLASS = 20  # or for longer with many classes
NARROW_WIDTHS = (0.01, 0.04)  # between these, narrow means half of the error itself
RECENT_DRAWS = 1000
MIN_PAIR_CHANCE = 0.2


class Planner:
    """Holds the conclusions of its last review, which depend on the draws alone."""

    def __init__(self, settings: Settings) -> None:
        self._fixed_share = settings.audit_share
        self._costs = np.array(settings.miss_costs, dtype=float)
        limits = ((settings.target_error, False), (settings.target_excess_error, True))
        self._targets = [Target(value, excess) for value, excess in limits if value]
        self._steep_labels = max(STEEP_LABELS, STEEP_LABELS_PER_CLASS * len(self._costs))
        self._labels_at_drift: int | None = 0  # None until the first draw after it
        self._narrow = self._promising = False
        self._stop: str | None = None
        self._pair_chance = 1.0
        self.calibration = Calibration()

    def plan(self, labels: int) -> Plan:
        """How to spend with so many training labels."""
        if self._stop:
            return Plan(1.0, self._stop, STOPPED_PACE)
        if self._fixed_share is not None:
            return Plan(self._fixed_share)
        if self._promising:
            return Plan(MEASURING_SHARE)
        early = TARGET_SHARE if self._targets else LEARNING_SHARE
        late = WATCHING_SHARE if self._narrow else MEASURING_SHARE
        return Plan(early + self._flatness(labels) * (late - early))

    def pair_chance(self, labels: int) -> float:
        """The chance that the next draw gets a second answer: none while labels are precious."""
        needed = self._fixed_share is not None or any(target.excess for target in self._targets)
        return self._pair_chance if needed or self._stop or self._flatness(labels) else 0.0

    def review(self, table: Table, drift: int | None, labels: int, stopped: bool) -> None:
        """Look at the draws since the last drift again."""
        draws = kept = table.draws()
        if drift is not None:
            draws = window.after(kept, drift)
            self._labels_at_drift = int(draws.rows["labels"][0]) if len(draws) else None
        self._pair_chance = _pair_chance(kept[-RECENT_DRAWS:])
        self.calibration = calibrate(draws[-RECENT_DRAWS:])
        self._narrow, self._promising, self._stop = False, False, None
        if self._fixed_share is not None and not self._targets:
            return
        answered = window.answered_part(draws)
        recent = window.choose(answered, [])
        if not recent.answered.any():
            return
        self._narrow = self._is_narrow(recent)
        if self._targets and self._finds_costly_classes(draws):
            skipped = table.evicted if len(draws) == len(kept) else 0
            evidence = [Evidence(draws, target, self._costs, skipped) for target in self._targets]
            self._promising = all(each.looks_met() for each in evidence)
            part = slice(len(answered) - len(recent), len(answered))
            self._stop = _why_stop(evidence, part, labels, stopped)

    def _flatness(self, labels: int) -> float:
        """0 while learning is steep, rising to 1 over the next doubling of the labels."""
        if self._labels_at_drift is None:
            return 0.0
        # After a drift half as many serve, since some of what was learnt still holds.
        progress = min(labels, 2 * (labels - self._labels_at_drift)) / self._steep_labels
        return min(max(progress - 1, 0.0), 1.0)

    def _is_narrow(self, recent: Draws) -> bool:
        if len(recent) >= window.FRESHNESS * window.FULL_WINDOW_DRAWS:
            return True  # more draws would only shorten the window
        error = Judge(recent, recent.guess, len(self._costs)).error()
        return bool(error.upper - error.lower <= np.clip(error.estimate / 2, *NARROW_WIDTHS))

    def _finds_costly_classes(self, draws: Draws) -> bool:
        """However lax the target, a class that is costly to miss must have been found."""
        hits = np.bincount(draws.guess[draws.guess == draws.first], minlength=len(self._costs))
        return bool(hits[self._costs > min(1.0, np.median(self._costs))].all())


def _why_stop(evidence: list[Evidence], recent: slice, labels: int, stopped: bool) -> str | None:
    # The interval on show must agree at the moment of stopping. Later it may wander.
    unmet = [
        each
        for each in evidence
        if not (each.met and (stopped or each.upper(recent) <= each.target.value))
    ]
    if not unmet:
        return " and ".join(
            f"the {each.target.name} is below its target of {each.target.value:g}"
            for each in evidence
        )
    if all(each.out_of_reach(labels, stopped) for each in unmet):
        target = unmet[0].target
        return (
            f"more labels have ceased to help, and the {target.name}'s target "
            f"of {target.value:g} is out of reach"
        )
    return None


def _pair_chance(draws: Draws) -> float:
    """Second answers are worth their price in proportion to how often they differ."""
    rate = (draws.split.sum() + 1) / (draws.complete.sum() + 4)
    return float(np.clip(6 * rate, MIN_PAIR_CHANCE, 1))
