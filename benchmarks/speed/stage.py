"""Fill topics, run a service against them with a labeller, and read what it cost."""

import json
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import msgspec
import psutil
from kafka import TopicPartition

from benchmarks.speed.streams import CLASSES
from streamal.engine.trainer import Trainer
from streamal.messages import Answer
from streamal.service.clients import Writer, make_admin, make_consumer
from streamal.service.state import MODEL, StateWriter
from streamal.service.topics import ensure_topics
from streamal.settings.loading import make_settings
from tests.programs import CACHE, ROOT, background, wait_for
from tests.service.daemon import STREAMAL, variables

PARTITIONS = 4
BATCH_EVENTS = 250
LABELS, FIRST_LABELS = 1000, 100
HERE = Path(__file__).parent


class Filled(NamedTuple):
    broker: str
    topic: str
    events: int
    first: tuple[bytes, ...] = ()


class Cost(NamedTuple):
    microseconds: float  # of CPU for each event, in all of the service's processes
    megabytes: float  # the most that one process held
    labels: int


def new_service(broker, events_topic=None):
    """The settings of a service with a fresh name, whose topics exist."""
    kafka = {"bootstrap_servers": broker, "partitions": PARTITIONS, "events_topic": events_topic}
    values = {"name": f"speed-{uuid.uuid4().hex[:8]}", "classes": CLASSES, "budget": LABELS}
    settings = make_settings({**values, "kafka": kafka, "publish_predictions": True})
    with make_admin(settings) as admin:
        ensure_topics(settings, admin)
    return settings


def fill(broker, records):
    settings = new_service(broker)
    first = tuple(islice(records, FIRST_LABELS))
    *_, count = feed(settings, chain(first, records))
    return Filled(broker, f"{settings.name}.events", count, first)


def feed(settings, records):
    """Send events in batches, to each partition in turn. Yields the number sent so far."""
    count, records = 0, iter(records)
    with Writer(settings) as writer:
        while batch := [(b"", record) for record in islice(records, BATCH_EVENTS)]:
            writer.send_all(f"{settings.name}.events", count // BATCH_EVENTS % PARTITIONS, batch)
            count += len(batch)
            yield count


@contextmanager
def labelling(settings):
    """Answer every request at once. Gives the list of the times at which each was answered."""
    answered, stop = [], threading.Event()

    def work():
        with make_consumer(settings) as consumer, Writer(settings) as writer:
            topic = f"{settings.name}.requests"
            consumer.assign(
                [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
            )
            while not stop.is_set():
                records = [record for batch in consumer.poll(200).values() for record in batch]
                for request in (json.loads(record.value) for record in records):
                    label = request["event_id"].rpartition("-")[2]
                    answer = {"request_id": request["request_id"], "label": label, "labeller": "a"}
                    writer.send(f"{settings.name}.answers", json.dumps(answer).encode())
                writer.confirm()
                answered.extend([time.time()] * len(records))

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield answered
    finally:
        stop.set()
        thread.join()


def cpu_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:4])


def peak_bytes(process):
    """The kernel's own record, since a refit's peak would fall between two looks."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def _is_learning(answered):
    """A backlog can be read before its labels are bought, and those must be paid for too."""
    patience = 1.5 if len(answered) >= 0.99 * LABELS else 60
    return not answered or time.time() - answered[-1] < patience


def run(filled, settings, command, group, environment=None, copies=1, watch=None):
    """What it costs to read the whole topic, from the moment that each copy has its partitions."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        answered = stack.enter_context(labelling(settings))
        admin = stack.enter_context(make_admin(settings))
        logs = [folder / f"{copy}.log" for copy in range(copies)]
        processes = [
            stack.enter_context(background(command, log, environment, ROOT)) for log in logs
        ]
        start_up, done = {}, 0
        while done < filled.events or _is_learning(answered):
            for process, log in zip(processes, logs, strict=True):
                if process.poll() is not None:
                    sys.exit(f"{command} ended:\n{log.read_text()[-3000:]}")
                if process not in start_up and "partitions_assigned" in log.read_text():
                    start_up[process] = cpu_seconds(process)
            if len(start_up) < copies:
                time.sleep(0.02)
                continue
            time.sleep(0.5)
            offsets = admin.list_group_offsets(group)[group]
            done = sum(o.offset for p, o in offsets.items() if p.topic == filled.topic)
            if watch:
                watch(done, processes)
        seconds = sum(cpu_seconds(process) - start_up[process] for process in processes)
        peak = max(map(peak_bytes, processes))
        for process in processes:
            process.send_signal(signal.SIGTERM)
        wait_for(lambda: all(p.poll() is not None for p in processes), "the service to stop")
    return Cost(1e6 * seconds / filled.events, peak / 1e6, len(answered))


def environment(filled, settings, labels=LABELS, **values):
    """Default settings, with a budget that is spread over the topic."""
    budget = f"{labels}, {100 * labels / filled.events:.8f}%"
    values = {"classes": CLASSES, "budget": budget, "kafka_partitions": PARTITIONS, **values}
    return variables(filled.broker, settings.name, kafka_events_topic=filled.topic, **values)


def _give_first_model(settings, filled, values):
    """Else much of a backlog would be read before there was a model to score it with."""
    events = map(json.loads, filled.first)
    answers = [Answer(event["id"].rpartition("-")[2], event=event) for event in events]
    trainer = Trainer(make_settings({"classes": CLASSES, "budget": 0} | values), 0)
    with Writer(settings) as writer:
        for answer in answers:
            trainer.answer(answer, 0)
            writer.send(f"{settings.name}.answers", msgspec.json.encode(answer))
        for key, value in StateWriter().records(MODEL, trainer.step(0).model.parts()):
            writer.send(f"{settings.name}.state", value, key)


def ours(filled, copies=1, watch=None, **values):
    settings = new_service(filled.broker, filled.topic)
    if filled.first:
        _give_first_model(settings, filled, values)
    env, group = environment(filled, settings, **values), f"{settings.name}.scorers"
    return run(filled, settings, [*STREAMAL, "run"], group, env, copies, watch)


def peer(filled, kind, predict=False):
    settings = new_service(filled.broker, filled.topic)
    words = [filled.broker, settings.name, filled.topic, kind, LABELS, predict]
    return run(filled, settings, [_peer_python(), HERE / "peer.py", *words], settings.name)


def bare(filled):
    """The microseconds that streamal's consumer takes for a record that nothing looks at."""
    settings = new_service(filled.broker, filled.topic)
    with make_consumer(settings, lean=True, max_poll_records=2000) as consumer:
        consumer.assign([TopicPartition(filled.topic, n) for n in range(PARTITIONS)])
        count, started = 0, time.process_time()
        while count < filled.events:
            count += sum(map(len, consumer.poll(1000).values()))
        return 1e6 * (time.process_time() - started) / count


def _peer_python():
    """Quix pins older versions of libraries that streamal uses, so it lives apart."""
    folder, uv = CACHE / "speed-peer", [sys.executable, "-m", "uv", "-q"]
    if not folder.exists():
        subprocess.run([*uv, "venv", "-p", sys.executable, folder], check=True)
    requirements = HERE / "peer-requirements.txt"
    install = [*uv, "pip", "install", "--compile-bytecode", "-p", folder, "-r", requirements]
    subprocess.run(install, check=True)
    return folder / "bin" / "python"
