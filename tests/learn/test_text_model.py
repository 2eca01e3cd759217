"""A pretrained model knows what words mean, so it can place words that no label has met."""

import random
from statistics import fmean

import numpy as np
import pytest

from streamal.errors import SettingsError
from streamal.learn.model import Model
from streamal.records import Event
from streamal.replay.driver import replay
from streamal.views import meaning
from tests.engine.rig import Rig

MODEL = "Xenova/all-MiniLM-L6-v2"
WORDS = {
    "animal": "dog cat horse cow sheep goat wolf fox bear lion tiger zebra rabbit deer monkey "
    "elephant giraffe otter badger squirrel camel donkey leopard panda kangaroo hamster moose "
    "beaver gorilla hyena",
    "vehicle": "car bus truck van taxi train tram tractor scooter bicycle motorcycle ambulance "
    "limousine jeep sedan lorry minivan trailer wagon locomotive helicopter airplane ferry "
    "yacht subway moped bulldozer forklift convertible hatchback",
}


def rows(count, seed):
    """One view names the thing, and the other says nothing."""
    rng = random.Random(seed)
    for index in range(count):
        label = rng.choice(list(WORDS))
        views = {"title": rng.choice(WORDS[label].split()), "body": f"item {rng.randrange(5)}"}
        yield {"id": str(index), "views": views, "label": label}


TESTS = list(rows(200, seed=1))
EVENTS = [Event(row["id"], row["views"]) for row in TESTS]


def error(model):
    labels = model.score(EVENTS).labels
    return fmean(model.classes[n] != row["label"] for n, row in zip(labels, TESTS, strict=True))


@pytest.mark.parametrize("student", [False, True])
def test_it_saves_labels_and_survives_the_file(student, tmp_path):
    model = replay(rows(400, seed=0), 16, text_model=MODEL, text_student=student).model
    assert error(model) < 0.1
    model.save(tmp_path / "model.npz")
    loaded = Model.load(tmp_path / "model.npz")
    assert np.allclose(loaded.score(EVENTS).probabilities, model.score(EVENTS).probabilities)


def test_without_it_nothing_is_loaded_and_the_same_labels_do_not_suffice(monkeypatch):
    monkeypatch.delattr(meaning, "load_embedder")
    assert error(replay(rows(400, seed=0), 16).model) > 0.25


def test_a_student_and_a_first_pass_do_not_run_the_model(monkeypatch):
    whole = replay(rows(100, seed=0), 10, text_model=MODEL).model
    student = replay(rows(100, seed=0), 10, text_model=MODEL, text_student=True).model
    monkeypatch.delattr(meaning, "load_embedder")
    assert len(whole.screen(EVENTS).labels) == len(student.score(EVENTS).labels) == len(EVENTS)
    with pytest.raises(NameError):
        whole.score(EVENTS)


@pytest.mark.parametrize("student", [False, True])
@pytest.mark.parametrize("title", ["", "the same", "!", {"stars": 3}, {"note": "a b", "n": 1}])
def test_views_with_little_or_no_text_do_no_harm(student, title):
    odd = [row | {"views": {"title": title, "body": row["label"]}} for row in rows(80, seed=0)]
    outcome = replay(odd, 10, text_model=MODEL, text_student=student)
    assert [p.label for p in outcome.predictions[-20:]] == [row["label"] for row in odd[-20:]]


def test_a_wrong_model_stops_the_start(tmp_path):
    with pytest.raises(SettingsError, match="there is no folder"):
        Rig(text_model=str(tmp_path / "absent"))
    with pytest.raises(SettingsError, match="leave learner at auto"):
        Rig(text_model=MODEL, learner="naive_bayes.MultinomialNB")
