"""`python -m benchmarks.faults.takeover`: the time from a trainer's `kill -9` to the next request.

The settings are the defaults, and the ledger holds 100,000 bought labels. The last line is JSON.
"""

import argparse
import json
import os
import tempfile
import time
import uuid
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from streamal.engine import ledger
from streamal.engine.stored import encode_example
from streamal.records import Event, Kept
from streamal.service.clients import Writer, make_admin
from streamal.service.topics import Topics, ensure_topics
from streamal.settings import Settings
from streamal.settings.loading import make_settings
from tests.broker import Cluster
from tests.programs import wait_for
from tests.service.daemon import Replica, variables
from tests.service.plain import CLASSES, Feeder, Labeller, make_event, truth

SHARE = 20  # one event in this many was bought
PATIENCE_SECONDS = 600


def write_history(settings: Settings, labels: int) -> None:
    """The ledger and examples of a service that has bought this many labels, one at a time."""
    topics, start = Topics.of(settings), time.time() - labels
    opening = [
        ledger.Opened(start, ledger.FORMAT, "history", topics.events),
        ledger.Configured(start, settings.classes, f"1/{SHARE}"),
        ledger.Named(start, ("left", "right")),
    ]
    with make_admin(settings) as admin:
        answers = ensure_topics(settings, admin)["answers"]
    opening.append(ledger.Progress(start, 0, positions={answers.source(0): 0}))
    with Writer(settings) as writer:
        purchases = (_purchase(writer, topics, number, start + number) for number in range(labels))
        for entry in chain(opening, chain.from_iterable(purchases)):
            writer.send(topics.ledger, ledger.encode_entry(entry), partition=0)


def _purchase(writer: Writer, topics: Topics, number: int, at: float) -> list[ledger.Entry]:
    event = Kept.of(Event(**make_event(number), position=number * SHARE))
    writer.send(topics.examples, encode_example(event), event.id.encode())
    request_id, label = f"{number:024x}", truth(event.id)
    return [
        ledger.Requested(at, request_id, event.id, "contention", 1, at + 3600, 1.0),
        ledger.Progress(at, (number + 1) * SHARE),
        ledger.Published(at, (request_id,)),
        ledger.Voted(at, event.id, request_id, Labeller.CROWD[number % 5], label, "accepted"),
        ledger.Settled(at, {event.id: label}),
    ]


def measure(broker: str, labels: int, folder: Path) -> dict[str, float]:
    name = f"takeover-{uuid.uuid4().hex[:8]}"
    budget = f"{100 // SHARE}%"
    kafka = {"bootstrap_servers": broker}
    values = {"name": name, "classes": CLASSES, "budget": budget, "kafka": kafka}
    write_history(make_settings(values), labels)

    def start(number: int) -> Replica:
        replica = Replica(folder / f"{number}.log", variables(broker, name, budget=budget))
        stack.callback(replica.kill)
        wait_for(lambda: replica.lines("ready"), "a replica", PATIENCE_SECONDS)
        return replica

    with ExitStack() as stack:
        first = start(1)
        labeller = stack.enter_context(Labeller(broker, name))
        stack.enter_context(Feeder(broker, f"{name}.events", rate=200, first=labels))
        second = start(2)
        wait_for(lambda: len(labeller.answered) > 50, "requests", PATIENCE_SECONDS)

        first.kill()
        killed, cpu_before = time.monotonic(), _process(second, "cpu_seconds_total")
        wait_for(lambda: second.lines("trainer_elected"), "an election", PATIENCE_SECONDS)
        elected, seen = time.monotonic(), len(labeller.answered)
        wait_for(lambda: len(labeller.answered) > seen, "a request", PATIENCE_SECONDS)
        return {
            "labels": labels,
            "seconds": round(time.monotonic() - killed, 1),
            "election_seconds": round(elected - killed, 1),
            "successor_cpu_seconds": round(_process(second, "cpu_seconds_total") - cpu_before, 1),
            "successor_megabytes": round(_process(second, "resident_memory_bytes") / 1e6),
            "start_without_checkpoint_seconds": first.lines("trainer_ready")[0]["seconds"],
        }


def _process(replica: Replica, figure: str) -> float:
    lines = replica.get("/metrics")[1].splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"process_{figure} "))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=int, default=100_000)
    parser.add_argument("--logs", type=Path, help="a folder for the replicas' logs")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = options.logs or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = os.environ.get("TEST_KAFKA_BOOTSTRAP")
        broker = broker or stack.enter_context(Cluster()).bootstrap_servers
        print(json.dumps(measure(broker, options.labels, folder)))


if __name__ == "__main__":
    main()
