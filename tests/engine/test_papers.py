import math
from collections import Counter

import pytest

from streamal.errors import SettingsError
from streamal.records import Event
from tests.engine.rig import Rig

M0, M, ROUNDS = 12, 4, 3


def run(strategy, restart_after=None, **values):
    """Each request's stage and reason, and whether the served views disagreed on its event."""
    paper = {"m0": M0, "m": M, "rounds": ROUNDS}
    rig = Rig(strategy=strategy, repeats="off", audit_share=0, paper=paper, **values)
    drawn, versions, queue = [], {}, []
    for batch in range(70):
        for request in rig.feed(50):
            model, stage = rig.trainer.model, rig.book.requests[request.request_id].stage
            event = Event(request.event_id, request.event)
            drawn.append((stage, request.reason, model and bool(model.score([event]).contended[0])))
            versions.setdefault(stage, set()).add(model and model.version)
            queue.append(request)
        # Late and out of order.
        for request in reversed(queue[:-2] if batch % 3 else queue):
            rig.answer(request)
            queue.remove(request)
        if batch == restart_after:
            queue += rig.step(0)
            rig.restart()
    return rig, Counter(drawn), versions


def test_table_1_draws_m0_at_random_then_m_contention_points_a_round():
    _, drawn, versions = run("contention")
    rounds = {(stage, "contention", True): M for stage in range(1, ROUNDS + 1)}
    assert drawn == {(0, "seed", None): M0, **rounds}
    assert versions == {0: {None}, 1: {1}, 2: {2}, 3: {3}}


def test_table_2_adds_the_printed_numbers_from_the_agreement_region():
    _, drawn, versions = run("contention-agreement")
    expected = {(0, "seed", None): M0}
    for stage in range(1, ROUNDS + 1):
        expected[stage, "contention", True] = M
        expected[stage, "agreement", False] = (2**stage - 1) * M
    assert drawn == expected
    assert versions == {0: {None}, 1: {1}, 2: {2}, 3: {3}}


@pytest.mark.parametrize("batch", [1, 3, 6])
def test_a_restart_in_the_middle_of_a_round_keeps_the_numbers(batch):
    rig, _, _ = run("contention-agreement", restart_after=batch)
    assert rig.book.by_reason == {"seed": M0, "contention": 3 * M, "agreement": 11 * M}


def test_a_round_whose_answers_never_come_ends_when_they_expire():
    rig = Rig(strategy="contention", audit_share=0, request_ttl="1h", paper={"m0": 10})
    for request in rig.feed(300)[:-1]:
        rig.answer(request)
    assert rig.feed(100) == []
    assert {request.reason for request in rig.feed(100, 3600)} == {"contention"}


@pytest.mark.parametrize(("majority", "combiner"), [("spam", "or"), ("ham", "and")])
def test_the_beta_test_follows_the_majority_on_frozen_views(majority, combiner):
    paper = {"m0": 20, "rounds": 0, "beta": 0.6, "delta": 0.1}
    rig = Rig(strategy="contention", combiner="beta-test", audit_share=0, paper=paper)
    tests, predictors = [], {}
    for _ in range(20):
        for request in rig.feed(50):
            if request.reason == "seed":
                rig.answer(request)
                continue
            model = rig.trainer.model
            assert model.score([Event("", request.event)]).contended[0]
            tests.append(request)
            predictors[id(model.predictor)] = model.predictor
            rig.answer(request, majority if len(tests) % 3 else ...)
    assert len(tests) == math.ceil(2 * math.log(4 / 0.1) / 0.6**2)
    assert len(predictors) == 1
    rig.restart()
    assert rig.feed(200) == []
    model = rig.trainer.model
    assert model.combiner == combiner
    scores = model.score(rig.events(200))
    says_one = (
        scores.view_labels.all(axis=1) if combiner == "and" else scores.view_labels.any(axis=1)
    )
    assert (scores.labels == says_one).all()


def test_the_beta_test_keeps_its_share_of_a_total_budget():
    rig = Rig(combiner="beta-test", budget=["80", "10%"], paper={"beta": 0.6})
    rig.run(25)
    stages = Counter(request.stage for request in rig.book.requests.values())
    assert stages == {0: 80 - 25, -1: 25}


def test_a_beta_test_that_could_never_run_is_refused():
    with pytest.raises(SettingsError, match="needs 55 answers"):
        Rig(combiner="beta-test", budget=50)
    with pytest.raises(SettingsError, match="which must end"):
        Rig(combiner="beta-test", budget="500/day")
