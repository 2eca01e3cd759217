import numpy as np

from streamal.views.table import FARTHEST, _asinh


def test_the_quick_asinh_agrees_with_numpys_at_every_size():
    sizes = np.array([0, *np.logspace(-30, 38, 500), np.inf], np.float32)
    values = np.concatenate([sizes, -sizes])
    exact = np.arcsinh(values).clip(-FARTHEST, FARTHEST)
    np.testing.assert_allclose(_asinh(values), exact, atol=1e-6)
