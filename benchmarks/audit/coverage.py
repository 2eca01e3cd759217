"""How often each kind of interval holds the truth, and how wide it is."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, product
from typing import NamedTuple

import numpy as np

from benchmarks.audit.recordings import Recording, Stream
from benchmarks.audit.trial import VIEWS, Conditions, Trial
from streamal.audit.outputs import COMBINED, Interval, Report

KINDS = ("error", "excess", "view error", "view excess", "noise", "precision", "recall")
NEEDED_OVERALL, NEEDED_IN_EACH = 0.94, 0.90
ANSWERS = (700, 1500, 3000)  # of which the audit gets about 100, 550 and 1,400
BATCHES = (50, 100, 300)


class Case(NamedTuple):
    stream: Stream
    conditions: Conditions = Conditions()
    to_end: bool = True


CASES = {
    "no noise": Case(Stream()),
    "few errors": Case(Stream(separation=4)),
    "uniform flips": Case(Stream(noise="flips")),
    "Tsybakov noise": Case(Stream(noise="tsybakov")),
    "a 0.3% class": Case(Stream(shares=(0.997, 0.003), separation=3)),
    "five classes": Case(Stream(shares=(0.4, 0.3, 0.15, 0.1, 0.05), noise="flips")),
    "drift, unnoticed": Case(Stream(noise="flips", drift_at=0.8)),
    "drift, noticed": Case(Stream(drift_at=0.55), Conditions(drift_noticed=7000)),
    "bursts and a pause": Case(Stream(noise="flips"), Conditions(bursts=True)),
    "hard events late": Case(Stream(noise="flips"), Conditions(hard_delay=1200)),
    "the same, live window": Case(Stream(noise="flips"), Conditions(hard_delay=1200), False),
    "hard events skipped": Case(Stream(noise="flips"), Conditions(hard_skips=0.3)),
    "one anonymous labeller": Case(Stream(noise="flips"), Conditions(labellers="one, anonymous")),
}

Outcomes = dict[str, list[tuple[bool, float]]]  # by kind: whether it held the truth, and its width


def measure(case: Case, runs: int, seed: int = 0) -> Outcomes:
    """Each run has its own stream, answers and draws."""
    outcomes: Outcomes = defaultdict(list)
    for run, (batch, answers) in zip(range(runs), cycle(product(BATCHES, ANSWERS))):
        recording = case.stream.record(np.random.default_rng(seed + run))
        conditions = replace(case.conditions, answers=answers, batch=batch)
        report = Trial(recording, conditions, seed + run).run().auditor.report(case.to_end)
        for kind, interval, truth in claims(report, recording):
            if interval:
                held = interval.lower - 1e-9 <= truth <= interval.upper + 1e-9
                outcomes[kind].append((held, interval.upper - interval.lower))
    return outcomes


def claims(report: Report, recording: Recording) -> Iterator[tuple[str, Interval | None, float]]:
    """Each interval of a report, with its kind and the true figure over the report's window."""
    part = slice(report.from_event, report.to_event)
    models = zip((COMBINED, *VIEWS), (recording.labels, *recording.view_labels.T), strict=True)
    for name, labels in models:
        prefix = "" if name == COMBINED else "view "
        error, noise = recording.error(labels, part), recording.noise(labels, part)
        yield f"{prefix}error", report.error.get(name), error
        yield f"{prefix}excess", report.excess_error.get(name), error - noise
    yield "noise", report.label_noise, recording.noise(recording.labels, part)
    # The last class is the rarest, and so the hardest to cover.
    label = recording.answers.shape[1] - 1
    said, meant = recording.labels[part] == label, recording.answers[part, label]
    if said.any() and meant.any():
        yield "precision", report.precision.get(str(label)), meant[said].mean()
        yield "recall", report.recall.get(str(label)), meant[said].sum() / meant.sum()


def main(runs: int) -> bool:
    """Print a Markdown table of coverage and median width. Return whether coverage suffices."""
    print(f"| Case | {' | '.join(KINDS)} |\n|---|{'---|' * len(KINDS)}")
    everything: Outcomes = defaultdict(list)
    passed = True
    for index, (name, case) in enumerate(CASES.items()):
        outcomes = measure(case, runs, seed=index * 100_000)
        passed &= _print_row(name, outcomes, NEEDED_IN_EACH)
        for kind in KINDS:
            everything[kind] += outcomes[kind]
    return _print_row("All", everything, NEEDED_OVERALL) and passed


def _print_row(name: str, outcomes: Outcomes, needed: float) -> bool:
    held = [np.mean([held for held, _ in outcomes[kind]]) for kind in KINDS]
    widths = [np.median([width for _, width in outcomes[kind]]) for kind in KINDS]
    cells = (f"{share:.1%}, {width:.3f}" for share, width in zip(held, widths, strict=True))
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return bool(min(held) >= needed)
