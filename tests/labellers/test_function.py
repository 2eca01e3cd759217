import asyncio
import logging
import signal
import sys
import threading
from collections import Counter
from contextlib import contextmanager

import numpy as np

from streamal.labellers import function as module
from streamal.labellers.function import serve
from streamal.service.clients import BrokerError, Writer
from tests.labellers.exchange import request
from tests.programs import background, wait_for


@contextmanager
def serving(exchange, function, **options):
    stop = threading.Event()
    options = {"backoff_seconds": 0.01, "stop": stop} | options
    thread = threading.Thread(target=serve, args=(function, exchange.settings), kwargs=options)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_retries_and_failures(exchange, caplog):
    caplog.set_level(logging.INFO, "streamal")
    calls = Counter()

    def model(asked):
        calls[asked.request_id] += 1
        if asked.request_id == "r2" or (asked.request_id == "r1" and calls["r1"] < 3):
            raise ConnectionError("GET /v1?key=hunter2")
        return {"r1": " Keep", "r3": "maybe", "r4": None, "r5": np.int64(1)}[asked.request_id]

    exchange.ask(*map(request, (1, 2, 3, 4)), request(5, classes=("0", "1")))
    exchange.ask(request(6, exclude_labellers=("model",)), request(7, seconds=-60))
    with serving(exchange, model, retries=2):
        exchange.answers(3)
        wait_for(lambda: calls["r2"] == calls["r3"] == 3, "the last tries")
    expected = {("r1", "keep", "model"), ("r4", None, "model"), ("r5", "1", "model")}
    assert set(exchange.answers()) == expected
    assert calls == {"r1": 3, "r2": 3, "r3": 3, "r4": 1, "r5": 1}
    logged = str([record.fields for record in caplog.records if record.name == "streamal"])
    assert "ConnectionError at test_function.py" in logged
    assert "'maybe' is not one of" in logged
    assert "hunter2" not in logged


def test_a_failed_request_is_tried_again_later(exchange, monkeypatch):
    monkeypatch.setattr(module, "REST_SECONDS", 0.2)
    monkeypatch.setattr("streamal.labellers.desk._RENEW_SECONDS", 0.2)
    outcomes = iter(["nonsense", "return"])
    exchange.ask(request(1))
    with serving(exchange, lambda _: next(outcomes), retries=0, labeller="api"):
        assert exchange.answers(1) == [("r1", "return", "api")]


def test_workers_run_concurrently_and_never_share_a_request(exchange):
    calls, everyone = [], threading.Barrier(6)

    async def model(asked):
        calls.append(asked.request_id)
        if len(calls) <= 6:
            await asyncio.to_thread(everyone.wait, 60)  # both workers are full
        return "keep"

    exchange.ask(*map(request, range(30)))
    with serving(exchange, model, concurrency=3), serving(exchange, model, concurrency=3):
        exchange.answers(30)
    assert not everyone.broken
    assert sorted(calls) == sorted(f"r{number}" for number in range(30))


def test_an_answer_outlasts_a_broker_failure(exchange, monkeypatch):
    calls, failures, send = [], [BrokerError("the broker is away")], Writer.send

    def flaky(self, topic, *arguments):
        if topic.endswith(".answers") and failures:
            raise failures.pop()
        send(self, topic, *arguments)

    exchange.ask(request(1))
    monkeypatch.setattr(Writer, "send", flaky)
    with serving(exchange, lambda asked: calls.append(asked) or "keep", labeller="api"):
        assert exchange.answers(1) == [("r1", "keep", "api")]
    assert (len(calls), failures) == (1, [])


COSTLY = """
import os, pathlib, time

import streamal.labellers.open_requests as open_requests

open_requests.LEASE_SECONDS = 1  # how long the dead process keeps its request

def ask(request):
    with open("calls", "a") as calls:
        print(request.request_id, file=calls)
    while pathlib.Path(f"hang-{request.request_id}").exists():
        time.sleep(0.05)
    return "keep"
"""


def test_a_crash_never_repeats_a_sent_answer_and_a_stop_finishes_its_calls(exchange, tmp_path):
    (tmp_path / "costly.py").write_text(COSTLY)
    command = [sys.executable, "-m", "streamal", "label", "--function", "costly:ask"]
    run = ([*command, "--concurrency=1", *exchange.flags], tmp_path / "log", None, tmp_path)
    calls, hang = tmp_path / "calls", tmp_path / "hang-r3"
    calls.touch()
    hang.touch()
    exchange.ask(*map(request, (1, 2, 3)))
    with background(*run):
        wait_for(lambda: "r3" in calls.read_text(), "the third call")
    with background(*run) as process:
        wait_for(lambda: calls.read_text().count("r3") == 2, "the unanswered one again")
        process.send_signal(signal.SIGTERM)
        hang.unlink()
        assert process.wait(60) == 0
    assert calls.read_text().split() == ["r1", "r2", "r3", "r3"]
    assert exchange.answers() == [(f"r{number}", "keep", "ask") for number in (1, 2, 3)]
