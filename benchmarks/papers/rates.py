"""Wang and Zhou (2010): the answers that each strategy needs for an excess error of epsilon."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from benchmarks.papers.problems import Problem, Thresholds
from streamal.query.jury import Jury
from streamal.query.registry import make_strategy
from streamal.records import Floats, Vote
from streamal.settings.loading import make_settings

MAX_ANSWERS = 6000
LEAST_ERROR = 1e-8
CONFIDENCE = 0.9  # the share of runs that must reach an error


class Curve(NamedTuple):
    """The excess error that most runs are within, by answers."""

    answers: Floats
    errors: Floats

    def needed(self, error: float) -> int | None:
        """The answers from which the curve stays within `error`."""
        within = np.maximum.accumulate(self.errors[::-1])[::-1] <= error
        return round(self.answers[within.argmax()]) if within.any() else None


class Trial:
    """One run of a strategy, with labellers who answer at once."""

    waiting = exhausted = False

    def __init__(self, problem: Problem, seed: int, **options: Any) -> None:
        base = {"classes": ["0", "1"], "budget": "100%", "repeats": "off"}
        settings = make_settings(base | options)
        self._problem, self._rng = problem, np.random.default_rng(seed)
        self.strategy = make_strategy(settings, self._rng)
        self.learner = Thresholds(problem, self._rng)
        self._jury = None if settings.repeats == "off" else Jury(settings)
        self._labels: dict[str, int] = {}
        self.answers = 0

    def is_open(self, event_id: str) -> bool:
        return False

    def label(self, event_id: str) -> int | None:
        return self._labels.get(event_id)

    def play_round(self, most: int) -> None:
        """Buy the labels of one round, of which there are at most `most`, and refit."""
        self.learner.pool_events = most
        rows = []
        while picks := self.strategy.choose(most - len(rows), self.learner, []):
            points = np.array([pick.event.view("point") for pick in picks])
            for pick, point, label in zip(picks, points, self._ask(points), strict=True):
                self.strategy.bought(pick.event.id, pick.reason, pick.stage)
                self._labels[pick.event.id] = label
                if self.strategy.learns_from(pick.reason, pick.stage):
                    rows.append((point, label))
            if len(rows) == most:
                break
        if rows:
            self.learner.learn(*map(np.array, zip(*rows, strict=True)))
        self.strategy.advance(self)

    def _ask(self, points: Floats) -> list[int]:
        if self._jury:
            return [self._certify(point, self._jury) for point in points]
        self.answers += len(points)
        return self._problem.answer(points, self._rng).tolist()

    def _certify(self, point: Floats, jury: Jury) -> int:
        votes: list[Vote] = []
        while wanted := len(jury.repeats(MAX_ANSWERS)) if votes else 1:
            labels = self._problem.answer(np.tile(point, (wanted, 1)), self._rng).tolist()
            votes += [Vote(None, label, n) for n, label in enumerate(labels, len(votes) + 1)]
            jury.hear("event", votes, len(votes), 0)
        self.answers += len(votes)
        label = jury.verdict("event").label
        jury.drop("event")
        return label


def _steps(trial: Trial, strategy: str, m: int) -> Iterator[tuple[int, float]]:
    while trial.answers < MAX_ANSWERS:
        if strategy == "random":
            trial.play_round(max(m, trial.answers // 4))
        else:
            trial.play_round(sum(trial.strategy.quotas().values()))
        errors = trial.learner.cells.excess_errors().values()
        yield trial.answers, min(errors)  # the theorems promise that one combiner is good
        if max(errors) < LEAST_ERROR / 1000:
            return


def measure(problem: Problem, strategy: str, m: int, seeds: int, repeats: str = "off") -> Curve:
    """The curve of a strategy whose rounds have `m` labels."""
    grid = np.geomspace(m, MAX_ANSWERS, 60).round()
    runs = []
    for seed in range(seeds):
        trial = Trial(problem, seed, strategy=strategy, repeats=repeats, paper={"m0": m, "m": m})
        answers, errors = np.array([(0, 0.5), *_steps(trial, strategy, m)]).T
        runs.append(errors[np.searchsorted(answers, grid, side="right") - 1])
    return Curve(grid, np.quantile(runs, CONFIDENCE, axis=0))


def beta_test_success(problem: Problem, seeds: int) -> float:
    """The share of runs in which Lemma 2's test picks the better combiner, after one round."""
    right = 0
    for seed in range(seeds):
        paper = {"m0": 20, "m": 10, "rounds": 1}
        trial = Trial(problem, seed, strategy="contention", combiner="beta-test", paper=paper)
        for _ in range(3):
            trial.play_round(100)
        errors = trial.learner.cells.excess_errors()
        right += errors[trial.strategy.combiner] == min(errors.values())
    return right / seeds
