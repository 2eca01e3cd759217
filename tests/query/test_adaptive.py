"""`adaptive` repeats, against simulated labellers and a model of known skill."""

import random
from statistics import fmean

import numpy as np
import pytest

from streamal.query import jury as jury_module
from streamal.records import NO_CLASS
from tests.query.panel import Panel


class Stream:
    """Events whose class the model gets right with chance `skill`, and knows it."""

    def __init__(self, errors, classes=2, skill=0.8, seed=0):
        self.panel, self.rng = Panel(classes=classes), random.Random(seed)
        self.jury = self.panel.jury
        self.errors, self.classes, self.skill = errors, classes, skill
        self.truth, self.held_out = {}, {}

    def _corrupt(self, label, chance):
        shift = self.rng.randrange(1, self.classes) if self.rng.random() < chance else 0
        return (label + shift) % self.classes

    def answer(self, event_id):
        excluded = self.jury.exclude(event_id)
        name = self.rng.choice([name for name in self.errors if name not in excluded])
        return name, self._corrupt(self.truth[event_id], self.errors[name])

    def predict(self, event_id):
        prediction = np.full(self.classes, (1 - self.skill) / (self.classes - 1))
        prediction[self._corrupt(self.truth[event_id], 1 - self.skill)] = self.skill
        return prediction

    def run(self, events, classes=None, **options):
        for _ in range(events // 5):
            for _ in range(5):
                event_id = str(len(self.truth))
                self.truth[event_id] = self.rng.choice(classes or range(self.classes))
                self.held_out[event_id] = self.predict(event_id)
                self.panel.tell(event_id, self.answer(event_id))
            self.jury.review(self.held_out)
            while wanted := self.jury.repeats(5, **options):
                for event_id in wanted:
                    self.panel.tell(event_id, self.answer(event_id))
        return self

    @property
    def repeats(self):
        return self.panel.asked.total() - len(self.truth)

    @property
    def error(self):
        return fmean(self.jury.verdict(key).label != label for key, label in self.truth.items())


CROWD = {f"w{n}": error for n, error in enumerate([0.05, 0.05, 0.15, 0.15, 0.3, 0.3, 0.5, 0.5])}


@pytest.mark.parametrize(
    ("errors", "most"),
    [({"ann": 0.3}, 0), ({None: 0}, 4), (dict.fromkeys(CROWD, 0), 5)],
    ids=["one named", "clean and nameless", "a clean crowd"],
)
def test_it_costs_next_to_nothing_where_it_cannot_help(errors, most):
    stream = Stream(errors).run(400)
    assert stream.repeats <= most
    for event_id, votes in stream.panel.votes.items():
        assert stream.jury.target(event_id)[votes[0].label] == 1


@pytest.mark.parametrize("seed", range(3))
def test_noisy_nameless_answers_are_repeated_where_they_surprise(seed):
    stream = Stream({None: 0.2}, seed=seed).run(200)
    repeated = {True: [], False: []}
    for event_id, votes in stream.panel.votes.items():
        repeated[stream.held_out[event_id].argmax() != votes[0].label].append(len(votes) > 1)
    assert fmean(repeated[True]) > 0.8
    assert fmean(repeated[False]) < 0.35
    assert stream.error < 0.13


def test_the_noise_is_measured_fairly_though_repeats_follow_surprises():
    stream = Stream({None: 0.2}, classes=4).run(600)
    assert stream.jury._adaptive.noise.accuracy == pytest.approx(0.8, abs=0.04)


def test_a_careful_labeller_outvotes_two_who_guess():
    stream = Stream(CROWD).run(400)
    stream.panel.tell("e", ("w6", 0), ("w0", 1), ("w7", 0))
    assert stream.jury.verdict("e").label == 1
    assert stream.error < 0.13  # one answer is wrong a quarter of the time


def test_a_labeller_who_always_says_one_class_counts_for_little():
    panel, rng = Panel(classes=3), random.Random(0)
    for n in range(150):
        truth = rng.randrange(3)
        panel.tell(str(n), ("lazy", 0), *((name, truth) for name in rng.sample("abcd", 2)))
    panel.tell("e", ("lazy", 0))
    assert panel.jury.verdict("e").confidence < 0.5
    panel.tell("e", ("a", 2))
    assert panel.jury.verdict("e")[:2] == (2, pytest.approx(0.9, abs=0.1))


def test_the_model_never_overrules_the_published_label():
    stream = Stream(CROWD, skill=0.97).run(200)
    stream.panel.tell("e", ("w4", 1))
    stream.jury.review({"e": np.array([1.0, 0.0])})
    assert stream.jury.verdict("e").label == 1
    assert 0.1 < stream.jury.target("e")[1] < 0.5


def test_a_class_that_the_model_cannot_see_is_not_erased():
    stream = Stream({None: 0.2}, classes=3).run(300, classes=[0, 1])
    stream.predict = lambda key: np.eye(3)[stream.truth[key] % 2] * 0.997 + 0.001
    stream.run(150)
    late = [stream.jury.target(key)[2] for key, label in stream.truth.items() if label == 2]
    assert fmean(late) > 0.6


def test_an_old_label_that_comes_to_surprise_the_model_is_asked_again():
    stream = Stream({None: 0.2}).run(200)
    old = next(key for key, asked in stream.panel.asked.items() if asked == 1)
    stream.held_out[old] = stream.held_out[old][::-1]
    stream.run(10)
    assert stream.panel.asked[old] > 1


def test_reviews_without_new_votes_change_nothing():
    stream = Stream(CROWD).run(100)
    stream.jury.review(stream.held_out)
    stream.jury.changed()
    stream.jury.review({key: row[::-1] for key, row in stream.held_out.items()})
    assert stream.jury.changed() == []


@pytest.mark.parametrize("fate", ["expires", "skipped", "same labeller"])
def test_repeats_that_bring_nothing_soon_stop(fate):
    stream = Stream(CROWD).run(40)
    answer, before = stream.answer, stream.repeats

    def useless(event_id):
        if not (votes := stream.panel.votes[event_id]):
            return answer(event_id)
        return {"expires": None, "skipped": (None, NO_CLASS)}.get(
            fate, (votes[0].labeller, votes[0].label)
        )

    stream.answer = useless
    assert stream.run(300).repeats - before < 50  # of about 300, if they were answered


def test_a_spare_budget_buys_better_labels_from_noisy_labellers_alone():
    frugal, spare = Stream(CROWD).run(200), Stream(CROWD).run(200, spare=True)
    assert spare.error < frugal.error / 1.5
    assert Stream({None: 0}).run(400, spare=True).repeats <= 30


def test_nameless_answers_that_never_differ_are_no_second_opinion():
    panel = Panel()
    for n in range(jury_module.ECHO_PAIRS):
        assert panel.jury.has_second_labeller
        panel.tell(str(n), (None, 0), (None, 0))
    panel.jury.changed()
    assert not panel.jury.has_second_labeller


def test_corrections_are_no_sign_of_noise():
    stream = Stream({None: 0}).run(100)
    for event_id in list(stream.truth)[:30]:
        stream.panel.correct(event_id, "ann", 1 - stream.truth[event_id])
    assert stream.run(100).repeats <= 5


def test_a_restart_finds_the_same_labels():
    stream, restarted = Stream(CROWD).run(200), Panel().jury
    for event_id, votes in stream.panel.votes.items():
        restarted.hear(event_id, votes, stream.panel.asked[event_id], 0)
    assert len(restarted.changed()) == 200
    restarted.review(stream.held_out)
    gaps = [abs(restarted.target(key) - stream.jury.target(key)).max() for key in stream.truth]
    assert fmean(gaps) < 0.03


def test_what_is_fitted_stays_bounded(monkeypatch):
    monkeypatch.setattr(jury_module, "WINDOW_EVENTS", 50)
    panel = Panel()
    for n in range(1500):
        panel.tell(str(n), (f"a{n}", 0), (f"b{n}", n % 2))
        if n % 100 == 99:
            panel.jury.changed()
    jury = panel.jury
    assert max(len(jury._worth), len(jury._unreviewed), len(jury._window)) == 50
    assert len(jury._adaptive._quality._index) == 100
    assert len(jury._roster) == 1000
    assert jury.verdict("0").label == 0
