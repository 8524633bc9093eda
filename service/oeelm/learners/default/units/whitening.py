"""The inverse of the inputs' correlation, which lets gradient steps see past collinear inputs.

A robot's inputs, and above all their past values, move together. A plain gradient then hardly
changes a feature along their small differences, where the dynamics lie. Multiplied by this inverse
it does, as a natural gradient would. The inversion is Gauss-Jordan elimination, a few rows a step.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles, kernel
from oeelm.kernels.matrices import add_scaled, multiply
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default.tuning import Tuning


class Whitening(NamedTuple):
    inverse: Singles
    moments: Floats  # the mean of z zᵀ
    halfway: Floats  # the Gauss-Jordan inversion in progress
    pivot: Ints


def new_whitening(size: int) -> Whitening:
    shape = size, padded(size)
    inverse = aligned_zeros(shape)
    np.fill_diagonal(inverse, 1.0)
    moments, halfway = (aligned_zeros(shape, np.float64) for _ in range(2))
    return Whitening(inverse, moments, halfway, np.zeros(1, np.int64))


@kernel
def observe(
    whitening: Whitening, rows: Singles, steps: int, products: Singles, tuning: Tuning
) -> None:
    """Add a batch of activations, and carry the inversion on."""
    moments, size = whitening.moments, len(whitening.moments)
    multiply(rows.T, rows, products)
    rate = max(tuning.whitening_rate, 1 / steps)
    for i in range(size):
        for j in range(size):
            moments[i, j] += rate * (products[i, j] / len(rows) - moments[i, j])
    for _ in range(min(tuning.whitening_pivots, size)):
        _advance(whitening, tuning)


@kernel
def forget(whitening: Whitening, j: int) -> None:
    """Input `j` is another one from now on."""
    for i in range(len(whitening.moments)):
        whitening.moments[i, j] = whitening.moments[j, i] = 0.0
        whitening.inverse[i, j] = whitening.inverse[j, i] = i == j
    whitening.pivot[0] = 0


@kernel
def _advance(whitening: Whitening, tuning: Tuning) -> None:
    matrix, pivot, size = whitening.halfway, whitening.pivot[0], len(whitening.halfway)
    if pivot == 0:
        for i in range(size):
            for j in range(size):
                matrix[i, j] = whitening.moments[i, j] + (tuning.whitening_ridge if i == j else 0.0)
    scale, matrix[pivot, pivot] = 1.0 / max(matrix[pivot, pivot], tuning.whitening_ridge), 1.0
    for j in range(size):
        matrix[pivot, j] *= scale
    matrix[pivot, pivot] += 1.0  # which also takes the old entry out of each row's pivot column
    for i in range(size):
        if i != pivot:
            add_scaled(matrix[i], -matrix[i, pivot], matrix[pivot])
    matrix[pivot, pivot] = scale
    whitening.pivot[0] = (pivot + 1) % size
    if pivot == size - 1:
        for i in range(size):
            for j in range(size):
                whitening.inverse[i, j] = matrix[i, j] if abs(matrix[i, j]) > 1e-12 else 0.0
