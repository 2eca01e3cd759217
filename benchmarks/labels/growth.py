"""How time and error change from 1,000 labels to 100,000."""

import time
from collections.abc import Callable, Iterator
from itertools import count, islice
from statistics import median

import numpy as np

from streamal.learn.learner import SAMPLE_EVENTS, Learner
from streamal.learn.method import STAGE_GROWTH
from streamal.records import Event, Kept
from streamal.replay.synthetic import text_stream
from streamal.settings.loading import make_settings

SIZES = (1000, 10_000, 100_000)
CLASSES = ("no", "yes")
Stream = Iterator[tuple[Event, int]]


def waves() -> Stream:
    """Numbers whose class has a boundary with far more detail than 1,000 labels can show."""
    rng = np.random.default_rng(0)
    turns, phases = rng.normal(size=(8, 30)), rng.uniform(0, 7, 30)
    for index in count():
        point = rng.uniform(-1, 1, 8)
        views = {"left": point[:4].tolist(), "right": point[4:].tolist()}
        yield (
            Event(str(index), views, position=index),
            int(np.sin(point @ turns + phases).sum() > 0),
        )


def words() -> Stream:
    """Texts with few telling words."""
    for index, row in enumerate(text_stream(None, classes=CLASSES, telling=0.1)):
        yield Event(row["id"], row["views"], position=index), CLASSES.index(row["label"])


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def measure(name: str, stream: Stream) -> None:
    learner, taught = Learner(make_settings({"classes": CLASSES, "budget": 1})), 0
    tests, truth = zip(*islice(stream, 10_000), strict=True)
    learner.name_views(tuple(sorted(tests[0].views)))
    learner.observe([Kept.of(event) for event, _ in islice(stream, SAMPLE_EVENTS)], [])
    models = []

    def learn(labels: int, *, force: bool = False) -> float:
        for event, label in islice(stream, labels):
            learner.teach(Kept.of(event), np.eye(2)[label])
        return seconds(lambda: models.append(learner.fit(force=force)))

    for size in SIZES:
        stage, taught = learn(size - taught, force=True), size + 9
        answer = median(learn(1) for _ in range(9)) + stage / (STAGE_GROWTH * size)
        scoring = min(seconds(lambda: models[-1].score(tests)) for _ in range(3)) / len(tests)
        error = np.mean(models[-1].score(tests).labels != truth)
        print(
            f"| {name} | {size:,} | {error:.1%} | {1e3 * answer:.0f} ms | {stage:.1f} s "
            f"| {1e6 * scoring:.1f} µs |",
            flush=True,
        )


def main() -> None:
    print("| Stream | Labels | Error | One answer | Full refit | One event |")
    print("|---" * 6 + "|")
    measure("numbers", waves())
    measure("text", words())
