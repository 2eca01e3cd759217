"""The three promises, with the trainer killed at random points of its commit order."""

import gc
import random
import weakref
from collections import Counter

import msgspec
import pytest

from streamal.engine.inputs import Summary
from streamal.engine.ledger import Requested, Voted, decode_entry
from streamal.engine.stored import restore_book
from streamal.messages import Answer
from tests.engine.rig import Rig

TOTAL, PER_HOUR, SHARE = 70, 25, 0.2


class World(Rig):
    """Topics as lists, a labeller that reads uncommitted requests, and faults."""

    def __init__(self, seed, **values):
        self.chance = random.Random(seed)
        self.summaries, self.answers, self.stream = [], [], []
        self.first_seen, self.unanswered = {}, []
        budget = [str(TOTAL), f"{PER_HOUR}/hour", f"{SHARE:.0%}"]
        super().__init__(seed=seed, budget=budget, request_ttl="40m", audit_share=0.2, **values)

    def restart(self, **changes):
        if self.chance.random() < 0.3:
            self.checkpoint = None, 0
        super().restart(**changes)
        self.read = {"summaries": 0, "answers": 0} | self.book.positions

    def produce(self):
        self.stream += self.events(self.chance.randint(1, 20))
        self.offset = max(0, self.offset - self.chance.choice([0, 0, 0, 15]))  # a scorer died
        self.summaries.append(msgspec.json.encode(self.summarise(self.stream[self.offset :])))

    def label(self):
        self.chance.shuffle(self.unanswered)
        for _ in range(self.chance.randint(0, len(self.unanswered))):
            request = self.unanswered.pop()
            label = self.chance.choice([self.truth[request.event_id]] * 4 + ["ham", "spam", None])
            answer = Answer(label, request.request_id, self.chance.choice(["a", "b", "c"]))
            self.answers += [answer] * self.chance.choice([1, 1, 2])

    def see(self, requests):
        for request in requests:
            if request.request_id not in self.first_seen:
                self.first_seen[request.request_id] = self.now, request
                self.unanswered.append(request)
        assert len(self.first_seen) <= min(TOTAL, SHARE * len(self.stream))
        assert sum(at >= self.now - 3600 for at, _ in self.first_seen.values()) <= PER_HOUR

    def turn(self, crash_at=None):
        for raw in self.summaries[self.read["summaries"] :]:
            self.trainer.receive(msgspec.json.decode(raw, type=Summary), self.now)
        for answer in self.answers[self.read["answers"] :]:
            self.trainer.answer(answer, self.now)
        self.read = {"summaries": len(self.summaries), "answers": len(self.answers)}
        ready = self.trainer.step(self.now, self.read)
        if crash_at == "before the commit":
            return self.restart()
        self.commit(ready)
        if crash_at == "before sending":
            return self.restart()
        if self.chance.random() < 0.2:
            self.save_checkpoint()
        self.see(self.trainer.outbox(self.now))
        if crash_at == "while sending":
            return self.restart()
        return self.publish()


@pytest.mark.parametrize("seed", range(10))
def test_no_answer_is_lost_no_budget_overspent_and_no_event_bought_twice(seed):
    world = World(seed, strategy=["auto", "margin", "contention-agreement"][seed % 3])
    crashes = ["before the commit", "before sending", "while sending"]
    for _ in range(60):
        world.now += world.chance.choice([1, 60, 900])
        world.produce()
        world.label()
        world.turn(world.chance.choice([*crashes, *[None] * 6]))
    world.turn()

    entries = [decode_entry(raw) for raw in world.ledger]
    stored = [(e.request_id, e.labeller, e.label) for e in entries if isinstance(e, Voted)]
    assert Counter(stored) == Counter({(a.request_id, a.labeller, a.label) for a in world.answers})
    assert len(stored) > 40
    paid = [entry.request_id for entry in entries if isinstance(entry, Requested)]
    assert len(set(paid)) == len(paid)
    assert set(world.first_seen) <= set(paid)
    purchases = [(request.event_id, request.round) for _, request in world.first_seen.values()]
    assert len(set(purchases)) == len(purchases)
    rebuilt, _ = restore_book(None, entries)
    assert (rebuilt.cases, rebuilt.pending) == (world.book.cases, world.book.pending)


def test_no_model_version_is_used_twice():
    rig, versions = Rig(budget=20), set()
    rig.run(10)
    for _ in range(3):
        rig.restart()
        rig.step()
        assert rig.trainer.model.version not in versions
        versions.add(rig.trainer.model.version)


def test_a_dropped_trainer_is_freed_without_the_collector():
    rig = Rig()
    rig.run(6)
    desk = weakref.ref(rig.trainer._desk)
    gc.disable()
    try:
        rig.restart()
        assert desk() is None
    finally:
        gc.enable()
