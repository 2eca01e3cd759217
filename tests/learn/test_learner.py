"""What the default learner believes, and what `auto` asks of it."""

import numpy as np
import pytest

from streamal.learn.learner import Learner
from streamal.query.auto import Auto
from streamal.records import Event, Kept
from streamal.replay.driver import replay
from streamal.replay.synthetic import numeric_stream
from streamal.settings.loading import make_settings

SETTINGS = make_settings({"classes": ["no", "yes"], "budget": 1})


def labelled(rows):
    return [(Event(row["id"], row["views"]), int(row["label"] == "yes")) for row in rows]


def fitted(sample, labels, *, asked=True):
    learner = Learner(SETTINGS)
    learner.name_views(("left", "right"))
    learner.observe(list(map(Kept.of, sample)), [])
    for event, label in labels:
        learner.teach(Kept.of(event), np.eye(2)[label], asked=asked)
    return learner, learner.fit()


@pytest.mark.parametrize(("noes", "yeses"), [(150, 150), (285, 15)])
def test_probabilities_are_calibrated_whatever_the_imported_classes(noes, yeses):
    pairs = labelled(numeric_stream(6000, separation=1.8, features=5))
    no, yes = ([pair for pair in pairs[:1000] if pair[1] == label] for label in (0, 1))
    sample = [event for event, _ in pairs[1000:3000]]
    _, model = fitted(sample, no[:noes] + yes[:yeses], asked=False)
    events, truth = zip(*pairs[3000:], strict=True)
    chances, truth = model.score(events).probabilities[:, 1], np.array(truth)
    bins = (chances * 5).astype(int).clip(0, 4)
    assert abs(chances.mean() - truth.mean()) < 0.06
    assert np.abs(np.bincount(bins, chances - truth)).sum() / len(truth) < 0.08


def test_copies_of_a_pending_or_picked_event_are_not_asked_about():
    pairs = labelled(numeric_stream(130, separation=1.5))
    copies = [Event(f"{e.id}/{n}", e.views) for e, _ in pairs[30:] for n in range(4)]
    learner, _ = fitted(copies, pairs[:30])
    strategy = Auto(SETTINGS, np.random.default_rng(0))
    first = [pick.event for pick in strategy.choose(5, learner, [])]
    for event in first:
        learner.take(event.id)
    second = [pick.event for pick in strategy.choose(5, learner, first)]
    assert len({event.id.partition("/")[0] for event in first + second}) == 10


def test_a_miss_cost_steers_the_requests_and_the_predictions():
    rows = list(numeric_stream(5000, shares=(0.99, 0.01), separation=2.2))
    rare = {row["id"] for row in rows if row["label"] == "yes"}
    asked, found = {}, {}
    for cost in (1, 20):
        outcome = replay(rows, 100, miss_cost={"yes": cost})
        asked[cost] = [request.event_id for request in outcome.requests]
        found[cost] = sum(p.label == "yes" and p.id in rare for p in outcome.predictions)
    assert asked[20] != asked[1]
    assert found[20] > 1.3 * found[1]
    assert len(rare.intersection(asked[20])) >= 4  # 1 at random, and 5 on the boundary
