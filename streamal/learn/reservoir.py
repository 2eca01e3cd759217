"""A store of unlabelled events that is bounded in number and in bytes."""

import numpy as np

from streamal.records import Kept


class Reservoir:
    """Keeps events in order of arrival. When full, older ones are thinned out at random.

    Thinning a share at a time makes an event's chance of staying fall off with its age, so the
    store follows the stream without being only its last moments.
    """

    THINNED_SHARE = 0.1

    def __init__(self, max_events: int, max_bytes: int, seed: int) -> None:
        self.events: dict[str, Kept] = {}
        self._max_events, self._max_bytes = max_events, max_bytes
        self._sizes: dict[str, int] = {}
        self._bytes = 0
        self._rng = np.random.default_rng([seed, max_events])

    def add(self, event: Kept) -> None:
        """Keep an event, unless one with its id is here."""
        if event.id in self.events:
            return
        size = event.size
        while self.events and (
            len(self.events) >= self._max_events or self._bytes + size > self._max_bytes
        ):
            ids = list(self.events)
            count = max(1, int(self.THINNED_SHARE * len(ids)))
            for row in self._rng.choice(len(ids), count, replace=False):
                self.discard(ids[row])
        self.events[event.id], self._sizes[event.id] = event, size
        self._bytes += size

    def discard(self, event_id: str) -> None:
        """Drop an event if it is here."""
        self.events.pop(event_id, None)
        self._bytes -= self._sizes.pop(event_id, 0)
