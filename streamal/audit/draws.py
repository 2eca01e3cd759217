"""The record of one audit draw: all that is needed to weigh and judge its answers later."""

from msgspec import Struct

from streamal.records import Guess


class Draw(Struct, frozen=True, gc=False):
    """An event drawn for the audit. It holds no event content, since the ledger keeps it for ever.

    A stratum is a run of consecutive events. It gets one draw, or several without replacement.
    """

    position: int
    guess: Guess
    paired: bool  # a second answer was ordered before the first was seen
    pair_chance: float  # the chance of that; 0 where no second answer could be ordered
    weight: float  # `stands_for`, over the chance that this draw picked it
    stands_for: float  # the events behind it in the stratum's sample
    start: int  # the stratum's first position
    end: int  # one past its last
    events: float  # the predictions in it
    labels: int  # training labels at the time, with some credit for repeats
