"""`adaptive`: soft labels, and a repeat only where it is worth more than a new event."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from streamal.query.jury_case import Case
from streamal.query.quality import Quality, Sheet
from streamal.records import Floats


class Opinions(NamedTuple):
    """One row for each case."""

    votes: Floats  # the chance of each class, by the labellers alone
    targets: Floats
    worth: Floats  # of one more answer, in new events


class Adaptive:
    """Weighs the votes, and prices another answer."""

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self.quality = Quality(classes)
        self.probes = 0

    def fit(self, cases: Sequence[Case]) -> None:
        """Learn from the recent cases."""
        self.quality.fit(Sheet(cases, self._classes))
        due = int(math.log2(max(len(cases) / 6, 1)))
        self.probes = max(due - sum(case.asked > 1 for case in cases), 0)

    def weigh(self, cases: Sequence[Case]) -> Opinions:
        """Judge `cases`, which all have a ballot."""
        sheet = Sheet(cases, self._classes)
        evidence = self.quality.evidence(sheet)
        votes = softmax(evidence, axis=1)
        targets = evidence / evidence.sum(axis=1, keepdims=True)
        flat = np.full(self._classes, 1 / self._classes)
        prior = np.array([flat if case.prior is None else case.prior for case in cases])
        belief = softmax(evidence + np.log(prior + 0.02), axis=1)
        doubt = 1 - belief[np.arange(len(cases)), votes.argmax(axis=1)]
        return Opinions(votes, targets, doubt / 0.4 * (1 if self.quality.disputes else 0.3))
