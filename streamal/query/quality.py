"""How far to believe each labeller, learnt from agreement with the others and with the model.

This is Dawid and Skene's model, shrunk in two steps: a labeller's confusions towards their
overall accuracy, and that towards the crowd's. With little evidence it is the plain vote.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax

from streamal.query.jury_case import Case
from streamal.records import NO_CLASS, Bools, Floats, Ints

EM_STEPS = 6
ACCURACY_SHRINK = 6.0  # answers' worth of belief that a labeller is like the crowd
CONFUSION_SHRINK = 10.0  # and, for each class, that their mistakes favour no class
LEAST_LOG_ODDS = 0.05  # an answer never counts against its own class


class Sheet:
    """The ballots of some cases, as arrays with one entry for each ballot."""

    def __init__(self, cases: Sequence[Case], classes: int) -> None:
        names, labels, weights = zip(*(b for case in cases for b in case.ballots), strict=True)
        self.names: tuple[str | None, ...] = names
        self.label: Ints = np.array(labels)
        self.weight: Floats = np.array(weights)
        sizes = [len(case.ballots) for case in cases]
        self.case: Ints = np.repeat(np.arange(len(cases)), sizes)
        self._starts = np.cumsum(sizes) - sizes
        self.marks = self.label[:, None] == np.arange(classes)
        self.tally = self.total(self.marks)
        self.first = self.label[self._starts]
        self.ruling: Ints = np.array([case.ruling for case in cases])
        self.repeated = self.tally.sum(axis=1) > 1.5

    def total(self, rows: Floats | Bools) -> Floats:
        """The weighted sum of each case's rows."""
        return np.add.reduceat(rows * self.weight[:, None], self._starts)


class Quality:
    """A table of the labellers of one sheet. Anybody else is taken to be like the crowd."""

    def __init__(self, sheet: Sheet, prior: Floats, crowd: float) -> None:
        """Learn from `sheet`, given each case's `prior` and the `crowd`'s accuracy."""
        classes = prior.shape[1]
        self._index = {name: row for row, name in enumerate(dict.fromkeys(sheet.names))}
        who = self._look_up(sheet)
        self._habits, habit = np.unique(who * classes + sheet.label, return_inverse=True)
        # Each table has one more row, which stays empty, for what the sheet does not have.
        self._accuracy = np.full(len(self._index) + 1, crowd)
        self._shown = np.zeros((len(self._index) + 1, classes))
        self._said = np.zeros((len(self._habits) + 1, classes))
        # Only other people can show a confusion: the model's own would pass for the labeller's.
        named = who != self._index.get(None, -1)
        checked = sheet.weight * sheet.repeated[sheet.case] * named
        by_labeller = _adder(who, checked, len(self._shown))
        by_habit = _adder(habit, checked, len(self._said))
        answers = np.bincount(who, sheet.weight, len(self._accuracy))
        log_prior = np.log(prior)
        ruled = np.flatnonzero(sheet.ruling != NO_CLASS)
        log_prior[ruled, sheet.ruling[ruled]] += 50
        for _ in range(EM_STEPS):
            truth = softmax(log_prior + self._evidence(sheet, who, habit), axis=1)[sheet.case]
            right = np.bincount(who, truth[sheet.marks] * sheet.weight, len(answers))
            self._accuracy = (right + ACCURACY_SHRINK * crowd) / (answers + ACCURACY_SHRINK)
            self._shown, self._said = by_labeller @ truth, by_habit @ truth

    def evidence(self, sheet: Sheet) -> Floats:
        """For each case, the log likelihood of its ballots under each class, up to a constant."""
        who = self._look_up(sheet)
        keys = who * sheet.tally.shape[1] + sheet.label
        habit = np.searchsorted(self._habits, keys)
        habit[self._habits.take(habit, mode="clip") != keys] = -1
        return self._evidence(sheet, who, habit)

    def _look_up(self, sheet: Sheet) -> Ints:
        return np.array([self._index.get(name, len(self._index)) for name in sheet.names])

    def _evidence(self, sheet: Sheet, who: Ints, habit: Ints) -> Floats:
        accuracy = self._accuracy[who, None]
        usual = np.where(sheet.marks, accuracy, (1 - accuracy) / (sheet.marks.shape[1] - 1))
        chance = (self._said[habit] + CONFUSION_SHRINK * usual) / (
            self._shown[who] + CONFUSION_SHRINK
        )
        against = np.minimum(np.log(chance / chance[sheet.marks][:, None]), -LEAST_LOG_ODDS)
        return sheet.total(np.where(sheet.marks, 0, against))


def _adder(groups: Ints, weights: Floats, size: int) -> sparse.csc_array:
    """The matrix that sums weighted rows by group."""
    columns = np.arange(len(groups) + 1)
    return sparse.csc_array((weights, groups, columns), shape=(size, len(groups)))
