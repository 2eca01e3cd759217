"""What a replay promises: no peeking, no overspending, and answers as the rows give them."""

from collections import Counter

import pytest
from msgspec.structs import replace

from streamal.errors import StreamalError
from streamal.replay.driver import Replay, answer_from, prepare, replay
from streamal.replay.synthetic import Crowd, crowd_errors, numeric_stream, text_stream

CLASSES = ("no", "yes")
OTHER = {"no": "yes", "yes": "no"}
ROWS = list(numeric_stream(400, features=4, separation=2))
NOISY = list(Crowd(CLASSES, crowd_errors(0.25)).annotate(ROWS))


@pytest.mark.parametrize("strategy", ["auto", "contention", "margin"])
def test_no_prediction_depends_on_a_label_that_was_not_bought(strategy):
    first = replay(ROWS, 30, strategy=strategy)
    bought = {request.event_id for request in first.requests}
    flipped = [r if r["id"] in bought else {**r, "label": OTHER[r["label"]]} for r in ROWS]
    second = replay(flipped, 30, strategy=strategy)
    assert len(bought) >= 25
    assert second.predictions == first.predictions
    assert second.requests == first.requests
    assert second.summary == first.summary
    assert second.model.parts() == first.model.parts()


def test_no_prediction_depends_on_an_answer_that_was_not_bought():
    first = replay(NOISY, 50)
    asked = Counter(request.event_id for request in first.requests)

    def spoil(row):
        paid, unpaid = row["answers"][: asked[row["id"]]], row["answers"][asked[row["id"]] :]
        answers = paid + [(who, OTHER[label]) for who, label in unpaid]
        return {**row, "label": OTHER[row["label"]], "answers": answers}

    assert replay(map(spoil, NOISY), 50).predictions == first.predictions


def test_predictions_do_depend_on_the_labels_that_were_bought():
    flipped = [{**row, "label": OTHER[row["label"]]} for row in ROWS]
    late = zip(replay(flipped, 30).predictions[300:], ROWS[300:], strict=True)
    assert sum(prediction.label != row["label"] for prediction, row in late) > 75


@pytest.mark.parametrize("stream", [numeric_stream, text_stream])
@pytest.mark.parametrize("cut", [95, 203])
def test_no_prediction_depends_on_a_later_row(stream, cut):
    rows = list(stream(300))
    other = rows[:cut] + list(stream(300, seed=1))[cut:]
    first, second = replay(rows, 20).predictions, replay(other, 20).predictions
    assert first[cut - 1].label is not None
    assert second[:cut] == first[:cut]
    assert second[cut:] != first[cut:]


@pytest.mark.parametrize("repeats", ["adaptive", "certified", "doubling", "off"])
@pytest.mark.parametrize(
    "strategy", ["auto", "contention", "contention-agreement", "margin", "random"]
)
def test_no_run_exceeds_its_budget_or_spends_ahead_of_the_stream(strategy, repeats):
    budget = {"doubling": 300, "certified": 61}.get(repeats, 23)
    rows = ROWS[:150] if repeats == "doubling" else NOISY[:150]
    recording, settings = prepare(rows, budget, strategy=strategy, repeats=repeats)
    run = Replay(recording.play(), recording.labels, settings, answer_delay=7)
    paid = []
    for turn in run:
        paid += [request.request_id for request in turn.requests]
        assert len(paid) <= budget * run.rows / len(rows)
    assert len(set(paid)) == len(paid) == sum(run.status.requests.values()) >= budget // 2
    assert run.status.pending == 0


def test_a_share_is_a_share_of_the_rows():
    assert replay(ROWS, "2.5%").summary["answers"] == 10
    assert replay(ROWS, ["2.5%", 4]).summary["answers"] == 4


def test_answers_are_handed_out_in_order_and_then_skipped():
    recording, settings = prepare([{**ROWS[0], "answers": [["ann", "no"], ["bo", "yes"]]}], 1)
    request = replay(ROWS[:20], 1).requests[0]
    said = [
        answer_from(recording.labels("e0"), replace(request, round=number), settings)
        for number in (1, 2, 3)
    ]
    assert [(a.labeller, a.label) for a in said] == [("ann", "no"), ("bo", "yes"), (None, None)]


def test_a_lone_label_is_not_bought_twice():
    assert {request.round for request in replay(ROWS, 60).requests} == {1}


def test_late_answers_delay_the_model_and_are_all_learnt_by_the_end():
    outcome = replay(ROWS, 20, answer_delay=1000)
    assert {prediction.label for prediction in outcome.predictions} == {None}
    assert outcome.summary["labels"] == 20
    assert outcome.model is not None
    labels = [p.label for p in replay(ROWS, 20, answer_delay=100).predictions]
    assert set(labels[:120]) == {None}
    assert None not in labels[140:]


def test_refits_grow_far_more_slowly_than_the_budget():
    outcome = replay(numeric_stream(1000, features=2), 400, predict=False)
    assert outcome.summary["answers"] == 400
    assert 30 <= outcome.summary["model"] <= 150


def test_a_repeated_id_is_predicted_but_its_first_row_stands():
    again = [{**row, "label": OTHER[row["label"]]} for row in ROWS]
    mixed = [row for pair in zip(ROWS, again, strict=True) for row in pair]
    outcome = replay(mixed, 30)
    assert [p.id for p in outcome.predictions] == [row["id"] for row in mixed]
    assert outcome.summary["events"] == 800
    late = zip(outcome.predictions[600::2], ROWS[300:], strict=True)
    assert sum(prediction.label == row["label"] for prediction, row in late) > 75


def test_a_row_with_no_label_costs_a_skip():
    rows = [{**row, "label": None} if index % 2 else row for index, row in enumerate(ROWS)]
    summary = replay(rows, 30).summary
    assert summary["skipped"] > 0
    assert summary["labels"] + summary["skipped"] == summary["answers"] == 30


def test_labels_that_differ_in_case_are_one_class():
    rows = [{**ROWS[0], "label": ROWS[0]["label"].upper()}, *ROWS[1:]]
    assert replay(rows, 5).summary["classes"] == CLASSES


@pytest.mark.parametrize(
    ("rows", "budget", "settings", "message"),
    [
        ([], 5, {}, "no rows"),
        ([{**row, "label": None} for row in ROWS], 5, {}, "--label-field"),
        ([{**row, "label": "yes"} for row in ROWS], 5, {}, "every label in the rows is 'yes'"),
        (ROWS, 5, {"classes": ["yes", "maybe"]}, "the label 'no' is not one of the classes"),
        (ROWS, 5, {"views": {"a": ["views.left"], "b": ["label"]}}, "'label' holds the label"),
        (ROWS, "5/day", {}, "no clock"),
        ([{**ROWS[0], "id": n, "label": n} for n in range(1001)], 5, {}, "different labels"),
    ],
)
def test_rows_that_cannot_be_replayed_say_why(rows, budget, settings, message):
    with pytest.raises(StreamalError, match=message):
        replay(rows, budget, **settings)
