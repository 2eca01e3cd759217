"""Alarms that the stream has changed. Each is Page's cumulative sum of a log likelihood ratio.

An alarm forgets nothing. It marks a position, and the method then weighs, on the labels from both
sides, whether the earlier ones mislead.
"""

import math

from streamal.records import Floats

ALARM = math.log(5000)
BLOCK_EVENTS, BLOCKS = 25, 80
MOVING_SHARE = 0.08


def is_moving(rows: Floats) -> bool:
    """Whether the time of arrival explains a fair share of the variance of the latest rows."""
    blocks = min(BLOCKS, len(rows) // BLOCK_EVENTS)
    if blocks < 6:
        return False
    rows = rows[-blocks * BLOCK_EVENTS :]
    between = rows.reshape(blocks, BLOCK_EVENTS, -1).mean(1).var(0, ddof=1).sum()
    return bool(between > (1 / BLOCK_EVENTS + MOVING_SHARE) * rows.var(0).sum() + 1e-9)


class Surprise:
    """Tests the model's probabilities for new labels against a model that knows nothing."""

    PRIOR_LABELS = 20
    MEMORY = 200
    SURE = 0.8

    def __init__(self, classes: int) -> None:
        self._chance = 1 / classes
        self.level = 0.0
        self.onset = 0  # the position of the first label in the present run of surprises
        self._slips = 0.05  # how often the label is not the class that the model was sure of
        self._count = self.PRIOR_LABELS

    def update(self, probability: float, highest: float, position: int) -> bool:
        """Take the probability that the model gave to the label, and its highest for any class."""
        arbitrary = min(1.0, 0.01 + self._slips / (1 - self._chance))
        expected = (1 - arbitrary) * probability + arbitrary * self._chance
        self.onset = min(self.onset, position) if self.level else position
        # After a change, a sure prediction is more often wrong than a blind guess.
        changed = (1 - probability) / (1 / self._chance - 1) * 0.6 + 0.4 * probability
        self.level = max(0.0, self.level + math.log(changed / expected))
        if highest >= self.SURE:
            self._count = min(self._count + 1, self.MEMORY)
            self._slips += ((probability < highest) - self._slips) / self._count
        if alarm := self.level > ALARM:
            self.level = 0.0
        return alarm


class Rise:
    """Tests a rate against its own past: have its odds tripled?"""

    FACTOR = 3.0

    def __init__(self, warm_up: int, memory: int) -> None:
        self._warm_up, self._memory = warm_up, memory
        self._level = self._trials = self._hits = 0.0

    def update(self, hits: float, trials: float) -> bool:
        """Take in some trials."""
        if self._trials >= self._warm_up:
            rate = (self._hits + 2) / (self._trials + 4)
            gain = hits * math.log(self.FACTOR) - trials * math.log1p((self.FACTOR - 1) * rate)
            self._level = max(0.0, self._level + gain)
        kept = math.exp(-trials / self._memory)
        self._hits, self._trials = kept * self._hits + hits, kept * self._trials + trials
        if alarm := self._level > ALARM:
            self.restart()
        return alarm

    def restart(self) -> None:
        """Learn the rate afresh."""
        self._level = self._trials = self._hits = 0.0
