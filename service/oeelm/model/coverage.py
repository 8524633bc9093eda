"""Where the data lie, compiled. `oeelm_client.predictor.coverage` defines the distance."""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Singles, kernel
from oeelm.kernels.matrices import dot, multiply
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.model.excitation import Moments
from oeelm_client.predictor import coverage as twin
from oeelm_client.predictor.coverage import BEYOND_RANGE, FAR

RATE = 0.0003  # an update of the moments: they cover about 10,000 samples, as a learner's memory
_RIDGE = 1e-3  # on the correlations: inputs that go together may part by 3% of their deviation
_ROUNDING = 1e-9  # of a mean: a smaller deviation is no variation


class Coverage(NamedTuple):
    scales: Floats  # (4, present): the centre, the gain, and the standardised range
    whitening: Singles  # (present, padded)
    trust: Floats  # (3, outputs or 0): in a physics' residual, even there. See `physics.residual`

    def in_numpy(self) -> twin.Coverage:
        square = self.whitening[:, : len(self.whitening)].astype(np.float64)
        return twin.Coverage._make((*self.scales.copy(), square))


def new_coverage(present: int, guesses: int) -> Coverage:
    """Until it is first fitted, every input is at distance 0."""
    whitening = aligned_zeros((present, padded(present)))
    return Coverage(np.zeros((4, present)), whitening, np.zeros((3, guesses)))


def check(coverage: Coverage) -> None:
    if (
        max(np.abs(coverage.scales[2:]).max(initial=0), np.abs(coverage.whitening).max(initial=0))
        > FAR
    ):
        raise ValueError("the coverage of the inputs is out of range")
    share, product, square = coverage.trust
    if ((share < 0) | (share > 1) | (square < 0) | (np.maximum(abs(product), square) > 1e99)).any():
        raise ValueError("the trust in the residual is out of range")


def new_space(present: int, rows: int) -> Singles:
    """For `measure`."""
    return aligned_zeros((2, rows, padded(present)))


@kernel
def fit(coverage: Coverage, moments: Moments, low: Floats, high: Floats, factor: Floats) -> None:
    """From the inputs' moments and range. `factor` is square working space.

    The whitening is the inverse of the correlations' Cholesky factor.
    """
    count, gain, whitening = len(moments.mean), coverage.scales[1], coverage.whitening
    rim = count + 2 * math.sqrt(2 * count)  # two deviations above the mean of a chi-square
    for i in range(count):
        mean, deviation = moments.mean[i], math.sqrt(abs(moments.covariance[i, i]))
        gain[i] = 1 / max(deviation, _ROUNDING * abs(mean), 1e-90)
        coverage.scales[0, i] = mean
        coverage.scales[2, i] = min(max((low[i] - mean) * gain[i], -FAR), 0.0)
        coverage.scales[3, i] = max(min((high[i] - mean) * gain[i], FAR), 0.0)
        for j in range(i + 1):
            rest = moments.covariance[i, j] * gain[i] * gain[j] if j < i else 1 + _RIDGE
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = (
                min(max(rest / factor[j, j], -2.0), 2.0) if j < i else math.sqrt(max(rest, _RIDGE))
            )
        for j in range(i + 1):
            rest = 1 / math.sqrt(rim) if j == i else 0.0
            for k in range(j, i):
                rest -= factor[i, k] * whitening[j, k]
            whitening[j, i] = min(max(rest / factor[i, i], -FAR), FAR)


@kernel
def measure(coverage: Coverage, x: Floats, space: Singles, out: Floats) -> None:
    """Fill `out` with the distance of each row of `x` from the data."""
    centre, gain = coverage.scales[0], coverage.scales[1]
    low, high = coverage.scales[2], coverage.scales[3]
    standard, white = space[0, : len(x)], space[1, : len(x)]
    for b in range(len(x)):
        row, z, beyond = x[b], standard[b], white[b]
        for j in range(len(centre)):
            value = (row[j] - centre[j]) * gain[j]
            value = min(value, FAR) if value > -FAR else -FAR  # which also catches a NaN
            z[j], beyond[j] = value, value - min(max(value, low[j]), high[j])
        out[b] = BEYOND_RANGE * dot(beyond, beyond)
    multiply(standard, coverage.whitening, white)
    for b in range(len(x)):
        out[b] = min(out[b] + dot(white[b], white[b]), FAR)
