"""The default strategy."""

from collections.abc import Sequence

import numpy as np

from streamal.learn.learner import Learner
from streamal.learn.model import Scores
from streamal.query.strategy import Pick, Strategy
from streamal.records import Event, Floats


class Auto(Strategy):
    """Contention points first, ranked by the joint model's doubt."""

    @staticmethod
    def priority(scores: Scores, rng: np.random.Generator) -> Floats:
        """Doubt, with a bonus where the views disagree."""
        return 0.25 * scores.contended - scores.margin

    def choose(self, count: int, learner: Learner, pending: Sequence[Event]) -> list[Pick]:
        """The most doubtful events of the pool."""
        pool = learner.pool()
        if pool.scores is None:
            order = self.rng.permutation(len(pool.events))
            return [Pick(pool.events[i], "seed") for i in order[:count]]
        order = np.argsort(-self.priority(pool.scores, self.rng), kind="stable")
        return [
            Pick(pool.events[i], "contention" if pool.scores.contended[i] else "uncertain")
            for i in order[:count]
        ]
