"""A linear model with a short memory, blended with the network wherever it does better.

It is recursive least squares (RLS) with exponential forgetting, on the inputs alone. It needs few
samples, so it leads while the network is young and just after a change.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, kernel
from oeelm.kernels.matrices import add_scaled, dot
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default.tuning import Tuning


class LinearFilter(NamedTuple):
    weights: Floats  # (outputs, padded inputs + 1)
    covariance: Floats
    losses: Floats  # (outputs, 2): recent squared error of the network and of the filter
    share: Floats  # of the filter in each prediction


def new_filter(inputs: int, outputs: int, tuning: Tuning) -> LinearFilter:
    covariance = aligned_zeros((inputs + 1, padded(inputs + 1)), np.float64)
    np.fill_diagonal(covariance, tuning.filter_prior)
    weights = aligned_zeros((outputs, padded(inputs + 1)), np.float64)
    return LinearFilter(weights, covariance, np.zeros((outputs, 2)), np.full(outputs, 0.5))


@kernel
def update(
    linear: LinearFilter, row: Floats, errors: Floats, time: int, gain: Floats, tuning: Tuning
) -> None:
    """One RLS step on the inputs at the start of `row`."""
    covariance = linear.covariance
    for i in range(len(gain)):
        gain[i] = dot(row, covariance[i]) if i < len(covariance) else 0.0
    scale = 1.0 / math.sqrt(1.0 + max(dot(row, gain), 0.0))
    for i in range(len(covariance)):
        gain[i] *= scale
    for k in range(len(errors)):
        add_scaled(linear.weights[k], errors[k] * scale, gain)
    for i in range(len(covariance)):
        add_scaled(covariance[i], -gain[i], gain)
    if time % tuning.filter_forget_every == 0:
        factor = (1.0 - tuning.filter_forgetting) ** -tuning.filter_forget_every
        forget(covariance, factor, gain, tuning)


@kernel
def forget(covariance: Floats, factor: float, growth: Floats, tuning: Tuning) -> None:
    """Divide the weight of all that was learned by `factor`. No variance grows past the prior."""
    for i in range(len(covariance)):
        growth[i] = math.sqrt(max(min(factor, tuning.filter_prior / covariance[i, i]), 1.0))
        covariance[i, i] += 1e-10  # outweighs rounding, so that it stays positive definite
    for i in range(len(covariance)):
        for j in range(len(covariance)):
            covariance[i, j] *= growth[i] * growth[j]


@kernel
def reset(linear: LinearFilter, tuning: Tuning) -> None:
    """Go back to the prior covariance."""
    for i in range(len(linear.covariance)):
        for j in range(len(linear.covariance)):
            linear.covariance[i, j] = tuning.filter_prior if i == j else 0.0


@kernel
def replace(linear: LinearFilter, j: int, variance: float, column: Floats) -> None:
    """Let the other weights make up for input `j`, which a new input replaces."""
    covariance = linear.covariance
    for i in range(len(column)):
        column[i] = covariance[j, i] / math.sqrt(covariance[j, j])
    for k in range(len(linear.weights)):
        add_scaled(linear.weights[k], -linear.weights[k, j] / column[j], column)
        linear.weights[k, j] = 0.0
    for i in range(len(covariance)):
        add_scaled(covariance[i], -column[i], column)
    for i in range(len(covariance)):
        covariance[i, j] = covariance[j, i] = variance if i == j else 0.0


@kernel
def reblend(
    linear: LinearFilter, network_errors: Floats, errors: Floats, known: Flags, tuning: Tuning
) -> None:
    losses = linear.losses
    for k in range(len(errors)):
        if not known[k]:
            continue
        losses[k, 0] += tuning.blend_rate * (network_errors[k] ** 2 + 1e-20 - losses[k, 0])
        losses[k, 1] += tuning.blend_rate * (errors[k] ** 2 + 1e-20 - losses[k, 1])
        linear.share[k] = 1.0 / (1.0 + (losses[k, 1] / losses[k, 0]) ** tuning.blend_sharpness)
