"""The size of the error to expect: the recent error, calibrated, and grown outside the data."""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats
from oeelm.learners.classic.arithmetic import inlined
from oeelm.learners.scaling import Scaling

_QUANTILE, _BEYOND = 1.645, 0.1  # this share of normal errors is beyond this many deviations
_RATE = 0.01  # per sample, of the recent error and of its calibration
_FARTHEST = 1e6  # deviations outside the data; past this nothing grows


class Uncertainty(NamedTuple):
    squared_error: Floats  # (outputs,): recent, in the outputs' units
    calibration: Floats  # (outputs,): the factor that makes its root cover as a deviation would


def new_uncertainty(outputs: int) -> Uncertainty:
    return Uncertainty(np.ones(outputs), np.ones(outputs))


@inlined
def remoteness(inputs: Scaling, x: Floats) -> float:
    """1 within the range seen, and about twice the distance outside it, in deviations."""
    total = 0.0
    for j in range(len(x)):
        beyond = max(inputs.low[j] - x[j], x[j] - inputs.high[j])
        if not beyond <= 0:  # so also for NaN
            distance = beyond * inputs.gain[j] if inputs.gain[j] > 0 else 2.0
            total += distance**2 if distance < _FARTHEST else _FARTHEST**2
    return math.sqrt(1 + 4 * total)


@inlined
def usual_std(uncertainty: Uncertainty, k: int) -> float:
    return float(uncertainty.calibration[k] * math.sqrt(abs(uncertainty.squared_error[k])))


@inlined
def calibrate(uncertainty: Uncertainty, k: int, error: float, remote: float, count: int) -> None:
    """Account for output `k`'s error at the `count`th sample, which lay `remote` from the data."""
    missed = abs(error) > _QUANTILE * remote * usual_std(uncertainty, k)
    factor = uncertainty.calibration[k] * (1 + 3 * _RATE * (missed - _BEYOND))
    uncertainty.calibration[k] = min(max(factor, 0.05), 5.0)
    rate = max(_RATE, 1 / count)
    uncertainty.squared_error[k] += rate * (error**2 + 1e-300 - uncertainty.squared_error[k])
