"""What every strategy does: rank events in the scorer, and choose among them in the trainer."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from streamal.learn.learner import Learner
from streamal.learn.model import Combiner, Scores
from streamal.messages import Reason
from streamal.records import Bools, Floats, Kept
from streamal.settings import Settings


class Pick(NamedTuple):
    """An event to ask about."""

    event: Kept
    reason: Reason
    stage: int = 0  # stored with the request, and handed back through `bought`


class Answers(Protocol):
    """What a strategy that works in rounds may know of its requests."""

    @property
    def waiting(self) -> bool:
        """Whether any request is pending."""

    @property
    def exhausted(self) -> bool:
        """Whether the total budget, less the strategy's reserve, is spent."""

    def is_open(self, event_id: str) -> bool:
        """Whether answers about this event are still to come."""

    def label(self, event_id: str) -> int | None:
        """The event's class, if it has one."""


class Strategy:
    """The base of the strategies. All but `choose` suits one that learns from each answer."""

    in_rounds = False  # the model is refitted only when `advance` says so
    finished = False  # it will ask for nothing more
    testing = False  # its requests must not share the budget with repeats or the audit
    reserve = 0  # requests of the total budget that must be kept for its test

    def __init__(self, settings: Settings, rng: np.random.Generator) -> None:
        self.settings, self.rng = settings, rng
        self.combiner: Combiner = "and" if settings.combiner == "beta-test" else settings.combiner

    @staticmethod
    def priority(scores: Scores, rng: np.random.Generator) -> Floats:
        """Rank a batch in the scorer. The highest few become candidates."""
        return rng.random(len(scores.labels))

    def choose(self, count: int, learner: Learner, pending: Sequence[Kept]) -> list[Pick]:
        """Pick at most `count` events from the learner's pool."""
        raise NotImplementedError

    def bought(self, event_id: str, reason: Reason, stage: int) -> None:
        """Note an event's first request, also on a restore."""

    def learns_from(self, reason: Reason | None, stage: int) -> bool:
        """Whether to train on an event that was first asked about for this reason."""
        return True

    def advance(self, answers: Answers) -> bool:
        """Move on if the answers allow it, and say whether the model may be refitted now."""
        return True

    def _draw(self, events: Sequence[Kept], among: Bools, count: int) -> list[Kept]:
        rows = self.rng.permutation(np.flatnonzero(among))[: max(0, count)]
        return [events[row] for row in rows]
