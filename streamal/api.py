"""streamal in a notebook or a script: the daemon's engine, with no Kafka."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from streamal.engine.outputs import Status
from streamal.engine.predictions import predictions
from streamal.errors import StreamalError
from streamal.learn import model as learnt
from streamal.messages import Answer, Prediction, Request, Scalar
from streamal.query.budget import share_of
from streamal.records import Event
from streamal.replay.loop import Loop, simulated_time
from streamal.settings import Settings
from streamal.settings.loading import make_settings
from streamal.views.events import EventReader
from streamal.views.pieces import by_count

Record = Mapping[str, Any]

_BATCH_EVENTS = 256


class _Predicts(ABC):
    """Predictions. An event has the form that it would have on the topic."""

    _reader: EventReader
    _classes: dict[str, Scalar]  # by name, as the user gave them

    def predict_one(self, event: Record) -> Scalar | None:
        """An event's class, or None until there is a model."""
        name = self.predict_many([event])[0].label
        return None if name is None else self._classes[name]

    def predict_proba_one(self, event: Record) -> dict[Scalar, float]:
        """Each class's probability, or nothing until there is a model."""
        probabilities = self.predict_many([event])[0].probabilities
        return {self._classes[name]: value for name, value in probabilities.items()}

    def predict_many(self, events: Iterable[Record]) -> list[Prediction]:
        """Prediction messages, with classes as text, at a fraction of the cost of one at a time."""
        model = self._current()
        read = [self._reader.from_object(event, str(index)) for index, event in enumerate(events)]
        batches = (read[rows] for rows in by_count(len(read), _BATCH_EVENTS))
        return [prediction for batch in batches for prediction in predictions(model, batch)]

    def save(self, path: Path | str) -> None:
        """Write the model, for `Model.load` and `streamal predict`. The labels are not in it."""
        if (model := self._current()) is None:
            raise StreamalError("there is no model to save until a request has been answered")
        model.save(path)

    @abstractmethod
    def _current(self) -> learnt.Model | None: ...


class Model(_Predicts):
    """A saved model, from `streamal replay`, `streamal export model` or `ActiveLearner.save`."""

    def __init__(self, model: learnt.Model) -> None:
        self.classes = model.classes
        self._classes = {name: name for name in model.classes}
        self._model = model
        settings = make_settings({**model.mapping, "classes": model.classes, "budget": 0})
        self._reader = EventReader(settings)
        self._reader.expect(model.views)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read a model file. Nothing in it is run."""
        return cls(learnt.Model.load(path))

    def _current(self) -> learnt.Model:
        return self._model


class ActiveLearner(_Predicts):
    """Chooses which events are worth a label, and learns from the answers.

    Other keywords are the daemon's settings. Time is counted in events, so that runs repeat
    exactly, unless the budget has a rate or there is a `clock` that gives seconds since the epoch.
    """

    def __init__(
        self,
        classes: Iterable[Scalar],
        budget: int | str | list[int | str],
        *,
        clock: Callable[[], float] | None = None,
        **settings: Any,
    ) -> None:
        names = classes if isinstance(classes, str) else list(map(_plain, classes))
        self.settings: Settings = make_settings({**settings, "classes": names, "budget": budget})
        given = self.settings.classes if isinstance(names, str) else names
        self._classes = dict(zip(self.settings.classes, given, strict=True))
        self._clock = clock or (time.time if self.settings.budget.rates else None)
        self._offered = 0
        self._reader = EventReader(self.settings)
        self._loop = Loop(self.settings, self._now)
        self._unscored: list[Event] = []
        self._unclaimed: list[Request] = []
        self._has_news = False
        self._stepped_at = self._now

    def offer(self, event: Record) -> list[Request]:
        """Show the next event of the stream. Returns the requests that are due, often none.

        They may be about earlier events: the best of the recent ones are asked about.
        """
        self._unscored.append(self._reader.from_object(event, f"event-{self._offered}"))
        self._offered += 1
        if len(self._unscored) >= _BATCH_EVENTS or self._may_buy():
            self._step()
        requests, self._unclaimed = self._unclaimed, []
        return requests

    def requests(self) -> list[Request]:
        """The requests that are due with no further event, such as repeats at a stream's end."""
        self._step()
        requests, self._unclaimed = self._unclaimed, []
        return requests

    def answer(
        self, request: Request | str, label: Scalar | None, labeller: str | None = None
    ) -> None:
        """Answer a request, or its id, at any time and in any order. None is a skip."""
        request_id = request if isinstance(request, str) else request.request_id
        self._loop.answer(Answer(_plain(label), request_id, labeller), self._now)
        self._has_news = True

    def learn_one(self, event: Record, label: Scalar, labeller: str | None = None) -> None:
        """Teach a label that you already have. It costs nothing."""
        self._loop.answer(Answer(_plain(label), labeller=labeller, event=dict(event)), self._now)
        self._has_news = True

    def save(self, path: Path | str) -> None:
        """Write the model, with every answer so far learnt."""
        self._step(final=True)
        super().save(path)

    @property
    def status(self) -> Status:
        """Spend, pending requests, and the audit's error with its interval."""
        self._step()
        return self._loop.status(self._now)

    @property
    def _now(self) -> float:
        return self._clock() if self._clock else simulated_time(self._offered)

    def _current(self) -> learnt.Model | None:
        if self._has_news:
            self._step()
        return self._loop.model

    def _may_buy(self) -> bool:
        """Whether the last event may have earned a request. Most have not, and cost little."""
        limits = self.settings.budget
        if share := share_of(limits):
            # Whole numbers, since arithmetic on a Fraction would cost more than the event.
            return self._offered * share.numerator % share.denominator < share.numerator
        pause = min([1.0, *(rate.seconds / max(1, rate.requests) for rate in limits.rates)])
        return self._now - self._stepped_at >= pause

    def _step(self, *, final: bool = False) -> None:
        self._stepped_at = now = self._now
        events, self._unscored = self._unscored, []
        self._loop.score(events, now, predict=False)
        self._unclaimed += self._loop.step(now, final=final)
        self._has_news = False
        if model := self._loop.model:
            self._reader.expect(model.views)


def _plain(label: Any) -> Any:
    """Labels often come out of numpy or pandas."""
    label = label.item() if isinstance(label, np.generic) else label
    if not isinstance(label, Scalar | None):
        raise StreamalError(f"a label is a text, a number or a boolean, not {label!r:.60}")
    return label
