"""Time `--help`, `replay`, `predict` and the Python API, on made-up files of two sizes.

    python benchmarks/replay_speed.py [--rows 10000] [--cases numbers,csv,text]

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
from pathlib import Path
from statistics import median
from typing import Any

BUDGET = 400
# name: the kind of file, and the arguments of its stream
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "numbers": ("jsonl", {"features": 20}),
    "csv": ("csv", {"features": 20}),
    "text": ("jsonl", {"words": 40}),
    "long-text": ("jsonl", {"words": 1000, "telling": 0.02}),
    "wide": ("jsonl", {"features": 1000}),
    "classes": ("jsonl", {"features": 20, "classes": [f"c{n}" for n in range(50)]}),
}


def measure(*words: object) -> tuple[float, float]:
    """A command's CPU seconds and peak megabytes."""
    command = [sys.executable, *map(str, words)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def stream(case: str, rows: int) -> Iterable[dict[str, Any]]:
    from streamal.replay.synthetic import numeric_stream, text_stream

    options = CASES[case][1]
    return (text_stream if "words" in options else numeric_stream)(rows, **options)


def write(case: str, rows: int, path: Path) -> None:
    with path.open("w", newline="") as file:
        if CASES[case][0] == "jsonl":
            file.writelines(json.dumps(row) + "\n" for row in stream(case, rows))
            return
        table = csv.writer(file)
        for number, row in enumerate(stream(case, rows)):
            cells = {f"{v}.{k}": x for v, view in row["views"].items() for k, x in view.items()}
            if number == 0:
                table.writerow(["id", "label", *cells])
            table.writerow([row["id"], row["label"], *cells.values()])


def time_files(case: str, rows: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        file, out = Path(name) / "rows", Path(name) / "out"
        # In another process, because a child's peak memory starts from its parent's.
        measure(__file__, "--cases", case, "--rows", rows, "--write", file)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000, help="the smaller size")
    parser.add_argument("--cases", default="numbers,csv,text", help=f"of {', '.join(CASES)}")
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    cases = args.cases.split(",")
    if args.write:
        write(cases[0], args.rows, args.write)
        return
    print(f"--help {median(measure('-m', 'streamal', '--help')[0] for _ in range(5)):.2f} s")
    for case in cases:
        time_files(case, args.rows)
        time_files(case, 10 * args.rows)
    for case in cases:
        if CASES[case][0] == "jsonl":
            time_api(case, args.rows)


if __name__ == "__main__":
    main()
