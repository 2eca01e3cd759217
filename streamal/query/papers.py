"""Wang and Zhou, "Multi-View Active Learning in the Non-Realizable Case" (2010), on a stream.

The paper's unlabelled set is the learner's pool. A round ends when its labels have come in or
expired, or when its region has dried up; only then are the views refitted.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from streamal.errors import SettingsError
from streamal.learn.learner import Learner
from streamal.learn.model import Scores
from streamal.messages import Reason
from streamal.query.strategy import Answers, Pick, Strategy
from streamal.records import Floats, Kept
from streamal.settings import Settings

DRY_POOL = 200  # a region with no member among this many events has dried up
TEST_STAGE = -1


class Contention(Strategy):
    """Table 1: m0 random labels, then m random contention points in each round."""

    in_rounds = True
    _open: list[str]  # this round's events that may still get answers

    def __init__(self, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(settings, rng)
        self._start(0)

    @staticmethod
    def priority(scores: Scores, rng: np.random.Generator) -> Floats:
        return np.where(scores.contended, rng.random(len(scores.labels)), -np.inf)

    def quotas(self) -> dict[Reason, int]:
        """The labels of this round, by region."""
        paper = self.settings.paper
        return {"contention": paper.m} if self.stage else {"seed": paper.m0}

    def choose(self, count: int, learner: Learner, pending: Sequence[Kept]) -> list[Pick]:
        wanted = self._wanted()
        if self.finished or not wanted:
            return []
        pool = learner.pool()
        picks: list[Pick] = []
        for reason, missing in wanted.items():
            if reason == "seed" or pool.scores is None:  # every answer so far was a skip
                region = pool.uniform
            elif reason == "contention":
                region = pool.scores.contended
            else:
                region = pool.uniform & ~pool.scores.contended
            self._dry[reason] = len(pool.events) >= DRY_POOL and not region.any()
            taken = {pick.event.id for pick in picks}
            events = self._draw(pool.events, region, min(missing, count - len(picks)))
            picks += [Pick(e, reason, self.stage) for e in events if e.id not in taken]
        return picks

    def bought(self, event_id: str, reason: Reason, stage: int) -> None:
        if stage > self.stage:
            self._start(stage)
        if stage == self.stage and reason in self.quotas():
            self._open.append(event_id)
            self._counts[reason] += 1

    def learns_from(self, reason: Reason | None, stage: int) -> bool:
        return reason != "audit"  # the paper's learner sees only the labels that it asked for

    def advance(self, answers: Answers) -> bool:
        asking = not answers.exhausted and not all(map(self._dry.get, self._wanted()))
        if self.finished or asking or not self._counts:
            return False
        self._open = [event_id for event_id in self._open if answers.is_open(event_id)]
        if self._open:
            return False
        self._start(self.stage + 1)
        return True

    def _start(self, stage: int) -> None:
        rounds = self.settings.paper.rounds
        self.stage, self.finished = stage, rounds is not None and stage > rounds
        self._open = []
        self._counts: Counter[Reason] = Counter()
        self._dry: dict[Reason, bool] = {}

    def _wanted(self) -> dict[Reason, int]:
        missing = {reason: quota - self._counts[reason] for reason, quota in self.quotas().items()}
        return {reason: count for reason, count in missing.items() if count > 0}


class ContentionAgreement(Contention):
    """Table 2: round i also labels (2^i - 1) m random events on which the views agree."""

    def quotas(self) -> dict[Reason, int]:
        quotas = super().quotas()
        if self.stage:
            quotas["agreement"] = (2**self.stage - 1) * self.settings.paper.m
        return quotas


class BetaTest(Strategy):
    """Lemma 2: after another strategy, freeze both views and choose between `and` and `or`.

    The two differ only on the contention set, so the majority of fresh labels there decides.
    """

    def __init__(self, inner: Strategy) -> None:
        super().__init__(inner.settings, inner.rng)
        paper, total = self.settings.paper, self.settings.budget.total
        self.size = self.reserve = math.ceil(2 * math.log(4 / paper.delta) / paper.beta**2)
        if total is None and (paper.rounds is None or not isinstance(inner, Contention)):
            raise SettingsError(
                "beta-test comes after the training, which must end: "
                "set a total budget, or paper.rounds with a contention strategy"
            )
        if total is not None and total <= self.size:
            raise SettingsError(
                f"beta-test needs {self.size} answers after the training, and the budget is "
                f"{total}: raise the budget, paper.beta or paper.delta"
            )
        self._inner, self.in_rounds = inner, inner.in_rounds
        self._asked: list[str] = []

    def choose(self, count: int, learner: Learner, pending: Sequence[Kept]) -> list[Pick]:
        if not self.testing:
            return self._inner.choose(count, learner, pending)
        pool = learner.pool()
        if pool.scores is None:
            return []
        count = min(count, self.size - len(self._asked))
        events = self._draw(pool.events, pool.scores.contended, count)
        return [Pick(event, "contention", TEST_STAGE) for event in events]

    def bought(self, event_id: str, reason: Reason, stage: int) -> None:
        if stage == TEST_STAGE:
            self._freeze()
            self._asked.append(event_id)
        else:
            self._inner.bought(event_id, reason, stage)

    def learns_from(self, reason: Reason | None, stage: int) -> bool:
        return stage != TEST_STAGE and self._inner.learns_from(reason, stage)

    def advance(self, answers: Answers) -> bool:
        if not self.testing:
            refit = self._inner.advance(answers)
            if self._inner.finished or (answers.exhausted and not answers.waiting):
                self._freeze()
            return refit or self.testing
        # The majority so far serves, since contention may dry up before the test is complete.
        labels = Counter(map(answers.label, self._asked))
        self.combiner = "or" if labels[1] > labels[0] else "and"
        self.finished = len(self._asked) >= self.size
        return False

    def _freeze(self) -> None:
        self.testing, self.reserve = True, 0
