"""`adaptive`: soft labels, and a repeat only where it is worth more than a new event.

A target is the chance of each class given the answers, with the model's held-out prediction as
the prior. Four things keep the model from confirming itself:

- Until two answers have disagreed, nothing shows that labellers err, and targets are the answers.
- The prior counts for little while there are few labels for each class.
- A class that the model predicts less often than the answers show gets the difference back.
- Part of every target is the plain vote.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import softmax

from streamal.query.jury_case import CLEAR_CONFIDENCE, Case, Finding
from streamal.query.quality import Quality, Sheet
from streamal.query.quality_noise import measure_noise
from streamal.records import Bools, Floats

HALF_TRUST_LABELS = 5  # for each class after the first: the prior then counts half
HALF_VOTE_LABELS = 200  # the plain vote's part of a target has then made half of its fall
VOTE_PART = (0.35, 0.1)  # at first, and in the end
REPEAT_BONUS = 1.6  # a repeat also teaches who is reliable
CROWDING = 0.25  # a new event's worth rises by this for each repeat per event: it covers new ground
SPARE_PROBES = 30
PROBE_WORTH = 0.01  # the most that a repeat is worth while no answers have disagreed


class Adaptive:
    """Weighs votes and prices another answer, by what some recent cases show."""

    def __init__(self, cases: Sequence[Case], classes: int) -> None:
        self._classes = classes
        sheet, predictions = Sheet(cases, classes), self._predictions(cases)
        self.noise = measure_noise(sheet, predictions)
        self._right = self.noise.accuracy
        self._wrong = (1 - self._right) / (classes - 1)
        prior = self.noise.prior(predictions)
        known = _predicted(cases)
        known |= not known.any()
        heard = np.bincount(sheet.first[known], minlength=classes) / known.sum()
        prevalence = (heard - self._wrong) / (self._right - self._wrong)
        self._owed = np.maximum(prevalence - prior[known].mean(axis=0), 0)
        self._quality = Quality(sheet, prior, self._right)
        self._trust = len(cases) / (len(cases) + HALF_TRUST_LABELS * (classes - 1))
        early, late = VOTE_PART
        self._vote_part = late + (early - late) / (1 + len(cases) / HALF_VOTE_LABELS)

        # Recent events show what the first answer to a new one will teach.
        novelty = self._gain(self._prior(predictions[known])).mean()
        crowding = 1 + CROWDING * (sheet.weight.sum() / len(cases) - 1)
        self._price = float(novelty * crowding / (REPEAT_BONUS * _delivered(cases)))

        self.pairs = int(sheet.repeated.sum())
        self.disputed = bool((sheet.repeated & ((sheet.tally > 0).sum(axis=1) > 1)).any())
        self._probes = sum(case.asked > 1 for case in cases)
        self._labels, self._labellers = len(cases), len(set(sheet.names))

    def take_probe(self, *, spare: bool) -> bool:
        """Count a second answer bought to learn whether labellers err, if one is due."""
        # A larger crowd is likelier to hold someone careless.
        due = math.log(self._labels / 4, 3) + math.log(self._labellers, 4)
        if spare:
            due = max(due, min(self._labels / 8, SPARE_PROBES))
        if self._labels < 8 or self._probes + 1 > due:
            return False
        self._probes += 1
        return True

    def find(self, cases: Sequence[Case]) -> Iterator[Finding]:
        """Judge `cases`, which are all open, as if another answer could be had for each."""
        sheet = Sheet(cases, self._classes)
        evidence = self._quality.evidence(sheet)
        belief = softmax(evidence + np.log(self._prior(self._predictions(cases))), axis=1)
        # A label is the labellers' alone, and one that somebody gave.
        support = softmax(evidence, axis=1) * (sheet.tally > 0)
        confidence = support.max(axis=1)
        targets = _normalise(support)
        if self.disputed:
            known = _predicted(cases)
            blend = belief + self._vote_part * (_normalise(sheet.tally) - belief)
            targets[known] = blend[known]
            worth = self._gain(belief) / self._price
        else:
            # A probe goes where a second answer is likeliest to differ.
            worth = PROBE_WORTH * (1 - (belief * targets).sum(axis=1))
        split = (sheet.tally > 0).sum(axis=1) > 1
        return map(
            Finding,
            support.argmax(axis=1).tolist(),
            confidence.tolist(),
            (split & (confidence < CLEAR_CONFIDENCE)).tolist(),
            targets,
            (worth > 1).astype(int).tolist(),
            worth.tolist(),
        )

    def _predictions(self, cases: Sequence[Case]) -> Floats:
        flat = np.full(self._classes, 1 / self._classes)
        return np.array([flat if c.prediction is None else c.prediction for c in cases], float)

    def _prior(self, predictions: Floats) -> Floats:
        return _normalise((self.noise.prior(predictions) + self._owed) ** self._trust)

    def _gain(self, belief: Floats) -> Floats:
        """The expected squared move of each row of `belief` on one more answer."""
        right, wrong = self._right, self._wrong
        size = (belief**2).sum(axis=1, keepdims=True)
        chance = wrong + (right - wrong) * belief  # of each answer
        after = (wrong**2 * size + (right**2 - wrong**2) * belief**2) / chance
        gain: Floats = after.sum(axis=1) - size[:, 0]
        return gain


def _delivered(cases: Sequence[Case]) -> float:
    """The share of the latest repeats that brought a second opinion.

    Failures age out, so repeats are tried again after a time in which nobody answered them.
    """
    repeated = [case for case in cases[-300:] if case.asked - case.awaited > 1][-20:]
    ordered = sum(case.asked - case.awaited - 1 for case in repeated)
    return min((sum(case.opinions - 1 for case in repeated) + 3) / (ordered + 3), 1)


def _predicted(cases: Sequence[Case]) -> Bools:
    return np.array([case.prediction is not None for case in cases])


def _normalise(rows: Floats) -> Floats:
    shares: Floats = rows / rows.sum(axis=1, keepdims=True)
    return shares
