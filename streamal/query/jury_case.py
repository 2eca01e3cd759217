"""One event's votes, sorted into what counts and how much, and the finding made from them."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from streamal.records import NO_CLASS, Floats, Vote
from streamal.settings.schema import MAX_CLASSES

# Someone who corrects a label has taken a second look: they outweigh two answers, but not three.
CORRECTION_WEIGHT = 2.5
CLEAR_CONFIDENCE = 0.7  # below it, a split vote is ambiguous


class Ballot(NamedTuple):
    """An opinion, with the number of independent answers that it is worth."""

    labeller: str | None
    label: int
    weight: float


class Finding(NamedTuple):
    """What a case comes to."""

    label: int
    confidence: float
    ambiguous: bool
    target: Floats | None
    wanted: int = 0  # further requests
    worth: float = 0.0  # of one more answer, in new events; 0 if none can be had


NO_FINDING = Finding(NO_CLASS, 0.0, False, None)


class Case:
    """What is known about one event's label."""

    __slots__ = (
        "asked",
        "awaited",
        "ballots",
        "closed",
        "finding",
        "labels",
        "prediction",
        "ruling",
        "volunteered",
        "votes",
    )

    def __init__(
        self, votes: Sequence[Vote], asked: int, awaited: int, trusted: frozenset[str]
    ) -> None:
        self.asked, self.awaited = asked, awaited
        counted = _count(tuple(votes), bool(asked), trusted)
        self.votes, self.labels, self.volunteered, self.ballots, self.ruling = counted
        self.prediction: Floats | None = None  # the model's, made without this label
        self.finding = NO_FINDING
        self.closed = False

    @property
    def open(self) -> bool:
        """Whether a repeat may be considered at all.

        An event that nobody could label is dropped, as a new one costs the same. A label that
        somebody volunteered is not second-guessed with money.
        """
        decided = self.ruling != NO_CLASS or self.volunteered or self.closed
        return bool(self.labels) and not decided

    @property
    def opinions(self) -> int:
        """The independent answers of an open case."""
        return round(sum(ballot.weight for ballot in self.ballots))

    def plain_vote(self, classes: int) -> Finding:
        """A trusted labeller's ruling, or else the majority; of tied classes, the last named."""
        if self.ruling != NO_CLASS:
            return Finding(self.ruling, 1.0, False, certain(self.ruling, classes))
        if not self.ballots:
            return NO_FINDING
        tally: dict[int, float] = {}
        for ballot in reversed(self.ballots):
            tally[ballot.label] = tally.get(ballot.label, 0) + ballot.weight
        label, total = max(tally, key=tally.__getitem__), sum(tally.values())
        shares = certain(label, classes)
        if len(tally) > 1:
            shares = np.bincount(list(tally), list(tally.values()), classes) / total
        confidence = (tally[label] + 0.5) / (total + 1)  # of a coin, under Jeffreys' prior
        return Finding(label, confidence, tally[label] <= total / 2, shares)


@lru_cache(MAX_CLASSES)
def certain(label: int, classes: int) -> Floats:
    """The target with no doubt in it. Most labels share one of these."""
    target = np.zeros(classes)
    target[label] = 1
    target.flags.writeable = False
    return target


class _Count(NamedTuple):
    votes: tuple[Vote, ...]
    labels: tuple[int, ...]  # the paid ones, in the order of asking
    volunteered: bool
    ballots: tuple[Ballot, ...]
    ruling: int


@lru_cache(4096)
def _count(votes: tuple[Vote, ...], asked: bool, trusted: frozenset[str]) -> _Count:
    """Most events have the same few votes, so they share the result."""
    votes = tuple(sorted(votes, key=attrgetter("round")))
    given = [vote for vote in votes if vote.label != NO_CLASS]
    # A labeller's last correction replaces all else that they said.
    unasked = {vote.labeller: vote for vote in given if not vote.round}
    paid = [
        vote
        for vote in given
        if vote.round and (vote.labeller is None or vote.labeller not in unasked)
    ]
    weight = CORRECTION_WEIGHT if asked else 1.0
    corrections = (Ballot(name, vote.label, weight) for name, vote in unasked.items())
    rulings = [vote.label for vote in (*paid, *unasked.values()) if vote.labeller in trusted]
    return _Count(
        votes,
        tuple(vote.label for vote in paid),
        bool(unasked),
        (*_ballots(paid), *corrections),
        rulings[-1] if rulings else NO_CLASS,
    )


def _ballots(paid: Sequence[Vote]) -> list[Ballot]:
    """People repeat their own mistakes, so all of one labeller's answers share one vote."""
    if len(paid) < 2:
        return [Ballot(vote.labeller, vote.label, 1.0) for vote in paid]
    times = Counter(vote.labeller for vote in paid)
    times[None] = 1
    return [Ballot(vote.labeller, vote.label, 1 / times[vote.labeller]) for vote in paid]
