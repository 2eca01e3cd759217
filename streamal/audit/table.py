"""The recent draws and their answers, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamal.audit.draws import Draw
from streamal.records import NO_CLASS, Bools, Floats, Ints, Vote

MAX_DRAWS = 10_000  # bounds memory and the time of a report; enough to bound a 0.1% error
_SLACK = 1000  # old draws leave in batches of this many

_ROW = np.dtype(
    [(name, np.float64) for name in ("weight", "stands_for", "events", "pair_chance", "doubt")]
    + [(name, np.int64) for name in ("start", "end", "labels")]
    + [(name, np.int16) for name in ("guess", "view0", "view1", "first", "second")]
    + [(name, np.bool_) for name in ("paired", "two_people", "pending")],
    align=True,
)


@dataclass(frozen=True)
class Draws:
    """Consecutive draws. Slicing gives a shorter run."""

    rows: NDArray[Any]
    weight: Floats  # summed over the draws with some property, it estimates the events with it
    size: Floats  # the draw's equal part of its stratum; the weight's mean, whatever was drawn
    opens: Bools  # the first draw of a stratum

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> "Draws":
        return Draws(self.rows[part], self.weight[part], self.size[part], self.opens[part])

    @cached_property
    def first(self) -> Ints:
        """Each draw's first answer, or NO_CLASS."""
        return self.rows["first"].astype(np.intp)

    @cached_property
    def guess(self) -> Ints:
        """The prediction that was served."""
        return self.rows["guess"].astype(np.intp)

    @cached_property
    def answered(self) -> Bools:
        """Whether there is a first answer."""
        return np.not_equal(self.first, NO_CLASS)

    @cached_property
    def complete(self) -> Bools:
        """Whether it is a pair with both answers in."""
        complete: Bools = self.rows["second"] != NO_CLASS
        return complete

    @cached_property
    def split(self) -> Bools:
        """Whether it is a pair whose answers differ."""
        split: Bools = self.complete & (self.rows["second"] != self.first)
        return split

    @cached_property
    def pairable(self) -> Bools:
        """Whether it had any chance of a second answer."""
        pairable: Bools = self.rows["pair_chance"] > 0
        return pairable

    @cached_property
    def pair_weight(self) -> Floats:
        """The draws that a pair stands for; 0 for a single."""
        chance = np.where(self.pairable, self.rows["pair_chance"], 1)
        weight: Floats = self.rows["paired"] / chance
        return weight


class Table:
    """Takes draws in the order in which they were made, and keeps the newest."""

    def __init__(self) -> None:
        self._rows = np.zeros(MAX_DRAWS + _SLACK, _ROW)
        self._ids: list[str] = []
        self._indices: dict[str, list[int]] = {}  # an id can come twice in a stream
        self._draws: Draws | None = None
        self.evicted = 0
        self.changes = 0

    def add(self, event_id: str, draw: Draw) -> None:
        """Append a draw, which awaits its answers."""
        if len(self._ids) == len(self._rows):
            self._evict()
        guess = draw.guess
        doubt = 1 - guess.probabilities[guess.label]
        self._rows[len(self._ids)] = (
            *(draw.weight, draw.stands_for, draw.events, draw.pair_chance, doubt),
            *(draw.start, draw.end, draw.labels),
            *(guess.label, *guess.views, NO_CLASS, NO_CLASS),
            *(draw.paired, False, True),
        )
        self._indices.setdefault(event_id, []).append(len(self._ids))
        self._ids.append(event_id)
        self._touch()

    def hear(self, event_id: str, votes: Sequence[Vote], awaited: int) -> None:
        """Replace an event's answers."""
        asked = [vote for vote in votes if vote.round > 0 and vote.label != NO_CLASS]
        asked.sort(key=lambda vote: vote.round)
        for index in self._indices.get(event_id, ()):
            row = self._rows[index]
            # Further answers were bought because of what the first ones said, so they are biased.
            wanted = 2 if row["paired"] else 1
            heard = asked[:wanted]
            row["first"], row["second"] = ([vote.label for vote in heard] + 2 * [NO_CLASS])[:2]
            row["two_people"] = len({vote.labeller for vote in heard} - {None}) == 2
            row["pending"] = awaited > 0 and len(heard) < wanted
            self._touch()

    def draws(self) -> Draws:
        """Every draw that is kept, weighted as in Des Raj's estimator for its stratum."""
        if self._draws is None:
            rows = self._rows[: len(self._ids)]
            opens = np.diff(rows["start"], prepend=-1) != 0
            opens |= np.diff(rows["events"], prepend=-1) != 0
            firsts = np.flatnonzero(opens)
            stratum = np.cumsum(opens) - 1
            count = np.diff(firsts, append=len(rows))[stratum]
            later = firsts[stratum] + count - 1 - np.arange(len(rows))
            weight = (rows["weight"] + later * rows["stands_for"]) / count
            self._draws = Draws(rows, weight, rows["events"] / count, opens)
        return self._draws

    def _touch(self) -> None:
        self._draws = None
        self.changes += 1

    def _evict(self) -> None:
        # Whole strata only: the later draws of one are no fair sample of it.
        cut = _SLACK + int(np.argmax(self.draws().opens[_SLACK:]))
        self._rows[:-cut] = self._rows[cut:].copy()
        del self._ids[:cut]
        self.evicted += cut
        self._indices = {}
        for index, event_id in enumerate(self._ids):
            self._indices.setdefault(event_id, []).append(index)
