"""What each draw says about the error and the noise, at best and at worst.

Let D be the rate at which two independent answers differ. The labellers' own error is at least
`least_noise(D)` and at most D. Both the tangents of that convex curve and D itself are linear, so
bounds on the excess error are means over the draws, like the error.
"""

from typing import Any

import numpy as np

from streamal.audit.table import Draws
from streamal.records import Floats, Ints

# The curve's slope is infinite where answers are pure chance. Any tangent is a valid bound.
MAX_TANGENT = 0.9


def least_noise(split_rate: Any, classes: int) -> Any:
    """The labellers' error if it is the same everywhere and spread evenly over wrong classes."""
    chance = 1 - 1 / classes
    return chance * (1 - np.sqrt(1 - np.clip(split_rate / chance, 0, 1)))


def split_rate(draws: Draws) -> float:
    """Estimate D from the pairs that are complete."""
    weight = draws.weight * draws.pair_weight
    pairs = weight @ draws.complete
    return float(weight @ draws.split / pairs) if pairs else 0.0


def mistakes(draws: Draws, guess: Ints, costs: Floats, unanswered: float) -> Floats:
    """The cost of each prediction against the first answer; `unanswered` if there is none."""
    return np.where(draws.answered, (guess != draws.first) * costs[draws.first], unanswered)


def noise_credit(draws: Draws, guess: Ints, classes: int, tangent_at: Any) -> Floats:
    """What to take off each mistake to bound the excess from above.

    A missing second answer earns nothing, which is the worst that it could have done. Two answers
    from one person agree more than two people's, so they are safe here too.
    """
    chance = 1 - 1 / classes
    tangent_at = np.minimum(tangent_at, MAX_TANGENT * chance)
    slope = 0.5 / np.sqrt(1 - tangent_at / chance)
    offset = least_noise(tangent_at, classes) - slope * tangent_at
    splits = draws.pair_weight * draws.split * (slope + _lean(draws, guess))
    credit: Floats = splits + offset * draws.pairable
    return credit


def least_excess(draws: Draws, guess: Ints) -> Floats:
    """Values whose mean bounds the excess from below: the error, less D."""
    wrong = draws.answered & (guess != draws.first)
    # Without two named people, the pair may have been about to differ.
    debit = np.where(draws.rows["two_people"], draws.split * (1 + _lean(draws, guess)), 0.5 + wrong)
    return np.where(draws.pairable, wrong - draws.pair_weight * debit, 0.0)


def _lean(draws: Draws, guess: Ints) -> Floats:
    """Taken off the first answer's verdict, it gives the mean of both answers' verdicts."""
    lean: Floats = 0.5 * (guess != draws.first) - 0.5 * (guess != draws.rows["second"])
    return lean
