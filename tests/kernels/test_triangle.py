"""The stored triangle, against a full matrix in NumPy."""

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

from oeelm.kernels import triangle


@njit
def work_on(p, full, factors, minus, x, product):
    for i in range(len(full)):
        for j in range(i):
            triangle.put(p, j, i, full[i, j])
    triangle.stretch(p, factors)
    triangle.multiply_symmetric(p, x, product, minus)
    entries = np.empty_like(full)
    for i, j in np.ndindex(full.shape):
        entries[i, j] = triangle.entry(p, i, j)
    return entries


@njit
def multiply_each(p, full, xs, products):
    for i in range(len(full)):
        for j in range(i):
            triangle.put(p, j, i, full[i, j])
    triangle.multiply_each(p, xs, products)


def test_it_multiplies_several_vectors_at_once():
    rng = np.random.default_rng(0)
    full = rng.normal(size=(48, 48))
    full += full.T
    xs, products = rng.normal(size=(2, 5, 48)).astype(np.float32)
    multiply_each(triangle.new_triangle(np.diag(full)), full, xs, products)
    assert_allclose(products, xs @ full, atol=1e-4)


@pytest.mark.parametrize("size", [16, 32, 80])
def test_it_acts_as_the_full_matrix(size):
    rng = np.random.default_rng(0)
    full = rng.normal(size=(size, size))
    full += full.T
    factors, minus, x, product = rng.normal(size=(4, size)).astype(np.float32)
    entries = work_on(triangle.new_triangle(np.diag(full)), full, factors, minus, x, product)
    expected = full * np.outer(factors, factors) - np.outer(minus, minus)
    assert_allclose(entries, expected, atol=1e-5)
    assert_allclose(product, expected @ x, atol=1e-4)
