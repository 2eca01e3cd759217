"""The few matrix routines that features and learners share."""

from typing import Any

import numpy as np
from scipy import sparse

from streamal.records import Floats
from streamal.views.pieces import by_cells

Matrix = Any  # a dense array or a scipy CSR array; scipy has no type stubs

OVERSAMPLING = 20
GRADIENT_STEPS = 10


def unit_rows(rows: Floats) -> Floats:
    """Scale each row to length 1. A row of zeros stays so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows) + np.float32(1e-12))
    scaled: Floats = rows / lengths[:, None]
    return scaled


def inner(left: Matrix, right: Matrix) -> Floats:
    """The dot product of each row of `left` with each row of `right`."""
    if not sparse.issparse(left):
        product: Floats = left @ right.T
        return product
    # scipy copies the right side to turn it, and its sparse result is twice a dense one's size.
    pieces = by_cells(right.shape[0], 2 * max(left.shape[0], right.nnz // max(1, right.shape[0])))
    return np.hstack([(left @ right[piece].T).toarray() for piece in pieces])


def times_half(bag: Matrix, weights: Floats) -> Floats:
    """A sparse bag times weights of half precision. Only the rows in use are widened."""
    used = np.zeros(len(weights), bool)
    used[bag.indices] = True
    columns = np.cumsum(used, dtype=np.int32)[bag.indices] - 1
    narrow = sparse.csr_array((bag.data, columns, bag.indptr), (bag.shape[0], used.sum()))
    pieces = by_cells(weights.shape[1], narrow.shape[1])
    return np.hstack([narrow @ weights[used, piece].astype(np.float32) for piece in pieces])


def top_axes(rows: Matrix, count: int, iterations: int = 3) -> tuple[Floats, Floats]:
    """At most `count` right singular vectors, as columns, and their squared singular values.

    This is a randomised SVD (Halko, Martinsson and Tropp). Orthogonalising through the small Gram
    matrix makes it several times quicker than scikit-learn's, at a precision that features allow.
    """
    width = min(count + OVERSAMPLING, *rows.shape)
    basis = np.random.default_rng(0).standard_normal((rows.shape[0], width), np.float32)
    for _ in range(iterations):
        basis, _ = _orthonormal(rows @ (rows.T @ basis))
    axes, energies = _orthonormal(rows.T @ basis)
    return axes[:, :count], energies[:count]


def ridge(rows: Matrix, targets: Floats, penalty: float, steps: int = GRADIENT_STEPS) -> Floats:
    """Ridge regression's weights by conjugate gradients, which suits wide and sparse rows."""
    pieces = by_cells(targets.shape[1], rows.shape[1])
    return np.hstack([_descend(rows, targets[:, piece], penalty, steps) for piece in pieces])


def _descend(rows: Matrix, targets: Floats, penalty: float, steps: int) -> Floats:
    columns = rows.T
    residual = columns @ targets.astype(np.float32)
    weights: Floats = np.zeros_like(residual)
    direction, size = residual.copy(), _column_dots(residual, residual)
    for _ in range(steps):
        pushed = columns @ (rows @ direction)
        pushed += np.float32(penalty) * direction
        step = size / _column_dots(direction, pushed)
        weights += step * direction
        residual -= step * pushed
        size, before = _column_dots(residual, residual), size
        direction *= size / before
        direction += residual
    return weights


def correlate(first: Floats, second: Floats, count: int) -> list[Floats]:
    """For two centred views, the maps onto the directions in which each predicts the other.

    This is regularised canonical correlation, with directions weighted by squared correlation.
    """
    whiteners = []
    for rows in (first, second):
        variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
        scale = abs(variances.sum()) / max(1, len(variances))
        whiteners.append(axes / np.sqrt(np.abs(variances) + 0.1 * scale + 1e-9))
    together = (first @ whiteners[0]).T @ (second @ whiteners[1]) / len(first)
    left, correlations, right = np.linalg.svd(together, False)
    pairs = zip(whiteners, (left, right.T), strict=True)
    return [whitener @ (axes * correlations**2)[:, :count] for whitener, axes in pairs]


def _column_dots(left: Floats, right: Floats) -> Floats:
    dots: Floats = np.einsum("ij,ij->j", left, right) + np.float32(1e-20)
    return dots


def _orthonormal(columns: Floats) -> tuple[Floats, Floats]:
    energies, turn = np.linalg.eigh((columns.T @ columns).astype(np.float64))
    kept = np.flatnonzero(energies > max(1e-6 * energies.max(initial=0), 1e-20))[::-1]
    turn = turn[:, kept] / np.sqrt(energies[kept])
    return columns @ turn.astype(np.float32), energies[kept].astype(np.float32)
