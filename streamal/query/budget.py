"""The budget: hard ceilings, and the pacing that makes a rate last.

The ceilings are computed afresh from the record of spend, so no state here can overspend them.
The bank only decides how soon the room under a ceiling is used.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from streamal.settings.values import Limits, Rate

IMPLIED_SHARE = Fraction(5, 100)  # with a total alone, so that there is something to choose from
MAX_OPENING = 20  # requests that a new rate allows at once, so that labellers can start


class Usage(NamedTuple):
    """The record of spend."""

    spent: int
    unsent: int  # paid for, and about to become visible
    sent_at: Sequence[float]  # rising
    share_events: int  # since the share was last changed
    share_spent: int


def share_of(limits: Limits) -> Fraction | None:
    """The share of the events that may be bought."""
    return IMPLIED_SHARE if limits.share is None and not limits.rates else limits.share


class Budget:
    """Says how many requests may be made now."""

    def __init__(self, limits: Limits, banked: Mapping[str, float], banked_at: float) -> None:
        self._total, self._share, self._at = limits.total, share_of(limits), banked_at
        self._banks = {
            rate: banked.get(_key(rate), min(MAX_OPENING, math.ceil(rate.requests / 10)))
            for rate in limits.rates
        }

    @property
    def banked(self) -> dict[str, float]:
        """The allowance in hand, to be stored."""
        return {_key(rate): bank for rate, bank in self._banks.items()}

    def accrue(self, usage: Usage, now: float, *, held_back: bool) -> None:
        """Let time pass. `held_back` says that the cap on pending requests is what stops us."""
        elapsed, self._at = max(0.0, now - self._at), max(now, self._at)
        for rate, bank in self._banks.items():
            # Banking while the window is full would repeat one burst for ever, a period apart.
            if held_back or _room(rate, usage, now) > 0:
                earned = elapsed * rate.requests / rate.seconds
                self._banks[rate] = min(rate.requests, bank + earned)

    def charge(self) -> None:
        """Take one request out of the banks."""
        for rate in self._banks:
            self._banks[rate] -= 1

    def allowed(self, usage: Usage, now: float) -> int:
        """The requests that every ceiling and the pacing allow now."""
        banks = [int(bank) for bank in self._banks.values()]
        rooms = [room for room, _ in self._ceilings(usage, now)]
        return max(0, min(rooms + self._share_room(usage) + banks))

    def remaining(self, usage: Usage, now: float) -> tuple[int, int | None]:
        """The requests left under the tightest total or rate, and its size; else the share's."""
        ceilings = self._ceilings(usage, now)
        room, limit = min(ceilings) if ceilings else (min(self._share_room(usage)), None)
        return max(0, room), limit

    def earned(self, seconds: float, events: int) -> float:
        """The requests that the normal pace gives over a stretch of the stream."""
        paces = [seconds * rate.requests / rate.seconds for rate in self._banks]
        return min(paces + ([] if self._share is None else [float(events * self._share)]))

    def _ceilings(self, usage: Usage, now: float) -> list[tuple[int, int]]:
        rooms = [(_room(rate, usage, now), rate.requests) for rate in self._banks]
        return rooms if self._total is None else [*rooms, (self._total - usage.spent, self._total)]

    def _share_room(self, usage: Usage) -> list[int]:
        if self._share is None:
            return []
        return [math.floor(self._share * usage.share_events) - usage.share_spent]


def _room(rate: Rate, usage: Usage, now: float) -> int:
    in_window = len(usage.sent_at) - bisect_left(usage.sent_at, now - rate.seconds)
    return rate.requests - in_window - usage.unsent


def _key(rate: Rate) -> str:
    return f"{rate.requests}/{rate.seconds:g}s"
