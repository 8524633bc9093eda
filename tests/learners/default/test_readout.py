"""The readout's recursions, against least squares solved at once."""

import numpy as np
from numba import njit

from oeelm.kernels.simd import aligned_zeros
from oeelm.learners.default import tuning
from oeelm.learners.default.readout import least_squares

INPUTS, FEATURES, FIRST = 3, 20, 16


@njit
def fit(covariance, weights, rows, targets, gain, removed):
    for t in range(len(rows)):
        errors = targets[t] - (weights[0] * rows[t]).sum(axis=1)
        variance = least_squares.find_gain(covariance, rows[t], gain)
        least_squares.update(covariance, weights[0], errors, gain, variance, 1)  # never forgets
    if removed >= 0:
        least_squares.remove(covariance, weights, 0, weights.shape[1], removed, gain)


def test_updates_and_a_removal_equal_ridge_regression():
    rng = np.random.default_rng(0)
    for removed in (-1, FIRST + 17):
        covariance = least_squares.new_covariance(
            INPUTS, INPUTS, FEATURES, tuning.Tuning().plain_filter
        )
        width, used = len(covariance.prior), covariance.prior > 0
        rows = ((rng.normal(size=(200, width)) + 0.5) * used).astype(np.float32)
        targets = rows @ rng.normal(size=(width, 2)) + rng.normal(size=(200, 2))
        weights = aligned_zeros((1, 2, width))
        fit(covariance, weights, rows, targets, aligned_zeros((width,)), removed)

        used &= np.arange(width) != removed
        kept, expected = rows[:, used].astype(float), np.zeros((width, 2))
        gram = kept.T @ kept + np.diag(1 / covariance.prior[used])
        expected[used] = np.linalg.solve(gram, kept.T @ targets)
        np.testing.assert_allclose(weights[0].T, expected, atol=1e-3)
