"""Work in pieces gives what work on the whole would."""

import numpy as np
import pytest
from scipy import sparse

from streamal.records import Event, Kept
from streamal.views import pieces
from streamal.views.algebra import inner, ridge, times_half
from streamal.views.pieces import by_cells, by_count, by_size, opened


@pytest.mark.parametrize("seed", range(20))
def test_slices_cover_each_item_once_in_order_and_within_their_bound(seed):
    rng = np.random.default_rng(seed)
    sizes, most = rng.integers(0, 50, 3 * seed).tolist(), int(rng.integers(1, 80))
    counted, sized = by_count(len(sizes), most), by_size(sizes, most)
    for slices in (counted, sized, by_cells(len(sizes), 400_000)):
        assert slices
        assert [size for piece in slices for size in sizes[piece]] == sizes
    assert all(len(sizes[piece]) <= most for piece in counted)
    assert all(sum(sizes[piece][1:]) <= most for piece in sized)


@pytest.mark.parametrize(("letters", "most"), [(1, pieces.OPEN_EVENTS), (100_000, 5)])
def test_few_events_are_open_at_once(letters, most):
    events = [Event(str(number), {"a": "x" * letters}) for number in range(2 * most + 1)]
    batches = list(opened(map(Kept.of, events), Kept.open))
    assert [len(batch) for batch in batches] == [most, most, 1]
    assert [event for batch in batches for event in batch] == events


def test_products_and_ridge_regression_do_not_depend_on_the_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "CELLS", 70)
    rng = np.random.default_rng(0)
    dense = (rng.standard_normal((40, 30)) * (rng.random((40, 30)) < 0.2)).astype(np.float32)
    bag, targets = sparse.csr_array(dense), rng.standard_normal((40, 7))
    weights = rng.standard_normal((30, 7)).astype(np.float16)
    exact = np.linalg.solve(dense.T @ dense + 10 * np.eye(30), dense.T @ targets)

    np.testing.assert_allclose(inner(bag[:9], bag), dense[:9] @ dense.T, atol=1e-4)
    np.testing.assert_allclose(times_half(bag, weights), dense @ weights, atol=1e-4)
    np.testing.assert_allclose(ridge(bag, targets, 10), exact, atol=1e-3)
