"""Measure `adaptive` repeats on recorded crowds, against majority votes.

    python -m benchmarks.crowd FOLDER [--seeds N]

FOLDER holds `NAME.jsonl.gz` files with one item a line: `{"id", "truth", "answers": [[labeller,
label], ...]}`. Items with five answers or more count. They have no features, so the jury has no
model to help it, and no new event to prefer: it may spend up to three requests an item, as they
arrive. A request past an item's last recorded answer is skipped, and still paid for.
"""

import argparse
import gzip
import json
import random
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from streamal.query.jury import Jury
from streamal.records import NO_CLASS, Vote
from streamal.settings.loading import make_settings

REQUESTS_PER_ITEM = 3
BATCH_ITEMS = 10
CLEARLY_WORSE = 0.01


class Item(NamedTuple):
    truth: int
    answers: list[tuple[str, int]]


class Result(NamedTuple):
    cost: float  # requests an item
    adaptive: float  # the rest are errors
    plain: float  # of a majority at the same cost
    five: float


def load(path: Path) -> tuple[list[Item], list[str]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if len(row["answers"]) >= 5]
    given = {label for row in rows for _, label in row["answers"]}
    classes = sorted(given | {row["truth"] for row in rows})
    items = [
        Item(classes.index(row["truth"]), [(who, classes.index(x)) for who, x in row["answers"]])
        for row in rows
    ]
    return items, classes


def ask_jury(items: list[Item], classes: list[str]) -> tuple[float, float]:
    """The requests for each item, and the error of the final verdicts."""
    jury = Jury(make_settings({"classes": classes, "budget": REQUESTS_PER_ITEM * len(items)}))
    votes: list[list[Vote]] = [[] for _ in items]

    def ask(row: int) -> None:
        answers, asked = items[row].answers, len(votes[row])
        labeller, label = answers[asked] if asked < len(answers) else (None, NO_CLASS)
        votes[row].append(Vote(labeller, label, asked + 1))
        jury.hear(str(row), votes[row], asked + 1, 0)

    allowance = 0
    for start in range(0, len(items), BATCH_ITEMS):
        for row in range(start, min(start + BATCH_ITEMS, len(items))):
            ask(row)
            allowance += REQUESTS_PER_ITEM - 1
        while repeats := jury.repeats(min(allowance, BATCH_ITEMS), spare=True):
            allowance -= len(repeats)
            for event_id in repeats:
                ask(int(event_id))
    verdicts = [jury.verdict(str(row)) for row in range(len(items))]
    wrong = [not v or v.label != item.truth for v, item in zip(verdicts, items, strict=True)]
    return fmean(map(len, votes)), fmean(wrong)


def majority_error(items: list[Item], answers: float) -> float:
    """With ties broken at random, and a fraction of an answer as a share of the items."""

    def error(item: Item, count: int) -> float:
        tally = Counter(label for _, label in item.answers[:count])
        leaders = [label for label, votes in tally.items() if votes == max(tally.values())]
        return 1 - (item.truth in leaders) / len(leaders)

    whole, part = int(answers), answers % 1
    return fmean((1 - part) * error(item, whole) + part * error(item, whole + 1) for item in items)


def measure(items: list[Item], classes: list[str], seed: int) -> Result:
    rng = random.Random(seed)
    items = [Item(truth, rng.sample(answers, len(answers))) for truth, answers in items]
    rng.shuffle(items)
    cost, error = ask_jury(items, classes)
    return Result(cost, error, majority_error(items, cost), majority_error(items, 5))


def mean(results: list[Result]) -> Result:
    return Result(*map(fmean, zip(*results, strict=True)))


def show(name: str, result: Result) -> None:
    errors = " | ".join(f"{error:.1%}" for error in result[1:])
    print(f"| {name} | {result.cost:.2f} | {errors} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure adaptive repeats on recorded crowds.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()

    print("| Crowd | Answers an item | `adaptive` | Plain vote, same cost | Majority of five |")
    print("|---|---|---|---|---|")
    results = []
    for path in sorted(args.folder.glob("*.jsonl.gz")):
        items, classes = load(path)
        if items:
            results.append(mean([measure(items, classes, seed) for seed in range(args.seeds)]))
            show(path.name.removesuffix(".jsonl.gz"), results[-1])
    if not results:
        sys.exit(f"{args.folder} has no *.jsonl.gz file with items of five answers or more")
    total = mean(results)
    show("Mean", total)
    worse = any(result.adaptive > result.plain + CLEARLY_WORSE for result in results)
    return int(worse or total.adaptive > total.five)


if __name__ == "__main__":
    sys.exit(main())
