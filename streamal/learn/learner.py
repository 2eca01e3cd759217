"""The trainer's learner: it keeps the labels, the sample and the pool, and fits models."""

import importlib
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from streamal.learn.method import KernelMethod
from streamal.learn.model import Model, Scores
from streamal.learn.protocol import Example, Lesson, Method, ViewNames
from streamal.records import Bools, Event, Floats
from streamal.settings import Settings

SAMPLE_EVENTS = 4000
POOL_EVENTS = 200


class Pool(NamedTuple):
    """Events that could be asked about, oldest first."""

    events: Sequence[Event]
    scores: Scores | None  # under the last model
    uniform: Bools  # came from the uniform sample


class Learner:
    """Learns from soft labels and unlabelled events. Only `fit` and `pool` do real work."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._method = _make_method(settings)
        self._views: ViewNames = ("", "")
        self._examples: dict[str, Example] = {}
        self._sample: dict[str, Event] = {}
        self._pool: dict[str, tuple[Event, bool]] = {}
        self._seen = 0
        self._drift_position = 0
        self._changed = False
        self._model: Model | None = None
        self._held_out: Mapping[str, Floats] = {}

    def name_views(self, views: ViewNames) -> None:
        """Say what the views are called; the second is "" until it has been seen."""
        self._changed |= views != self._views
        self._views = views

    def observe(self, sample: Sequence[Event], candidates: Sequence[Event]) -> None:
        """Take in unlabelled events."""
        self._seen += len(sample)
        self._sample.update((event.id, event) for event in sample)
        for events, uniform in ((sample, True), (candidates, False)):
            self._pool.update((e.id, (e, uniform)) for e in events if e.id not in self._examples)
        for store, limit in ((self._sample, SAMPLE_EVENTS), (self._pool, POOL_EVENTS)):
            for event_id in list(islice(store, max(0, len(store) - limit))):
                del store[event_id]

    def take(self, event_id: str) -> None:
        """Remove an event that has been asked about from the pool."""
        self._pool.pop(event_id, None)

    def teach(self, event: Event, target: Floats) -> None:
        """Add or replace a soft label."""
        self._examples[event.id] = Example(event, target)
        self.take(event.id)
        self._changed = True

    def forget(self, event_id: str) -> None:
        """Drop an event's label."""
        self._changed |= self._examples.pop(event_id, None) is not None

    def erase(self, event_id: str) -> None:
        """Drop an event and all that was derived from it."""
        self.forget(event_id)
        self.take(event_id)
        self._sample.pop(event_id, None)
        self._method.erase(event_id)
        self._changed = True

    def fit(self) -> Model | None:
        """A new model, or None if the last one still stands or there is no label."""
        if not self._examples:
            self._model, self._held_out = None, {}
            return None
        lesson = Lesson(
            self._views, self._examples, self.sample(), self._seen, self._drift_position
        )
        fit = self._method.fit(lesson, self._changed)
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
        """Calibrated leave-one-out probabilities of the last fit, by event id."""
        return self._held_out

    def pool(self) -> Pool:
        """The events that could be asked about."""
        events = [event for event, _ in self._pool.values()]
        uniform = np.array([uniform for _, uniform in self._pool.values()], bool)
        return Pool(events, self._model.score(events) if self._model else None, uniform)

    def sample(self) -> list[Event]:
        """The unlabelled sample, for checkpoints."""
        return list(self._sample.values())

    def watch(self, compared: int, contended: int) -> bool:
        """Take in the scorers' counts. True means that drift was noticed now."""
        return False

    def audited(self, wrong: bool) -> bool:
        """Take in one audited prediction. True means that drift was noticed now."""
        return False

    def drifted(self, position: int) -> None:
        """Treat the labels of events before `position` as suspect."""
        self._drift_position = position
        self._changed = True


def _make_method(settings: Settings) -> Method:
    if settings.learner == "auto":
        return KernelMethod(settings)
    method: Method = importlib.import_module("streamal.learn.river_plugin").RiverMethod(settings)
    return method
