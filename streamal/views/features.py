"""A batch of events as named blocks of features."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse

from streamal.records import Bools, Floats, Ints
from streamal.views.algebra import Matrix

PRESENT, TABLE = "present", "table"

Row = tuple[bytes, ...]  # one event's part of each block

_ENTRY = np.dtype([("column", np.uint16), ("value", np.float32)])  # of a bag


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

    def rows(self) -> list[Row]:
        """Each event's features on their own, so that they can be kept and dropped one by one."""
        return list(zip(*map(_split, self.blocks.values()), strict=True))

    def with_rows(self, rows: Sequence[Row]) -> Self:
        """Undo `rows`, for any events that the same encoder has encoded."""
        blocks = enumerate(self.blocks.items())
        return type(self)({name: _join([r[n] for r in rows], like) for n, (name, like) in blocks})

    @classmethod
    def stack(cls, batches: Sequence["Features"]) -> Self:
        """Batches one after another, without their lenses."""
        return cls({name: _stack([each[name] for each in batches]) for name in batches[0].blocks})


def _split(block: Matrix) -> list[bytes]:
    if not sparse.issparse(block):
        return [row.tobytes() for row in block]
    entries = np.empty(block.nnz, _ENTRY)
    entries["column"], entries["value"] = block.indices, block.data
    return [entries[start:end].tobytes() for start, end in pairwise(block.indptr.tolist())]


def _join(rows: list[bytes], like: Matrix) -> Matrix:
    shape, data = (len(rows), like.shape[1]), bytearray().join(rows)
    if not sparse.issparse(like):
        return np.frombuffer(data, like.dtype).reshape(shape)
    entries = np.frombuffer(data, _ENTRY)
    starts = np.cumsum([0, *map(len, rows)]) // _ENTRY.itemsize
    places = entries["column"].astype(np.int32), starts.astype(np.int32)
    return sparse.csr_array((entries["value"].copy(), *places), shape)


def _stack(blocks: Sequence[Matrix]) -> Matrix:
    return sparse.vstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.concatenate(blocks)
