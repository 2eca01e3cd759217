"""Tell the labellers' mistakes from the model's.

An answer that surprises the model may be either. Only a second answer can say which, so the
crowd's accuracy is judged on how well it explains the later answers to an event, given the first.
That also makes it fair when repeats go to surprising answers.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from streamal.query.quality import Sheet
from streamal.records import Floats

# The grids that are searched. Skill is accuracy, rescaled to run from guessing (0) to perfect (1).
SKILLS = np.array([*np.linspace(0.1, 0.94, 15), 0.97, 0.99, 0.997])
POWERS = np.array([0.5, 1.0, 1.5, 2.2, 3.2])
BLINDNESS = np.array([0.04, 0.12, 0.3, 0.6])
POWER_SPREAD = 0.5  # of the prior on its log


class Noise(NamedTuple):
    """How noisy the crowd is, and how to read the model's predictions."""

    accuracy: float  # of one answer
    power: float  # sharpens the predictions, which noisy labels have flattened
    blindness: float  # the share of events that the model knows nothing about, as of a new class

    def prior(self, predictions: Floats) -> Floats:
        """The chance of each true class, before any answer."""
        sharp = _sharpen(predictions, self.power)
        prior: Floats = (1 - self.blindness) * sharp + self.blindness / predictions.shape[1]
        return prior


def measure_noise(sheet: Sheet, predictions: Floats) -> Noise:
    """The posterior means over the grids, given the model's `predictions` for `sheet`."""
    cases, classes = predictions.shape
    wrong = (1 - SKILLS) / classes
    right = wrong + SKILLS
    sharp = _sharpen(predictions, POWERS[:, None, None])
    blind = BLINDNESS[:, None]

    # Axes: skill, power, blindness, case.
    guessed = sharp[:, None, np.arange(cases), sheet.first] * (1 - blind) + blind / classes
    first = np.log(wrong[:, None, None, None] + SKILLS[:, None, None, None] * guessed)
    tally = sheet.tally[sheet.repeated]
    top = tally.max(axis=1)
    odds = (right / wrong)[:, None, None] ** (tally - top[:, None])
    scale = np.log(right)[:, None] * top + np.log(wrong)[:, None] * (tally.sum(axis=1) - top)
    fitted = np.einsum("sck,pck->spc", odds, sharp[:, sheet.repeated])[:, :, None]
    every = np.log(fitted * (1 - blind) + odds.mean(axis=2)[:, None, None] * blind)
    later = (every - first[..., sheet.repeated]).sum(axis=3) + scale.sum(axis=1)[:, None, None]

    reading = first.sum(axis=3) + later - (np.log(POWERS)[:, None] / POWER_SPREAD) ** 2 / 2
    reading = softmax(reading, axis=(1, 2))
    skill = softmax((reading * later).sum(axis=(1, 2)) + np.log(SKILLS))
    reading = np.tensordot(skill, reading, 1)
    power, blindness = reading.sum(axis=1) @ POWERS, reading.sum(axis=0) @ BLINDNESS
    return Noise(float(skill @ right), float(power), float(blindness))


def _sharpen(predictions: Floats, power: Floats | float) -> Floats:
    raised = np.maximum(predictions, 1e-9) ** power
    sharp: Floats = raised / raised.sum(axis=-1, keepdims=True)
    return sharp
