"""One-sided 97.5% bounds on weighted means, for few events of interest and uneven weights.

A bound is a quantile of the Bayesian bootstrap of the draws plus one imagined draw, of the kind
that would move the mean furthest towards the bound. For equal weights and values of 0 or 1, that
is the Clopper-Pearson bound. The quantile is taken from the first three moments.
"""

import numpy as np

from streamal.audit.outputs import Interval
from streamal.records import Floats

Z = 1.959964


def upper_mean(values: Floats, weight: Floats, size: Floats, worst: float) -> float:
    """Bound the mean of `values` from above; `worst` is the value of the imagined draw."""
    totals = _totals(values, weight, size)
    heavy = typical_weight(weight)
    totals, size = np.append(totals, worst * heavy), np.append(size, heavy)
    events = size.sum()
    mean = totals.sum() / events
    residuals = (totals - mean * size) / events
    squares = residuals * residuals
    return float(_quantile(mean, squares.sum(), squares @ residuals, events**2 / (size @ size)))


def lower_mean(values: Floats, weight: Floats, size: Floats, worst: float = 0.0) -> float:
    """Bound the mean of `values` from below."""
    return -upper_mean(-values, weight, size, -worst)


def mean(values: Floats, weight: Floats, size: Floats) -> float:
    """Estimate the mean of `values` over the events."""
    return float(_totals(values, weight, size).sum() / size.sum())


def upper_share(inside: Floats, outside: Floats) -> Floats:
    """Bound many shares at once. Rows 0 to 2 hold the sums of the weights' powers 1 to 3.

    The imagined draw must already be among those `inside`.
    """
    events = inside[0] + outside[0]
    share = inside[0] / events
    above, below = (1 - share) / events, share / events
    second = above**2 * inside[1] + below**2 * outside[1]
    third = above**3 * inside[2] - below**3 * outside[2]
    return _quantile(share, second, third, events**2 / (inside[1] + outside[1]))


def typical_weight(weight: Floats) -> float:
    """The weight that a random event would have had, had it been drawn."""
    return float(weight @ weight / weight.sum())


def interval(estimate: float, lower: float, upper: float, most: float = 1.0) -> Interval:
    """Clamp to what is possible, and put the estimate between its bounds."""
    upper = min(max(upper, 0.0), most)
    lower = min(max(0.0, lower), upper)
    return Interval(float(min(max(lower, estimate), upper)), float(lower), float(upper))


def _totals(values: Floats, weight: Floats, size: Floats) -> Floats:
    """Each draw's estimate of its part's total, less what the luck of the weights explains."""
    totals = values * weight
    luck = weight - size  # its mean is zero by design
    # The ridge term keeps a slope from being fitted to a handful of draws.
    slope = (totals - totals.sum() / size.sum() * size) @ luck
    slope /= luck @ luck + size @ size / len(size)
    adjusted: Floats = totals - slope * luck
    return adjusted


def _quantile(centre: Floats, second: Floats, third: Floats, count: Floats) -> Floats:
    """The Wilson-Hilferty quantile of a gamma with the bootstrap's mean, variance and skew."""
    variance = np.maximum(second * count / (count + 1), 1e-30)
    skew = np.clip(2 * third * count**2 / ((count + 1) * (count + 2)) / variance**1.5, -2, 2)
    step = Z / 6 - skew / 36
    deviations = 2 * step * (3 + 3 * skew * step + (skew * step) ** 2)
    quantile: Floats = centre + deviations * np.sqrt(variance)
    return quantile
