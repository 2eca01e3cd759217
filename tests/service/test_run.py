"""The daemon as a process, between a real broker and labellers that know nothing of it."""

import json

import pytest

from tests.service.plain import Feeder, Labeller, make_event, produce, read_json, truth

COST = 0.08


def error_rate(predictions):
    return sum(p["label"] != truth(p["id"]) for p in predictions) / len(predictions)


def test_it_learns_from_noisy_answers_and_keeps_everything_over_a_restart(
    broker, name, start, command
):
    settings = {"cost_per_answer": COST, "publish_predictions": True}
    replica = start(**settings).ready()
    assert replica.get("/healthz") == replica.get("/readyz") == (200, "ok\n")
    assert replica.metric("label_spend_total") == 0
    assert replica.metric("error_ratio") is None

    # The same events are scored by a model of two labels, and by the last one.
    produce(broker, f"{name}.events", map(make_event, range(100)))
    replica.reaches("pending_requests", 2)
    first = read_json(broker, f"{name}.requests")[:2]
    answers = [{"request_id": r["request_id"], "label": truth(r["event_id"])} for r in first]
    produce(broker, f"{name}.answers", answers)
    replica.reaches("model_version", 1)
    tests = [make_event(number) for number in range(10**6, 10**6 + 500)]
    produce(broker, f"{name}.events", tests)
    replica.reaches("events_total", 600)

    with Labeller(broker, name, noise=0.2) as labeller:
        with Feeder(broker, f"{name}.events", rate=400, first=100):
            replica.reaches("labelled_events", 400)
            replica.reaches("label_requests_total", 1, reason="repeat")
            replica.reaches("audit_samples", 1)
        command("pause", "--wait", "100")
        replica.until(lambda: replica.metric("pending_requests") == 0, "the last answers")

    # With nobody labelling, these requests stay open.
    command("resume", "--wait", "100")
    produce(broker, f"{name}.events", tests)
    replica.reaches("pending_requests", 1)
    command("pause", "--wait", "100")
    figures = ("label_spend_total", "pending_requests", "labelled_events")
    before = [replica.metric(figure) for figure in figures]
    assert replica.metric("error_lower_ratio", model="combined") is not None
    replica.stop()
    assert replica.lines()[-1]["event"] == "stopped"

    requests = {r["request_id"]: r for r in read_json(broker, f"{name}.requests")}
    assert {"contention", "repeat"} <= {request["reason"] for request in requests.values()}
    assert before[0] == pytest.approx(len(requests) * COST)
    still_open = requests.keys() - labeller.answered.keys()
    assert before[1] == len(still_open) > 0

    ids = {event["id"] for event in tests}
    predictions = [p for p in read_json(broker, f"{name}.predictions") if p["id"] in ids]
    predictions.sort(key=lambda prediction: prediction["model"])
    assert len(predictions) == 2 * len(tests)
    assert error_rate(predictions[500:]) < min(0.12, error_rate(predictions[:500]))

    status = json.loads(command("status", "--json"))
    assert [status["spend"], status["pending"], status["labels"]] == pytest.approx(before)
    assert "paused" in command("status")

    replica = start(**settings).ready()
    assert [replica.metric(figure) for figure in figures] == before
    assert replica.metric("paused") == 1
    assert replica.metric("model_version") > 0
    produce(broker, f"{name}.answers", [labeller.answer(requests[r]) for r in still_open])
    replica.until(lambda: replica.metric("pending_requests") == 0, "the open requests' answers")
    assert replica.metric("label_answers_total", outcome="accepted") >= len(requests)
    assert len(read_json(broker, f"{name}.requests")) == len(requests)
    assert replica.metric("events_total") == 0
