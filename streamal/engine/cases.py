"""All that is on record about one event."""

import sys
from collections.abc import Mapping

from msgspec import Struct

from streamal.messages import Reason
from streamal.records import NO_CLASS, Vote


class Ballot(Struct, gc=False, array_like=True):
    """A labeller's latest answer to one request, or their latest unasked one."""

    labeller: str | None
    label: str | None  # None for a skip
    round: int  # 0 if nobody asked
    at: float
    counted: bool = True  # False once withdrawn, or set aside because its class was split

    def __post_init__(self) -> None:
        # A few names recur in every ballot, and the trainer holds them all.
        self.labeller = self.labeller and sys.intern(self.labeller)
        self.label = self.label and sys.intern(self.label)


class Case(Struct, array_like=True):
    """An event that was asked about, labelled or erased."""

    reason: Reason | None = None  # of the first request
    stage: int = 0
    asked: int = 0
    awaited: int = 0
    ballots: list[Ballot] = []
    settled: str | None = None  # the label on the labels topic
    erased: bool = False
    audited: bool = False
    paired: bool = False  # the audit has ordered a second answer

    def __post_init__(self) -> None:
        self.settled = self.settled and sys.intern(self.settled)

    def ballot(self, labeller: str | None, round_: int) -> Ballot | None:
        """What this labeller last said in this round."""
        for ballot in self.ballots:
            if ballot.round == round_ and ballot.labeller == labeller:
                return ballot
        return None

    def votes(self, indices: Mapping[str, int]) -> list[Vote]:
        """The ballots that count, given each class's index."""
        return [
            Vote(b.labeller, NO_CLASS if b.label is None else indices[b.label], b.round)
            for b in self.ballots
            if b.counted
        ]
