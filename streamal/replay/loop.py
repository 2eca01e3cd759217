"""A scorer and a trainer joined in memory: the daemon's work, with no Kafka and no clock."""

from collections import deque
from collections.abc import Sequence
from datetime import UTC, datetime

from streamal.engine.inputs import Span
from streamal.engine.outputs import Status
from streamal.engine.scorer import Scorer
from streamal.engine.trainer import Trainer
from streamal.learn.model import Model
from streamal.messages import Answer, Prediction, Request
from streamal.records import Event
from streamal.settings import Settings

START = datetime(2025, 1, 1, tzinfo=UTC).timestamp()
EVENTS_PER_SECOND = 20  # slow enough for the scorer to pass on every event


def simulated_time(events: int) -> float:
    """The time after so many events, so that no result depends on the machine's speed."""
    return START + events / EVENTS_PER_SECOND


class Loop:
    """Events and answers go in; predictions and requests come out."""

    def __init__(self, settings: Settings, now: float = START) -> None:
        self.events = 0
        self.contended = 0
        self.latencies: deque[float] = deque(maxlen=1000)  # the latest, for whoever shows them
        self.trainer = Trainer(settings, now)
        self._scorer = Scorer(settings)
        self._summarised = 0

    @property
    def model(self) -> Model | None:
        """The model in service."""
        return self._scorer.model

    def score(
        self, events: Sequence[Event], now: float, *, predict: bool = True
    ) -> list[Prediction]:
        """Take in events. They can be asked about from the next step on."""
        self.events += len(events)
        return self._scorer.score(events, now, predict=predict)

    def answer(self, answer: Answer, now: float) -> None:
        """Take in an answer, to be learnt from in the next step."""
        self.trainer.answer(answer, now)

    def step(self, now: float, *, final: bool = False) -> list[Request]:
        """Learn, then buy what the budget allows. With `final`, only learn, and in full."""
        if fresh := self.events - self._summarised:
            span = Span("memory", self._summarised, self.events - 1, fresh)
            summary = self._scorer.summarise([span])
            self._summarised = self.events
            self.contended += summary.contended
            self.trainer.receive(summary, now)
        self.latencies += self.trainer.step(now, final=final).latencies
        self._scorer.model = self.trainer.model
        if requests := self.trainer.outbox(now):
            self.trainer.published(requests, now)
        return requests

    def status(self, now: float, *, to_end: bool = False) -> Status:
        """Spend, labels and the audit, which with `to_end` covers the newest events too."""
        return self.trainer.status(now, to_end=to_end)
