"""The Python API."""

import numpy as np
import pytest

import streamal
from streamal import ActiveLearner, Model, StreamalError
from streamal.replay.synthetic import numeric_stream

ROWS = list(numeric_stream(700, features=4, separation=3))
TRUTH = {row["id"]: row["label"] for row in ROWS}
STREAM, HELD_OUT = ROWS[:500], ROWS[500:]


def play(learner, rows=STREAM):
    asked = []
    for row in rows:
        for request in learner.offer(row):
            learner.answer(request, TRUTH[request.event_id])
            asked.append(request)
    return asked


def error(model):
    return np.mean([p.label != TRUTH[p.id] for p in model.predict_many(HELD_OUT)])


def test_it_learns_within_its_budget_and_the_saved_model_agrees(tmp_path):
    learner = ActiveLearner(["no", "yes"], "6%", cost_per_answer=0.5)
    assert (learner.predict_one(ROWS[0]), learner.predict_proba_one(ROWS[0])) == (None, {})
    assert len(play(learner)) == 30
    assert (learner.status.spend, learner.status.events, learner.status.pending) == (15, 500, 0)
    assert error(learner) < 0.1
    learner.save(tmp_path / "model.npz")
    model = Model.load(tmp_path / "model.npz")
    assert model.predict_many(HELD_OUT) == learner.predict_many(HELD_OUT)
    assert sum(model.predict_proba_one(ROWS[0]).values()) == pytest.approx(1, abs=1e-4)


def test_runs_repeat_and_a_label_in_the_event_is_not_seen():
    first, second = (ActiveLearner(["no", "yes"], 15) for _ in range(2))
    assert play(first) == play(second, [{**row, "label": "no"} for row in STREAM])


def test_answers_may_wait_come_in_any_order_and_be_skips():
    learner = ActiveLearner(["no", "yes"], "4%")
    waiting = [request for row in STREAM for request in learner.offer(row)]
    assert learner.status.pending == len(waiting) == 20
    learner.answer(waiting.pop().request_id, None)
    for request in reversed(waiting):
        learner.answer(request, TRUTH[request.event_id], "ann")
    assert learner.predict_one(ROWS[0]) is not None
    assert (learner.status.labels, learner.requests()) == (19, [])


def test_labels_that_you_have_are_free_and_flat_numpy_events_work(tmp_path):
    def flat(row):
        return {name: np.array(list(view.values())) for name, view in row["views"].items()}

    learner = ActiveLearner([False, True], 0, views={"a": ["left"], "b": ["right"]})
    for row in STREAM[:60]:
        learner.learn_one(flat(row), np.bool_(row["label"] == "yes"))
    learner.save(tmp_path / "model.npz")
    model = Model.load(tmp_path / "model.npz")
    right = [
        (model.predict_one(flat(row)) == "true") == (row["label"] == "yes") for row in HELD_OUT[:50]
    ]
    assert sum(right) >= 45
    assert learner.predict_one(flat(STREAM[0])) is (STREAM[0]["label"] == "yes")
    assert set(learner.predict_proba_one(flat(STREAM[0]))) == {False, True}
    assert learner.status.spend == 0


def test_a_rate_follows_the_clock():
    now = [1e9]
    learner = ActiveLearner(["no", "yes"], "10/hour", clock=lambda: now[0])
    asked = 0
    for row in STREAM[:100]:
        now[0] += 30
        asked += len(play(learner, [row]))
    assert 7 <= asked <= 10


def test_mistakes_raise_a_clear_error_and_change_nothing(tmp_path):
    with pytest.raises(StreamalError, match="nearest known one is 'strategy'"):
        ActiveLearner(["no", "yes"], 5, stratgy="margin")
    learner = ActiveLearner(["no", "yes"], "100%")
    with pytest.raises(StreamalError, match='no "views"'):
        learner.offer({"x": 1})
    with pytest.raises(StreamalError, match="no model to save"):
        learner.save(tmp_path / "model.npz")
    [request] = learner.offer(ROWS[0])
    with pytest.raises(StreamalError, match="'maybe' is not one of"):
        learner.answer(request, "maybe")
    assert (learner.status.events, learner.status.pending) == (1, 1)
    with pytest.raises(AttributeError):
        streamal.nothing  # noqa: B018
