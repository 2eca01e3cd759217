"""The features of the events that the trainer meets again and again."""

from collections.abc import Callable, Sequence

import numpy as np

from streamal.learn.protocol import Example
from streamal.records import Event
from streamal.views.features import Features

_CHUNK = 250  # labelled events that are held in memory at once

Encode = Callable[[Sequence[Event]], Features]


class FeatureCache:
    """Encodes each event once, and drops the older half when it passes its limit.

    It holds no event. One is known by its id and position, since an id may come again.
    """

    def __init__(self, encode: Encode, limit: int) -> None:
        self._encode, self._limit = encode, limit
        self.clear()

    def clear(self) -> None:
        """Let go of all."""
        self._rows: dict[tuple[str, int], int] = {}
        self._features = self._encode([])

    def get(self, items: Sequence[Event | Example]) -> Features:
        """The features of events with distinct ids."""
        if len(self._features) > self._limit:
            kept = list(self._rows.items())[-self._limit // 2 :]
            self._features = self._features.take(np.array([row for _, row in kept]))
            self._rows = {key: row for row, (key, _) in enumerate(kept)}
        rows, keys = self._rows, [(item.id, item.position) for item in items]
        if new := {key: item for key, item in zip(keys, items, strict=True) if key not in rows}:
            rows.update((key, row) for row, key in enumerate(new, len(self._features)))
            fresh = encode_all(self._encode, list(new.values()))
            self._features = Features.stack([self._features, fresh])
        return self._features.take(np.array([rows[key] for key in keys], np.intp))


def encode_all(encode: Encode, items: Sequence[Event | Example]) -> Features:
    """Encode events, and examples, which are read a few at a time."""
    chunks = (items[start : start + _CHUNK] for start in range(0, max(1, len(items)), _CHUNK))
    return Features.stack(
        [encode([i.event if isinstance(i, Example) else i for i in chunk]) for chunk in chunks]
    )
