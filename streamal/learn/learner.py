"""The trainer's learner: it keeps the labels, the sample and the pool, and fits models."""

import importlib
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from streamal.learn.drift import Rise, Surprise
from streamal.learn.method import WINDOW, KernelMethod
from streamal.learn.model import Model, Scores
from streamal.learn.protocol import Example, Lesson, Method, ViewNames
from streamal.learn.reservoir import Reservoir
from streamal.records import Bools, Floats, Kept
from streamal.settings import Settings

SAMPLE_EVENTS, SAMPLE_BYTES = 8192, 12_000_000
CANDIDATE_EVENTS, CANDIDATE_BYTES = 1000, 4_000_000
KEPT_DRIFTS = 4
WATCHED_EVENTS = 100  # the most that one summary counts for: events of one moment are alike
WATCHED_LABELS = 30  # before these, the model's own changes would raise alarms
CHECKED_EVENTS = 200


class Pool:
    """Events that could be asked about: those from the sample, then the candidates."""

    def __init__(
        self,
        sampled: list[Kept],
        candidates: list[Kept],
        score: Callable[[Sequence[Kept]], Scores | None],
    ) -> None:
        self.events: Sequence[Kept] = sampled + candidates
        self.uniform: Bools = np.arange(len(self.events)) < len(sampled)
        self._score = score

    @cached_property
    def scores(self) -> Scores | None:
        """Under the last model, if there is one."""
        return self._score(self.events)


