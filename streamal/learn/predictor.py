"""A linear predictor over hashed features."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from streamal.learn.protocol import Beliefs, ViewNames
from streamal.records import Event, Floats

WIDTH = 256


def _add(row: Floats, path: str, value: Any) -> None:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _add(row, f"{path}.{key}", item)
    elif isinstance(value, str):
        for word in value.lower().split():
            row[zlib.crc32(f"{path}={word}".encode(errors="replace")) % WIDTH] += 0.2
    elif value is not None:
        row[zlib.crc32(path.encode(errors="replace")) % WIDTH] += np.arcsinh(float(value))


def encode(events: Sequence[Event], views: ViewNames) -> Floats:
    """Hash both views side by side, with a constant last."""
    rows = np.zeros((len(events), 2 * WIDTH + 1))
    rows[:, -1] = 1
    for row, event in zip(rows, events, strict=True):
        for side, name in enumerate(views):
            _add(row[side * WIDTH :], "", event.views.get(name))
    return rows


def softmax(scores: Floats) -> Floats:
    """Turn ridge scores into probabilities."""
    odds: Floats = np.exp(5 * (scores - scores.max(-1, keepdims=True)))
    return odds / odds.sum(-1, keepdims=True)


class KernelPredictor:
    """Weights for the joint model and each view."""

    kind: ClassVar[str] = "kernel"

    def __init__(self, weights: Floats) -> None:
        self.weights = weights

    def predict(self, events: Sequence[Event], views: ViewNames) -> Beliefs:
        """Score each event on its own."""
        chances = softmax(encode(events, views) @ self.weights)
        present = np.array([[name in e.views for name in views] for e in events], bool)
        return Beliefs(chances[0], chances[1:], present.reshape(-1, 2))

    screen = predict

    def parts(self) -> dict[str, bytes]:
        """The weights."""
        return {"head": self.weights.tobytes(), "base": b"hashed"}


def load_predictor(parts: Mapping[str, bytes], previous: object) -> KernelPredictor:
    """Undo `parts`."""
    return KernelPredictor(np.frombuffer(parts["head"]).reshape(3, 2 * WIDTH + 1, -1))
