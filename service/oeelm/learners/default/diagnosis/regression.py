"""Recursive least squares with a long memory, and one set of weights for each body."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles, kernel
from oeelm.kernels.matrices import dot
from oeelm.kernels.simd import aligned_zeros
from oeelm.kernels.triangle import multiply_symmetric
from oeelm.learners.default import readout
from oeelm.learners.default.diagnosis import tuning
from oeelm.learners.default.readout import Covariance, new_covariance
from oeelm.learners.default.tuning import Filter


class Space(NamedTuple):
    row: Singles  # the regressors, which the caller fills in
    gain: Singles
    errors: Floats


class Regression(NamedTuple):
    """The bodies share the covariance, which only sets the size and direction of a step."""

    weights: Singles  # (slots, targets, padded regressors)
    covariance: Covariance
    updates: Ints
    every: int  # samples for each that it learns
    scratch: Space


def new_regression(slots: int, targets: int, size: int, prior: float, every: int) -> Regression:
    forgetting = min(tuning.REGRESSION_FORGETTING * every, tuning.MOST_FORGETTING)
    settings = Filter(prior, prior, prior, tuning.REGRESSION_DRIFT, forgetting)
    covariance = new_covariance(size - 1, size - 1, 0, settings)
    width = len(covariance.prior)
    space = Space(aligned_zeros((width,)), aligned_zeros((width,)), np.zeros(targets))
    weights = aligned_zeros((slots, targets, width))
    return Regression(weights, covariance, np.zeros(1, np.int64), every, space)


@kernel
def predict(regression: Regression, slot: int, target: int) -> float:
    return dot(regression.scratch.row, regression.weights[slot, target])


@kernel
def leverage(regression: Regression) -> float:
    """The variance of a prediction over that of the noise."""
    covariance, row, gain = regression.covariance, regression.scratch.row, regression.scratch.gain
    multiply_symmetric(covariance.matrix, row, gain, None)
    return max(dot(row, gain) - dot(row, covariance.pending) ** 2, 0.0)


@kernel
def update(regression: Regression, slot: int, targets: Floats) -> None:
    w, covariance, count = regression.scratch, regression.covariance, regression.updates[0]
    for k in range(len(targets)):
        w.errors[k] = targets[k] - predict(regression, slot, k)
    variance = readout.find_gain(covariance, w.row, w.gain)
    readout.update(covariance, regression.weights[slot], w.errors, w.gain, variance, count)
    regression.updates[0] += 1


@kernel
def begin(regression: Regression, slot: int, source: int) -> None:
    """Start a body from the weights of another, with no confidence in them."""
    weights = regression.weights
    for k in range(weights.shape[1]):
        for i in range(weights.shape[2]):
            weights[slot, k, i] = weights[source, k, i]
    readout.reset(regression.covariance)
