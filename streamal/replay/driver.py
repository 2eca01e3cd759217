"""Run the engine over a recording, with labellers that answer from its rows."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from itertools import islice
from typing import Any, NamedTuple

from streamal.engine.outputs import Status
from streamal.engine.predictions import predictions
from streamal.errors import SettingsError, StreamalError
from streamal.learn.model import Model
from streamal.messages import Answer, Prediction, Request
from streamal.records import Event
from streamal.replay.loop import Loop, simulated_time
from streamal.replay.recording import Labels, Recording
from streamal.replay.rows import rows_of
from streamal.replay.summary import summarise
from streamal.settings import Settings
from streamal.settings.loading import make_settings
from streamal.settings.values import Limits

LABELLER = "replay"
MAX_BATCH_EVENTS = 256
# A batch earns this fraction of the answers so far, so that refits grow as their logarithm.
BATCH_GROWTH = 1 / 32
# Stand-ins for reading a file, before its classes and its length are known.
UNKNOWN_CLASSES: dict[str, Any] = {"classes": ("0", "1"), "miss_cost": {}, "changed_classes": {}}
NO_BUDGET: dict[str, Any] = {"budget": Limits()}


class Turn(NamedTuple):
    """What came of one batch."""

    predictions: list[Prediction]
    requests: list[Request]


class Replay:
    """One run. Iterating over it plays the stream, a batch at a time.

    A row is an event and whether its id is new. The settings have been through `fit_budget`.
    """

    def __init__(
        self,
        rows: Iterable[tuple[Event, bool]],
        labels: Callable[[str], Labels],
        settings: Settings,
        answer_delay: int = 0,
        *,
        predict: bool = True,
    ) -> None:
        self.settings = settings
        self.loop = Loop(settings)
        self.rows = 0
        self.requests = 0
        self._rows = iter(rows)
        self._labels = labels
        self._delay = answer_delay
        self._predict = predict
        self._waiting: deque[tuple[int, Request]] = deque()

    @property
    def status(self) -> Status:
        """The trainer's figures so far."""
        return self.loop.status(self._now, to_end=True)

    def __iter__(self) -> Iterator[Turn]:
        while batch := list(islice(self._rows, self._batch_size())):
            self.rows += len(batch)
            made = self._score(batch)
            self._hand_in(self.rows)
            requests = self._step()
            if self._hand_in(self.rows):  # so that the next batch meets what these have taught
                requests += self._step()
            yield Turn(made, requests)
        self._hand_in(math.inf)
        while requests := self._step():
            self._hand_in(math.inf)
            yield Turn([], requests)
        self._step(final=True)

    @property
    def _now(self) -> float:
        return simulated_time(self.rows)

    def _batch_size(self) -> int:
        """Enough events to earn the next few answers."""
        share = self.settings.budget.share
        if not share:
            return MAX_BATCH_EVENTS
        earned = math.floor(share * self.loop.events)
        answers = max(1, min(round(earned * BATCH_GROWTH), self.settings.max_pending // 2))
        return min(math.ceil((earned + answers) / share) - self.loop.events, MAX_BATCH_EVENTS)

    def _score(self, batch: list[tuple[Event, bool]]) -> list[Prediction]:
        new = [event for event, is_new in batch if is_new]
        made = self.loop.score(new, self._now, predict=self._predict)
        if len(new) == len(batch) or not self._predict:
            return made
        first = iter(made)
        again = iter(predictions(self.loop.model, [event for event, is_new in batch if not is_new]))
        return [next(first if is_new else again) for _, is_new in batch]

    def _step(self, *, final: bool = False) -> list[Request]:
        requests = self.loop.step(self._now, final=final)
        self.requests += len(requests)
        self._waiting.extend((self.rows + self._delay, request) for request in requests)
        return requests

    def _hand_in(self, rows: float) -> bool:
        """Give the trainer the answers that are due after so many rows. True if there were any."""
        before = len(self._waiting)
        while self._waiting and self._waiting[0][0] <= rows:
            request = self._waiting.popleft()[1]
            answer = answer_from(self._labels(request.event_id), request, self.settings)
            self.loop.answer(answer, self._now)
        return len(self._waiting) < before


def answer_from(labels: Labels, request: Request, settings: Settings) -> Answer:
    """A row's answer to a request: its `answers` in order and then skips, or else its `label`."""
    if labels.answers:
        labeller, label = next(iter(labels.answers[request.round - 1 :]), (None, None))
        return Answer(label, request.request_id, labeller)
    # Nothing is asked twice of a lone named labeller, which would defeat these two on purpose.
    is_anonymous = settings.repeats in ("certified", "doubling")
    return Answer(labels.label, request.request_id, None if is_anonymous else LABELLER)


def fit_budget(settings: Settings, events: int) -> Settings:
    """Turn the budget into a total, and the share of the events that spends it by the end."""
    limits = settings.budget
    totals = [] if limits.total is None else [limits.total]
    totals += [] if limits.share is None else [math.floor(limits.share * events)]
    if not totals:
        reason = "a file has no clock for a rate to follow" if limits.rates else "there is none"
        raise SettingsError(f"budget: {reason}; give a total or a share, as in --budget 400 or 5%")
    budget = Limits(min(totals), Fraction(min(totals), events))
    return settings.model_copy(update={"budget": budget})


def settings_for(recording: Recording, load: Callable[[Mapping[str, Any]], Settings]) -> Settings:
    """The settings for a recording. `load` reads the user's own over the defaults it is given."""
    found = recording.classes
    if not found:
        raise StreamalError(
            f'there is no "label" or "answers" in {recording.source}; '
            "if the labels are in another field, name it with --label-field"
        )
    stand_in = [*found, "\0"]
    settings = load({"classes": found if len(found) > 1 else stand_in, **NO_BUDGET})
    if list(settings.classes) == stand_in:
        raise StreamalError(f"every label in {recording.source} is {found[0]!r}; two are needed")
    recording.check_labels(settings.classes)
    return fit_budget(settings, recording.distinct)


def prepare(
    rows: Iterable[Mapping[str, Any]] | Recording, budget: int | str, **settings: Any
) -> tuple[Recording, Settings]:
    """What a `Replay` needs, from rows in memory. Other keywords are settings."""
    if not isinstance(rows, Recording):
        rows = Recording(rows_of(rows, make_settings({**settings, **UNKNOWN_CLASSES, **NO_BUDGET})))
    given = {**settings, "budget": budget}
    return rows, settings_for(rows, lambda base: make_settings({**base, **given}))


class Outcome(NamedTuple):
    """All that a replay gives, in memory."""

    predictions: list[Prediction]
    requests: list[Request]
    model: Model | None
    summary: dict[str, Any]
    status: Status


def replay(
    rows: Iterable[Mapping[str, Any]] | Recording,
    budget: int | str,
    *,
    answer_delay: int = 0,
    predict: bool = True,
    **settings: Any,
) -> Outcome:
    """Do what `streamal replay` does, for rows in memory. Other keywords are settings."""
    rows, fitted = prepare(rows, budget, **settings)
    run = Replay(rows.play(), rows.labels, fitted, answer_delay, predict=predict)
    turns = list(run)
    return Outcome(
        [prediction for turn in turns for prediction in turn.predictions],
        [request for turn in turns for request in turn.requests],
        run.loop.model,
        summarise(rows, fitted, status := run.status),
        status,
    )
