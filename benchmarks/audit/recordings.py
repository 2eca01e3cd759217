"""Predictions on a simulated stream, beside the true chance of each answer."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import softmax

from streamal.records import NO_CLASS, Floats, Ints

Noise = Literal["none", "flips", "tsybakov"]
FLIP_RATE = 0.15
BLIND_SHARE = 0.01  # of events whose class the features hide, so the model is sure and wrong


class Recording(NamedTuple):
    """One row an event."""

    probabilities: Floats  # the model's
    labels: Ints
    view_labels: Ints
    answers: Floats  # the chance that a labeller gives each class

    def error(self, labels: Ints, part: slice, costs: Floats | float = 1.0) -> float:
        """The true error of `labels`, over the events that they cover."""
        losses, labels = self.answers[part] * costs, labels[part]
        wrong = losses.sum(axis=1) - losses[np.arange(len(labels)), labels]
        return float(wrong[labels != NO_CLASS].mean())

    def noise(self, labels: Ints, part: slice) -> float:
        """The labellers' own error, over the events that `labels` cover."""
        return float(1 - self.answers[part].max(axis=1)[labels[part] != NO_CLASS].mean())


@dataclass(frozen=True)
class Stream:
    """A recipe for recordings."""

    events: int = 12_000
    shares: tuple[float, ...] = (0.5, 0.5)
    separation: float = 2.0
    noise: Noise = "none"
    learns: bool = True  # else the model is as good at the start as at the end
    drift_at: float | None = None  # the share of the stream after which it is much worse
    blind_to: int | None = None  # a class that it never predicts

    def record(self, rng: np.random.Generator) -> Recording:
        """Simulate the stream and a model, which is a little overconfident."""
        classes = len(self.shares)
        truth = rng.choice(classes, self.events, p=self.shares)
        shown = np.where(rng.random(self.events) < BLIND_SHARE, np.roll(truth, 1), truth)
        signal = self.separation * np.eye(classes)[shown]
        signal += rng.standard_normal(signal.shape)
        logits = self.separation * signal + np.log(self.shares)
        blur = self._blur()[:, None]
        served, *views = (
            logits + (blur + extra) * rng.standard_normal(logits.shape) for extra in (0, 1, 3)
        )
        if self.blind_to is not None:
            served[:, self.blind_to] = -50
        view_labels = np.stack([view.argmax(axis=1) for view in views], axis=1)
        view_labels[rng.random(self.events) < 0.1, 1] = NO_CLASS
        answers = self._answers(truth, softmax(logits, axis=1))
        return Recording(softmax(1.2 * served, axis=1), served.argmax(axis=1), view_labels, answers)

    def _blur(self) -> Floats:
        time = np.arange(self.events) / self.events
        blur = 0.3 + self.learns * 0.15 / (time + 0.03)
        return blur + 6 * (time >= (self.drift_at or 1))

    def _answers(self, truth: Ints, posterior: Floats) -> Floats:
        classes = len(self.shares)
        flip = np.full(len(truth), FLIP_RATE * (self.noise == "flips"))
        if self.noise == "tsybakov":  # answers near the boundary approach a coin's
            second, best = np.sort(posterior, axis=1)[:, -2:].T
            flip = (1 - 1 / classes) * (1 - (best - second) ** 2)
        right = np.eye(classes)[truth]
        return right * (1 - flip[:, None]) + (1 - right) * flip[:, None] / (classes - 1)
