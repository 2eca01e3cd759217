"""Made-up streams with a known truth, and made-up labellers, for trials, tests and benchmarks."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count, islice
from typing import Any

import numpy as np

from streamal.replay.rows import Opinion

Object = dict[str, Any]

# How often each labeller is wrong, as a multiple of the crowd's mean.
_CARELESSNESS = {"ann": 0.2, "bo": 0.5, "cy": 0.8, "di": 1.0, "ed": 1.5, "flo": 2.0}


def numeric_stream(
    events: int | None,
    *,
    classes: Sequence[str] = ("no", "yes"),
    features: int = 10,
    separation: float = 2.5,
    shares: Sequence[float] | None = None,
    flip_at: int | None = None,
    seed: int = 0,
) -> Iterator[Object]:
    """Rows whose views `left` and `right` are independent Gaussian clouds round each class.

    `separation` is the distance between two classes' centres in one view, in standard deviations.
    From the event `flip_at` on, each class takes the place of the next. With `events` None, the
    stream never ends.
    """
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(len(classes), 2, features))
    centres *= separation / np.linalg.norm(centres[0] - centres[1], axis=1, keepdims=True)
    names = [f"x{index}" for index in range(features)]
    for index in islice(count(), events):
        kind = int(rng.choice(len(classes), p=shares))
        left, right = (centres[kind] + rng.normal(size=(2, features))).round(4).tolist()
        shift = flip_at is not None and index >= flip_at
        yield {
            "id": f"e{index}",
            "views": {
                "left": dict(zip(names, left, strict=True)),
                "right": dict(zip(names, right, strict=True)),
            },
            "label": classes[(kind + shift) % len(classes)],
        }


def text_stream(
    events: int | None,
    *,
    classes: Sequence[str] = ("no", "yes"),
    words: int = 30,
    telling: float = 0.25,
    seed: int = 0,
) -> Iterator[Object]:
    """Rows with a short `title` and a `body` of invented words, a share of them `telling`."""
    rng = np.random.default_rng(seed)
    syllables = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
    vocabulary = np.array(["".join(word) for word in rng.choice(syllables, (5000, 3))])
    topics = rng.integers(len(vocabulary), size=(len(classes), 60))

    def text(kind: int, length: int) -> str:
        common = rng.zipf(1.3, length) % len(vocabulary)
        chosen = np.where(rng.random(length) < telling, rng.choice(topics[kind], length), common)
        return " ".join(vocabulary[chosen])

    for index in islice(count(), events):
        kind = int(rng.integers(len(classes)))
        views = {"title": text(kind, 6), "body": text(kind, words)}
        yield {"id": f"e{index}", "views": views, "label": classes[kind]}


def crowd_errors(noise: float) -> dict[str, float]:
    """The error rates of six labellers of mixed quality, who are wrong `noise` of the time."""
    return {f"sim-{name}": noise * factor for name, factor in _CARELESSNESS.items()}


class Crowd:
    """Named labellers who each give a wrong class at their own rate."""

    def __init__(self, classes: Sequence[str], errors: dict[str, float], seed: int = 0) -> None:
        self._classes = classes
        self._errors = errors
        self._rng = np.random.default_rng([seed, 2])

    def answer(self, truth: str, exclude: Collection[str] = ()) -> Opinion:
        """The opinion of someone who is not excluded, or a skip if there is nobody."""
        free = [name for name in self._errors if name not in exclude]
        if not free:
            return None, None
        name = free[self._rng.integers(len(free))]
        if self._rng.random() >= self._errors[name]:
            return name, truth
        others = [label for label in self._classes if label != truth]
        return name, others[self._rng.integers(len(others))]

    def annotate(self, rows: Iterable[Object]) -> Iterator[Object]:
        """Give each row the `answers` of the whole crowd, in a random order. `label` stays."""
        for row in rows:
            answers: list[Opinion] = []
            for _ in self._errors:
                answers.append(self.answer(row["label"], [name or "" for name, _ in answers]))
            yield {**row, "answers": answers}
