"""Recursive least squares with a long memory, and one set of weights for each body."""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, kernel
from oeelm.kernels.matrices import add_scaled, dot
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default.diagnosis import tuning


class Regression(NamedTuple):
    """The bodies share the covariance, which only sets the size and direction of a step."""

    weights: Floats  # (slots, targets, padded regressors)
    covariance: Floats
    updates: Ints
    prior: float  # the variance of a weight, in units of the noise


def new_regression(slots: int, targets: int, regressors: int, prior: float) -> Regression:
    covariance = aligned_zeros((regressors, padded(regressors)), np.float64)
    np.fill_diagonal(covariance, prior)
    weights = aligned_zeros((slots, targets, padded(regressors)), np.float64)
    return Regression(weights, covariance, np.zeros(1, np.int64), prior)


@kernel
def leverage(regression: Regression, row: Floats, gain: Floats) -> float:
    """The variance of a prediction over that of the noise. Fills `gain` with covariance @ row."""
    covariance = regression.covariance
    for i in range(covariance.shape[1]):
        gain[i] = dot(row, covariance[i]) if i < len(covariance) else 0.0
    return max(dot(gain, row[: covariance.shape[1]]), 0.0)


@kernel
def update(
    regression: Regression, slot: int, row: Floats, targets: Floats, every: int, work: Floats
) -> None:
    """Learn a row that stands for `every` samples."""
    weights, covariance = regression.weights[slot], regression.covariance
    gain = work[: covariance.shape[1]]
    scale = 1.0 / math.sqrt(1.0 + leverage(regression, row, gain))
    for i in range(len(covariance)):
        gain[i] *= scale
    for k in range(len(weights)):
        add_scaled(weights[k], (targets[k] - dot(row, weights[k])) * scale, gain)
    for i in range(len(covariance)):
        add_scaled(covariance[i], -gain[i], gain)
    regression.updates[0] += 1
    if regression.updates[0] % tuning.REGRESSION_FORGET_EVERY == 0:
        # No variance grows past the prior, so none winds up while its input is constant.
        factor = 1.0 + tuning.REGRESSION_FORGETTING * tuning.REGRESSION_FORGET_EVERY * every / 2
        for i in range(len(covariance)):
            gain[i] = factor if covariance[i, i] < regression.prior else 1.0
            covariance[i, i] += 1e-10  # outweighs rounding, so that it stays positive definite
        for i in range(len(covariance)):
            for j in range(len(covariance)):
                covariance[i, j] *= gain[i] * gain[j]


@kernel
def begin(regression: Regression, slot: int, source: int) -> None:
    """Start a body from the weights of another, with no confidence in them."""
    weights, covariance = regression.weights, regression.covariance
    for k in range(weights.shape[1]):
        for i in range(weights.shape[2]):
            weights[slot, k, i] = weights[source, k, i]
    for i in range(len(covariance)):
        for j in range(len(covariance)):
            covariance[i, j] = regression.prior if i == j else 0.0
