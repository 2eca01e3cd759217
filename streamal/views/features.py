"""A batch of events as named blocks of features, and a cache of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np
from scipy import sparse

from streamal.records import Bools, Event, Floats, Ints
from streamal.views.algebra import Matrix

PRESENT, TABLE = "present", "table"


class Features:
    """Blocks with a row for each event. A *lens* is a further block: the table times a matrix."""

    def __init__(self, blocks: dict[str, Matrix], lenses: Mapping[str, Floats] | None = None):
        self.blocks = blocks
        self._lenses = lenses or {}
        self._through: dict[str, Floats] = {}

    def __len__(self) -> int:
        return len(self.present)

    def __contains__(self, name: str) -> bool:
        return name in self.blocks or name in self._lenses

    def __getitem__(self, name: str) -> Matrix:
        if name in self.blocks:
            return self.blocks[name]
        if name not in self._through:
            self._through[name] = self.blocks[TABLE] @ self._lenses[name]
        return self._through[name]

    @property
    def present(self) -> Bools:
        """Whether each event has each view."""
        present: Bools = self.blocks[PRESENT]
        return present

    def through(self, lenses: Mapping[str, Floats]) -> Self:
        """The same events, with these lenses."""
        return type(self)(self.blocks, lenses)

    def take(self, rows: Ints | slice) -> Self:
        """Some of the events."""
        return type(self)({name: block[rows] for name, block in self.blocks.items()}, self._lenses)

    @classmethod
    def stack(cls, batches: Sequence["Features"]) -> Self:
        """Batches one after another, without their lenses."""
        return cls({name: _stack([each[name] for each in batches]) for name in batches[0].blocks})


class FeatureCache:
    """Encodes each event once. It starts afresh from what is in use when it passes its limit."""

    def __init__(self, encode: Callable[[Sequence[Event]], Features], limit: int) -> None:
        self._encode, self._limit = encode, limit
        self._known: dict[str, tuple[Event, int]] = {}
        self._features = encode([])

    def get(self, events: Sequence[Event]) -> Features:
        """The features of events with distinct ids."""
        if len(self._features) > self._limit:
            self._drop_oldest()
        known, size = self._known, len(self._features)
        new = [e for e in events if e.id not in known or not _same(known[e.id][0], e)]
        if new:
            self._features = Features.stack([self._features, self._encode(new)])
            known.update((event.id, (event, row)) for row, event in enumerate(new, size))
        return self._features.take(np.array([known[event.id][1] for event in events], np.intp))

    def _drop_oldest(self) -> None:
        kept = list(self._known.values())[-self._limit // 2 :]
        self._features = self._features.take(np.array([row for _, row in kept]))
        self._known = {event.id: (event, row) for row, (event, _) in enumerate(kept)}


def _same(known: Event, event: Event) -> bool:
    return known is event or known.views == event.views


def _stack(blocks: Sequence[Matrix]) -> Matrix:
    return sparse.vstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.concatenate(blocks)
