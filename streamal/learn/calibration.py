"""From class scores to probabilities that can be believed."""

import numpy as np

from streamal.records import Floats

SLIP = 0.02  # the share of labels that are taken to be arbitrary, so that none can rule the fit
SHIFT_PRIOR_EVENTS = 0.05  # of the sample: pulls the stream's estimated shares towards no shift


def softmax(logits: Floats) -> Floats:
    """Probabilities along the last axis."""
    by_class = np.ascontiguousarray(logits.T)  # numpy is slow along a short last axis
    odds: Floats = np.exp(by_class - by_class.max(0))
    odds /= odds.sum(0)
    return np.ascontiguousarray(odds.T)


def fit_sharpness(held_out: Floats, targets: Floats) -> float:
    """The factor that turns scores into logits, by the likelihood of honest predictions."""
    classes = targets.shape[1]
    steps = np.linspace(-1.4, 1.6, 16, dtype=np.float32)
    factors = (4 + 1.5 * np.log(classes)).astype(np.float32) * np.exp(steps)
    chances = (1 - SLIP) * softmax(factors[:, None, None] * held_out) + SLIP / classes
    fits = (targets * np.log(chances)).sum((1, 2)) - 2 * steps**2
    return float(softmax(fits) @ factors)


def offsets_for(logits: Floats, shares: Floats) -> Floats:
    """What to add to each class's logit for its mean probability to be its share."""
    offsets = np.zeros(logits.shape[1], np.float32)
    chances, shares = softmax(logits), shares + 1e-6
    for _ in range(30):
        offsets += np.log(shares / (_tilted_mean(chances, offsets) + 1e-6))
    return offsets.clip(-6, 6)


def label_shift(logits: Floats, labelled: Floats) -> Floats:
    """Offsets that correct for labels whose class shares, `labelled`, are not the stream's.

    This is the expectation maximisation of Saerens, Latinne and Decaestecker, with a weak prior.
    """
    chances, offsets = softmax(logits), np.zeros(logits.shape[1], np.float32)
    for _ in range(50):
        shares = _tilted_mean(chances, offsets) + SHIFT_PRIOR_EVENTS * labelled
        offsets = np.log(shares / labelled / (1 + SHIFT_PRIOR_EVENTS)).astype(np.float32)
    return offsets


def _tilted_mean(chances: Floats, offsets: Floats) -> Floats:
    factors = np.exp(offsets)
    mean: Floats = (1 / (chances @ factors)) @ chances * factors / len(chances)
    return mean
