"""Recursive least squares (RLS) for the readout: a Kalman filter whose state is the weights.

With a row of activations `f`, an error `e` and the weights' covariance `P`, a sample does

    v = 1 + f·P f        weights += e P f / v        P -= (P f)(P f)ᵀ / v

`v` is the predictive variance, in units of the noise: near 1 where the data is dense, and large at
unfamiliar inputs. `P` depends on the inputs alone, so one serves all outputs and bodies.
"""

import math
from typing import NamedTuple

from oeelm.kernels.compiled import Floats, Singles, inlined, kernel
from oeelm.kernels.matrices import add_scaled, dot
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.kernels.triangle import entry, multiply_symmetric, new_triangle, place, put, stretch
from oeelm.learners.default.tuning import DRIFT_EVERY, FORGET_EVERY, Filter


class Covariance(NamedTuple):
    """The covariance is `matrix - outer(pending, pending)`: an update waits for the next pass."""

    matrix: Singles  # stored as `kernels.triangle` lays it out
    pending: Singles
    prior: Singles  # the diagonal at the start; 0 at the padding
    drift: float
    forgetting: float


def new_covariance(inputs: int, present: int, features: int, settings: Filter) -> Covariance:
    first = padded(inputs + 1)
    prior = aligned_zeros((first + padded(features),))
    prior[: inputs + 1] = settings.present_prior
    prior[present:inputs] = settings.lag_prior
    prior[first : first + features] = settings.feature_prior
    pending = aligned_zeros(prior.shape)
    return Covariance(new_triangle(prior), pending, prior, settings.drift, settings.forgetting)


@kernel
def reset(covariance: Covariance) -> None:
    """Go back to the prior."""
    for at in range(len(covariance.matrix)):
        covariance.matrix[at] = 0.0
    for i in range(len(covariance.prior)):
        put(covariance.matrix, i, i, covariance.prior[i])
        covariance.pending[i] = 0.0


@kernel
def find_gain(covariance: Covariance, row: Singles, gain: Singles) -> float:
    """Fill `gain = P f`, and return the predictive variance. Call `update` next."""
    multiply_symmetric(covariance.matrix, row, gain, covariance.pending)
    variance = 1.0 + dot(row, gain)
    if 0.999 < variance < 1e9:
        return variance
    reset(covariance)  # rounding has spoilt it
    for i in range(len(row)):
        gain[i] = covariance.prior[i] * row[i]
    return 1.0 + dot(row, gain)


@kernel
def update(
    covariance: Covariance,
    readout: Singles,
    errors: Floats,
    gain: Singles,
    variance: float,
    count: int,
) -> None:
    """Learn from the `errors` of the first rows of `readout`. `count` updates came before."""
    for k in range(len(errors)):
        add_scaled(readout[k], errors[k] / variance, gain)
    scale = 1.0 / math.sqrt(variance)
    for i in range(len(gain)):
        covariance.pending[i] = gain[i] * scale
    if count % DRIFT_EVERY == 0:
        _drift(covariance)
    if count % FORGET_EVERY == 0:
        forget(covariance, (1.0 - covariance.forgetting) ** -FORGET_EVERY, gain)


@kernel
def _drift(covariance: Covariance) -> None:
    """Let the weights walk at random for `DRIFT_EVERY` updates."""
    matrix, amount = covariance.matrix, covariance.drift * DRIFT_EVERY
    for i, prior in enumerate(covariance.prior):
        matrix[place(i, i)] += amount * (matrix[place(i, i)] < prior)


@kernel
def forget(covariance: Covariance, factor: float, growth: Singles) -> None:
    """Divide the weight of all that was learned by `factor`.

    No variance grows past its prior, so none winds up.
    """
    for i in range(len(growth)):
        variance, prior = entry(covariance.matrix, i, i), covariance.prior[i]
        growth[i] = math.sqrt(min(factor, prior / variance)) if 0 < variance < prior else 1.0
        covariance.pending[i] *= growth[i]
    stretch(covariance.matrix, growth)


@inlined
def widen(covariance: Covariance, i: int, j: int, amount: float) -> None:
    """Add to the covariance of two weights."""
    put(covariance.matrix, i, j, entry(covariance.matrix, i, j) + amount)


@kernel
def remove(
    covariance: Covariance, readouts: Singles, start: int, rows: int, i: int, column: Singles
) -> None:
    """Fix the weights at place `i` at zero, and let the correlated weights make up for them.

    The covariance is that of `rows` rows of each body's readout, from `start` on.
    """
    matrix, pending = covariance.matrix, covariance.pending
    multiply_symmetric(matrix, pending, column, pending)  # only to apply the pending update
    for j in range(len(column)):
        column[j] = entry(matrix, i, j)
        put(matrix, i, j, 0.0)
    inverse = 1.0 / column[i] if column[i] > 0 else 0.0
    for slot in range(len(readouts)):
        for k in range(start, start + rows):
            if readouts[slot, k, i]:  # which spares the empty slots
                add_scaled(readouts[slot, k], -readouts[slot, k, i] * inverse, column)
                readouts[slot, k, i] = 0.0
    for j in range(len(column)):
        pending[j] = 0.0 if j == i else column[j] * math.sqrt(inverse)
