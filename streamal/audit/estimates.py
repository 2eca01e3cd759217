"""Turn a window of draws into a report."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamal.audit import bounds, losses
from streamal.audit.outputs import COMBINED, Interval, Report
from streamal.audit.table import Draws
from streamal.records import NO_CLASS, Bools, Floats, Ints


class Unreached(NamedTuple):
    """Events in the window that no draw stands for."""

    predicted: Floats  # by predicted class
    lost: float  # those whose predictions are not known either

    @property
    def events(self) -> float:
        """All of them."""
        return float(self.predicted.sum() + self.lost)


class Judge:
    """Intervals for one model, over the events that it gave a prediction for."""

    def __init__(self, draws: Draws, guess: Ints, classes: int, unreached: float = 0.0) -> None:
        self._draws, self._guess, self._classes = draws, guess, classes
        self._present: Bools = guess != NO_CLASS
        self._weight = draws.weight * self._present
        self._size = draws.size if self._present.all() else self._weight
        self._unreached = unreached / (unreached + float(self._size.sum()))

    def error(self, costs: Floats | None = None) -> Interval:
        """How often the prediction differs from one answer, each mistake counting its cost."""
        costs = np.ones(self._classes) if costs is None else costs
        most = float(costs.max())
        best = losses.mistakes(self._draws, self._guess, costs, 0)
        worst = losses.mistakes(self._draws, self._guess, costs, most)
        return bounds.interval(self._mean(best), self._lower(best), self._upper(worst, most), most)

    def excess(self, error: Interval) -> Interval:
        """The error above the labellers' own."""
        draws = self._draws
        worst = losses.mistakes(draws, self._guess, np.ones(self._classes), 1)
        worst = worst - losses.noise_credit(
            draws, self._guess, self._classes, losses.split_rate(draws)
        )
        lower = 0.0
        if draws.rows["two_people"].any():
            least = losses.least_excess(draws, self._guess)
            lower = min(self._lower(least, 1 - 1.5 * self._pair_weight()), error.lower)
        upper = min(self._upper(worst, 1), error.upper)
        return bounds.interval(min(self._mean(worst), error.estimate), lower, upper)

    def noise(self, error: Interval) -> Interval | None:
        """The labellers' own error, which no prediction's error can be below."""
        draws = self._draws
        if not draws.complete.any():
            return None
        least = self._lower(draws.pair_weight * draws.split)
        maybe_split = draws.pair_weight * (draws.split | ~draws.rows["two_people"])
        wrong = losses.mistakes(draws, self._guess, np.ones(self._classes), 1)
        most = self._upper(np.where(draws.pairable, maybe_split, wrong), self._pair_weight())
        if not draws.rows["two_people"].any():
            most = error.upper
        return bounds.interval(
            losses.least_noise(losses.split_rate(draws), self._classes),
            losses.least_noise(least, self._classes),
            min(most, error.upper, 1 - 1 / self._classes),
        )

    def _pair_weight(self) -> float:
        weight = self._weight * self._draws.pair_weight
        return float(weight @ self._draws.pair_weight / weight.sum()) if weight.any() else 1.0

    def _mean(self, values: Floats) -> float:
        """The estimate takes the answered draws to be like the rest; the bounds do not."""
        known = self._draws.answered & self._present
        size = self._size if self._draws.answered.all() else self._weight
        return bounds.mean(values[known], self._weight[known], size[known])

    def _lower(self, values: Floats, worst: float = 0.0) -> float:
        return bounds.lower_mean(values, self._weight, self._size, worst) * (1 - self._unreached)

    def _upper(self, values: Floats, worst: float) -> float:
        bound = bounds.upper_mean(values, self._weight, self._size, worst)
        return bound + self._unreached * max(0.0, max(worst, 1.0) - bound)


def make_report(
    draws: Draws,
    unreached: Unreached,
    to_event: int,
    views: Sequence[str],
    classes: Sequence[str],
    costs: Floats,
) -> Report:
    """Describe the events from the first stratum of `draws` on. Some draw must be answered."""
    judges = {}
    for name, column in zip((COMBINED, *views), ("guess", "view0", "view1"), strict=False):
        guess = draws.rows[column]
        if name and name not in judges and (draws.answered & (guess != NO_CLASS)).any():
            judges[name] = Judge(draws, guess, len(classes), unreached.events)
    error = {name: judge.error() for name, judge in judges.items()}
    precision, recall = _by_class(draws, unreached, classes)
    unknown = draws.size @ ~draws.answered + unreached.events
    return Report(
        from_event=int(draws.rows["start"][0]),
        to_event=to_event,
        samples=int(draws.answered.sum()),
        unanswered=float(unknown / (draws.size.sum() + unreached.events)),
        error=error,
        excess_error={name: judge.excess(error[name]) for name, judge in judges.items()},
        weighted_error=judges[COMBINED].error(costs),
        label_noise=judges[COMBINED].noise(error[COMBINED]),
        precision=precision,
        recall=recall,
    )


def _by_class(
    draws: Draws, unreached: Unreached, classes: Sequence[str]
) -> tuple[dict[str, Interval], dict[str, Interval]]:
    """Precision and recall. Arrays have a row for each power of the weights, a column a class."""

    def sums(labels: Ints, among: Bools) -> Floats:
        weight = draws.weight[among]
        rows = [np.bincount(labels[among], weight**power, len(classes)) for power in (1, 2, 3)]
        return np.array(rows, dtype=float)

    def imagined(weight: Floats) -> Floats:
        return np.array([weight, weight**2, weight**3])

    right = draws.first == draws.guess
    hits = sums(draws.guess, right)
    false = sums(draws.guess, draws.answered & ~right)
    missed = sums(draws.first, draws.answered & ~right)
    unknown = sums(draws.guess, ~draws.answered)
    predicted = hits + false + unknown
    others = predicted.sum(axis=1, keepdims=True) - predicted
    typical = np.full(len(classes), bounds.typical_weight(draws.weight))
    own = imagined(np.divide(predicted[1], predicted[0], typical.copy(), where=predicted[0] > 0))
    other = imagined(np.divide(others[1], others[0], typical, where=others[0] > 0))
    unknown[0] += unreached.predicted
    elsewhere = unknown.sum(axis=1, keepdims=True) - unknown
    unknown[0] += unreached.lost
    elsewhere[0] += unreached.lost

    def shares(wrong: Floats, maybe_wrong: Floats) -> dict[str, Interval]:
        lower = 1 - bounds.upper_share(wrong + maybe_wrong, hits)
        upper = bounds.upper_share(hits + unknown + own, wrong)
        seen = hits[0] + wrong[0]
        return {
            classes[k]: bounds.interval(hits[0, k] / seen[k], lower[k], upper[k])
            for k in np.flatnonzero(seen).tolist()
        }

    return shares(false, unknown + own), shares(missed, elsewhere + other)
