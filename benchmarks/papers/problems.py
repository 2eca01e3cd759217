"""Two continuous views with a threshold each, and a learner that minimises empirical risk.

An event is a point of [-1, 1]², and each view is one coordinate. The best threshold is 0 in both.
Given the quadrant the views are independent, which makes the problem expanding. Any pair of
thresholds cuts the square into rectangles, so errors are exact and contention points can be drawn
however rare they are, as from the paper's endless unlabelled set.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from streamal.learn.learner import Pool
from streamal.learn.model import Scores
from streamal.records import Event, Floats, Ints, Kept


class Problem(NamedTuple):
    """The best label is 1 where both views are positive. An answer agrees with it with chance
    1/2 + (1/2 - flips) |x1 x2|^power, so `power` = 1/lambda gives unbounded Tsybakov noise."""

    title: str
    flips: float = 0.0
    power: float = 0.0
    mixed: float = 0.0  # the share of events whose views have opposite signs

    def answer(self, points: Floats, rng: np.random.Generator) -> Ints:
        edge = (0.5 - self.flips) * abs(points.prod(axis=1)) ** self.power
        return ((points > 0).all(axis=1) ^ (rng.random(len(points)) > 0.5 + edge)).astype(int)


class Cells:
    """The rectangles within which neither the best label nor a view's prediction changes."""

    def __init__(self, problem: Problem, thresholds: Floats) -> None:
        self._problem = problem
        cuts = (sorted([-1.0, 0.0, threshold, 1.0]) for threshold in thresholds.tolist())
        sides = [[edges[i : i + 2] for i in range(3)] for edges in cuts]
        self._low, self._high = np.array(list(product(*sides))).transpose(2, 0, 1)
        middle = (self._low + self._high) / 2
        self._says, positive = middle > thresholds, middle > 0
        self._best = positive.all(axis=1)
        same_sign = positive[:, 0] == positive[:, 1]
        self._density = np.where(same_sign, 1 - problem.mixed, problem.mixed) / 2
        self._mass = self._density * (self._high - self._low).prod(axis=1)

    def draw(self, count: int, rng: np.random.Generator, *, contended: bool) -> Floats:
        """Random events, of the whole stream or of its contention set."""
        mass = self._mass * (self._says[:, 0] != self._says[:, 1] if contended else 1)
        if not mass.any():
            return np.empty((0, 2))
        rows = rng.choice(len(mass), count, p=mass / mass.sum())
        return rng.uniform(self._low[rows], self._high[rows])

    def excess_errors(self) -> dict[str, float]:
        """Of each combiner, above the error of the best label."""
        degree = 1 + self._problem.power
        sides = abs(abs(self._high) ** degree - abs(self._low) ** degree) / degree
        loss = (1 - 2 * self._problem.flips) * self._density * sides.prod(axis=1)
        says = {"and": self._says.all(axis=1), "or": self._says.any(axis=1)}
        return {name: float(loss[said != self._best].sum()) for name, said in says.items()}


class Thresholds:
    """Stands in for the learner, whose pool is all that a strategy sees of it."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self._problem, self._rng = problem, rng
        self._points, self._labels = np.empty((0, 2)), np.empty(0, int)
        self._thresholds = np.zeros(2)
        self._offered = 0
        self.cells = Cells(problem, self._thresholds)
        self.pool_events = 0  # of each kind: uniform, and contended

    def pool(self) -> Pool:
        uniform = self.cells.draw(self.pool_events, self._rng, contended=False)
        points = np.vstack([uniform, self.cells.draw(len(uniform), self._rng, contended=True)])
        rows = enumerate(points.tolist(), self._offered)
        events = [Kept.of(Event(str(number), {"point": point})) for number, point in rows]
        self._offered += len(events)
        says = (points > self._thresholds).astype(int)
        shares = np.column_stack([1 - says.mean(axis=1), says.mean(axis=1)])
        contended = says[:, 0] != says[:, 1]
        scores = Scores(says.min(axis=1), shares, says, 1.0 - contended, contended)
        known = scores if len(self._labels) else None
        return Pool(events[: len(uniform)], events[len(uniform) :], lambda _: known)

    def learn(self, points: Floats, labels: Ints) -> None:
        self._points = np.vstack([self._points, points])
        self._labels = np.append(self._labels, labels)
        self._thresholds = np.array([best_threshold(x, self._labels) for x in self._points.T])
        self.cells = Cells(self._problem, self._thresholds)


def best_threshold(values: Floats, labels: Ints) -> float:
    """The middle of a gap with the fewest mistakes; of several, the middle one."""
    order = np.argsort(values)
    mistakes = np.append(0, np.cumsum(2 * labels[order] - 1))  # less a constant
    gaps = np.flatnonzero(mistakes == mistakes.min())
    gap = gaps[len(gaps) // 2]
    edges = np.concatenate([[-1], values[order], [1]])
    return float(edges[gap : gap + 2].mean())
