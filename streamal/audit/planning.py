"""Share the budget between learning and the audit."""

import numpy as np

from streamal.audit.outputs import Interval
from streamal.audit.table import Draws

LEARNING_SHARE = 0.06  # while each label still teaches much
MEASURING_SHARE = 0.6  # until the intervals are narrow; audited events train too
WATCHING_SHARE = 0.2  # from then on
STOPPED_PACE = 0.1
STEEP_LABELS = 400  # learning curves are steep for about this long,
STEEP_LABELS_PER_CLASS = 20  # or for longer with many classes
RECENT_DRAWS = 1000
MIN_PAIR_CHANCE = 0.2
CONFIDENT_DOUBT = 0.05
MIN_BLIND_ERROR = 0.001


def flatness(labels: int, classes: int, drifted: bool) -> float:
    """0 while learning is steep, rising to 1 over the next doubling of the labels."""
    steep = max(STEEP_LABELS, STEEP_LABELS_PER_CLASS * classes)
    if drifted:  # some of what was learnt still holds
        steep //= 2
    return min(max(labels / steep - 1, 0.0), 1.0)


def audit_share(flat: float, narrow: bool) -> float:
    """The audit's share of the requests."""
    return LEARNING_SHARE + flat * (
        (WATCHING_SHARE if narrow else MEASURING_SHARE) - LEARNING_SHARE
    )


def is_narrow(error: Interval) -> bool:
    """Whether the error is known to a quarter of itself, or at least to within two points."""
    return error.upper - error.lower <= min(max(error.estimate / 2, 0.01), 0.04)


def pair_chance(draws: Draws) -> float:
    """Second answers are worth their price in proportion to how often they differ."""
    recent = draws[-RECENT_DRAWS:]
    rate = (recent.split.sum() + 1) / (recent.complete.sum() + 4)
    return float(np.clip(6 * rate, MIN_PAIR_CHANCE, 1))


def blind_error(draws: Draws) -> float:
    """How often the model is wrong, beyond its own doubt, where it has little."""
    recent = draws[-RECENT_DRAWS:]
    sure = recent.answered & (recent.rows["doubt"] < CONFIDENT_DOUBT)
    surprises = (recent.guess != recent.first)[sure].sum() - recent.rows["doubt"][sure].sum()
    return max(float((max(surprises, 0) + 0.5) / (sure.sum() + 20)), MIN_BLIND_ERROR)
