"""Puts a view's numbers and common categories on one scale, whatever their units and outliers."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from streamal.records import Floats, Ints
from streamal.views.fields import LARGEST
from streamal.views.layout import Reading

FARTHEST = 7.0  # after the squashing; about a thousand typical deviations
SPARSE_SHARE = 0.25
FLAGGED_SHARE = 0.02


class Scaler(Struct, frozen=True):
    """Squashes each number with asinh, which is linear near the median and logarithmic far off."""

    fills: Floats  # for a missing number
    medians: Floats
    spreads: Floats  # vast for a column that is ignored
    flagged: Ints  # numbers that are missing often enough for that to be a column
    centres: Floats
    scales: Floats

    def transform(self, reading: Reading) -> Floats:
        """The table. The row of a missing view is zero."""
        table = self._squash(reading)
        table -= self.centres
        table *= self.scales
        table[~reading.present] = 0
        return table

    def _squash(self, reading: Reading) -> Floats:
        numbers, missing = reading.numbers, np.isnan(reading.numbers)
        if missing.any():
            numbers = np.where(missing, self.fills, numbers)
        with np.errstate(over="ignore"):
            away = numbers.clip(-LARGEST, LARGEST)
            away -= self.medians
            away /= self.spreads
            squashed = _asinh(away.astype(np.float32))
        return np.hstack([squashed, missing[:, self.flagged], reading.categories])


def learn_scaler(readings: Sequence[Reading], positions: Ints) -> Scaler:
    """Fit the scaler to views that are all present, and whose events came at `positions`."""
    columns = np.concatenate([reading.numbers for reading in readings]).T
    described = [_describe(column.clip(-LARGEST, LARGEST), positions) for column in columns]
    fills, medians, spreads = np.array(described).reshape(-1, 3).T
    flagged = np.flatnonzero(
        (np.isnan(columns).sum(1) > FLAGGED_SHARE * len(positions)) & (fills != 0)
    )
    unscaled = Scaler(fills, medians, spreads, flagged, fills, fills)
    table = np.concatenate([unscaled._squash(reading) for reading in readings])
    if not table.size:
        return Scaler(fills, medians, spreads, flagged, *np.zeros((2, 0), np.float32))
    # By range and not by deviation, so that a column which is nearly constant stays quiet.
    least, low, high, most = np.quantile(table, [0, 0.01, 0.99, 1], axis=0)
    ranges = high - low + 0.2 * (most - least)
    scales = 1 / np.where(ranges > 1e-6, ranges, FARTHEST)
    return Scaler(fills, medians, spreads, flagged, table.mean(0), scales.astype(np.float32))


def _asinh(values: Floats) -> Floats:
    """Up to `FARTHEST`. numpy's own takes six times as long on processors without AVX-512."""
    sizes = np.minimum(np.abs(values), np.float32(math.sinh(FARTHEST)))
    squashed: Floats = np.copysign(np.log(sizes + np.sqrt(sizes * sizes + 1)), values)
    return squashed


def _describe(column: Floats, positions: Ints) -> tuple[float, float, float]:
    """A column's fill, median and spread."""
    known = ~np.isnan(column)
    values = column[known]
    if not len(values):
        return 0.0, 0.0, 1.0
    fill = float(np.median(values))
    if _is_clock(values, positions[known]):
        return fill, fill, LARGEST**3
    if known.mean() < 1 - SPARSE_SHARE and values.min() > 0:  # counts, whose zeros are left out
        fill, values = 0.0, np.nan_to_num(column)
    median = float(np.median(values))
    away = np.sort(np.abs(values - median))
    moved = away[away > 0]
    spread = max(2 * away[len(away) // 2], moved[len(moved) // 10]) if len(moved) else 1.0
    return fill, median, max(spread, 1 / LARGEST)


def _is_clock(values: Floats, positions: Ints) -> bool:
    """Whether it is a timestamp or a counter: every new event would lie beyond all the labels."""
    ordered = values[positions.argsort(kind="stable")]
    steps = np.diff(ordered[:: max(1, len(ordered) // 50)])
    return bool(len(steps) >= 15 and np.ptp(positions) > 0 and (steps > 0).all())
