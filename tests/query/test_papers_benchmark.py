"""The stand-in problems of `benchmarks.papers` are what they claim to be."""

import numpy as np
import pytest

from benchmarks.papers import rates
from benchmarks.papers.problems import Cells, Problem, best_threshold


@pytest.mark.parametrize(
    "problem", [Problem("", flips=0.2), Problem("", power=0.5), Problem("", mixed=0.1)]
)
def test_exact_errors_match_sampled_ones(problem):
    rng, thresholds = np.random.default_rng(0), np.array([0.5, -0.4])
    cells = Cells(problem, thresholds)
    points = cells.draw(100_000, rng, contended=False)
    labels, says = problem.answer(points, rng), points > thresholds
    best = np.mean((points > 0).all(axis=1) != labels)
    sampled = {
        "and": np.mean(says.all(axis=1) != labels) - best,
        "or": np.mean(says.any(axis=1) != labels) - best,
    }
    assert cells.excess_errors() == pytest.approx(sampled, abs=0.004)
    assert np.ptp((cells.draw(100, rng, contended=True) > thresholds) * 1, axis=1).all()


def test_the_threshold_makes_the_fewest_mistakes():
    values = np.array([0.6, -0.8, -0.6, -0.4, -0.2, 0.2])
    assert best_threshold(values, np.array([1, 1, 0, 0, 0, 1])) == 0


def test_table_1_converges_exponentially_on_expanding_views():
    curve = rates.measure(Problem(""), "contention", 10, seeds=5)
    assert curve.needed(1e-8) < 3 * curve.needed(1e-4) < 250
