"""How the service scales: memory over a long stream, replicas, the trainer's load, and latency.

python -m benchmarks.speed.scale [memory] [replicas] [trainer] [latency]
"""

import argparse
import json
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from benchmarks.speed import stage, streams
from streamal.engine.inputs import Span
from streamal.engine.scorer import Scorer
from streamal.engine.trainer import Trainer
from streamal.messages import Answer
from streamal.service.clients import Writer
from streamal.service.threads import in_thread
from streamal.settings.loading import make_settings
from streamal.views.events import EventReader
from tests.broker import Cluster
from tests.service.daemon import Replica, variables

MEMORY_RATE = 20_000  # events a second: slow enough for the trainer's sample to turn over twice


@contextmanager
def feeding(settings, records, rate):
    """Send events in the background, at a steady rate."""
    stop, started = threading.Event(), time.monotonic()

    def feed():
        for count in stage.feed(settings, records):
            if stop.wait(started + count / rate - time.monotonic()):
                return

    feeder = in_thread("feeder", feed)
    try:
        yield
    finally:
        stop.set()
        feeder.result()


def memory(broker, scale):
    """The median megabytes in each tenth of a stream whose words and categories keep changing."""
    source, events, held = stage.new_service(broker), int(10_000_000 * scale), {}
    filled = stage.Filled(broker, f"{source.name}.events", events)

    def watch(done, processes):
        megabytes = round(psutil.Process(processes[0].pid).memory_info().rss / 1e6)
        held.setdefault(min(9, 10 * done // filled.events), []).append(megabytes)

    # All labels are bought in the first tenth, so that any later growth is owed to the events.
    with feeding(source, streams.ever_new(events), MEMORY_RATE):
        cost = stage.ours(filled, watch=watch, budget=f"{stage.LABELS}, {0.1 / scale:f}%")
    medians = [round(np.median(values)) for values in held.values()]
    return {"megabytes": medians, "peak": round(cost.megabytes)}


def replicas(broker, scale):
    """CPU for each event with two replicas, over that with one."""
    filled = stage.fill(broker, streams.repeated(list(streams.numeric()), int(3_000_000 * scale)))
    one, two = (stage.ours(filled, copies).microseconds for copies in (1, 2))
    return {"one_us": round(one, 1), "two_us": round(two, 1), "ratio": round(two / one, 2)}


def trainer(_broker, scale):
    """The trainer's milliseconds of CPU a second, at one answer a second, by events a second."""
    rows, seconds = list(streams.numeric()), int(60 * scale)
    return {rate: round(_trainer_load(rows, rate, seconds), 1) for rate in (500, 5000, 50_000)}


def _trainer_load(rows, rate, seconds, warm_up=10):
    settings = make_settings({"classes": streams.CLASSES, "budget": "60/minute"})
    engine, scorer, reader = Trainer(settings, 1), Scorer(settings), EventReader(settings)
    records, spent = streams.repeated(rows, rate * (warm_up + seconds)), 0.0
    for now in range(1, warm_up + seconds + 1):
        for _ in range(rate // 500):
            scorer.score([reader.read(raw, "") for raw in islice(records, 500)], now, predict=False)
        summary = scorer.summarise([Span("events", now * rate, (now + 1) * rate - 1, rate)])
        started = time.process_time()
        engine.receive(summary, now)
        engine.step(now)
        requests = engine.outbox(now)
        engine.published(requests, now)
        for request in requests:
            label = request.event_id.rpartition("-")[2]
            engine.answer(Answer(label, request.request_id, "a"), now)
        spent += (time.process_time() - started) * (now > warm_up)
        scorer.model = engine.model
    return 1000 * spent / seconds


def latency(broker, scale):
    """Seconds from an answer to a new served model, with 1,000 labels, at half the top rate."""
    rows = list(streams.numeric())
    rate = 0.5e6 / stage.ours(stage.fill(broker, streams.repeated(rows, 5_000_000))).microseconds
    settings = stage.new_service(broker)
    environment = variables(broker, settings.name, classes=streams.CLASSES, budget=stage.LABELS)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        writer = stack.enter_context(Writer(settings))
        replica = Replica(Path(folder) / "log", environment)
        stack.callback(replica.kill)
        replica.ready()
        stack.enter_context(feeding(settings, streams.repeated(rows, int(rate * 900)), rate))
        with stage.labelling(settings):
            replica.reaches("label_answers_total", stage.LABELS)
        before, started = replica.metric("events_total"), time.monotonic()
        waits = [_wait(replica, writer, settings, *row) for row in rows[: int(40 * scale)]]
        reached = (replica.metric("events_total") - before) / (time.monotonic() - started)
    median, p95 = np.percentile(waits, [50, 95]).round(2).tolist()
    return {"aimed_rate": round(rate), "rate": round(reached), "median": median, "p95": p95}


def _wait(replica, writer, settings, views, label):
    time.sleep(1)  # so that the last answer's model is not mistaken for this one's
    version, answers = replica.metric("model_version"), replica.metric("label_answers_total")
    started, answer = time.monotonic(), {"event": {"views": views}, "label": label}
    writer.send(f"{settings.name}.answers", json.dumps(answer).encode())
    writer.confirm()
    replica.reaches("label_answers_total", answers + 1)
    replica.reaches("model_version", version + 1)
    return time.monotonic() - started


def main():
    parts = {part.__name__: part for part in (memory, replicas, trainer, latency)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--scale", type=float, default=1, help="multiplies each part's length")
    options = parser.parse_args()
    with Cluster() as cluster, threadpool_limits(1):
        for name in options.parts:
            figures = parts[name](cluster.bootstrap_servers, options.scale)
            print(json.dumps({name: figures}), flush=True)


if __name__ == "__main__":
    main()
