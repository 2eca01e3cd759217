"""Time each command and the Python API, on made-up inputs of two sizes.

Times are CPU seconds of the whole process, start-up included. Memory is its peak.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from itertools import cycle
from pathlib import Path
from statistics import median
from typing import Any

BUDGET = 400
LABELS = (100, 100_000)
RUN_MEGABYTES = 400
PARTS = ["files", "service", "run", "api"]  # the last two make this process large
WRITE = ("-m", "benchmarks.speed.interfaces", "--write")
HEAVY = {"long-text", "wide"}  # their files get a fifth of the rows
# name: the kind of file, and the arguments of its stream
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "numbers": ("jsonl", {"features": 5}),
    "csv": ("csv", {"features": 20}),
    "text": ("jsonl", {"words": 40}),
    "long-text": ("jsonl", {"words": 1000, "telling": 0.02}),
    "wide": ("jsonl", {"features": 1000}),
    "classes": ("jsonl", {"features": 20, "classes": [f"c{n}" for n in range(50)]}),
}


def measure(*words: object, environment: dict[str, str] | None = None) -> tuple[float, float]:
    """A command's CPU seconds and peak megabytes."""
    command = [sys.executable, *map(str, words)]
    child = subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss / 1e6


def stream(case: str, rows: int) -> Iterable[dict[str, Any]]:
    from streamal.replay.synthetic import numeric_stream, text_stream

    options = CASES[case][1]
    return (text_stream if "words" in options else numeric_stream)(rows, **options)


def flat_cells(row: dict[str, Any], joint: str) -> dict[str, Any]:
    """A view's last three numbers become categories."""
    return {
        f"{name}{joint}{key}": f"k{round(value)}" if len(view) - index <= 3 else value
        for name, view in row["views"].items()
        for index, (key, value) in enumerate(view.items())
    }


def write(case: str, rows: int, path: Path) -> None:
    with path.open("w", newline="") as file:
        if CASES[case][0] == "jsonl":
            file.writelines(json.dumps(row) + "\n" for row in stream(case, rows))
            return
        table = csv.writer(file)
        for number, row in enumerate(stream(case, rows)):
            cells = flat_cells(row, ".")
            if number == 0:
                table.writerow(["id", "label", *cells])
            table.writerow([row["id"], row["label"], *cells.values()])


def time_files(case: str, rows: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        file, out = Path(name) / "rows", Path(name) / "out"
        # In another process, because a child's peak memory starts from its parent's.
        measure(*WRITE, file, "--cases", case, "--rows", rows)
        replay = measure("-m", "streamal", "replay", file, "--budget", BUDGET, "--out", out)
        predict = measure("-m", "streamal", "predict", out / "model.npz", file)
    figures = "replay {:5.1f} s {:4.0f} MB   predict {:5.1f} s {:4.0f} MB".format(*replay, *predict)
    print(f"{case:10}{rows:9,} rows   {figures}", flush=True)


def time_api(case: str, events: int) -> None:
    from threadpoolctl import threadpool_limits

    from streamal import ActiveLearner

    rows = list(stream(case, events))
    truth = {row["id"]: row["label"] for row in rows}
    learner = ActiveLearner(sorted(set(truth.values())), "1%")

    def offer(row: dict[str, Any]) -> None:
        for request in learner.offer(row):
            learner.answer(request, truth[request.event_id])

    calls = {"offer": (offer, rows), "predict_one": (learner.predict_one, rows[:1000])}
    figures = []
    with threadpool_limits(1):
        for name, (call, inputs) in calls.items():
            started = time.process_time()
            for row in inputs:
                call(row)
            figures.append(f"{name} {(time.process_time() - started) / len(inputs) * 1e3:.2f} ms")
    print(f"{case:10}Python, each event, learning from 1% included:   {'   '.join(figures)}")


def time_run(broker: str, case: str, megabytes: int) -> None:
    """`run` on a backlog, with 1,000 labels. The rows of a table come flat, and are mapped."""
    import msgspec

    from benchmarks.speed import stage

    kind, options = CASES[case]
    rows, values = list(stream(case, 5000)), {"classes": options.get("classes", ["no", "yes"])}
    bodies = [{"views": row["views"]} for row in rows]
    if kind == "csv":
        bodies = [flat_cells(row, "_") for row in rows]
        names = {v: [name for name in bodies[0] if name.startswith(v)] for v in rows[0]["views"]}
        values["views"] = names
    tails = [msgspec.json.encode(body)[1:] for body in bodies]
    count = megabytes * 1_000_000 // len(tails[0])
    records = (
        b'{"id":"%d-%b",%b' % (number, row["label"].encode(), tail)
        for number, (row, tail) in zip(range(count), cycle(zip(rows, tails, strict=True)))
    )
    cost = stage.ours(stage.fill(broker, records), **values)
    figures = f"run {cost.microseconds:.1f} us an event, {cost.megabytes:.0f} MB"
    print(f"{case:10}{count:9,} events   {figures}", flush=True)


def time_service(broker: str, labels: int) -> None:
    """Import, start on the imported labels, export, and restart from the checkpoint."""
    from benchmarks.speed.stage import peak_bytes
    from tests.service.daemon import Replica, variables

    service = variables(broker, f"interfaces-{labels}", classes=["no", "yes"])

    def command(*words: object) -> str:
        started = time.monotonic()
        megabytes = measure("-m", "streamal", *words, environment=os.environ | service)[1]
        return f"{time.monotonic() - started:.1f} s {megabytes:.0f} MB"

    with tempfile.TemporaryDirectory() as name:
        file = Path(name) / "rows"
        measure(*WRITE, file, "--cases", "numbers", "--rows", labels)
        figures = {"import": command("import", file)}
        for start in ("first start", "restart"):
            started, replica = time.monotonic(), Replica(Path(name) / "log", service)
            try:
                replica.reaches("labelled_events", labels)
                replica.reaches("model_version", 1)
                held = peak_bytes(replica.process) / 1e6
                figures[start] = f"{time.monotonic() - started:.1f} s {held:.0f} MB"
            finally:
                replica.stop()
        figures["export labels"] = command("export", "labels")
        figures["export model"] = command("export", "model", Path(name) / "model.npz")
    print(f"{labels:,} labels, by the clock: {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5000, help="the smaller size")
    parser.add_argument("--cases", default=",".join(CASES))
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    cases = args.cases.split(",")
    if args.write:
        write(cases[0], args.rows, args.write)
        return
    print(f"--help {median(measure('-m', 'streamal', '--help')[0] for _ in range(5)):.2f} s")
    sizes = {case: args.rows // (5 if case in HEAVY else 1) for case in cases}
    for case, rows in sizes.items() if "files" in args.parts else ():
        time_files(case, rows)
        time_files(case, 10 * rows)
    if {"service", "run"} & set(args.parts):
        from tests.broker import Cluster

        with Cluster() as cluster:
            for labels in LABELS if "service" in args.parts else ():
                time_service(cluster.bootstrap_servers, labels)
            for case in cases if "run" in args.parts else ():
                time_run(cluster.bootstrap_servers, case, RUN_MEGABYTES)
    for case, rows in sizes.items() if "api" in args.parts else ():
        time_api(case, rows)


if __name__ == "__main__":
    main()
