"""Learn from the audit's own answers how the model's doubt translates into mistakes.

This only steers the draws. A poor fit makes the intervals wider, never wrong.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from streamal.audit.table import Draws
from streamal.records import Floats

DOUBT_RANGE = (1e-4, 0.99)
PRIOR = np.array([0.0, 1.0])  # the doubt as it stands
PRIOR_PRECISION = np.diag([1.0, 4.0])
NEWTON_STEPS = 6
SAFE_RISK = 0.03
MIN_BLIND_RISK = 0.001


class Calibration(NamedTuple):
    """A logistic curve, and the rate of mistakes that it misses among its safest events."""

    shift: float = 0.0
    slope: float = 1.0
    blind_risk: float = 0.025

    def risk(self, doubt: Floats) -> Floats:
        """The chance of a mistake, by the curve."""
        risk: Floats = expit(self.shift + self.slope * _log_odds(doubt))
        return risk


def calibrate(draws: Draws) -> Calibration:
    """Fit the answered draws. They were chosen by their doubt alone, so need no weights."""
    wrong = (draws.guess != draws.first)[draws.answered]
    odds = _log_odds(draws.rows["doubt"][draws.answered])
    features = np.stack([np.ones_like(odds), odds])
    # From a flat curve, Newton's steps do not overshoot.
    fit = np.zeros(2)
    for _ in range(NEWTON_STEPS):
        risk = expit(fit @ features)
        gradient = features @ (wrong - risk) - PRIOR_PRECISION @ (fit - PRIOR)
        curvature = (features * (risk * (1 - risk))) @ features.T + PRIOR_PRECISION
        fit += np.linalg.solve(curvature, gradient)
    risk = expit(fit @ features)
    safe = risk < SAFE_RISK
    blind = (max((wrong - risk) @ safe, 0) + 0.5) / (safe.sum() + 20)
    return Calibration(float(fit[0]), float(fit[1]), max(float(blind), MIN_BLIND_RISK))


def _log_odds(doubt: Floats) -> Floats:
    odds: Floats = logit(np.fmin(np.fmax(doubt, DOUBT_RANGE[0]), DOUBT_RANGE[1]))  # also of NaN
    return odds
