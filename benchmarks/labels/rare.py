"""The cost of mistakes on a class of 0.3%, beside margin sampling with twice the answers."""

import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.labels.protocol import Row
from benchmarks.labels.savings import events_of, load
from streamal.replay.compare import script
from streamal.replay.driver import replay
from streamal.replay.synthetic import numeric_stream, text_stream

RARE_SHARE, MISS_COST = 0.003, 20
CLASSES = ("usual", "rare")
ANSWERS = 200
STREAM_EVENTS = 20_000


def sources(data: Path) -> dict[str, list[Row]]:
    """Rows of the two classes, with more rare ones than a stream gets."""
    numbers = numeric_stream(36_000, classes=CLASSES, shares=(0.95, 0.05), separation=3.2)
    texts = text_stream(60_000, classes=CLASSES, telling=0.12)
    return {
        "made-up numbers": list(numbers),
        "made-up text": list(texts),
        **{name: list(_least_is_rare(data, name)) for name in ("reuters_grain", "ag_news")},
    }


def _least_is_rare(data: Path, name: str) -> Iterator[Row]:
    rows = load(data / f"{name}.jsonl.gz")
    labels = [row["label"] for row in rows]
    least = min(sorted(set(labels)), key=labels.count)
    return ({**row, "label": CLASSES[row["label"] == least]} for row in rows)


def split(rows: list[Row], seed: int) -> tuple[list[Row], list[Row]]:
    """A stream with the rare share, and held-out rows with plenty of each class."""
    rng = random.Random(seed)
    shuffled = rng.sample(rows, len(rows))
    usual, rare = ([row for row in shuffled if row["label"] == name] for name in CLASSES)
    cut = min(STREAM_EVENTS, int(0.7 * len(usual)))
    few = round(RARE_SHARE * cut)
    stream = usual[:cut] + rare[:few]
    rng.shuffle(stream)
    return stream, [*islice(usual, cut, cut + 8000), *islice(rare, few, few + 1000)]


def cost(said_rare: np.ndarray, scored: list[Row]) -> float:
    """For 1,000 events of the stream. Never saying "rare" costs 60."""
    is_rare = np.array([row["label"] == "rare" for row in scored])
    missed, alarms = 1 - said_rare[is_rare].mean(), said_rare[~is_rare].mean()
    return 1000 * (RARE_SHARE * MISS_COST * missed + (1 - RARE_SHARE) * alarms)


def ours(stream: list[Row], scored: list[Row], answers: int, **settings: object) -> float:
    outcome = replay(stream, answers, classes=CLASSES, miss_cost={"rare": MISS_COST}, **settings)
    return cost(outcome.model.score(events_of(scored)).labels == 1, scored)


def scripted(stream: list[Row], scored: list[Row], answers: int) -> float:
    """Margin sampling with scikit-learn, which knows the miss cost too; the better classifier."""
    x = script.features(events_of(stream + scored))
    runs = (
        script.sample_by_margin(
            classifier,
            x[: len(stream)],
            x[len(stream) :],
            lambda row: CLASSES.index(stream[row]["label"]),
            np.array([answers]),
            np.array([1, MISS_COST]),
        )
        for classifier in script.classifiers(x, noisy=False)
    )
    return min(cost(next(run) == 1, scored) for run in runs)


def main(data: Path, seeds: int) -> None:
    print(f"| Stream | `auto`, {ANSWERS} | `margin`, {2 * ANSWERS} | A script, {2 * ANSWERS} |")
    print("|---" * 4 + "|")
    for name, rows in sources(data).items():
        costs = []
        for seed in range(seeds):
            task = split(rows, seed)
            margin = ours(*task, 2 * ANSWERS, seed=seed, strategy="margin")
            costs.append((ours(*task, ANSWERS, seed=seed), margin, scripted(*task, 2 * ANSWERS)))
        print(f"| {name} |", *(f"{mean:.1f} |" for mean in np.mean(costs, axis=0)), flush=True)
