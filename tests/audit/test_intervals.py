from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.audit import coverage
from streamal.audit import bounds, losses
from streamal.audit.outputs import COMBINED, Report
from streamal.records import NO_CLASS, Vote
from tests.audit.scripted import audit, make_auditor, sighting

RIGHT, WRONG, SKIP = [0], [1], [NO_CLASS]


@pytest.mark.parametrize(("wrong", "draws"), [(0, 20), (1, 20), (0, 500), (3, 500), (40, 100)])
def test_equal_weights_give_the_exact_binomial_interval(wrong, draws):
    values, ones = (np.arange(draws) < wrong).astype(float), np.ones(draws)
    exact = binomtest(wrong, draws).proportion_ci()
    slack = 0.025 * (exact.high - exact.low)
    assert bounds.upper_mean(values, ones, ones, 1) == pytest.approx(exact.high, abs=slack)
    assert bounds.lower_mean(values, ones, ones) == pytest.approx(exact.low, abs=slack)


@pytest.mark.parametrize("classes", [2, 3, 10])
def test_the_split_rate_brackets_the_labellers_own_error(classes):
    answers = np.random.default_rng(0).dirichlet(np.full(classes, 0.3), size=(2000, 3))
    noise = (1 - answers.max(axis=2)).mean(axis=1)
    split = (1 - (answers**2).sum(axis=2)).mean(axis=1)
    assert (losses.least_noise(split, classes) <= noise + 1e-9).all()
    assert (noise <= split + 1e-9).all()
    even = 1 - 0.8**2 - 0.2**2 / (classes - 1)
    assert losses.least_noise(even, classes) == pytest.approx(0.2)


def test_intervals_hold_the_truth_in_every_case_of_the_benchmark():
    held = {kind: [] for kind in coverage.KINDS}
    for index, case in enumerate(coverage.CASES.values()):
        for kind, outcomes in coverage.measure(case, runs=6, seed=100 * index).items():
            held[kind] += [is_held for is_held, _ in outcomes]
            assert np.mean([is_held for is_held, _ in outcomes]) >= 0.5, (case, kind)
    for kind, outcomes in held.items():
        assert len(outcomes) >= 70, kind
        assert np.mean(outcomes) >= 0.9, kind


def test_the_excess_is_narrow_enough_with_3000_noisy_answers():
    case = coverage.CASES["uniform flips"]
    recording = case.stream.record(np.random.default_rng(0))
    trial = coverage.Trial(recording, replace(case.conditions, answers=3000), seed=0).run()
    excess = trial.auditor.report().excess_error[COMBINED]
    assert excess.upper - excess.lower < 0.12


def test_no_answers_give_no_figures():
    auditor = make_auditor()
    audit(auditor, [None, SKIP])
    assert auditor.report() == auditor.report(to_end=False) == Report()


@pytest.mark.parametrize("missing", [SKIP, None])
def test_an_unanswered_draw_is_bounded_as_both_right_and_wrong(missing):
    reports = []
    for stand_in in (missing, RIGHT, WRONG):
        audit(auditor := make_auditor(), [RIGHT, WRONG, stand_in, RIGHT, RIGHT] * 20)
        reports.append(auditor.report())
    unknown, right, wrong = reports
    assert unknown.error[COMBINED].lower == pytest.approx(right.error[COMBINED].lower)
    assert unknown.error[COMBINED].upper == pytest.approx(wrong.error[COMBINED].upper)
    assert unknown.error[COMBINED].estimate == pytest.approx(0.25, abs=0.01)
    assert unknown.precision["a"].lower == pytest.approx(wrong.precision["a"].lower)
    assert unknown.precision["a"].upper == pytest.approx(right.precision["a"].upper)
    assert unknown.unanswered == pytest.approx(0.2, abs=0.01)


def test_a_recent_tail_widens_the_bounds_or_is_left_out_of_the_window():
    auditor = make_auditor()
    audit(auditor, [RIGHT] * 200 + [None] * 30)
    auditor.offer([sighting(position) for position in range(2300, 2600)])
    whole, live = auditor.report(), auditor.report(to_end=False)
    assert (whole.to_event, live.to_event) == (2600, 2000)
    assert whole.error[COMBINED].upper > 600 / (2600 - whole.from_event)
    assert live.error[COMBINED].upper < 0.03


def test_requests_left_open_all_along_do_not_empty_the_live_window():
    audit(auditor := make_auditor(), [None, RIGHT, RIGHT] * 30)
    assert auditor.report(to_end=False).samples > 30


def test_only_the_answers_ordered_in_advance_count():
    auditor = make_auditor()
    made = audit(auditor, [WRONG] * 20)
    before = auditor.report()
    for event_id, _, votes in made:
        auditor.hear(event_id, [Vote("lead", 0, 0), Vote("bob", 0, 2), *votes], 0)
    assert auditor.report() == before
    assert before.error[COMBINED].estimate == 1


def test_with_one_labeller_the_noise_is_unknown():
    audit(auditor := make_auditor(), [RIGHT, RIGHT, RIGHT, WRONG] * 50)
    report = auditor.report()
    assert report.label_noise is None
    assert report.excess_error[COMBINED].lower == 0
    assert report.excess_error[COMBINED].upper == pytest.approx(report.error[COMBINED].upper)


@pytest.mark.parametrize(
    ("labellers", "proves_excess"),
    [
        (("ann", "bob"), True),
        (("ann", "ann"), False),
        (("ann", None), False),
        ((None, None), False),
    ],
)
def test_agreement_proves_an_excess_only_between_two_named_people(labellers, proves_excess):
    auditor = make_auditor(audit_share=1)
    audit(auditor, [[0, 0], [0, 0], [1, 1]] * 100, labellers=labellers)
    report = auditor.report()
    assert (report.excess_error[COMBINED].lower > 0.2) == proves_excess
    assert (report.label_noise.upper < 0.05) == proves_excess
    assert report.excess_error[COMBINED].upper > 1 / 3


def test_a_view_is_judged_only_where_it_is_present():
    auditor = make_auditor()
    for position in range(20):
        auditor.offer([sighting(position, views=(NO_CLASS, 1 if position % 2 else NO_CLASS))])
        event, draw = auditor.draw(can_pair=False)
        auditor.record(event.id, draw)
        auditor.hear(event.id, [Vote("ann", 0, 1)], 0)
    errors = auditor.report().error
    assert {name: error.estimate for name, error in errors.items()} == {COMBINED: 0, "right": 1}


def test_the_window_moves_past_a_drift_once_it_has_enough_draws():
    auditor = make_auditor()
    audit(auditor, [RIGHT] * 200)
    auditor.restart(2000)
    audit(auditor, [WRONG] * 10, start=2000)
    assert auditor.report().from_event < 2000
    audit(auditor, [WRONG] * 40, start=2100)
    assert auditor.report().from_event >= 2000
    assert auditor.report().error[COMBINED].estimate == 1


def test_the_ledger_restores_the_report_and_lost_events_are_bounded():
    auditor, restored = make_auditor(audit_share=1), make_auditor(audit_share=1)
    made = audit(auditor, [[0, 0], [0, 1], [0, 0], [1, 1]] * 30)
    for event_id, draw, _ in made:
        restored.record(event_id, draw)
    for event_id, _, votes in reversed(made):
        restored.hear(event_id, votes, 0)
    assert restored.report() == auditor.report()
    audit(restored, [[0, 0]], start=2200)  # 1,000 events went by in the stratum that was lost
    assert restored.report().unanswered > 0.45
    assert restored.report().error[COMBINED].upper > 0.65