class Learner:
    """Learns from soft labels and unlabelled events. Real work waits for `fit` and `score`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._method = _make_method(settings)
        self._views: ViewNames = ("", "")
        self._examples: dict[str, Example] = {}
        self._sample = Reservoir(SAMPLE_EVENTS, SAMPLE_BYTES, settings.seed)
        self._candidates = Reservoir(CANDIDATE_EVENTS, CANDIDATE_BYTES, settings.seed)
        self._taken: set[str] = set()  # sampled events that are no longer in the pool
        self._seen = self._changes = self._now = 0
        self._changed = False
        self._model: Model | None = None
        self._held_out: Mapping[str, Floats] = {}

        self._drifts: tuple[int, ...] = ()
        self._unjudged: list[Example] = []
        self._judged_position = 0
        self._onset: int | None = None  # of a drift that the labels have shown
        self._surprise = Surprise(len(settings.classes))
        self._contention, self._mistakes = Rise(300, 3000), Rise(30, 300)

    def name_views(self, views: ViewNames) -> None:
        """Say what the views are called; the second is "" until it has been seen."""
        self._changed |= views != self._views
        self._views = views

    def observe(self, sample: Sequence[Kept], candidates: Sequence[Kept]) -> None:
        """Take in unlabelled events."""
        self._seen += len(sample)
        for event in sample:
            self._sample.add(event)
            self._candidates.discard(event.id)
            self._now = max(self._now, event.position)
            if event.id in self._examples:
                self._taken.add(event.id)
        for event in candidates:
            if event.id not in self._examples and event.id not in self._sample.events:
                self._candidates.add(event)
        if len(self._taken) > 2 * SAMPLE_EVENTS:
            self._taken &= self._sample.events.keys()

    def take(self, event_id: str) -> None:
        """Remove an event that has been asked about from the pool."""
        self._candidates.discard(event_id)
        if event_id in self._sample.events:
            self._taken.add(event_id)

    def teach(
        self,
        event: Kept,
        target: Floats,
        *,
        asked: bool = True,
        load: Callable[[str], Kept] | None = None,
    ) -> None:
        """Add or replace a soft label. One that was not `asked` for may be a biased pick.

        If `load` can give the event again by its id, the event is not kept.
        """
        example = Example(event.id, event.position, target, asked, load or (lambda _: event))
        before = self._examples.get(event.id)
        if before is None or before.target.argmax() != target.argmax():
            self._examples.pop(event.id, None)
            self._changes += 1
        if before is None and asked and self._model:
            self._unjudged.append(example)
        self._examples[event.id] = example
        self._now = max(self._now, event.position)
        self.take(event.id)
        self._changed = True

    def forget(self, event_id: str) -> None:
        """Drop an event's label."""
        if self._examples.pop(event_id, None):
            self._changes += 1
            self._changed = True

    def erase(self, event_id: str) -> None:
        """Drop an event and all that was derived from it."""
        self.forget(event_id)
        self._sample.discard(event_id)
        self._candidates.discard(event_id)
        self._method.erase(event_id)
        self._unjudged.clear()
        self._changed = True

    def fit(self, *, force: bool = False) -> Model | None:
        """A new model, or None if the last one stands or there is no label.

        With `force`, the parts that are usually redone only now and then catch up too.
        """
        if not self._examples:
            self._model, self._held_out = None, {}
            return None
        self._judge_new_labels()
        fit = self._method.fit(self._lesson(force), self._changed)
        self._changed = False
        if fit is None:
            return None
        settings = self._settings
        self._held_out = fit.held_out
        mapping = {"views": settings.views, "id_field": settings.id_field}
        self._model = Model(
            0, settings.classes, self._views, "auto", settings.miss_costs, fit.predictor, mapping
        )
        return self._model

    def held_out(self) -> Mapping[str, Floats]:
        """Calibrated leave-one-out probabilities of the last fit's latest labels, by event id."""
        return self._held_out

    def pool(self) -> Pool:
        """The events that could be asked about."""
        taken = self._taken
        sampled = [event for key, event in self._sample.events.items() if key not in taken]
        return Pool(sampled, list(self._candidates.events.values()), self.score)

    def score(self, events: Sequence[Kept]) -> Scores | None:
        """The last model's scores, if there is one. Quick for events that it has met before."""
        if self._model is None:
            return None
        beliefs = self._method.beliefs(events) if isinstance(self._method, KernelMethod) else None
        return self._model.decide(beliefs) if beliefs else self._model.score_kept(events)

    def covariance(self, events: Sequence[Kept]) -> tuple[Floats, float]:
        """How the unknown scores of events vary together, and the variance of a label's noise."""
        if isinstance(self._method, KernelMethod):
            return self._method.covariance(self._lesson(force=False), events)
        return np.eye(len(events)), 1.0

    def sample(self) -> list[Kept]:
        """The unlabelled sample, for checkpoints."""
        return list(self._sample.events.values())

    def count_labels(self) -> Floats:
        """How many of the latest labels are of each class."""
        latest = islice(reversed(self._examples.values()), WINDOW)
        return sum((e.target for e in latest), np.zeros(len(self._settings.classes)))

    @property
    def moving(self) -> bool:
        """Whether the stream wanders, so that older events are unlike those to come."""
        return isinstance(self._method, KernelMethod) and self._method.moving

    @property
    def suspicion(self) -> float:
        """The log likelihood ratio for a change of concept that is not yet an alarm."""
        return self._surprise.level

    @property
    def drift_position(self) -> int:
        """Where the stream last changed."""
        return self._drifts[-1] if self._drifts else 0

    def watch(self, compared: int, contended: int) -> bool:
        """Take in the scorers' counts. True means that they, or the latest labels, show drift."""
        if self._onset is not None:
            return True
        if not compared or len(self._examples) < WATCHED_LABELS:
            return False
        weight = min(1, WATCHED_EVENTS / compared)
        return self._contention.update(weight * contended, weight * compared) and self._contends()

    def audited(self, wrong: bool) -> bool:
        """Take in one audited prediction. True means that drift was noticed now."""
        return self._mistakes.update(wrong, 1)

    def drifted(self, position: int) -> None:
        """Treat the labels of events before `position` as suspect."""
        position = position if self._onset is None else min(position, self._onset)
        self._drifts = tuple(sorted({*self._drifts, position}))[-KEPT_DRIFTS:]
        self._onset = None
        self._contention.restart()
        self._mistakes.restart()
        self._changed = True

    def _lesson(self, force: bool) -> Lesson:
        return Lesson(
            self._views,
            self._examples,
            self._sample.events.values(),
            self._seen,
            self._drifts,
            self._changes,
            self._now,
            force,
        )

    def _judge_new_labels(self) -> None:
        """Only a label of a recent event can tell that the concept is changing now."""
        since = max(self._judged_position, self.drift_position)
        fresh = [e for e in self._unjudged[-CHECKED_EVENTS:] if e.position >= since]
        fresh.sort(key=lambda example: example.position)
        self._unjudged.clear()
        scores = self.score([e.event for e in fresh]) if fresh else None
        if scores is None or len(self._examples) < WATCHED_LABELS:
            return
        for example, chances in zip(fresh, scores.probabilities, strict=True):
            if self._surprise.update(
                chances[example.target.argmax()], chances.max(), example.position
            ):
                self._onset = self._surprise.onset
        self._judged_position = self._surprise.onset if self._surprise.level else fresh[-1].position

    def _contends(self) -> bool:
        """A new model also moves the rate, so confirm a rise on old and new events."""
        sample = self.sample()
        if self._model is None or len(sample) < 3 * CHECKED_EVENTS:
            return False
        older = sample[: -CHECKED_EVENTS : max(1, len(sample) // (4 * CHECKED_EVENTS))]
        newer = sample[-CHECKED_EVENTS // 2 :]
        screened = (self._model.score_kept(part, full=False) for part in (older, newer))
        before, now = (scores.contended.mean() for scores in screened)
        return bool(now - before > 0.05 + 3 * math.sqrt(before * (1 - before) / len(newer)))


def _make_method(settings: Settings) -> Method:
    if settings.learner == "auto":
        return KernelMethod(settings)
    method: Method = importlib.import_module("streamal.learn.river_plugin").RiverMethod(settings)
    return method
