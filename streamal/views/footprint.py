"""The memory that an event takes while it is kept."""

from functools import lru_cache

import msgspec

from streamal.records import Event

MAX_UNSHARED_KEYS = 100  # the decoder itself shares about this many between events
MAX_SHARED_LENGTH = 100

_shared = lru_cache(20_000)(str)  # keys may keep changing, and `sys.intern` may never free them


def size_of(event: Event) -> int:
    """Its bytes as JSON. Every store of events is bounded by these, as well as in number."""
    return len(msgspec.json.encode(event))


def share_keys(event: Event) -> Event:
    """Halve a wide event's memory in place, and return it."""
    for name, view in event.views.items():
        if isinstance(view, dict) and len(view) > MAX_UNSHARED_KEYS:
            keys = map(_shared, view) if max(map(len, view)) <= MAX_SHARED_LENGTH else view
            event.views[name] = dict(zip(keys, view.values(), strict=True))
    return event
