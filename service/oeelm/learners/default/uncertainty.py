"""The size of error to expect: the body's usual one, widened away from the data, and calibrated."""

import math

from oeelm.kernels.compiled import Floats, kernel
from oeelm.learners.scaling import Scaling

_QUANTILE, _COVERAGE = 1.645, 0.9
_RATE = 0.1
_FARTHEST = 1e3  # standard deviations outside the range seen
_NEVER_MOVED = 5.0  # the distance that stands for any move of an input that was constant


@kernel
def widening(inputs: Scaling, x: Floats, doubt: float) -> float:
    """At least 1. It grows with the readout's doubt, and outside the inputs' range."""
    outside = 0.0
    for j in range(len(x)):
        beyond = max(inputs.low[j] - x[j], x[j] - inputs.high[j])
        if beyond > 0:
            gain = inputs.gain[j]
            outside += (min(beyond * gain, _FARTHEST) if gain > 0 else _NEVER_MOVED) ** 2
    return math.sqrt(max(doubt, 1.0) * (1.0 + outside))


@kernel
def spread(usual: float, calibration: float, widened: float) -> float:
    """One output's standard deviation, standardised."""
    return widened * math.exp(usual / 2 + calibration)


@kernel
def calibrate(calibration: Floats, usual: Floats, errors: Floats, widened: float) -> None:
    """Track the quantile: in the long run, `_COVERAGE` of errors are within `_QUANTILE` spreads."""
    for k in range(len(errors)):
        missed = abs(errors[k]) > _QUANTILE * spread(usual[k], calibration[k], widened)
        calibration[k] = min(max(calibration[k] + _RATE * (missed - 1 + _COVERAGE), -12.0), 12.0)
