"""The size of error to expect: the body's usual one, widened away from the data, and calibrated.

Calibration is online quantile tracking, as in adaptive conformal prediction. A factor grows at
each miss and shrinks at each hit, by steps that cancel just when the coverage is right.
"""

import math

from oeelm.kernels.compiled import Flags, Floats, kernel
from oeelm.learners.default.tuning import COVERAGE, QUANTILE, Tuning
from oeelm.learners.scaling import Scaling


@kernel
def widening(inputs: Scaling, x: Floats, variance: float, tuning: Tuning) -> float:
    """At least 1. It grows with the predictive variance, and outside the inputs' range."""
    outside = 0.0
    for j in range(len(x)):
        beyond = max(inputs.low[j] - x[j], x[j] - inputs.high[j])
        if beyond > 0:
            gain = inputs.gain[j]
            distance = min(beyond * gain, tuning.farthest) if gain > 0 else tuning.never_moved
            outside += distance**2
    return math.sqrt(max(variance, 1.0) * (1.0 + outside))


@kernel
def spread(usual: float, calibration: float, widened: float) -> float:
    """One output's standard deviation, standardised."""
    return widened * math.exp(usual / 2 + calibration)


@kernel
def calibrate(
    calibration: Floats, usual: Floats, errors: Floats, known: Flags, widened: float, tuning: Tuning
) -> None:
    """In the long run, `COVERAGE` of errors are within `QUANTILE` spreads."""
    for k in range(len(errors)):
        if not known[k]:
            continue
        missed = abs(errors[k]) > QUANTILE * spread(usual[k], calibration[k], widened)
        step = tuning.calibration_step * (missed - 1 + COVERAGE)
        calibration[k] = min(max(calibration[k] + step, -12.0), 12.0)


@kernel
def excess(error: float, variance: float, usual: float) -> float:
    """How far an error's log square is above the usual. A lucky, tiny error counts as small."""
    return math.log(error * error / variance + 1e-8 + 0.1 * math.exp(usual)) - usual


@kernel
def note_errors(
    usual: Floats, errors: Floats, known: Flags, variance: float, samples: int, tuning: Tuning
) -> None:
    """Update the usual errors of a body that has had `samples`."""
    rate = max(tuning.error_rate, 2 / (samples + 10))
    for k in range(len(errors)):
        if known[k]:
            usual[k] += rate * min(excess(errors[k], variance, usual[k]), tuning.excess_cap)
