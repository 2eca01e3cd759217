"""Kääriäinen (2006): the answers that it takes to tell which way a coin leans."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from streamal.query.repeats import Rule


class Cost(NamedTuple):
    answers: float  # on average
    wrong: float  # the share of runs that certified the other side


def play(
    rule: Rule, chances: Sequence[float], cap: int, rng: np.random.Generator
) -> tuple[int | None, int]:
    """The class that `rule` certifies, or None at the cap, and the answers that it took."""
    bounds = np.cumsum(chances)[:-1]
    tosses: list[int] = []
    winner = None
    while winner is None and len(tosses) < cap:
        more = min(rule.next_look(tosses), cap) - len(tosses)
        tosses += np.searchsorted(bounds, rng.random(more)).tolist()
        winner = rule.winner(tosses)
    return winner, len(tosses)


def measure(rule: Rule, noise: float, runs: int) -> Cost:
    rng = np.random.default_rng(0)
    plays = [play(rule, [1 - noise, noise], 2**24, rng) for _ in range(runs)]
    return Cost(fmean(count for _, count in plays), fmean(winner == 1 for winner, _ in plays))


def floor(noise: float, delta: float) -> float:
    """Wald's bound: no test that errs at most `delta` on either side needs fewer on average."""

    def divergence(chance: float) -> float:
        return (1 - 2 * chance) * math.log((1 - chance) / chance)

    return divergence(delta) / divergence(noise)


def noise_for(ratio: float) -> float:
    """Section 4.1's coin for beta / epsilon = `ratio`.

    Two classifiers differ on one event of mass 2 beta, and the wrong one errs epsilon more.
    """
    return 0.5 - 1 / (4 * ratio)
