"""The strategies that streamal is compared with."""

from collections.abc import Sequence

import numpy as np

from streamal.learn.learner import Learner
from streamal.learn.model import Scores
from streamal.query.strategy import Pick, Strategy
from streamal.records import Floats, Kept


class Random(Strategy):
    """Label a uniform sample."""

    def choose(self, count: int, learner: Learner, pending: Sequence[Kept]) -> list[Pick]:
        pool = learner.pool()
        return [Pick(event, "seed") for event in self._draw(pool.events, pool.uniform, count)]


class Margin(Random):
    """Label the events whose two likeliest classes are closest, once two classes are known."""

    @staticmethod
    def priority(scores: Scores, rng: np.random.Generator) -> Floats:
        return -scores.margin

    def choose(self, count: int, learner: Learner, pending: Sequence[Kept]) -> list[Pick]:
        pool = learner.pool()
        if pool.scores is None or not pool.events or np.ptp(pool.scores.margin) == 0:
            return super().choose(count, learner, pending)
        rows = np.argsort(pool.scores.margin, kind="stable")[:count]
        return [Pick(pool.events[row], "uncertain") for row in rows]
