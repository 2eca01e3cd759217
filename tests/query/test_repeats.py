"""`doubling` and `certified`: Kääriäinen's Figure 2, and its cheaper twin."""

import math
import random
from statistics import fmean

import numpy as np
import pytest
from scipy.integrate import quad

from benchmarks.papers.coins import play
from streamal.errors import SettingsError
from streamal.query.repeats import Certified, Doubling, _log_evidence
from streamal.records import NO_CLASS, Vote
from tests.query.panel import Panel

RULES = ["doubling", "certified"]


def figure_2(tosses, delta):
    for k in range(len(tosses).bit_length()):
        heads, radius = fmean(tosses[: 2**k]), math.sqrt((k + 1) * math.log(2 / delta) / 2**k)
        if not heads - radius <= 0.5 <= heads + radius:
            return int(heads > 0.5), 2**k
    return None, len(tosses)


@pytest.mark.parametrize("heads", [0.0, 0.15, 0.4, 0.75, 0.9])
def test_doubling_is_figure_2(heads):
    for seed in range(4):
        rng = random.Random(seed)
        tosses = [int(rng.random() < heads) for _ in range(1024)]
        answers = iter(tosses)
        panel = Panel("doubling", delta=0.1, max_answers=1024)
        verdict = panel.settle("e", lambda _, answers=answers: (None, next(answers)))
        found = None if verdict.ambiguous else verdict.label
        assert (found, verdict.answers) == figure_2(tosses, 0.1)


@pytest.mark.parametrize(("heads", "tails"), [(0, 0), (1, 0), (6, 0), (9, 2), (40, 38), (130, 90)])
def test_the_closed_form_is_the_mixed_likelihood_ratio(heads, tails):
    def integrand(p):
        return 6 * (2 * p - 1) ** 2 * (2 * p) ** heads * (2 - 2 * p) ** tails

    assert math.exp(_log_evidence(heads, tails)) == pytest.approx(quad(integrand, 0.5, 1)[0])


@pytest.mark.parametrize(
    ("kind", "noise", "answers"),
    [
        *((Doubling, *cell) for cell in [(0, 128), (0.1, 264), (0.2, 535), (0.3, 1492)]),
        *((Certified, *cell) for cell in [(0, 6), (0.1, 9.6), (0.2, 18.6), (0.3, 50), (0.4, 279)]),
    ],
)
def test_mean_answers(kind, noise, answers):
    rule, rng = kind(0.05, 2), np.random.default_rng(0)
    counts = [play(rule, [1 - noise, noise], 2048, rng)[1] for _ in range(400)]
    assert fmean(counts) == pytest.approx(answers, rel=0.1)


@pytest.mark.parametrize("kind", [Doubling, Certified])
@pytest.mark.parametrize("chances", [[0.51, 0.49], [0.6, 0.4], [0.26, 0.25, 0.25, 0.24]])
@pytest.mark.parametrize("delta", [0.05, 0.3])
def test_a_wrong_class_is_certified_at_most_delta_of_the_time(kind, chances, delta):
    rule, rng = kind(delta, len(chances)), np.random.default_rng(1)
    winners = [play(rule, chances, 256, rng)[0] for _ in range(300)]
    assert fmean(winner not in (0, None) for winner in winners) <= delta


@pytest.mark.parametrize("repeats", RULES)
def test_a_fair_coin_reaches_the_cap_and_is_ambiguous(repeats):
    panel, rng = Panel(repeats, max_answers=128), random.Random(2)
    verdicts = [panel.settle(str(n), lambda _: (None, rng.randrange(2))) for n in range(150)]
    assert fmean(v.ambiguous and v.answers == 128 for v in verdicts) >= 1 - 2 * 0.05
    assert all(verdict.settled for verdict in verdicts)
    assert max(panel.asked.values()) == 128


@pytest.mark.parametrize("repeats", RULES)
def test_a_class_with_no_majority_can_win(repeats):
    panel, rng = Panel(repeats, classes=12, max_answers=8192), random.Random(3)
    verdict = panel.settle("e", lambda _: (None, 7 if rng.random() < 0.4 else rng.randrange(12)))
    assert (verdict.label, verdict.ambiguous, verdict.confidence) == (7, False, 0.95)
    assert panel.jury.target("e")[7] == 1


def test_theorem_1_splits_delta():
    assert Panel("doubling", split_delta_over=100).settle("e", lambda _: (None, 1)).answers == 1024


@pytest.mark.parametrize(
    ("repeats", "options", "message"),
    [
        ("doubling", {"max_answers": 127}, r"paper\.max_answers: 127 .* needs 128"),
        ("doubling", {"budget": 100}, "budget: 100 .* needs 128"),
        ("certified", {"max_answers": 5}, "needs 6"),
        ("certified", {"delta": 1e-200, "split_delta_over": 9}, r"paper\.delta"),
    ],
)
def test_limits_that_can_certify_nothing_are_refused(repeats, options, message):
    with pytest.raises(SettingsError, match=message):
        Panel(repeats, **options)


def test_doubling_buys_nothing_past_its_last_look():
    rng = random.Random(0)
    panel = Panel("doubling", max_answers=200)
    assert panel.settle("e", lambda _: (None, rng.randrange(2))).answers == 128


def test_awaited_answers_are_not_ordered_twice_and_may_come_in_any_order():
    jury = Panel("certified").jury
    votes = [Vote(None, 1, 1)]
    jury.hear("e", votes, 1, 0)
    assert jury.repeats(100) == ["e"] * 5
    jury.hear("e", votes, 6, 5)
    assert jury.repeats(100) == []

    votes += [Vote(None, 1, round_) for round_ in (6, 3, 5, 4)]
    jury.hear("e", votes, 6, 0)  # the second has expired
    assert jury.repeats(100) == ["e"]
    assert not jury.verdict("e").settled

    jury.hear("e", [*votes, Vote(None, 1, 2)], 6, 0)  # and comes after all
    assert jury.repeats(100) == []
    assert jury.verdict("e") == (1, 0.95, 6, False, True)


@pytest.mark.parametrize("repeats", RULES)
@pytest.mark.parametrize("miss", [None, (None, NO_CLASS)])
@pytest.mark.parametrize(("answered", "most"), [(0, 1), (1, 6), (4, 9)])
def test_an_event_that_stops_being_answered_is_given_up(repeats, miss, answered, most):
    panel, answers = Panel(repeats), iter([(None, 0)] * answered)
    verdict = panel.settle("e", lambda _: next(answers, miss))
    assert panel.asked["e"] <= most
    assert verdict is None if not answered else verdict.ambiguous and verdict.settled


@pytest.mark.parametrize("repeats", RULES)
def test_a_lone_labeller_is_not_asked_again_until_there_is_another(repeats):
    panel = Panel(repeats)
    panel.tell("a", ("ann", 0))
    assert panel.jury.repeats(9) == []
    assert panel.jury.target("a").tolist() == [1, 0]

    panel.tell("b", ("bob", 1))
    assert set(panel.jury.repeats(9)) == {"a", "b"}


def test_a_few_labellers_take_turns():
    panel, names, turns = Panel("certified"), ["ann", "bob", "cy"], []
    for name in names:
        panel.tell(name, (name, 0))
    for _ in range(6):
        turns.append(next(name for name in names if name not in panel.jury.exclude("e")))
        panel.tell("e", (turns[-1], 1))
    assert turns == names * 2
    assert panel.jury.verdict("e") == (1, 0.95, 6, False, True)
