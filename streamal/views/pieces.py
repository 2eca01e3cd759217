"""Work on many events goes piece by piece, so that its memory does not grow with their number."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from streamal.records import Kept

T = TypeVar("T")

OPEN_EVENTS, OPEN_BYTES = 250, 500_000
CELLS = 1_000_000


def by_count(count: int, most: int) -> list[slice]:
    """Slices of at most `most` items. There is always one, so that results keep their shape."""
    return [slice(start, start + most) for start in range(0, max(1, count), most)]


def by_cells(count: int, length: int) -> list[slice]:
    """Slices of a matrix's `count` rows or columns, each of which has `length` cells."""
    return by_count(count, max(1, CELLS // max(1, length)))


def by_size(sizes: Sequence[int], most: int) -> list[slice]:
    """Slices whose sizes add up to at most `most` after their first item. There is always one."""
    starts = np.flatnonzero(np.diff(np.cumsum(sizes, dtype=np.int64) // most)) + 1
    edges = [0, *starts.tolist(), len(sizes)]
    return list(map(slice, edges[:-1], edges[1:]))


def opened(events: Iterable[Kept], read: Callable[[Kept], T]) -> Iterator[list[T]]:
    """What `read` makes of each event, a few at a time. There is always one piece."""
    piece: list[T] = []
    size = 0
    for event in events:
        if len(piece) == OPEN_EVENTS or size > OPEN_BYTES:
            yield piece
            piece, size = [], 0
        piece.append(read(event))
        size += event.size
    yield piece
