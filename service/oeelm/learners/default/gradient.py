"""Gradient steps on a batch: on the features' weights, and on one body's readout.

The features' gradient comes from backpropagation, and points downhill. It is whitened
(`whitening.py`), divided by its recent length as in RMSprop, and averaged by momentum. Soft
thresholding, the proximal step of an L1 penalty, then pulls small weights to zero.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Singles, kernel
from oeelm.kernels.matrices import add_scaled, dot, multiply, multiply_rows
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.kernels.triangle import multiply_symmetric
from oeelm.learners.default import tuning
from oeelm.learners.default.batch import Batch
from oeelm.learners.default.features import Features

_TINY = 1e-20  # keeps decaying numbers out of the slow subnormal range


class Gradients(NamedTuple):
    """Working space, which holds nothing from one step to the next."""

    errors: Singles  # (samples, outputs), weighted
    slopes: Singles  # (samples, padded features)
    plain: Singles  # (inputs + 1, padded features): the gradient before whitening
    whitened: Singles
    rates: Singles  # (padded features,)
    products: Singles  # (inputs + 1, padded inputs + 1)
    readout: Singles  # (outputs a turn, width)
    direction: Singles


def new_gradients(inputs: int, outputs: int, features: int, size: int) -> Gradients:
    first, count = padded(inputs + 1), padded(features)
    shapes = [(size, outputs), (size, count), (inputs + 1, count), (inputs + 1, count), (count,)]
    shapes += [(inputs + 1, first), *[(tuning.OUTPUTS_A_TURN, first + count)] * 2]
    return Gradients(*map(aligned_zeros, shapes))


@kernel
def backpropagate(work: Gradients, batch: Batch, readout: Singles, noise: Floats) -> None:
    """Fill `work.plain` with minus the gradient of the sum of `error² / (2 sqrt(noise))`."""
    first = readout.shape[1] - batch.sums.shape[1]
    for k in range(len(noise)):
        weight = np.float32(1.0 / math.sqrt(noise[k]))
        for b in range(len(batch.errors)):
            work.errors[b, k] = batch.errors[b, k] * weight
    multiply(work.errors, readout[:, first:], work.slopes)
    for b in range(len(batch.rows)):
        slopes, sums, hidden = work.slopes[b], batch.sums[b], batch.rows[b, first:]
        for i in range(len(slopes)):
            slopes[i] *= np.float32(-2) * sums[i] * hidden[i] * hidden[i]
    multiply(batch.rows.T, work.slopes, work.plain)


@kernel
def refine_features(
    work: Gradients, features: Features, whitening: Singles, size: int, age: int, steps: int
) -> None:
    """Step along the whitened gradient, by about the same length for every feature."""
    multiply(whitening, work.plain, work.whitened)
    share = max(tuning.LEAST_STEP_SHARE, 1 / math.sqrt(1 + age / tuning.STEP_SETTLING))
    rate = tuning.STEP_SIZE * math.sqrt(size / 64) * share
    smoothing = max(tuning.POWER_RATE, 1 / steps)
    _set_rates(work, features.power, np.float32(rate), np.float32(smoothing))
    bias, rates = len(features.weights) - 1, work.rates
    for j in range(bias + 1):
        weights, momentum, gradient = features.weights[j], features.momentum[j], work.whitened[j]
        pull = np.float32(0.0 if j == bias else rate * tuning.SPARSITY)
        for i in range(len(features.id)):
            wanted = gradient[i] * rates[i] + np.float32(_TINY)
            momentum[i] += np.float32(tuning.MOMENTUM_RATE) * (wanted - momentum[i])
            weight = weights[i] + momentum[i]
            weights[i] = weight - min(max(weight, -pull), pull)


@kernel
def _set_rates(work: Gradients, power: Singles, rate: np.float32, smoothing: np.float32) -> None:
    lengths = work.rates
    for i in range(len(lengths)):
        lengths[i] = _TINY
    for j in range(len(work.plain)):
        plain, whitened = work.plain[j], work.whitened[j]
        for i in range(len(lengths)):
            lengths[i] += plain[i] * whitened[i]
    for i in range(len(lengths)):
        power[i] += smoothing * (abs(lengths[i]) - power[i])
        work.rates[i] = rate / np.sqrt(power[i] + np.float32(_TINY))


@kernel
def refine_readout(
    work: Gradients, batch: Batch, readout: Singles, covariance: Singles, steps: int
) -> None:
    """Step along the gradient times the covariance, at most half way to the batch's best.

    Each output costs a pass over the covariance, so they take turns.
    """
    turns = -(-len(readout) // tuning.OUTPUTS_A_TURN)
    turn = steps % turns
    start, end = turn * len(readout) // turns, (turn + 1) * len(readout) // turns
    gradients, directions = work.readout[: end - start], work.direction[: end - start]
    effects = work.errors[:, : end - start]
    multiply(batch.errors[:, start:end].T, batch.rows, gradients)
    for k in range(end - start):
        multiply_symmetric(covariance, gradients[k], directions[k], None)
    multiply_rows(batch.rows, directions, effects)
    for k in range(end - start):
        slope, curvature = dot(gradients[k], directions[k]), 0.0
        for b in range(len(effects)):
            curvature += effects[b, k] * effects[b, k]
        if slope > 0:
            length = 1 / (1 / tuning.READOUT_STEP + 2 * curvature / slope)
            add_scaled(readout[start + k], length, directions[k])
