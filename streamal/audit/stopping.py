"""Decide whether training labels are still worth buying, however often the question is asked.

The test of a target bets against "the error is at least the target", draw by draw. While that
holds, the wealth is a supermartingale, so by Ville's inequality it ever reaches 1 / RISK with a
chance of at most RISK. The wealth is spread over sizes of bet, and over the draws at which to
begin, since the model was worse at first. Unanswered draws count as lost bets.
"""

from typing import NamedTuple

import numpy as np

from streamal.audit import bounds, losses
from streamal.audit.sampler import MAX_WEIGHT_RATIO
from streamal.audit.table import Draws
from streamal.records import Floats, Ints

RISK = 0.05
STAKES = np.array([[0.1], [0.25], [0.55], [0.9]])  # of the wealth, lost on the worst draw
MEDIAN_START_DRAWS = 300
RISE_STAKES = np.array([[0.08], [0.2], [0.5]])  # for one standard deviation
RISE_ODDS = 200
MIN_FLAT_LABELS = 1000
MIN_FLAT_DRAWS = 100  # both in the last doubling of the labels and in the two before it
FLAT_GAIN = 0.1  # of the error, for twice the labels: the most that counts as no help,
RULED_OUT_GAIN = 0.25  # and what the draws must rule out
HOPEFUL_DOUBLINGS = 2  # out of reach: these would not get there at the best plausible rate
MIN_PROMISING_DRAWS = 5


class Target(NamedTuple):
    """A ceiling on the error or the excess error, each mistake counting its `miss_cost`."""

    value: float
    excess: bool

    @property
    def name(self) -> str:
        """What it limits."""
        return "excess error" if self.excess else "error"


class Evidence:
    """What the draws since the last drift say about one target."""

    def __init__(self, draws: Draws, target: Target, costs: Floats, skipped: int = 0) -> None:
        """`skipped` counts the draws since that drift which are no longer kept."""
        self.target = target
        self._draws = draws
        self._most = float(costs.max())
        self._losses = losses.mistakes(draws, draws.guess, costs, self._most)
        if target.excess:
            credit = losses.noise_credit(draws, draws.guess, len(costs), _past_split_rate(draws))
            self._losses = self._losses - costs.min() * credit
        self._weighted = self._losses * draws.weight / draws.size
        self.met, since = self._follow(skipped)
        self._known = since + np.flatnonzero(draws.answered[since:])

    def upper(self, part: slice) -> float:
        """The ordinary upper bound over some of the draws."""
        draws = self._draws[part]
        return bounds.upper_mean(self._losses[part], draws.weight, draws.size, self._most)

    def looks_met(self) -> bool:
        """Whether the later half of the answers put the figure below the target, with no proof."""
        later = self._known[len(self._known) // 2 :]
        return len(later) >= MIN_PROMISING_DRAWS and self._level(later)[0] < self.target.value

    def out_of_reach(self, labels: int, stopped: bool) -> bool:
        """Whether the last three doublings of the labels gained little, and far too little."""
        if self.met or not len(self._known):
            return False
        counts = self._draws.rows["labels"][self._known]
        total = labels - counts[0]
        if total < MIN_FLAT_LABELS:
            return False
        doublings = np.log2(np.maximum(counts - counts[0], 1) / total)
        counted, now = doublings >= -3, self._known[doublings >= -1]
        if min(len(now), counted.sum() - len(now)) < MIN_FLAT_DRAWS:
            return False
        level, spread = self._level(now)
        if _first_rise(self._weighted[now], level + 3 * spread) is not None:
            return False
        gain, doubt = _fall(doublings[counted], self._weighted[self._known[counted]])
        if stopped:  # it takes evidence to start again, so that chance does not flip the state
            return level > self.target.value and abs(gain) < FLAT_GAIN * level + 2 * doubt
        hope = max(gain, 0) + 2 * doubt
        # The newest draws alone must agree, lest a bad spell that is over pass for a plateau.
        newest, newest_spread = self._level(now[-len(now) // 2 :])
        lowest = min(level - 2 * spread, newest - 2 * newest_spread)
        return bool(
            abs(gain) < FLAT_GAIN * level
            and hope < RULED_OUT_GAIN * level
            and lowest - HOPEFUL_DOUBLINGS * hope > self.target.value
        )

    def _level(self, indices: Ints) -> tuple[float, float]:
        """The mean over some draws, and its standard error."""
        values = self._weighted[indices]
        return float(values.mean()), float(values.std() / np.sqrt(len(values)))

    def _follow(self, skipped: int) -> tuple[bool, int]:
        """Go through the stops and rises. Return whether it is met now, and the last rise."""
        since = 0
        while (met := self._first_met(since, skipped)) is not None:
            later = met + np.flatnonzero(self._draws.answered[met:])
            rise = _first_rise(self._weighted[later], self.target.value)
            if rise is None:
                return True, since
            since = int(later[rise]) + 1
        return False, since

    def _first_met(self, since: int, skipped: int) -> int | None:
        """How many draws it took for the wealth to get there, betting from `since` on."""
        gains = (self.target.value - self._weighted[since:]) / (MAX_WEIGHT_RATIO * self._most)
        steps = np.log(np.maximum(1 + STAKES * gains, 1e-9))
        wealth = np.cumsum(steps, axis=1)
        age = MEDIAN_START_DRAWS + skipped + since + np.arange(len(gains), dtype=float)
        prior = np.log(MEDIAN_START_DRAWS / (age * (age + 1)) / len(STAKES))
        wealth += np.logaddexp.accumulate(prior - (wealth - steps), axis=1)
        reached = np.exp(np.minimum(wealth, 50)).sum(axis=0) >= 1 / RISK
        return since + int(np.argmax(reached)) + 1 if reached.any() else None


def _fall(times: Floats, values: Floats) -> tuple[float, float]:
    """How far a fitted line falls in one unit of time, and the standard error of that."""
    times, values = times - times.mean(), values - values.mean()
    squares = times @ times
    return float(-times @ values / squares), float(np.linalg.norm(times * values) / squares)


def _first_rise(values: Floats, level: float) -> int | None:
    """Where a CUSUM of bets first finds the mean of `values` above `level`."""
    if not len(values):
        return None
    excess = values - level
    # The spread so far, starting from that of mistakes at this rate.
    squares = np.cumsum(excess * excess) - excess * excess
    spread = np.sqrt((squares + 50 * level + 1e-9) / (np.arange(len(values)) + 50))
    wealth = np.cumsum(np.log1p(np.maximum(RISE_STAKES * excess / spread, -0.9)), axis=1)
    wealth -= np.minimum(np.minimum.accumulate(wealth, axis=1), 0)
    alarms = wealth.max(axis=0) >= np.log(RISE_ODDS)
    return int(np.argmax(alarms)) if alarms.any() else None


def _past_split_rate(draws: Draws) -> Floats:
    """D as known before each draw: a bet must not depend on its own outcome."""
    weight = draws.pair_weight * draws.weight / draws.size
    split, pairs = weight * draws.split, weight * draws.complete
    rate: Floats = (np.cumsum(split) - split) / (np.cumsum(pairs) - pairs + 10)
    return rate
