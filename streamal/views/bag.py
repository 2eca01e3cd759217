"""A view's words, rare categories and sparse keys as TF-IDF, over a vocabulary of bounded size."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain

import numpy as np
from msgspec import Struct
from scipy import sparse

from streamal.records import Floats, Ints
from streamal.views.algebra import Matrix
from streamal.views.layout import Reading
from streamal.views.pieces import by_size
from streamal.views.tokens import SLOTS, tokenise

MAX_TERMS = 16_000
SMALL_SAMPLE = 200  # below this, a term that was seen once is kept
_CHARACTERS = 100_000  # at once: each takes up to 150 bytes on its way to a token


class Vocabulary(Struct, frozen=True, dict=True):
    """The hashed terms that have a column. It holds no text."""

    slots: Ints
    weights: Floats  # inverse document frequencies

    def __post_init__(self) -> None:
        if self.slots.shape != self.weights.shape or len(self.slots) > MAX_TERMS:
            raise ValueError("the vocabulary does not fit its weights")

    def transform(self, reading: Reading) -> Matrix:
        """A row of length 1, or 0, for each event."""
        first, *others = (self._weigh(*piece) for piece in _entries(reading))
        return sparse.vstack([first, *others], "csr") if others else first

    def _weigh(self, count: int, rows: Ints, slots: Ints, values: Floats) -> Matrix:
        columns = self.columns[slots]
        known = np.flatnonzero(columns)
        places = (rows[known].astype(np.int32), (columns[known] - 1).astype(np.int32))
        bag = sparse.csr_array((values[known], places), shape=(count, len(self.slots)))
        sizes = np.abs(bag.data)
        damped = np.copysign(np.minimum(sizes, 1) + np.log(np.maximum(sizes, 1)), bag.data)
        damped *= self.weights[bag.indices]
        owners = np.repeat(np.arange(count), np.diff(bag.indptr))
        lengths = np.sqrt(np.bincount(owners, damped * damped, count) + 1e-20)
        bag.data = damped / lengths.astype(np.float32)[owners]
        return bag

    @cached_property
    def columns(self) -> Ints:
        """For each slot, its column plus one, or 0."""
        columns = np.zeros(SLOTS, np.uint16)
        columns[self.slots] = np.arange(1, len(self.slots) + 1)
        return columns


def learn_vocabulary(readings: Iterable[Reading]) -> Vocabulary:
    """Keep the terms that are in the most events."""
    count, by_slot = 0, np.zeros(SLOTS, np.int32)
    for size, rows, slots, _ in chain.from_iterable(map(_entries, readings)):
        count += size
        pairs = np.sort(rows * SLOTS + slots)
        np.add.at(by_slot, pairs[np.diff(pairs, prepend=-1) > 0] % SLOTS, np.int32(1))
    slots = np.flatnonzero(by_slot)
    events = by_slot[slots]
    kept = np.argsort(-events, kind="stable")[:MAX_TERMS]
    kept = kept[events[kept] >= (1 if count < SMALL_SAMPLE else 2)]
    weights = 1 + np.log((1 + count) / (1 + events[kept]))
    return Vocabulary(slots[kept].astype(np.int32), weights.astype(np.float32))


def _entries(reading: Reading) -> Iterator[tuple[int, Ints, Ints, Floats]]:
    """For some events at a time: their number, and the row, slot and value of each term."""
    for piece in by_size(list(map(len, reading.texts)), _CHARACTERS):
        words = tokenise(reading.texts[piece])
        own = (reading.rows >= piece.start) & (reading.rows < piece.stop)
        yield (
            piece.stop - piece.start,
            np.concatenate([words.rows, reading.rows[own] - piece.start]),
            np.concatenate([words.slots, reading.slots[own]]),
            np.concatenate([np.ones(len(words.rows), np.float32), reading.values[own]]),
        )
