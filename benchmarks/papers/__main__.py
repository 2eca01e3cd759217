"""Print the tables of docs/papers.md, and draw its plots.

python -m benchmarks.papers [--out FOLDER] [--seeds N]
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.papers import coins, rates
from benchmarks.papers.problems import Problem
from streamal.query.repeats import Certified, Doubling

DELTA = 0.05
# Each problem, with the labels of one round.
PROBLEMS = {
    Problem("No noise"): 10,
    Problem("20% flips", flips=0.2): 50,
    Problem("Tsybakov noise, λ = 2", power=0.5): 50,
    Problem("Best classifiers differ on 4%", mixed=0.04): 50,
}
STRATEGIES = {"Random": "random", "Table 1": "contention", "Table 2": "contention-agreement"}
ERRORS = [1e-2, 1e-3, 1e-4, 1e-6, 1e-8]
NOISES = [0, 0.1, 0.2, 0.3, 0.4]
RATIOS = [1, 2, 4, 8]  # beta / epsilon


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: object) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def slope(x: Iterable[float], y: Iterable[float]) -> float:
    """The power of `x` that `y` follows."""
    return float(np.polyfit(np.log(list(x)), np.log(list(y)), 1)[0])


def exponent(curve: rates.Curve) -> str:
    """The power of 1/epsilon that the answers follow, from the first of the errors on."""
    if not curve.needed(ERRORS[0]):
        return "stalls"
    falling = (curve.errors <= ERRORS[0]) & (curve.errors >= rates.LEAST_ERROR)
    return f"{-1 / slope(curve.answers[falling], curve.errors[falling]):.2f}"


def show_rates(panels: Iterable[Axes], seeds: int) -> None:
    header("Problem", "Strategy", *(f"{error:.0e}" for error in ERRORS), "Power of 1/ε")
    for (problem, m), axes in zip(PROBLEMS.items(), panels, strict=True):
        curves = {name: rates.measure(problem, key, m, seeds) for name, key in STRATEGIES.items()}
        if problem.flips:
            curves["Table 1, certified"] = rates.measure(
                problem, "contention", 10, seeds, "certified"
            )
        for name, curve in curves.items():
            needed = (f"{n:,}" if (n := curve.needed(error)) else "-" for error in ERRORS)
            row(problem.title, name, *needed, exponent(curve))
            axes.loglog(curve.answers, curve.errors, label=name)
        least = max(min(curve.errors.min() for curve in curves.values()) / 3, rates.LEAST_ERROR)
        axes.set(title=problem.title, xlabel="Answers", ylabel="Excess error", ylim=(least, 1))


def show_coins(by_noise: Axes, by_ratio: Axes, seeds: int) -> None:
    rules = {"doubling": Doubling(DELTA, 2), "certified": Certified(DELTA, 2)}
    header("Noise", *(f"{noise:.0%}" for noise in NOISES), "Wrong, at most")
    for name, rule in rules.items():
        costs = [coins.measure(rule, noise, 20 * seeds) for noise in NOISES]
        answers = [cost.answers for cost in costs]
        row(name, *(f"{n:,.1f}" for n in answers), f"{max(cost.wrong for cost in costs):.1%}")
        by_noise.semilogy(NOISES, answers, "o-", label=name)
    by_noise.set(title="The cost of one label", xlabel="Noise rate", ylabel="Answers")

    header("β/ε", *RATIOS, "Power of β/ε")
    noises = [coins.noise_for(ratio) for ratio in RATIOS]
    lines = {
        name: [coins.measure(rule, noise, 2 * seeds).answers for noise in noises]
        for name, rule in rules.items()
    }
    lines["any test, at least"] = [coins.floor(noise, DELTA) for noise in noises]
    for name, answers in lines.items():
        row(name, *(f"{n:,.0f}" for n in answers), f"{slope(RATIOS, answers):.2f}")
        by_ratio.loglog(RATIOS, answers, "o-", label=name)
    by_ratio.set(title="The β²/ε² floor", xlabel="β/ε", ylabel="Answers")
    by_ratio.set_xticks(RATIOS, map(str, RATIOS))
    by_ratio.set_xticks([], minor=True)


def save(figure: Figure, path: Path) -> None:
    for axes in figure.axes:
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)
    figure.savefig(path, dpi=80, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser(description="Try the claims of the two papers.")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[2] / "docs")
    parser.add_argument("--seeds", type=int, default=50)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    figure = Figure((10, 7), layout="constrained")
    show_rates(figure.subplots(2, 2).flat, args.seeds)
    save(figure, args.out / "papers-rates.png")

    header("Problem", "Runs in which beta-test picks the better combiner")
    for problem in PROBLEMS:
        row(problem.title, f"{rates.beta_test_success(problem, 10 * args.seeds):.1%}")

    figure = Figure((10, 3.6), layout="constrained")
    show_coins(*figure.subplots(1, 2), args.seeds)
    save(figure, args.out / "papers-repeats.png")


if __name__ == "__main__":
    main()
