"""Gaussian process regression on the classes' indicators, over a weighted sum of kernels.

The weights follow the marginal likelihood, so the data choose among views and blocks. A log-normal
prior holds them near good defaults while labels are few. One matrix inverse gives the fit, exact
leave-one-out scores and the posterior covariance by which events are chosen.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from streamal.learn.lenses import AGREED, FLAT, NEAR, WHITE
from streamal.learn.readout import Linear, Radial, Readout, Term, Words, radial
from streamal.records import Floats, Ints
from streamal.views.algebra import inner
from streamal.views.features import Features


class Kernel(NamedTuple):
    """A kernel on one block, and its weight before any label."""

    block: str
    prior: float
    radial: bool = False
    recent: bool = False  # it fades with the events between two labels, which follows slow drift


KERNELS = (
    Kernel("bag0", 0.5),
    Kernel("bag1", 0.5),
    Kernel("topics", 0.5),
    Kernel("shared", 0.5),
    Kernel("graph", 0.3),
    Kernel("meaning0", 0.8),
    Kernel("meaning1", 0.8),
    Kernel(NEAR, 1.0, radial=True),
    Kernel(WHITE, 0.3, radial=True),
    Kernel(FLAT, 0.1),
    Kernel(AGREED, 0.4),
    Kernel(NEAR, 0.02, radial=True, recent=True),
)
NOISE = Kernel("noise", 0.05)
NOISE_PER_BAG = 0.025  # added to its prior: texts are never as alike as rows of numbers
CONSTANT = 0.1
PRIOR_DEVIATION = 1.0  # of a weight's logarithm
NOISE_DEVIATION = 1.5
MIN_NOISE = 0.002  # of the kernels' total weight; keeps the inverse stable in single precision
RECENT_SHARE = 0.2  # of the labels' span, over which a recent kernel fades by a factor of e
HINGE_STEPS = 4

Weights = Mapping[Kernel, float]


class Process:
    """The posterior given some labels. `offsets` are the scores that an earlier model gave them."""

    def __init__(
        self, features: Features, positions: Ints, weights: Weights, unsure: float = 0.0
    ) -> None:
        """`unsure` is the variance that the labels admit to, which raises the prior noise."""
        self._features, self._positions = features, positions
        self._kernels = [kernel for kernel in KERNELS if kernel.block in features]
        bags = sum(sparse.issparse(features[kernel.block]) for kernel in self._kernels)
        self._priors = np.array(
            [k.prior for k in self._kernels] + [NOISE.prior + NOISE_PER_BAG * bags + unsure]
        )
        pairs = zip([*self._kernels, NOISE], self._priors, strict=True)
        self._weights = np.array([weights.get(kernel, prior) for kernel, prior in pairs])
        self._span = RECENT_SHARE * max(1, int(np.ptp(positions))) if len(positions) else 1.0
        # Each is symmetric, and held as its lower triangle.
        cells = len(positions) * (len(positions) + 1) // 2
        self._grams = np.empty((len(self._kernels), cells), np.float32)
        for row, gram in enumerate(self._each_kernel(features, features, positions[:, None])):
            self._grams[row] = _triangle(gram)
        self._inverse: Floats | None = None

    @property
    def weights(self) -> Weights:
        """Each kernel's weight, to start the next process from."""
        return dict(zip([*self._kernels, NOISE], self._weights.tolist(), strict=True))

    @property
    def noise(self) -> float:
        """The variance of a label round the true score."""
        return float(self._weights[-1] + MIN_NOISE * self._weights[:-1].sum())

    @property
    def table_share(self) -> float:
        """How much of the kernels' weight is on the table."""
        on_table = [kernel.block in (NEAR, WHITE, FLAT, AGREED) for kernel in self._kernels]
        return float(self._weights[:-1] @ on_table / (self._weights[:-1].sum() + 1e-12))

    def tune(self, residuals: Floats, steps: int) -> None:
        """Move the weights up the marginal likelihood, by damped Newton steps on their logs."""
        columns = max(1, int((np.ptp(residuals, axis=0) > 0).sum()) - 1)
        deviations = np.append(np.full(len(self._kernels), PRIOR_DEVIATION), NOISE_DEVIATION)
        for _ in range(steps if np.ptp(residuals, axis=0).any() else 0):
            duals = (self._inverted() @ residuals).astype(np.float32)
            scale = (duals * residuals).sum() / (len(residuals) * columns)
            used = self._traces(duals @ duals.T) / scale
            offered = columns * self._traces(self._inverted())
            # The classes' columns are far from independent, so they count as fewer.
            used, offered = np.array([used, offered]) * self._weights / np.sqrt(columns)
            slope = (used - offered) / 2 - np.log(self._weights / self._priors) / deviations**2
            curvature = np.maximum(used, offered).clip(0) / 4 + deviations**-2
            self._weights = self._weights * np.exp(np.clip(slope / curvature, -1, 1))
            self._inverse = None

    def solve(self, targets: Floats, offsets: Floats, now: int) -> tuple[Readout, Floats]:
        """What to add to the offsets from `now` on, and each label's leave-one-out scores.

        A label that the others already carry past its target is no error, as in a hinge loss.
        Afterwards, only `covariance` may be called.
        """
        inverse, leading = self._inverted(), targets == targets.max(1, keepdims=True)
        relaxed = targets
        for step in range(HINGE_STEPS + 1):
            duals = inverse @ (relaxed - offsets)
            left_out = relaxed - duals / inverse.diagonal()[:, None]
            if step < HINGE_STEPS:
                beyond = np.where(
                    leading, np.maximum(left_out, targets), np.minimum(left_out, targets)
                )
                relaxed = (relaxed + beyond) / 2
        duals = duals.astype(np.float32)
        del self._grams  # they are most of the trainer's memory, and the inverse now serves
        return Readout(np.float32(CONSTANT) * duals.sum(0), self._fold(duals, now)), left_out

    def covariance(self, features: Features, now: int) -> Floats:
        """The posterior covariance between the scores of some events."""
        prior = self._between(features, features)
        if not len(self._positions):
            return prior
        cross = self._between(features, self._features, now)
        return prior - cross @ self._inverted() @ cross.T

    def evidence_of_change(self, residuals: Floats, position: int) -> float:
        """The log odds that the labels from `position` on owe nothing to those before."""
        after, whole = self._positions >= position, self._noisy()
        whole = whole + np.tril(whole, -1).T
        columns = max(1, int((np.ptp(residuals, axis=0) > 0).sum()) - 1)
        costs = []
        for gram in (whole, whole * (after[:, None] == after)):
            misfit = (np.linalg.solve(gram, residuals) * residuals).sum()
            costs.append(np.linalg.slogdet(gram)[1] + len(gram) * np.log(misfit + 1e-9))
        return float(costs[0] - costs[1]) * columns / 2

    def _fold(self, duals: Floats, now: int) -> list[Term]:
        by_block: dict[tuple[str, bool], Floats] = {}
        for kernel, weight in zip(self._kernels, self._weights.tolist(), strict=False):
            share = weight * duals * (self._fading(now)[:, None] if kernel.recent else 1)
            key = kernel.block, kernel.radial
            by_block[key] = by_block.get(key, 0) + share
        terms: list[Term] = []
        for (name, is_radial), shares in by_block.items():
            block = self._features[name]
            if is_radial:
                terms.append(Radial(name, block.astype(np.float16), shares))
            else:
                terms.append(
                    (Words.of if sparse.issparse(block) else Linear)(name, block.T @ shares)
                )
        return terms

    def _each_kernel(
        self, left: Features, right: Features, positions: Ints | int | None
    ) -> Iterator[Floats]:
        """`positions` are those of `left`, if `right` are the labels."""
        for kernel in self._kernels:
            gram = (radial if kernel.radial else inner)(left[kernel.block], right[kernel.block])
            if kernel.recent and positions is not None:
                gram *= self._fading(positions)
            yield gram

    def _between(self, left: Features, right: Features, now: int | None = None) -> Floats:
        total = np.full((len(left), len(right)), CONSTANT, np.float32)
        for gram, weight in zip(self._each_kernel(left, right, now), self._weights, strict=False):
            total += np.float32(weight) * gram
        return total

    def _traces(self, symmetric: Floats) -> Floats:
        """Of its product with each kernel, and last with the noise."""
        doubled = 2 * symmetric
        np.fill_diagonal(doubled, symmetric.diagonal())
        return np.append(self._grams @ _triangle(doubled), symmetric.trace())

    def _fading(self, positions: Ints | int) -> Floats:
        fading = np.empty(np.broadcast(positions, self._positions).shape, np.float32)
        np.subtract(positions, self._positions, out=fading)  # as integers, which stay exact
        np.abs(fading, out=fading)
        fading /= -float(self._span)
        return np.exp(fading, out=fading)

    def _noisy(self, lift: float = 1.0) -> Floats:
        """Only the lower triangle is filled."""
        total = self._weights[:-1].astype(np.float32) @ self._grams + CONSTANT
        gram: Floats = lapack.dtpttr(len(self._positions), total, "L")[0]
        np.fill_diagonal(gram, lift * (gram.diagonal() + self.noise))
        return gram

    def _inverted(self) -> Floats:
        if self._inverse is None:
            lift, failed = 1.0, True
            while failed:  # by rounding in the kernels, among many copies of one far-out event
                lower, failed = lapack.dpotrf(self._noisy(lift), lower=True, overwrite_a=True)
                lift *= 1.1
            lower = lapack.dpotri(lower, lower=True, overwrite_c=True)[0].astype(np.float32)
            self._inverse = lower + lower.T
            np.fill_diagonal(self._inverse, lower.diagonal())
        return self._inverse


def _triangle(symmetric: Floats) -> Floats:
    packed: Floats = lapack.strttp(symmetric.T, "L")[0]  # turned, it is in LAPACK's order
    return packed
