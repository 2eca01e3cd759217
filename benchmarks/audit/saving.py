"""The answers that uniform draws need for the width of the audit's error interval, on real data."""

import gzip
import json
from pathlib import Path

import numpy as np
from scipy.stats import beta, binom

from benchmarks.audit.recordings import Recording
from benchmarks.audit.trial import Conditions, Trial
from streamal.audit.outputs import COMBINED
from streamal.records import NO_CLASS
from streamal.replay.driver import replay

MAX_ROWS = 12_000
TRAINING_ANSWERS = 600  # or a fifth of the rows
ROWS_PER_DRAW = 10  # in the file itself
LONG_EVENTS, LONG_ANSWERS = 50_000, 2500
NEEDED_SAVING, NEEDED_SETS = 2, 2


def record(path: Path) -> Recording:
    """One replay's predictions, from its first model on, beside the file's labels."""
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines][:MAX_ROWS]
    outcome = replay(rows, min(TRAINING_ANSWERS, len(rows) // 5))
    classes, views = outcome.summary["classes"], sorted(rows[0]["views"])
    index = {None: NO_CLASS} | {name: number for number, name in enumerate(classes)}
    made = [pair for pair in zip(outcome.predictions, rows, strict=True) if pair[0].label]
    return Recording(
        np.array([[guess.probabilities[name] for name in classes] for guess, _ in made]),
        np.array([index[guess.label] for guess, _ in made]),
        np.array([[index[guess.views.get(view)] for view in views] for guess, _ in made]),
        np.eye(len(classes))[[index[str(row["label"])] for _, row in made]],
    )


def uniform_width(draws: int, error: float) -> float:
    """The mean width of the Clopper-Pearson interval, which is the audit's for equal weights."""
    wrong = np.arange(draws + 1)
    upper = np.nan_to_num(beta.ppf(0.975, wrong + 1, draws - wrong), nan=1)
    lower = np.nan_to_num(beta.ppf(0.025, wrong, draws - wrong + 1), nan=0)
    return float(binom.pmf(wrong, draws, error) @ (upper - lower))


def uniform_draws(width: float, error: float) -> int:
    """The fewest uniform draws whose interval is that narrow."""
    few, many = 1, 20_000
    while many - few > 1:
        middle = (few + many) // 2
        few, many = (few, middle) if uniform_width(middle, error) <= width else (middle, many)
    return many


def lengthen(recording: Recording, seed: int) -> Recording:
    """A longer stream, resampled from the predictions after the warm-up."""
    count = len(recording.labels)
    rows = np.random.default_rng(seed).integers(count // 5, count, size=LONG_EVENTS)
    return Recording(*(column[rows] for column in recording))


def measure(name: str, recordings: list[Recording], answers: int) -> float:
    """Audit each recording once. Print a row, and return the saving."""
    results = []
    for seed, recording in enumerate(recordings):
        conditions = Conditions(answers, len(recording.labels) // answers, "one")
        report = Trial(recording, conditions, seed, audit_share=1).run().auditor.report()
        truth = recording.error(recording.labels, slice(report.from_event, None))
        lower, upper = report.error[COMBINED].lower, report.error[COMBINED].upper
        results.append((truth, lower <= truth <= upper, upper - lower, report.samples))
    error, held, width, draws = np.mean(results, axis=0)
    uniform = uniform_draws(width, error)
    print(
        f"| {name} | {error:.1%} | {held:.0%} | {width:.3f} | {draws:.0f} | {uniform} "
        f"| {uniform / draws:.2f} |",
        flush=True,
    )
    return uniform / draws


def main(folder: Path, runs: int) -> bool:
    """Print a Markdown table. Return whether the audit halves the answers, and never adds any."""
    print("| Set | Stream | Error | Held | Width | Answers | Uniform answers | Saving |")
    print("|---" * 8 + "|")
    plain, long = [], []
    for path in sorted(folder.glob("*.jsonl.gz")):
        name, recording = path.name.split(".")[0], record(path)
        answers = len(recording.labels) // ROWS_PER_DRAW
        plain.append(measure(f"`{name}` | file", [recording] * runs, answers))
        longer = [lengthen(recording, seed) for seed in range(runs)]
        long.append(measure(" | long", longer, LONG_ANSWERS))
    return sum(saving >= NEEDED_SAVING for saving in long) >= NEEDED_SETS and min(plain + long) >= 1
