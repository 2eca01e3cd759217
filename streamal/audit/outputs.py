"""What the audit tells the trainer."""

from msgspec import Struct

COMBINED = "combined"


class Interval(Struct, frozen=True):
    """An estimate with its 95% bounds."""

    estimate: float
    lower: float
    upper: float


class Report(Struct, frozen=True):
    """The quality of the predictions for events `from_event` to just before `to_event`.

    A figure with no data is None, or has no key.
    """

    from_event: int = 0
    to_event: int = 0
    samples: int = 0  # answered draws in the window
    unanswered: float = 0.0  # the share of the window that is bounded as both right and wrong
    error: dict[str, Interval] = {}  # by model: COMBINED or a view's name
    excess_error: dict[str, Interval] = {}
    weighted_error: Interval | None = None  # each mistake counts its `miss_cost`
    label_noise: Interval | None = None
    precision: dict[str, Interval] = {}  # by class
    recall: dict[str, Interval] = {}


class Plan(Struct, frozen=True):
    """How to spend for now."""

    audit_share: float  # of requests, second answers included
    stop: str | None = None  # why training labels are not to be bought; None to buy them
    pace: float = 1.0  # the share of the budget's normal pace to spend
