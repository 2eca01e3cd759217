"""A scorer and a trainer with their storage, for tests that drive the engine by hand."""

import numpy as np

from streamal.engine.inputs import Span
from streamal.engine.ledger import decode_entry, encode_entry
from streamal.engine.scorer import Scorer
from streamal.engine.stored import Saved
from streamal.engine.trainer import Trainer
from streamal.messages import Answer
from streamal.records import Event
from streamal.settings.loading import make_settings

START = 1_800_000_000.0
DAY = 86_400


def settings(**values):
    return make_settings({"classes": ["ham", "spam"], "budget": "10%", **values})


class Rig:
    def __init__(self, **values):
        self.now, self.offset = START, 0
        self.rng = np.random.default_rng(values.get("seed", 0))
        self.ledger, self.examples, self.labels, self.notices = [], {}, {}, []
        self.sent, self.truth = [], {}
        self.checkpoint = None, 0
        self.view_names = "left", "right"
        self.values = values
        self.restart()

    @property
    def book(self):
        return self.trainer.book

    def restart(self, **changes):
        values = self.values | changes
        self.settings = settings(**values)
        checkpoint, covered = self.checkpoint
        saved = Saved(checkpoint, map(decode_entry, self.ledger[covered:]), self.examples)
        self.trainer = Trainer(self.settings, self.now, saved=saved)
        self.scorer, self.values = Scorer(self.settings), values

    def save_checkpoint(self):
        self.checkpoint = self.trainer.checkpoint(), len(self.ledger)

    def events(self, count):
        events = []
        for _ in range(count):
            spam = int(self.rng.random() < 0.5)
            views = {
                name: (self.rng.normal(size=3) + spam * 1.2).round(3).tolist()
                for name in self.view_names
            }
            events.append(Event(f"e{len(self.truth)}", views))
            self.truth[events[-1].id] = ("ham", "spam")[spam]
        return events

    def summarise(self, events):
        self.scorer.score(events, self.now, predict=False)
        span = Span("events/0", self.offset, self.offset + len(events) - 1, len(events))
        self.offset += len(events)
        return self.scorer.summarise([span])

    def feed(self, count, seconds=1.0):
        self.trainer.receive(self.summarise(self.events(count)), self.now)
        return self.step(seconds)

    def commit(self, ready):
        self.ledger += map(encode_entry, ready.entries)
        self.notices += [notice.event for notice in ready.notices]
        for store, changes in ((self.examples, ready.examples), (self.labels, ready.labels)):
            for key, value in changes.items():
                if value is None:
                    store.pop(key, None)
                else:
                    store[key] = value
        self.scorer.model = self.trainer.model

    def publish(self):
        requests = self.trainer.outbox(self.now)
        if requests:
            self.sent += requests
            self.ledger.append(encode_entry(self.trainer.published(requests, self.now)))
        return requests

    def step(self, seconds=1.0):
        self.now += seconds
        self.commit(self.trainer.step(self.now))
        return self.publish()

    def answer(self, request, label=..., labeller="ann"):
        label = self.truth[request.event_id] if label is ... else label
        self.trainer.answer(Answer(label, request.request_id, labeller), self.now)

    def run(self, batches, size=50):
        """Feed events, and answer every request at once."""
        for _ in range(batches):
            for request in self.feed(size):
                self.answer(request)
        while requests := self.step():
            for request in requests:
                self.answer(request)
