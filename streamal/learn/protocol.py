"""The seam between the learner's bookkeeping and the method that does the learning."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import ClassVar, NamedTuple, Protocol

from streamal.records import Bools, Event, Floats, Kept

ViewNames = tuple[str, str]


class Beliefs(NamedTuple):
    """Class probabilities for a batch of events, before costs and the combiner."""

    joint: Floats  # (events, classes)
    views: Floats  # (2, events, classes); ignored where the view is missing
    present: Bools  # (events, 2)


class Example(NamedTuple):
    """An event's soft label. Its content stays where it is stored."""

    id: str
    position: int
    target: Floats  # (classes,), summing to 1
    asked: bool  # else it was imported or volunteered
    load: Callable[[str], Kept]

    @property
    def event(self) -> Kept:
        """Read afresh at each call."""
        return self.load(self.id)


class Lesson(NamedTuple):
    """All that a method may learn from. It is valid only during the call."""

    views: ViewNames
    examples: dict[str, Example]  # by event id, in the order in which they last changed class
    sample: Collection[Kept]  # uniform and unlabelled, oldest first
    seen: int  # sampled events so far, including those no longer kept
    drifts: Sequence[int]  # rising; labels of events before such a position are suspect
    changes: int  # labels that have been added, dropped or given another class so far
    now: int  # the latest position
    force: bool  # put no work off


class Predictor(Protocol):
    """A fitted model that never changes. Its module has `load_predictor(parts, previous)`."""

    kind: ClassVar[str]  # a key of `model.PREDICTOR_MODULES`

    def predict(self, events: Sequence[Event], views: ViewNames) -> Beliefs:
        """Score each event on its own."""

    def screen(self, events: Sequence[Event], views: ViewNames) -> Beliefs:
        """A cheaper and rougher `predict`, or the same."""

    def parts(self) -> dict[str, bytes]:
        """A small "head", and any large parts, each the same object until it changes."""


class Fit(NamedTuple):
    """What one round of learning gives."""

    predictor: Predictor
    held_out: Mapping[str, Floats]  # probabilities that owe nothing to the event's own label


class Method(Protocol):
    """A way to learn: the batched default, or a river classifier."""

    def fit(self, lesson: Lesson, labels_changed: bool) -> Fit | None:
        """Learn from at least one example. None means that the last fit still stands."""

    def erase(self, event_id: str) -> None:
        """Drop whatever was derived from an event. The next fit must return a predictor."""
