"""The default strategy: ask where an answer would settle the most doubt over the whole stream.

An event's worth is its own doubt, times the share of the variance of the other doubtful events
that its answer would remove. So a typical hard case beats an outlier, and a near-duplicate of a
pending request is worth nothing. Contention points count for more.
"""

from collections import deque
from collections.abc import Sequence
from heapq import nlargest

import numpy as np

from streamal.learn.learner import Learner
from streamal.learn.model import Scores
from streamal.messages import Reason
from streamal.query.strategy import Pick, Strategy
from streamal.records import Floats, Kept
from streamal.settings import Settings

RESCORED = 400  # the most doubtful events at their last scoring, which each choice scores again
REFRESHED_SHARE = 0.05  # of the rest, which each choice also scores again
SHORTLIST = 200
MAX_PICKS = 500  # in one choice; the next step takes the rest
MAX_PENDING = 300
DOUBT_POWER = 0.7
CONTENTION_BONUS = 0.5
EXPLORE_EVERY = 16  # picks
RECENT_EVENTS = 60
RECENT_CHOICES = 3
SUSPICION = 2.0  # from this log likelihood ratio on, most picks test for a change of concept


class Auto(Strategy):
    """Contention points and other doubtful events, ranked by what their answer would teach."""

    def __init__(self, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(settings, rng)
        self._margins: dict[str, float] = {}
        self._picks = 0
        self._chosen_at = deque([0], RECENT_CHOICES)  # the stream's position at the last choices

    @staticmethod
    def priority(scores: Scores, rng: np.random.Generator) -> Floats:
        """Doubt, with a bonus where the views disagree."""
        return (1 - scores.margin) * (1 + CONTENTION_BONUS * scores.contended)

    def choose(self, count: int, learner: Learner, pending: Sequence[Kept]) -> list[Pick]:
        """Pick one event after another, each as if the earlier and the pending were answered."""
        pool = learner.pool().events
        count = min(count, len(pool), MAX_PICKS)
        if count <= 0:
            return []
        recent = nlargest(max(RECENT_EVENTS, 2 * count), pool[::-1], lambda event: event.position)
        since = max(learner.drift_position, self._chosen_at[0] if learner.moving else 0)
        since = min(since, recent[-1].position)
        doubtful = self._shortlist(
            [event for event in pool if event.position >= since], learner, max(SHORTLIST, 2 * count)
        )
        testing = learner.suspicion > SUSPICION
        turns = np.arange(self._picks, self._picks + count) + 1
        exploring = turns % 4 > 0 if testing else turns % EXPLORE_EVERY == 0
        self._picks += count
        self._chosen_at.append(recent[0].position)

        recent = recent if exploring.any() else []
        events = list({event.id: event for event in [*recent, *doubtful]}.values())
        ids = {event.id for event in events}
        waiting = [event for event in pending[-MAX_PENDING:] if event.id not in ids]
        scores = learner.score(events)
        posterior = _Posterior(*learner.covariance(events + waiting), len(events))
        if scores is None:
            flat = np.ones(len(events))
            return [Pick(events[posterior.take(posterior.gains(flat))], "seed") for _ in turns]

        doubt = 1.001 - scores.margin
        bonus = doubt**DOUBT_POWER * (1 + CONTENTION_BONUS * scores.contended)
        want, scarcity = self._want_of_costly_labels(learner, scores)
        bonus *= scarcity**want
        age = np.arange(len(events))
        sure = (0.01 + scores.margin) * (age < len(recent))
        picks = []
        for explore in exploring:
            reason: Reason = "agreement" if explore else "uncertain"
            if not explore:
                row = posterior.take(posterior.gains(doubt) ** (1 - want) * bonus)
            elif testing:
                row = posterior.take(sure * 0.95**age)
            else:  # a new class, or a region where both views are wrong, is sure but unfamiliar
                row = posterior.take(sure * posterior.variances)
            picks.append(Pick(events[row], "contention" if scores.contended[row] else reason))
        return picks

    def _want_of_costly_labels(self, learner: Learner, scores: Scores) -> tuple[float, Floats]:
        """How short of labels a costly class is, from 0 to 1; and each event's promise of one.

        Such a class lies away from the typical events, so while it is short they count for less.
        """
        costs = np.array(self.settings.miss_costs)
        if costs.min() == costs.max():
            return 0.0, np.ones(len(scores.margin))
        counts = learner.count_labels() + 0.5
        want = 1 - 2 * counts[costs > costs.min()].min() / counts.mean()
        return max(0.0, want), scores.probabilities @ (1 / counts)

    def _shortlist(self, pool: Sequence[Kept], learner: Learner, size: int) -> list[Kept]:
        """The most doubtful events, found without scoring the whole pool for each answer."""
        margins = np.array([self._margins.get(event.id, np.inf) for event in pool])
        stale = np.isinf(margins) | (self.rng.random(len(pool)) < REFRESHED_SHARE)
        stale[margins.argsort(kind="stable")[: max(RESCORED, size)]] = True
        rows = self.rng.permutation(np.flatnonzero(stale))
        scores = learner.score([pool[row] for row in rows.tolist()])
        if scores is not None:
            margins[rows] = scores.margin
            self._margins = dict(zip([event.id for event in pool], margins.tolist(), strict=True))
            rows = rows[scores.margin.argsort(kind="stable")]
        return [pool[row] for row in rows[:size].tolist()]


class _Posterior:
    """The covariance of some events' scores, as their answers are imagined one by one."""

    def __init__(self, covariance: Floats, noise: float, count: int) -> None:
        """Events after the first `count` are pending, and count as answered."""
        # Rounding can leave it short of positive definite, which conditioning would blow up.
        self._noise = noise + 1e-3 * abs(covariance.diagonal()).max()
        self._open = np.ones(count, bool)
        self._covariance = covariance[:count, :count].astype(np.float64)
        if (cross := covariance[:count, count:]).size:
            among = covariance[count:, count:] + self._noise * np.eye(cross.shape[1])
            self._covariance -= cross @ np.linalg.solve(among, cross.T)

    @property
    def variances(self) -> Floats:
        """The variance of each event's answer."""
        variances: Floats = self._covariance.diagonal().clip(0) + self._noise
        return variances

    def gains(self, doubt: Floats) -> Floats:
        """For each event, the share of the others' variance that its answer removes, by doubt."""
        gains: Floats = self._covariance**2 @ (doubt / self.variances) / self.variances
        return gains

    def take(self, values: Floats) -> int:
        """The best row not yet taken. Its answer's effect on the covariance is known already."""
        row = int(np.where(self._open, np.nan_to_num(values), -np.inf).argmax())
        self._open[row] = False
        column = self._covariance[row].copy()
        self._covariance -= np.outer(column, column / self.variances[row])
        return row
