"""streamal's error at each budget, and what the best peer pays for the same error."""

import json
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

from benchmarks.labels import protocol
from streamal.records import Event
from streamal.replay.driver import replay

PEERS = Path(__file__).with_name("peers.json")
load = cache(protocol.load)


class Point(NamedTuple):
    budget: int
    error: float
    saving: float  # for `drift`, the best peer's error over ours


def peer_curves(scenario: str, name: str) -> list[protocol.Curve]:
    stored = json.loads(PEERS.read_text())
    plain = stored["clean"][name] if scenario == "pretrained" else {}
    return list((plain | stored[scenario][name]).values())


def events_of(rows: Iterable[protocol.Row]) -> list[Event]:
    return [Event(row["id"], row["views"]) for row in rows]


def error_at(
    path: Path, scenario: str, budget: int, seed: int, delay: float = 0, **settings: Any
) -> float:
    """`delay` is the share of the stream by which answers are late."""
    stream, scored = protocol.split(load(path), scenario, seed)
    if scenario == "pretrained":
        settings["text_model"] = protocol.TEXT_MODEL
    outcome = replay(stream, budget, seed=seed, answer_delay=round(delay * len(stream)), **settings)
    if scenario == "drift":
        labels = [prediction.label for prediction in outcome.predictions[-len(scored) :]]
    else:
        labels = [outcome.model.classes[n] for n in outcome.model.score(events_of(scored)).labels]
    return fmean(label != row["label"] for label, row in zip(labels, scored, strict=True))


def measure(
    path: Path, scenario: str, seeds: int, only: Sequence[int] = (), **options: Any
) -> list[Point]:
    """A point for each of the protocol's budgets, or `only` some."""
    curves = peer_curves(scenario, name_of(path))
    points = []
    for budget in protocol.budgets(scenario, len(protocol.split(load(path), scenario, 0)[0])):
        if only and budget not in only:
            continue
        error = fmean(error_at(path, scenario, budget, seed, **options) for seed in range(seeds))
        if scenario == "drift":
            saving = min(curve[0][1] for curve in curves) / error
        else:
            saving = protocol.saving(curves, budget, error)
        points.append(Point(budget, error, saving))
    return points


def total(sets: Iterable[list[Point]]) -> float:
    """The geometric mean over budgets, and then over sets."""
    return geometric_mean(geometric_mean(point.saving for point in points) for points in sets)


def name_of(path: Path) -> str:
    return path.name.removesuffix(".jsonl.gz")
