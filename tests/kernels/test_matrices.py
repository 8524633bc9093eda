"""The vectorised products, against NumPy, at sizes that end inside a block."""

import numpy as np
import pytest
from numba import njit

from oeelm.kernels import matrices


@njit
def products(a, b, transposed, by_columns, by_rows):
    matrices.multiply(a, b, by_columns)
    matrices.multiply_rows(a, transposed, by_rows)


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize(("rows", "inner", "columns"), [(1, 16, 16), (5, 32, 48), (13, 48, 80)])
def test_products(rows, inner, columns, precision):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(rows, inner)).astype(precision)
    b = rng.normal(size=(inner, columns)).astype(np.float32)
    guarded = np.full((2, rows + 1, columns), 7, precision)
    products(a, b, b.T.copy(), guarded[0, :-1], guarded[1, :-1])
    tolerance = 100 * np.finfo(precision).eps
    np.testing.assert_allclose(guarded[:, :-1], [a @ b, a @ b], atol=tolerance, rtol=tolerance)
    assert (guarded[:, -1] == 7).all()
