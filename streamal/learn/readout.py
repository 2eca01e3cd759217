"""Class scores as a sum of terms. Every fitted kernel model and student folds into this form."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from streamal.records import Floats, Ints
from streamal.views.bag import MAX_TERMS
from streamal.views.features import Features
from streamal.views.pieces import by_count

_CHUNK = 256  # points whose kernel with 1,000 anchors stays in the processor's cache


def radial(points: Floats, anchors: Floats) -> Floats:
    """The rational quadratic kernel, 1 / (1 + squared distance): a mixture of all length scales."""
    return _radial(points, _extend(anchors))


class Linear(Struct, frozen=True, tag=True):
    """A block times its weights."""

    block: str
    weights: Floats

    def apply(self, features: Features) -> Floats:
        """The term's scores."""
        scores: Floats = features[self.block] @ self.weights
        return scores


class Words(Struct, frozen=True, tag=True, dict=True):
    """A linear term on a bag. It is stored small: only the rows in use, at half precision."""

    block: str
    width: int
    rows: Ints
    weights: Floats

    @classmethod
    def of(cls, block: str, weights: Floats) -> "Words":
        """From a weight for every term of the vocabulary."""
        rows = np.flatnonzero(weights.any(1)).astype(np.int32)
        return cls(block, len(weights), rows, weights[rows].astype(np.float16))

    def apply(self, features: Features) -> Floats:
        """The term's scores."""
        scores: Floats = features[self.block] @ self._all
        return scores

    @cached_property
    def _all(self) -> Floats:
        weights = np.zeros((min(self.width, MAX_TERMS), self.weights.shape[1]), np.float32)
        weights[self.rows] = self.weights
        return weights


class Radial(Struct, frozen=True, tag=True, dict=True):
    """Weighted nearness to anchor points in a block."""

    block: str
    anchors: Floats
    weights: Floats

    def apply(self, features: Features) -> Floats:
        """The term's scores."""
        points = features[self.block]
        pieces = (_radial(points[rows], self._extended) for rows in by_count(len(points), _CHUNK))
        return np.concatenate([piece @ self.weights for piece in pieces])

    @cached_property
    def _extended(self) -> Floats:
        return _extend(self.anchors)


Term = Linear | Words | Radial


class Readout(Struct, frozen=True):
    """A score for each class, which estimates its probability less a constant."""

    bias: Floats
    terms: list[Term]

    def apply(self, features: Features) -> Floats:
        """One row for each event."""
        scores = np.zeros((len(features), len(self.bias)), np.float32) + self.bias
        for term in self.terms:
            scores += term.apply(features)
        return scores


def _extend(anchors: Floats) -> Floats:
    """Anchors laid out so that one matrix product gives one plus the squared distance."""
    anchors = anchors.astype(np.float32)
    extended = np.ones((anchors.shape[1] + 2, len(anchors)), np.float32)
    extended[:-2] = -2 * anchors.T
    extended[-1] += np.einsum("ij,ij->i", anchors, anchors)
    return extended


def _radial(points: Floats, extended: Floats) -> Floats:
    rows = np.ones((len(points), points.shape[1] + 2), np.float32)
    rows[:, :-2] = points
    rows[:, -2] = np.einsum("ij,ij->i", points, points)
    kernel: Floats = rows @ extended
    np.reciprocal(kernel, out=kernel)
    return kernel
