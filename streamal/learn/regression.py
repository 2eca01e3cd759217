"""Ridge regression at a fixed cost for each row, for more rows than a Gaussian process can take."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from streamal.learn.readout import Linear, Radial, Readout, Term, Words, radial
from streamal.records import Floats
from streamal.views.algebra import GRADIENT_STEPS, ridge
from streamal.views.features import Features
from streamal.views.pieces import by_count

DENSE_PENALTY = 0.1
_CHUNK = 4096


def regress(
    features: Features,
    targets: Floats,
    *,
    lens: str,
    anchors: int,
    bags: Sequence[str],
    penalty: float,
    steps: int = GRADIENT_STEPS,
) -> Readout:
    """Fit the table through `lens`, and then `bags` to what is left. Absent blocks are skipped."""
    bias = np.zeros(targets.shape[1], np.float32)
    terms: list[Term] = []
    if not len(targets):
        return Readout(bias, terms)
    bags = [name for name in bags if name in features]
    if lens in features:
        dense = _regress_dense(features, targets, lens, anchors)
        bias, terms = dense.bias, dense.terms
        if bags:
            chunks = map(features.take, by_count(len(targets), _CHUNK))
            targets = targets - np.concatenate([dense.apply(chunk) for chunk in chunks])
    if bags:
        blocks = [features[name] for name in bags]
        rows = sparse.hstack(blocks, format="csr") if blocks[1:] else blocks[0]
        parts = np.split(ridge(rows, targets, penalty, steps), [blocks[0].shape[1]])
        terms += [Words.of(name, part) for name, part in zip(bags, parts, strict=False)]
    return Readout(bias, terms)


def _regress_dense(features: Features, targets: Floats, lens: str, count: int) -> Readout:
    """A linear term, and a radial one whose anchors are spread evenly over the rows."""
    points = features[lens]
    anchors = points[np.linspace(0, len(points) - 1, min(count, len(points))).astype(int)]
    anchors = anchors.astype(np.float16)
    width = len(anchors) + points.shape[1] + 1
    gram, moments = DENSE_PENALTY * np.eye(width), np.zeros((width, targets.shape[1]))
    for rows in by_count(len(points), _CHUNK):
        chunk = points[rows]
        design = np.hstack([radial(chunk, anchors), chunk, np.ones((len(chunk), 1), np.float32)])
        gram += design.T @ design
        moments += design.T @ targets[rows]
    gram.flat[:: width + 1] *= 1 + 1e-5  # outweighs the rounding of sums in single precision
    weights = np.linalg.solve(gram, moments).astype(np.float32)
    near, straight = weights[: len(anchors)], weights[len(anchors) : -1]
    return Readout(weights[-1], [Radial(lens, anchors, near), Linear(lens, straight)])
