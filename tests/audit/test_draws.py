import msgspec
import numpy as np
import pytest

from streamal.audit import sampler, table
from streamal.audit.calibration import Calibration, calibrate
from streamal.audit.draws import Draw
from streamal.records import Guess, Kept, Sighting, Vote
from tests.audit.scripted import audit, make_auditor, sighting


def weighted_draws(auditor, count, into):
    for _ in range(count):
        event, draw = auditor.draw(can_pair=False)
        into.add(event.id, draw)


@pytest.mark.parametrize(
    "schedule",
    [
        pytest.param([(20, 1, 1)] * 3, id="steady"),
        pytest.param([(20, 1, 8), (40, 1, 15)], id="several at once"),
        pytest.param([(20, 1, 1), (20, 50, 0), (20, 1, 2)], id="a burst"),
        pytest.param([(90, 1, 0), (90, 1, 1), *[(5, 1, 1)] * 8, (60, 1, 1)], id="a long pause"),
    ],
)
@pytest.mark.parametrize("limit", [("STRATUM_MEMBERS", 16), ("STRATUM_BYTES", 700)])
def test_weights_are_unbiased_whatever_the_timing(schedule, limit, monkeypatch):
    monkeypatch.setattr(sampler, *limit)
    ratios = []
    for seed in range(400):
        auditor, drawn, position, truth = make_auditor(seed=seed), table.Table(), 0, np.zeros(2)
        for events, weight, draws in schedule:
            doubts = [0.4 if n % 5 == 0 else 0.001 for n in range(events)]
            auditor.offer([sighting(position + n, d, weight) for n, d in enumerate(doubts)])
            truth += weight * np.bincount(np.greater(doubts, 0.1))
            position += events
            weighted_draws(auditor, draws, drawn)
        draws = drawn.draws()
        assert draws.size.sum() == pytest.approx(truth.sum())
        ratios.append(np.bincount(draws.rows["doubt"] > 0.1, draws.weight, 2) / truth)
    assert (np.abs(np.mean(ratios, axis=0) - 1) < 3.5 * np.std(ratios, axis=0) / 20).all()


def test_doubtful_events_are_favoured_but_no_event_is_neglected():
    auditor, doubtful = make_auditor(), 0
    for start in range(0, 4000, 20):
        auditor.offer([sighting(start + n, 0.5 if n < 5 else 0) for n in range(20)])
        _, draw = auditor.draw(can_pair=False)
        assert draw.weight <= sampler.MAX_WEIGHT_RATIO * draw.events + 1e-9
        doubtful += draw.position - start < 5
    assert doubtful > 100  # 50 if uniform


@pytest.mark.parametrize("risks", [(0.002, 0.5), (0.2, 0.2), (0.4, 0.1)])
def test_the_audit_learns_what_the_models_doubt_is_worth(risks):
    auditor, drawn, rng = make_auditor(), table.Table(), np.random.default_rng(0)
    for position in range(1000):
        auditor.offer([sighting(position, (0.05, 0.4)[position % 2])])
        weighted_draws(auditor, 1, drawn)
        drawn.hear(f"e{position}", [Vote(None, int(rng.random() < risks[position % 2]), 1)], 0)
    learnt = calibrate(drawn.draws()).risk(np.array([0.05, 0.4]))
    assert learnt == pytest.approx(risks, abs=0.08)  # 3.5 standard errors


def test_a_rare_class_is_sought_out_even_when_the_model_is_sure():
    auditor, rare = make_auditor(), 0
    for start in range(0, 60_000, 300):
        auditor.offer([sighting(start + n, 0.0001, label=int(n == 7)) for n in range(300)])
        rare += sum(auditor.draw(can_pair=False)[1].guess.label for _ in range(3))
    assert rare >= 10  # 2 if uniform


def test_draws_after_a_pause_go_back_to_it():
    auditor, drawn = make_auditor(), table.Table()
    auditor.offer([sighting(n) for n in range(5000)])
    for start in range(5000, 5400, 10):
        auditor.offer([sighting(start + n) for n in range(10)])
        weighted_draws(auditor, 1, drawn)
    assert drawn.draws().size.max() < 300


def test_draws_that_come_in_fits_still_get_even_weights():
    auditor, drawn = make_auditor(), table.Table()
    for step, count in enumerate([1, 0, 0, 0, 0, 0, 0, 39] * 6):
        auditor.offer([sighting(64 * step + n) for n in range(64)])
        weighted_draws(auditor, count, drawn)
    assert drawn.draws().size[80:].max() <= 32  # 12.8 if perfectly even; 64 with no going back


def test_each_event_is_drawn_at_most_once_and_only_with_a_prediction():
    auditor = make_auditor()
    assert auditor.draw(can_pair=True) is None
    auditor.offer([Sighting(Kept("early", {}), 1.0, None), *map(sighting, range(1, 6))])
    drawn = [auditor.draw(can_pair=True) for _ in range(5)]
    assert sorted(event.id for event, _ in drawn) == ["e1", "e2", "e3", "e4", "e5"]
    assert {draw.start for _, draw in drawn} == {1}
    assert auditor.draw(can_pair=True) is None


def test_a_forgotten_event_is_never_drawn():
    auditor = make_auditor()
    auditor.offer([sighting(0), sighting(1)])
    auditor.drop("e1")
    assert auditor.draw(can_pair=False)[0].id == "e0"
    assert auditor.draw(can_pair=False) is None


def test_broken_probabilities_do_not_spoil_the_weights():
    auditor = make_auditor()
    broken = Sighting(Kept("x", {}, position=1), 1.0, Guess(0, (0, 0), (np.nan, -np.inf)))
    auditor.offer([sighting(0), broken])
    assert all(1 <= auditor.draw(can_pair=False)[1].weight <= 4 for _ in range(2))


def test_a_stratum_keeps_a_bounded_number_of_events():
    kept = sampler.Sampler((1, 1), np.random.default_rng(0))
    for start in range(0, 20_000, 100):
        kept.offer([sighting(start + n) for n in range(100)], Calibration())
        assert len(kept.open.members) < 2 * sampler.STRATUM_MEMBERS
    assert kept.open.events == 20_000


def test_old_draws_leave_and_late_answers_still_find_theirs(monkeypatch):
    monkeypatch.setattr(table, "MAX_DRAWS", 100)
    auditor = make_auditor()
    made = audit(auditor, [[1]] * 1150, step=1)
    for event_id, _, _ in made[:1140]:
        auditor.drop(event_id)
    report = auditor.report()
    assert report.from_event >= 1000
    assert report.samples == 10


def test_a_draw_survives_json():
    ((_, draw, _),) = audit(make_auditor(audit_share=1), [[0, 0]])
    assert draw.paired
    assert msgspec.json.decode(msgspec.json.encode(draw), type=Draw) == draw
