"""What holds under every `repeats` setting."""

import random

import numpy as np
import pytest

from streamal.query import jury_roster
from streamal.records import NO_CLASS, Vote
from tests.query.panel import Panel

every_mode = pytest.mark.parametrize("repeats", ["adaptive", "certified", "doubling", "off"])


@every_mode
def test_skips_teach_nothing(repeats):
    panel = Panel(repeats)
    panel.tell("e", ("ann", NO_CLASS))
    jury = panel.jury
    assert (jury.changed(), jury.repeats(5), jury.target("e"), jury.verdict("e")) == (
        [],
        [],
        None,
        None,
    )


@every_mode
def test_a_trusted_answer_settles_an_event(repeats):
    jury = Panel(repeats, trusted=["lead"]).jury
    votes = [Vote("ann", 0, 1), Vote("lead", 1, 2), Vote("bob", 0, 3), Vote("cy", 0, 4)]
    jury.hear("e", votes, 5, 1)
    assert jury.verdict("e") == (1, 1.0, 4, False, True)
    assert jury.target("e").tolist() == [0, 1]
    assert jury.repeats(5, spare=True) == []

    jury.hear("e", [*votes, Vote("lead", 0, 0)], 5, 1)
    assert jury.verdict("e").label == 0


@every_mode
@pytest.mark.parametrize(("answers", "label"), [(1, 1), (2, 1), (3, 0)])
def test_a_correction_outweighs_two_answers_but_not_three(repeats, answers, label):
    panel = Panel(repeats)
    panel.tell("e", *((f"w{n}", 0) for n in range(answers)))
    panel.correct("e", "ann", 1)
    assert panel.jury.verdict("e").label == panel.jury.target("e").argmax() == label
    assert panel.jury.repeats(5, spare=True) == []


@every_mode
def test_a_labellers_last_correction_replaces_their_answers(repeats):
    panel = Panel(repeats, classes=3)
    panel.tell("e", ("ann", 0))
    panel.correct("e", "ann", 2)
    panel.correct("e", "ann", 1)
    assert panel.jury.target("e").tolist() == [0, 1, 0]
    assert panel.jury.verdict("e").answers == 1


@every_mode
def test_imported_labels_train_and_cost_nothing(repeats):
    panel = Panel(repeats)
    for n in range(50):
        panel.correct(str(n), None, n % 2)
    assert len(panel.jury.changed()) == 50
    assert panel.jury.target("7").tolist() == [0, 1]
    assert panel.jury.repeats(5, spare=True) == []


@pytest.mark.parametrize("repeats", ["adaptive", "off"])
def test_one_labeller_has_one_vote(repeats):
    panel = Panel(repeats)
    panel.tell("e", ("ann", 0), ("ann", 0), ("ann", 0), ("bob", 1), ("cy", 1))
    assert panel.jury.verdict("e").label == 1


@every_mode
def test_withdrawn_and_dropped_events_leave_nothing(repeats):
    panel = Panel(repeats)
    panel.tell("a", (None, 0))
    panel.tell("b", (None, 0))
    jury = panel.jury
    assert jury.changed() == ["a", "b"]
    jury.hear("a", [], 1, 0)
    jury.drop("b")
    assert jury.changed() == ["a"]
    assert [jury.target("a"), jury.verdict("b"), jury.repeats(5)] == [None, None, []]


def test_those_who_have_seen_an_event_are_excluded_but_never_everybody():
    panel = Panel()
    panel.tell("a", ("ann", 0))
    assert not panel.jury.has_second_labeller
    assert panel.jury.exclude("a") == ()

    panel.tell("b", ("bob", NO_CLASS), ("cy", 1))
    assert panel.jury.has_second_labeller
    assert (panel.jury.exclude("a"), panel.jury.exclude("b")) == (("ann",), ("bob", "cy"))

    panel.tell("b", ("ann", 1))
    assert not {"ann", "cy"} & set(panel.jury.exclude("b"))


def test_a_labeller_who_has_left_is_not_counted_on():
    panel = Panel()
    panel.tell("first", ("bob", 0))
    for n in range(2 * jury_roster.PATIENCE_EVENTS + 1):
        panel.tell(str(n), ("ann", 0))
    assert not panel.jury.has_second_labeller


@every_mode
@pytest.mark.parametrize("seed", range(3))
def test_any_history_gives_sound_findings(repeats, seed):
    rng = random.Random(seed)
    classes = rng.choice([2, 3, 40])
    panel = Panel(repeats, classes, trusted=["lead"])
    jury, taught, held_out = panel.jury, {}, {}
    for _ in range(150):
        event_id, action = str(rng.randrange(40)), rng.random()
        answer = rng.choice([None, "ann", "bob", "cy", "dee", "lead"]), rng.randrange(-1, classes)
        if action < 0.75:
            panel.tell(event_id, answer if action < 0.65 else None)
        elif action < 0.82:
            panel.correct(event_id, *answer)
        elif action < 0.87:
            panel.votes[event_id] = []
            panel.tell(event_id)
        else:
            held_out |= {key: np.eye(classes)[rng.randrange(classes)] for key in taught}
            jury.review(held_out)
        taught |= {key: jury.target(key) for key in jury.changed()}
        wanted = jury.repeats(3)
        assert len(wanted) <= 3
        assert all(jury.verdict(key) for key in wanted)

    for event_id, votes in panel.votes.items():
        given = {vote.label for vote in votes} - {NO_CLASS}
        target, verdict = jury.target(event_id), jury.verdict(event_id)
        assert taught.get(event_id) is target  # `changed` missed nothing
        if given:
            assert verdict.label in given
            assert 0 < verdict.confidence <= 1
            assert target.min() >= 0
            assert target.sum() == pytest.approx(1)
        else:
            assert verdict is target is None
