"""Stopping rules that ask about one event until its likeliest class is known with 1 - delta.

Both take the answers as independent, and use only those that have come in: a missing answer is
ordered again, and a late one joins the rest.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

from scipy.special import betainc, betaln

from streamal.errors import SettingsError
from streamal.query.jury_case import Case, Finding, certain
from streamal.records import NO_CLASS
from streamal.settings import Settings

MAX_MISSES = 3  # requests in a row that bring no answer


class Rule(Protocol):
    """When to stop asking about one event."""

    delta: float
    fewest: int  # answers that certify a class when they all agree
    default_cap: int

    def winner(self, labels: Sequence[int]) -> int | None:
        """The class that `labels`, in the order of asking, certify."""

    def next_look(self, labels: Sequence[int]) -> int:
        """How many answers to have in all before looking again."""


class Doubling:
    """AdaptiveQuery, Figure 2 of Kääriäinen (2006).

    With more than two classes, the coin's sides are the leader and the runner-up, and delta is
    shared between the leader's rivals.
    """

    def __init__(self, delta: float, classes: int) -> None:
        self.delta = delta
        self._log_term = math.log(2 * (classes - 1) / delta)
        self.fewest = next(2**k for k in range(64) if self._radius(k) < 0.5)
        self.default_cap = 16 * self.fewest  # enough for 30% noise

    def _radius(self, k: int) -> float:
        return math.sqrt((k + 1) * self._log_term / 2**k)

    def winner(self, labels: Sequence[int]) -> int | None:
        for k in range(self.fewest.bit_length() - 1, len(labels).bit_length()):
            leader, ahead, behind = _race(labels[: 2**k])
            # An answer for a third class counts half for each side.
            if (ahead - behind) / 2 ** (k + 1) > self._radius(k):
                return leader
        return None

    def next_look(self, labels: Sequence[int]) -> int:
        return 1 << len(labels).bit_length()


class Certified:
    """A sequential test with AdaptiveQuery's guarantee, for about a twentieth of the answers.

    The likelihood ratio against a fair coin, mixed over a Beta(3, 1) prior stretched onto
    [1/2, 1], is a martingale. By Ville's inequality it ever reaches 1/delta with chance delta.
    """

    def __init__(self, delta: float, classes: int) -> None:
        self.delta = delta
        self._threshold = math.log((classes - 1) / delta)
        self.fewest = self._shortfall(0, 0)
        self.default_cap = 32 * self.fewest  # enough for 30% noise

    def _shortfall(self, ahead: int, behind: int) -> int:
        more = 0
        while _log_evidence(ahead + more, behind) < self._threshold:
            more += 1
        return more

    def winner(self, labels: Sequence[int]) -> int | None:
        leader, ahead, behind = _race(labels)
        return leader if _log_evidence(ahead, behind) >= self._threshold else None

    def next_look(self, labels: Sequence[int]) -> int:
        # No fewer could settle it, so they can be ordered together at no loss.
        return len(labels) + self._shortfall(*_race(labels)[1:])


def _race(labels: Sequence[int]) -> tuple[int, int, int]:
    """The leading class, its answers, and the runner-up's."""
    (leader, ahead), (_, behind), *_ = [*Counter(labels).most_common(2), (0, 0), (0, 0)]
    return leader, ahead, behind


@lru_cache(maxsize=65_536)
def _log_evidence(heads: int, tails: int) -> float:
    """The log of the integral over [1/2, 1] of 6 (2p - 1)² (2p)^heads (2 - 2p)^tails."""
    # (2p - 1)² = 1 - 4p(1 - p), which leaves two incomplete beta functions.
    a, b = heads + 1, tails + 1
    shrink = 4 * a * b / ((a + b) * (a + b + 1))
    mass = betainc(b, a, 0.5) - shrink * betainc(b + 1, a + 1, 0.5)
    return float(math.log(6 * mass) + betaln(a, b) + (heads + tails) * math.log(2))


class Certifier:
    """Applies the chosen rule to a case, up to a cap on its answers."""

    def __init__(self, settings: Settings) -> None:
        """Raise SettingsError if the cap or the budget could not certify anything."""
        paper = settings.paper
        delta = paper.delta
        if paper.split_delta_over:
            delta = delta**2 / (9 * paper.split_delta_over)  # Theorem 1
        if delta < 1e-100:
            raise SettingsError("paper.delta: too small to certify anything; raise it")
        self._classes = len(settings.classes)
        kind = Doubling if settings.repeats == "doubling" else Certified
        self._rule: Rule = kind(delta, self._classes)
        self._cap = paper.max_answers or self._rule.default_cap
        for key, limit in (("paper.max_answers", self._cap), ("budget", settings.budget.total)):
            if limit is not None and limit < self._rule.fewest:
                raise SettingsError(
                    f"{key}: {limit} is too few for repeats = {settings.repeats!r}, which needs "
                    f"{self._rule.fewest} answers that agree to certify one label at delta "
                    f"{delta:.3g}; raise it, or use repeats = 'adaptive'"
                )
        if kind is Doubling:
            self._cap = 1 << (self._cap.bit_length() - 1)  # no look comes after this

    def find(self, case: Case, *, can_repeat: bool) -> Finding:
        """The certified class; until there is one, the plain vote and the answers to order."""
        winner = self._rule.winner(case.labels) if case.open else None
        if winner is not None:
            return Finding(winner, 1 - self._rule.delta, False, certain(winner, self._classes))
        finding = case.plain_vote(self._classes)
        if not case.open:
            return finding
        wanted = 0
        if can_repeat and _is_being_answered(case):
            goal = min(self._rule.next_look(case.labels), self._cap)
            wanted = max(goal - len(case.labels) - case.awaited, 0)
        confidence = min(finding.confidence, 1 - self._rule.delta)
        return finding._replace(confidence=confidence, ambiguous=True, wanted=wanted, worth=wanted)


def _is_being_answered(case: Case) -> bool:
    """An event is given up when its requests keep being skipped or expiring."""
    closed = case.asked - case.awaited
    last = next(vote.round for vote in reversed(case.votes) if vote.label != NO_CLASS)
    return closed - last < MAX_MISSES and closed < MAX_MISSES + 2 * len(case.labels)
