"""The features of the events that the trainer meets again and again."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence

from streamal.learn.protocol import Example
from streamal.records import Event, Kept
from streamal.views.features import Features, Row
from streamal.views.pieces import opened

MAX_BYTES = 24_000_000

Encode = Callable[[Sequence[Event]], Features]


class FeatureCache:
    """Encodes each event once, and drops those that were used longest ago.

    It keeps at most `useful` events, and fewer if they are large, but never fewer than `needed`.
    It holds no event. One is known by its id and position, since an id may come again.
    """

    def __init__(self, encode: Encode) -> None:
        self.useful = self.needed = 0
        self._encode, self._blank = encode, encode([])
        self._rows: OrderedDict[tuple[str, int], Row] = OrderedDict()
        self._bytes = 0

    def clear(self) -> None:
        """Let go of all."""
        self._rows.clear()
        self._bytes = 0

    def get(self, items: Sequence[Kept | Example]) -> Features:
        """The features of events with distinct ids."""
        rows, keys = self._rows, [(item.id, item.position) for item in items]
        if new := {key: item for key, item in zip(keys, items, strict=True) if key not in rows}:
            fresh = [
                row for piece in _encoded(self._encode, [*new.values()]) for row in piece.rows()
            ]
            rows.update(zip(new, fresh, strict=True))
            self._bytes += sum(map(_size, fresh))
        for key in keys:
            rows.move_to_end(key)
        features = self._blank.with_rows([rows[key] for key in keys])
        while len(rows) > (self.needed if self._bytes > MAX_BYTES else self.useful):
            self._bytes -= _size(rows.popitem(last=False)[1])
        return features


def encode_all(encode: Encode, items: Sequence[Kept | Example]) -> Features:
    """Encode events and examples, with only a few open at a time."""
    return Features.stack(list(_encoded(encode, items)))


def _encoded(encode: Encode, items: Sequence[Kept | Example]) -> Iterator[Features]:
    events = (item.event if isinstance(item, Example) else item for item in items)
    return map(encode, opened(events, Kept.open))


def _size(row: Row) -> int:
    return sum(map(len, row))
