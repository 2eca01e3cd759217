"""What each part of the default method earns, and what it costs for each event scored."""

import time
import timeit
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import geometric_mean
from typing import Any
from unittest.mock import patch

from benchmarks.labels import savings
from streamal.learn import process
from streamal.learn.staging import Stager
from streamal.replay.driver import replay

BUDGET = 100
SETS = {
    "words": ("ag_news", "clothing_reviews", "cora"),
    "numbers": ("mfeat", "phishing_hannousse"),
}


def _without(*blocks: str) -> dict[str, Any]:
    return {"learn.process.KERNELS": tuple(k for k in process.KERNELS if k.block not in blocks)}


def _no_forest(stager: Stager, teacher: Any, *rest: Any, solve=Stager.solve, **more: Any) -> Any:
    return solve(stager, type(teacher)(teacher.lenses, teacher.bulk, None), *rest, **more)


# A name with a dot is patched within streamal; any other is a setting.
BOTH_KINDS = {
    "Nothing": {},
    "The students' vote": {"learn.students.BAG_SHARE": 0, "learn.students.TABLE_SHARE": 0},
    "Tuning the kernels' weights": {"learn.process.Process.tune": lambda *_: None},
    "The hinge": {"learn.process.HINGE_STEPS": 0},
    "The bonus for contention": {"query.auto.CONTENTION_BONUS": 0},
    "`auto`, for `margin`": {"strategy": "margin"},
    "`auto`, for `random`": {"strategy": "random"},
}
VARIANTS = {
    "words": BOTH_KINDS
    | {
        "All features from the stream": {"views.encoder.learn_topics": lambda *_: None},
        "`topics`": _without("topics"),
        "`shared`": _without("shared"),
        "`graph`": _without("graph"),
    },
    "numbers": BOTH_KINDS
    | {
        "The forest's vote": {"learn.staging.Stager.solve": _no_forest},
        "`white`": _without("white"),
        "`agreed`": _without("agreed"),
    },
}


@contextmanager
def applied(changes: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    with ExitStack() as stack:
        for name in filter(lambda name: "." in name, changes):
            stack.enter_context(patch(f"streamal.{name}", changes[name]))
        yield {name: value for name, value in changes.items() if "." not in name}


def microseconds(path: Path, settings: Mapping[str, Any]) -> float:
    rows = savings.load(path)[:1000]
    model, events = replay(rows, BUDGET, **settings).model, savings.events_of(rows)
    runs = timeit.repeat(lambda: model.score(events), timer=time.process_time, number=1, repeat=9)
    return 1e6 * min(runs) / len(events)


def row(data: Path, kind: str, name: str, seeds: int) -> str:
    paths = [data / f"{each}.jsonl.gz" for each in SETS[kind]]
    with applied(VARIANTS[kind][name]) as settings:
        sets = [savings.measure(path, "clean", seeds, [BUDGET], **settings) for path in paths]
        cost = microseconds(paths[0], settings)
    error = geometric_mean(point.error for points in sets for point in points)
    return f"| {kind} | {name} | {error:.2%} | {savings.total(sets):.2f} | {cost:.1f} µs |"
