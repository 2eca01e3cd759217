"""How many times fewer answers one curve needs than another, with a 95% interval."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import stdtrit

from streamal.records import Floats, Ints


class Saving(NamedTuple):
    """The other method's answers over ours, for the lowest error that both reach."""

    ratio: float
    lower: float
    upper: float
    error: float
    ours: float
    theirs: float


def saving(answers: Ints, ours: Floats, theirs: Floats) -> Saving:
    """Compare two methods' errors, each (seeds, points). Nothing is extrapolated.

    The interval is a jackknife over the seeds, which both methods share.
    """
    target, our_answers, their_answers = _meet(answers, ours, theirs)
    seeds = len(ours)
    left_out = [
        _meet(answers, np.delete(ours, seed, 0), np.delete(theirs, seed, 0))
        for seed in range(seeds)
    ]
    spread = np.std([np.log(slow / quick) for _, quick, slow in left_out]) * np.sqrt(seeds - 1)
    factor = float(np.exp(stdtrit(seeds - 1, 0.975) * spread))
    ratio = their_answers / our_answers
    return Saving(ratio, ratio / factor, ratio * factor, target, our_answers, their_answers)


def margin_of_error(errors: Floats) -> Floats:
    """Half the width of the 95% interval for the mean over seeds, at each point."""
    seeds = len(errors)
    half: Floats = stdtrit(seeds - 1, 0.975) * errors.std(0, ddof=1) / np.sqrt(seeds)
    return half


def _meet(answers: Ints, ours: Floats, theirs: Floats) -> tuple[float, float, float]:
    # A lucky dip in a curve must not count as reaching an error.
    curves = [isotonic_regression(each.mean(0), increasing=False).x for each in (ours, theirs)]
    target = float(max(curve[-1] for curve in curves))
    return target, _needed(answers, curves[0], target), _needed(answers, curves[1], target)


def _needed(answers: Ints, curve: Floats, target: float) -> float:
    index = int(np.argmax(curve <= target))
    if index == 0:
        return float(answers[0])
    part = (curve[index - 1] - target) / (curve[index - 1] - curve[index])
    return float(answers[index - 1] * (answers[index] / answers[index - 1]) ** part)
