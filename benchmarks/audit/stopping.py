"""How often the audit stops wrongly, and how soon it stops and resumes when it should."""

from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from benchmarks.audit.recordings import Stream
from benchmarks.audit.trial import Conditions, Trial

MAX_WRONG = 0.05
JUST_BELOW = 0.99  # the hardest target to refuse, as a share of the true figure
STEADY = Stream(learns=False)
RARE = replace(STEADY, shares=(0.997, 0.003), separation=4, blind_to=1)
BUSY = Conditions(batch=200)


class Case(NamedTuple):
    stream: Stream
    target: float  # as a share of the true figure of the model at its best
    excess: bool = False
    conditions: Conditions = BUSY
    miss_cost: float = 1.0  # of the last class


UNREACHABLE = {
    "no noise": Case(STEADY, JUST_BELOW),
    "a model that is still learning": Case(Stream(), JUST_BELOW),
    "uniform flips": Case(replace(STEADY, noise="flips"), JUST_BELOW),
    "uniform flips, excess error": Case(replace(STEADY, noise="flips"), JUST_BELOW, excess=True),
    "hard events late or skipped": Case(
        STEADY, JUST_BELOW, conditions=replace(BUSY, hard_delay=1200, hard_skips=0.3)
    ),
    "a 0.3% class never found, `miss_cost` 20": Case(RARE, JUST_BELOW, miss_cost=20),
}
REACHABLE = {
    "target 1.5 times the error": Case(STEADY, 1.5),
    "target twice the error": Case(STEADY, 2),
    "twice the excess error, uniform flips": Case(replace(STEADY, noise="flips"), 2, excess=True),
}
DRIFT = Case(
    replace(STEADY, events=24_000, drift_at=0.3), 2, conditions=replace(BUSY, answers=6000)
)


@cache
def best_figure(stream: Stream, excess: bool, miss_cost: float) -> float:
    """The true figure once the model has finished learning, before any drift."""
    steady = replace(stream, events=500_000, learns=False, drift_at=None)
    recording, whole = steady.record(np.random.default_rng(0)), slice(None)
    error = recording.error(recording.labels, whole, np.array([1, miss_cost]))
    return error - excess * recording.noise(recording.labels, whole)


def start(case: Case, seed: int) -> Trial:
    """A trial with the case's target."""
    target = case.target * best_figure(case.stream, case.excess, case.miss_cost)
    settings: dict[str, Any] = {"target_excess_error" if case.excess else "target_error": target}
    recording = case.stream.record(np.random.default_rng(seed))
    return Trial(recording, case.conditions, seed, miss_cost={"1": case.miss_cost}, **settings)


def answers_to_stop(case: Case, seed: int) -> int | None:
    """The audit's answers when it said that the target was met; None if it never did."""
    trial = start(case, seed).run(until_stop=True)
    return len(trial.paid) if "below its target" in (trial.plans[-1][1].stop or "") else None


def answers_to_resume(seed: int) -> float | None:
    """The audit's answers from a drift that nobody reports until spending resumes.

    None if it had not stopped by then, and infinite if it never resumed.
    """
    drift = DRIFT.stream.events * (DRIFT.stream.drift_at or 1)
    trial = start(DRIFT, seed).run()
    if not next(plan.stop for position, plan in trial.plans if position >= drift):
        return None
    resumed = [at for at, plan in trial.plans if at >= drift and not plan.stop]
    return sum(drift <= at < resumed[0] for at in trial.paid) if resumed else np.inf


def main(runs: int) -> bool:
    """Print a Markdown table. Return whether stops are right often enough, and spending resumes."""
    print("| Case | Runs that stopped | Median audit answers by then |\n|---|---|---|")
    passed = True
    for index, (name, case) in enumerate((UNREACHABLE | REACHABLE).items()):
        wrong = name in UNREACHABLE
        count = runs if wrong else max(1, runs // 5)
        found = [answers_to_stop(case, index * 100_000 + run) for run in range(count)]
        stops = [answers for answers in found if answers is not None]
        median = f"{np.median(stops):.0f}" if stops and not wrong else ""
        print(f"| {'Wrongly: ' * wrong}{name} | {len(stops)} of {count} | {median} |", flush=True)
        passed &= len(stops) <= MAX_WRONG * count if wrong else len(stops) > count / 2
    delays = [
        delay for run in range(max(1, runs // 5)) if (delay := answers_to_resume(run)) is not None
    ]
    resumed = int(np.isfinite(delays).sum())
    print(
        f"\nAfter a drift, {resumed} of {len(delays)} stopped runs resumed, "
        f"at a median of {np.median(delays):.0f} audit answers, and {max(delays)} at most."
    )
    return passed and resumed == len(delays) > 0
