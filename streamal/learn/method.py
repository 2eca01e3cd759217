"""The batched default method."""

import numpy as np

from streamal.learn.predictor import WIDTH, KernelPredictor, encode, softmax
from streamal.learn.protocol import Fit, Lesson
from streamal.records import Floats
from streamal.settings import Settings


class KernelMethod:
    """Ridge regression in each view and in both."""

    def __init__(self, settings: Settings) -> None:
        self._rows: dict[str, Floats] = {}

    def fit(self, lesson: Lesson, labels_changed: bool) -> Fit | None:
        """Fit the latest labels."""
        if not labels_changed:
            return None
        examples = list(lesson.examples.values())[-2000:]
        self._rows = {
            event.id: self._rows[event.id]
            if event.id in self._rows
            else encode([event], lesson.views)[0]
            for event, _ in examples
        }
        rows, targets = np.array(list(self._rows.values())), np.array([e.target for e in examples])
        weights = np.zeros((3, rows.shape[1], targets.shape[1]))
        used = np.flatnonzero(rows.any(0))
        for side in (1, 2, 0):
            keep = used[(used // WIDTH != 2 - side) | (side == 0)]
            x = rows[:, keep]
            solved = np.linalg.solve(x.T @ x + np.eye(len(keep)), x.T)
            weights[side, keep] = solved @ targets
        leverage = (x * solved.T).sum(1, keepdims=True)
        held_out = softmax((rows @ weights[0] - leverage * targets) / (1 - leverage))
        return Fit(KernelPredictor(weights), dict(zip(self._rows, held_out, strict=True)))

    def erase(self, event_id: str) -> None:
        """Drop an event's features."""
        self._rows.pop(event_id, None)
