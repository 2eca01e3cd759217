"""A batch of events as named blocks of features."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from scipy import sparse

from streamal.records import Bools, Floats, Ints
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


def _stack(blocks: Sequence[Matrix]) -> Matrix:
    return sparse.vstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.concatenate(blocks)
