"""One event's votes, sorted into what counts and how much."""

from collections import Counter
from collections.abc import Collection, Sequence
from operator import attrgetter
from typing import NamedTuple

from streamal.records import NO_CLASS, Floats, Vote

# Someone who corrects a label has taken a second look: they outweigh two answers, but not three.
CORRECTION_WEIGHT = 2.5


class Ballot(NamedTuple):
    """An opinion, with the number of independent answers that it is worth."""

    labeller: str | None
    label: int
    weight: float


class Case:
    """What is known about one event's label."""

    __slots__ = (
        "ambiguous",
        "asked",
        "awaited",
        "ballots",
        "confidence",
        "corrected",
        "label",
        "labels",
        "prior",
        "ruling",
        "target",
        "votes",
        "wanted",
    )

    def __init__(self) -> None:
        self.prior: Floats | None = None  # the model's prediction, made without this label
        self.target: Floats | None = None
        self.label = NO_CLASS
        self.confidence = 0.0
        self.ambiguous = False
        self.wanted = 0  # further requests

    def hear(
        self, votes: Sequence[Vote], asked: int, awaited: int, trusted: Collection[str]
    ) -> None:
        """Replace the votes."""
        self.votes = sorted(votes, key=attrgetter("round"))
        self.asked, self.awaited = asked, awaited
        given = [vote for vote in self.votes if vote.label != NO_CLASS]
        # Of one labeller's corrections, the last stands.
        unasked = {vote.labeller: vote for vote in given if not vote.round}
        paid = [
            vote
            for vote in given
            if vote.round and (vote.labeller is None or vote.labeller not in unasked)
        ]
        self.labels = [vote.label for vote in paid]  # in the order of asking
        self.corrected = bool(unasked)
        self.ballots = _ballots(paid)
        weight = CORRECTION_WEIGHT if paid else 1.0
        self.ballots += [Ballot(name, vote.label, weight) for name, vote in unasked.items()]
        rulings = [vote.label for vote in (*paid, *unasked.values()) if vote.labeller in trusted]
        self.ruling = rulings[-1] if rulings else NO_CLASS

    @property
    def missed(self) -> int:
        """Requests that were skipped, expired or withdrawn."""
        return self.asked - self.awaited - len(self.labels)

    @property
    def open(self) -> bool:
        """Whether a repeat may be considered at all.

        An event that nobody could label is dropped, as a new one costs the same. A label that
        somebody volunteered is not second-guessed with money.
        """
        return bool(self.labels) and self.ruling == NO_CLASS and not self.corrected


def _ballots(paid: Sequence[Vote]) -> list[Ballot]:
    """People repeat their own mistakes, so all of one labeller's answers share one vote."""
    if len(paid) < 2:
        return [Ballot(vote.labeller, vote.label, 1.0) for vote in paid]
    times = Counter(vote.labeller for vote in paid)
    times[None] = 1
    return [Ballot(vote.labeller, vote.label, 1 / times[vote.labeller]) for vote in paid]
