"""The default strategy: ask where an answer would settle the most doubt over the whole stream."""

from collections.abc import Sequence

import numpy as np

from streamal.learn.learner import Learner
from streamal.learn.model import Scores
from streamal.messages import Reason
from streamal.query.strategy import Pick, Strategy
from streamal.records import Event, Floats, Ints
from streamal.settings import Settings

RESCORED = 400  # the most doubtful events at their last scoring, which each choice scores again
REFRESHED_SHARE = 0.1  # of the pool, which each choice also scores again, in turn
SHORTLIST = 200
MAX_PENDING = 300
DOUBT_POWER = 0.7
CONTENTION_BONUS = 0.0
EXPLORE_EVERY = 16
RECENT_EVENTS = 50
SUSPICION = 2.0
RECENT = 0


class Auto(Strategy):
    """Contention points and other doubtful events, ranked by what their answer would teach."""

    def __init__(self, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(settings, rng)
        self._margins: dict[str, float] = {}
        self._picks = 0

    @staticmethod
    def priority(scores: Scores, rng: np.random.Generator) -> Floats:
        """Doubt, with a bonus where the views disagree."""
        return (1 - scores.margin) * (1 + 0.25 * scores.contended)

    def choose(self, count: int, learner: Learner, pending: Sequence[Event]) -> list[Pick]:
        """Pick one event after another, each as if the earlier and the pending were answered."""
        pool = learner.pool().events
        current = [event for event in pool if event.position >= learner.drift_position]
        pool = current if len(current) >= count else pool
        if RECENT:
            pool = pool[-RECENT:]
        if not pool or count <= 0:
            return []
        doubtful = self._shortlist(pool, learner, max(SHORTLIST, 2 * count))
        turns = [(self._picks + n + 1) % EXPLORE_EVERY == 0 for n in range(count)]
        if learner.suspicion > SUSPICION:
            turns = [n % 4 < 3 for n in range(count)]
        recent = sorted(pool, key=lambda e: -e.position)[:RECENT_EVENTS] if any(turns) else []
        events = list({event.id: event for event in [*recent, *doubtful]}.values())
        scores = learner.score(events)
        doubt = np.ones(len(events)) if scores is None else 1.0001 - scores.margin
        ids = {event.id for event in events}
        waiting = [event for event in pending[-MAX_PENDING:] if event.id not in ids]
        posterior = _Posterior(*learner.covariance(events + waiting), len(events))

        picks, open_ = [], np.ones(len(events), bool)
        for explore in turns[: len(events)]:
            reason: Reason
            if scores is None:
                value, reason = posterior.gains(doubt), "seed"
            elif explore and open_[: len(recent)].any():
                value = posterior.variances * (np.arange(len(events)) < len(recent))
                value = (
                    value * (scores.margin if learner.suspicion <= SUSPICION else 1)
                    if learner.suspicion <= SUSPICION
                    else (np.arange(len(events)) < len(recent))
                    * scores.margin
                    * 0.9 ** np.arange(len(events))
                )
                reason = "agreement"
            else:
                value = posterior.gains(doubt) * doubt**DOUBT_POWER
                value, reason = value * (1 + CONTENTION_BONUS * scores.contended), "uncertain"
            row = int(np.where(open_, value, -np.inf).argmax())
            open_[row] = False
            posterior.observe(row)
            picks.append(
                Pick(events[row], "contention" if scores and scores.contended[row] else reason)
            )
        self._picks += len(picks)
        return picks

    def _shortlist(self, pool: Sequence[Event], learner: Learner, size: int) -> list[Event]:
        """The most doubtful events, found without scoring the whole pool for each answer."""
        margins = np.array([self._margins.get(event.id, -1.0) for event in pool])
        stale = (margins < 0) | (self.rng.random(len(pool)) < REFRESHED_SHARE)
        stale[np.argsort(np.where(margins < 0, 2, margins))[: max(RESCORED, size)]] = True
        rows: Ints = self.rng.permutation(np.flatnonzero(stale))
        scores = learner.score([pool[row] for row in rows.tolist()])
        if scores is not None:
            margins[rows] = scores.margin
            self._margins = dict(zip([event.id for event in pool], margins.tolist(), strict=True))
            rows = rows[np.argsort(scores.margin, kind="stable")]
        return [pool[row] for row in rows[:size].tolist()]


class _Posterior:
    """The covariance of some events' scores, as answers are imagined one by one."""

    def __init__(self, covariance: Floats, noise: float, count: int) -> None:
        """Events after the first `count` are pending, and count as answered."""
        covariance, self._noise = covariance.astype(np.float64), noise
        self._covariance, cross = covariance[:count, :count], covariance[:count, count:]
        if cross.size:
            among = covariance[count:, count:] + noise * np.eye(cross.shape[1])
            self._covariance = self._covariance - cross @ np.linalg.solve(among, cross.T)

    @property
    def variances(self) -> Floats:
        """The variance of each event's answer."""
        return self._covariance.diagonal().clip(0) + self._noise

    def gains(self, doubt: Floats) -> Floats:
        """For each event, the share of the others' variance that its answer removes, by doubt."""
        gains: Floats = self._covariance**2 @ (doubt / self.variances) / self.variances
        return gains

    def observe(self, row: int) -> None:
        """Condition on one answer, which needs no knowledge of what it is."""
        column = self._covariance[row]
        self._covariance = self._covariance - np.outer(column, column / self.variances[row])
