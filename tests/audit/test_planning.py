from itertools import groupby

import numpy as np
import pytest

from benchmarks.audit import stopping
from benchmarks.audit.trial import Conditions, Trial
from streamal.audit.outputs import Plan
from tests.audit.scripted import audit, erring, make_auditor, sighting

ALONE = Conditions(answers=6000, batch=100, labellers="one")


def stops(trial):
    """The reasons for stopping over the run, None while it was buying, without repeats."""
    return [reason for reason, _ in groupby(plan.stop for _, plan in trial.plans)]


def test_the_share_starts_small_grows_and_falls_once_the_interval_is_narrow():
    trial = Trial(erring([0.1] * 12_000), ALONE, seed=0).run()
    shares = [plan.audit_share for _, plan in trial.plans]
    assert max(shares[:7]) <= 0.1
    assert min(shares[17:40]) >= 1 / 3
    assert 0 < shares[-1] < 1 / 3
    assert stops(trial) == [None]


def test_a_drift_gives_the_budget_back_to_learning_for_a_while():
    auditor = make_auditor()
    assert auditor.plan(2000, False).audit_share >= 1 / 3
    auditor.restart(0)
    assert auditor.plan(2000, False).audit_share <= 0.1
    audit(auditor, [[0]])
    assert auditor.plan(2100, False).audit_share <= 0.1
    assert auditor.plan(2400, False).audit_share >= 1 / 3


def test_repeats_bring_the_audit_forward_but_cannot_stand_in_for_labels():
    assert make_auditor().plan(400, False, answers=1200).audit_share >= 1 / 3
    assert make_auditor().plan(100, False, answers=1200).audit_share <= 0.1


def test_a_fixed_share_stays_and_zero_turns_the_audit_off():
    assert make_auditor(audit_share=0.25).plan(5000, False) == Plan(0.25)
    auditor = make_auditor(audit_share=0)
    auditor.offer([sighting(0)])
    assert auditor.plan(5000, False) == Plan(0)
    assert auditor.draw(can_pair=True) is None


@pytest.mark.parametrize(
    ("labels", "answers", "chance"), [(100, [0, 1], 0), (900, [0, 1], 1), (900, [0, 0], 0.2)]
)
def test_second_answers_are_bought_late_and_mostly_from_noisy_labellers(labels, answers, chance):
    auditor = make_auditor()
    auditor.plan(labels, False)
    audit(auditor, [answers] * 50)
    auditor.plan(labels, False)
    assert audit(auditor, [answers], start=500)[0][1].pair_chance == chance


def test_it_stops_once_keeps_a_thin_audit_and_resumes_when_the_error_rises():
    rates = [0.02] * 6000 + [0.3] * 2000 + [0.02] * 6000
    trial = Trial(erring(rates), ALONE, seed=0, target_error=0.1).run()
    met = "the error is below its target of 0.1"
    assert stops(trial) == [None, met, None, met]
    plans = dict(trial.plans)
    assert plans[1500] == Plan(1.0, met, 0.1)
    assert plans[7500].stop is None


def test_a_noticed_drift_resumes_at_once():
    auditor = make_auditor(target_error=0.2)
    audit(auditor, [[0]] * 200)
    assert auditor.plan(200, False).stop
    auditor.restart(2000)
    assert auditor.plan(200, True).stop is None


def test_pending_draws_delay_no_stop_that_the_answered_ones_have_earned():
    auditor = make_auditor(target_error=0.1)
    audit(auditor, [[0]] * 300 + [None] * 100)
    assert auditor.plan(300, False).stop


def test_skips_cannot_meet_a_target():
    auditor = make_auditor(target_error=0.1)
    audit(auditor, ([[0]] * 7 + [[-1]]) * 100)
    assert auditor.plan(800, False).stop is None


@pytest.mark.parametrize("target", [0.03, 0.5])
def test_a_model_that_never_finds_a_costly_class_meets_no_target(target):
    recording = erring([0.003] * 6000)
    assert stops(Trial(recording, ALONE, 0, target_error=target).run())[-1]
    assert stops(Trial(recording, ALONE, 0, target_error=target, miss_cost={"1": 20}).run()) == [
        None
    ]


def test_mistakes_count_their_miss_cost_once_the_class_is_found():
    recording = erring([0.04] * 6000)
    recording.labels[::10], recording.answers[::10] = 1, (0, 1)
    for cost, is_met in ((1.5, True), (5, False)):
        trial = Trial(recording, ALONE, 0, target_error=0.15, miss_cost={"1": cost}).run()
        assert any("below" in (reason or "") for reason in stops(trial)) == is_met
        weighted = trial.auditor.report().weighted_error
        assert weighted.lower < 0.036 * cost < weighted.upper


def test_noise_alone_meets_an_excess_target_but_not_an_error_target():
    recording, crowd = erring([0.15] * 12_000), Conditions(batch=200)
    assert stops(Trial(recording, crowd, 0, target_excess_error=0.08).run())[-1]
    assert stops(Trial(recording, crowd, 0, target_error=0.08).run()) == [None]


def test_it_gives_up_on_a_target_out_of_reach_until_things_change():
    trial = Trial(erring([0.25] * 12_000 + [0.7] * 4000), ALONE, 0, target_error=0.02).run()
    buying, reason, *later = stops(trial)
    assert buying is None
    assert "ceased to help" in reason
    assert later == [None]
    assert dict(trial.plans)[12_000].stop == reason


@pytest.mark.parametrize("seed", range(4))
def test_it_does_not_give_up_while_labels_help(seed):
    rates = np.minimum(0.5, 10 / np.sqrt(np.arange(1, 12_001)))
    assert stops(Trial(erring(rates), ALONE, seed, target_error=0.02).run()) == [None]


def test_a_target_just_below_the_truth_is_seldom_said_to_be_met():
    cases = stopping.UNREACHABLE.values()
    found = [stopping.answers_to_stop(case, seed) for case in cases for seed in range(3)]
    assert sum(answers is not None for answers in found) <= 1
