"""The excess error's interval from a whole replay with default settings."""

from typing import get_args

import numpy as np
from scipy.stats import norm

from benchmarks.audit.recordings import FLIP_RATE, Noise
from streamal.replay.driver import replay

EVENTS, ANSWERS = 12_000, 3000
FEATURES = 8  # in each view
BEST_ERROR = 0.13  # on clean labels
LABELLERS, ANSWERS_PER_EVENT = 20, 9
MAX_WIDTH = 0.15


def stream(noise: Noise, seed: int) -> tuple[list[dict], np.ndarray]:
    """Rows of two Gaussian classes, and the chance that an answer for each is "1"."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=EVENTS)
    centre = np.full(2 * FEATURES, -norm.ppf(BEST_ERROR) / np.sqrt(2 * FEATURES))
    points = np.outer(2 * truth - 1, centre) + rng.standard_normal((EVENTS, 2 * FEATURES))
    flip = {
        "none": 0.0,
        "flips": FLIP_RATE,
        "tsybakov": (1 - np.tanh(points @ centre) ** 2) / 2,
    }[noise]
    chances = np.where(truth, 1 - flip, flip)
    rows = [
        {
            "id": str(index),
            "views": {"left": point[:FEATURES], "right": point[FEATURES:]},
            "answers": [
                [f"w{labeller}", str(int(rng.random() < chances[index]))]
                for labeller in rng.permutation(LABELLERS)[:ANSWERS_PER_EVENT]
            ],
        }
        for index, point in enumerate(points.round(4).tolist())
    ]
    return rows, chances


def measure(noise: Noise, seed: int) -> float:
    """Print one replay's intervals beside the truth, and return the excess error's width."""
    rows, chances = stream(noise, seed)
    outcome = replay(rows, ANSWERS, seed=seed)
    audit = outcome.summary["audit"]
    chances = chances[audit["from_event"] :]
    ones = [prediction.label == "1" for prediction in outcome.predictions[audit["from_event"] :]]
    error = np.where(ones, 1 - chances, chances).mean()
    truths = {"error": error, "excess_error": error - np.minimum(chances, 1 - chances).mean()}
    cells = [
        f"{truth:.3f} | {audit[key]['lower']:.3f} to {audit[key]['upper']:.3f}"
        for key, truth in truths.items()
    ]
    width = audit["excess_error"]["upper"] - audit["excess_error"]["lower"]
    window = f"{audit['from_event']} | {audit['samples']}"
    print(f"| {noise} | {window} | {' | '.join(cells)} | {width:.3f} |", flush=True)
    return width


def main(seeds: int) -> bool:
    """Print a Markdown table. Return whether the median width is small enough."""
    print("| Noise | From event | Draws | Error | Interval | Excess | Interval | Width |")
    print("|---" * 8 + "|")
    widths = [measure(noise, seed) for noise in get_args(Noise) for seed in range(seeds)]
    print(f"\nThe median width is {np.median(widths):.3f}.")
    return bool(np.median(widths) <= MAX_WIDTH)
