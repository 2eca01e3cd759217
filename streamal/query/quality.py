"""How far to believe each labeller, and the model, learnt from their agreement."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from streamal.query.jury_case import Case
from streamal.records import Floats

EM_STEPS = 8


class Sheet:
    """The ballots of some cases, as arrays."""

    def __init__(self, cases: Sequence[Case], classes: int) -> None:
        ballots = [ballot for case in cases for ballot in case.ballots]
        index: dict[str | None, int] = {}
        self.labeller = np.array([index.setdefault(b.labeller, len(index)) for b in ballots])
        self.names = list(index)
        self.label = np.array([ballot.label for ballot in ballots])
        self.weight = np.array([ballot.weight for ballot in ballots])
        self.case = np.repeat(np.arange(len(cases)), [len(case.ballots) for case in cases])
        self.shape = (len(cases), classes)

    def tally(self, weights: Floats | float = 1.0) -> Floats:
        """The weighted votes for each class of each case."""
        cells = self.case * self.shape[1] + self.label
        size = self.shape[0] * self.shape[1]
        return np.bincount(cells, self.weight * weights, size).reshape(self.shape)


class Quality:
    """Each labeller's accuracy, shrunk towards the crowd's."""

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self.crowd = 0.9
        self.pairs = 0
        self.disputes = 0
        self._accuracy: dict[str | None, float] = {}

    def fit(self, sheet: Sheet) -> None:
        """Learn afresh from `sheet`."""
        counts = sheet.tally()
        repeated = counts.sum(axis=1) > 1.5
        self.pairs = int(repeated.sum())
        self.disputes = int((repeated & ((counts > 0).sum(axis=1) > 1)).sum())
        used = repeated[sheet.case] * sheet.weight
        accuracy = np.full(len(sheet.names), 0.8)
        for _ in range(EM_STEPS):
            belief = softmax(sheet.tally(self._log_odds(accuracy)[sheet.labeller]), axis=1)
            right = belief[sheet.case, sheet.label] * used
            self.crowd = (right.sum() + 1.8) / (used.sum() + 2)
            accuracy = (np.bincount(sheet.labeller, right) + 8 * self.crowd) / (
                np.bincount(sheet.labeller, used) + 8
            )
        self._accuracy = dict(zip(sheet.names, accuracy.tolist(), strict=True))

    def _log_odds(self, accuracy: Floats) -> Floats:
        return np.maximum(np.log(accuracy * (self._classes - 1) / (1 - accuracy)), 0.05)

    def evidence(self, sheet: Sheet) -> Floats:
        """The log likelihood of each class, given the ballots."""
        accuracy = np.array([self._accuracy.get(name, self.crowd) for name in sheet.names])
        return sheet.tally(self._log_odds(accuracy)[sheet.labeller])
