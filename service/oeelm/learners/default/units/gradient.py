"""Gradient steps on a batch: on the hidden layers' weights, and on one body's readout.

A layer's gradient comes from backpropagation, and points downhill. It is whitened (`whitening.py`),
divided by its recent length as in RMSprop, and averaged by momentum. Soft thresholding, the
proximal step of an L1 penalty, then pulls small weights to zero.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Singles, kernel
from oeelm.kernels.matrices import add_products, add_scaled, dot, multiply, multiply_rows
from oeelm.kernels.simd import aligned_zeros
from oeelm.kernels.triangle import multiply_each
from oeelm.learners.default.batch import Batch
from oeelm.learners.default.tuning import OUTPUTS_A_TURN, Tuning
from oeelm.learners.default.units.features import Layer
from oeelm.learners.layers import ramp_slope, shown

_TINY = 1e-20  # keeps decaying numbers out of the slow subnormal range


class Descent(NamedTuple):
    """Working space for one layer's step."""

    slopes: Singles  # (samples, units): minus the derivative of the loss by each weighted sum
    whitened: Singles  # (samples, what the layer sees)
    gradient: Singles  # shaped like the weights
    rates: Singles  # (units,)
    products: Singles  # shaped like the whitening


class Gradients(NamedTuple):
    """Working space, which holds nothing from one step to the next."""

    errors: Singles  # (samples, outputs), weighted
    direct: Singles  # (samples, ramps + features): those errors, passed back through the readout
    ramps: Descent
    bumps: Descent
    readout: Singles  # (outputs a turn, the length of a row)
    direction: Singles


def new_gradients(ramps: Layer, bumps: Layer, batch: Batch) -> Gradients:
    (size, width), units = batch.rows.shape, len(ramps.power) + len(bumps.power)

    def descent(layer: Layer) -> Descent:
        square, units = layer.whitening.inverse.shape, layer.power.shape
        shapes = (size, *units), (size, square[1]), layer.weights.shape, units, square
        return Descent(*map(aligned_zeros, shapes))

    errors, direct = aligned_zeros(batch.errors.shape), aligned_zeros((size, units))
    readout, direction = (aligned_zeros((OUTPUTS_A_TURN, width)) for _ in range(2))
    return Gradients(errors, direct, descent(ramps), descent(bumps), readout, direction)


@kernel
def backpropagate(
    work: Gradients,
    batch: Batch,
    count: int,
    ramps: Layer,
    bumps: Layer,
    readout: Singles,
    noise: Floats,
) -> None:
    """Fill both layers' `slopes`, for a loss that sums `error² / (2 sqrt(noise))`."""
    below, first = len(ramps.power), readout.shape[1] - len(bumps.power)
    for k in range(len(noise)):
        weight = np.float32(noise[k] ** -0.5)
        for b in range(count):
            work.errors[b, k] = batch.errors[b, k] * weight
    multiply(work.errors, readout[:, first - below :], work.direct[:count])
    for b in range(count):
        slopes, direct = work.bumps.slopes[b], work.direct[b, below:]
        a, hidden = batch.sums.features[b], batch.rows[b, first:]
        for i in range(len(slopes)):
            slopes[i] = np.float32(-2) * direct[i] * a[i] * hidden[i] * hidden[i]
    on_ramps = bumps.weights[shown(ramps.weights, bumps.weights) :]
    multiply_rows(work.bumps.slopes, on_ramps, work.ramps.slopes[:count])
    for b in range(count):
        slopes, direct, a = work.ramps.slopes[b], work.direct[b], batch.sums.ramps[b]
        for i in range(below):
            slopes[i] = (slopes[i] + direct[i]) * ramp_slope(a[i])


@kernel
def descend(
    layer: Layer,
    work: Descent,
    inputs: Singles,
    rate: float,
    largest: float,
    steps: int,
    tuning: Tuning,
) -> None:
    """Step along the whitened gradient, by about the same length for every unit.

    `inputs` are what the layer saw, and `rate` is the length for a batch of one sample. No weight
    grows past `largest`.
    """
    count, rates, power, limit = len(inputs), work.rates, layer.power, np.float32(largest)
    if len(power) == 0:
        return
    multiply(inputs, layer.whitening.inverse, work.whitened[:count])
    multiply(work.whitened.T, work.slopes[:count], work.gradient)
    for i in range(len(rates)):
        rates[i] = 0.0
    for gradient in work.gradient:
        add_products(rates, gradient, gradient)
    smoothing, tiny = np.float32(max(tuning.power_rate, 1 / steps)), np.float32(_TINY)
    for i in range(len(rates)):
        power[i] += smoothing * (rates[i] / np.float32(count) + tiny - power[i])
        rates[i] = np.float32(rate) / np.sqrt(power[i] + tiny)
    bias, keep = len(layer.weights) - 1, np.float32(tuning.momentum_rate)
    for j in range(bias + 1):
        weights, momentum, gradient = layer.weights[j], layer.momentum[j], work.gradient[j]
        pull = np.float32(0.0 if j == bias else rate * count**0.5 * tuning.sparsity)
        for i in range(len(rates)):
            momentum[i] += keep * (gradient[i] * rates[i] + tiny - momentum[i])
            weight = min(max(weights[i] + momentum[i], -limit), limit)
            weights[i] = weight - min(max(weight, -pull), pull)


@kernel
def refine_readout(
    work: Gradients,
    batch: Batch,
    count: int,
    readout: Singles,
    covariance: Singles,
    steps: int,
    most: int,
    tuning: Tuning,
) -> None:
    """Step along the gradient times the covariance, at most half way to the batch's best.

    Each output costs a pass over the covariance, so they take turns, at `most` so many at once.
    """
    turns = -(-len(readout) // most)
    turn = steps % turns
    start, end = turn * len(readout) // turns, (turn + 1) * len(readout) // turns
    gradients, directions = work.readout[: end - start], work.direction[: end - start]
    effects = work.errors[:count, : end - start]
    multiply(batch.errors[:, start:end].T, batch.rows[:count], gradients)
    multiply_each(covariance, gradients, directions)
    multiply_rows(batch.rows, directions, effects)
    for k in range(end - start):
        slope, curvature = dot(gradients[k], directions[k]), 0.0
        for b in range(count):
            curvature += effects[b, k] * effects[b, k]
        if slope > 0:
            length = 1 / (1 / tuning.readout_step + 2 * curvature / slope)
            add_scaled(readout[start + k], length, directions[k])
