"""Tests whether a motor's strength has changed by some gain, and estimates that gain.

For each motor there is one hypothesis: the robot is still the reference, but receives this action
times a gain. If that predicts better than the reference does, and about as well as the live model,
the motor gains evidence. This is an adaptive CUSUM: the gain is estimated from the samples before,
so it cannot fit the noise of the sample that judges it.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Singles, kernel
from oeelm.learners.default.diagnosis import tuning
from oeelm.learners.default.diagnosis.residuals import (
    LIVE,
    REFERENCE,
    Residuals,
    foretold,
    odds,
    pool,
    smooth,
)

_PRODUCT, _SQUARE = 0, 1


class Motors(NamedTuple):
    gain: Floats  # that the next sample tries
    fit: Floats  # (motors, 2): means of error times effect, and of the effect squared
    effect: Floats  # (motors, outputs): the latest change of the prediction for a unit of gain
    recent: Floats  # (motors, outputs): the mean squared error under the hypothesis
    evidence: Floats  # a cumulative sum


def new_motors(count: int, outputs: int) -> Motors:
    gain, shape = np.full(count, tuning.PRIOR_GAIN), (count, outputs)
    return Motors(gain, np.zeros((count, 2)), np.zeros(shape), np.zeros(shape), np.zeros(count))


@kernel
def weigh(
    motors: Motors, m: int, residuals: Residuals, predicted: Singles, usable: Flags
) -> tuple[float, float, float]:
    """One sample's evidence for motor `m`, and its two terms for `Motors.fit`.

    `predicted` holds the reference's trials. Only `usable` outputs count.
    """
    change, recent, last = motors.gain[m] - 1, motors.recent[m], motors.effect[m]
    evidence, product, along, square = 0.0, 1.0, 0.0, 0.0
    for k in range(len(usable)):
        effect = (predicted[1 + m, k] - predicted[0, k]) * (1 / change)
        white, last[k] = effect - foretold(residuals, k) * last[k], effect
        recent[k] = smooth(recent[k], residuals.white[REFERENCE, k] - change * white)
        if usable[k]:
            floor = tuning.ERROR_FLOOR * residuals.usual[k]
            null, rival = floor + residuals.recent[REFERENCE, k], floor + recent[k]
            good = tuning.LIVE_MARGIN * (floor + residuals.recent[LIVE, k])
            evidence, product = pool(evidence, product, odds(null, rival, good))
            weighted = white * (1 / rival)
            along += residuals.white[REFERENCE, k] * weighted
            square += white * weighted
    return (evidence + math.log(product)) / math.sqrt(len(usable)), along, square


@kernel
def refit(motors: Motors, m: int, along: float, square: float, since: int) -> None:
    """A step of the secant method, by least squares over the `since` samples of the suspicion."""
    fit = motors.fit[m]
    rate = max(1 / (1 / tuning.FIRST_GAIN_RATE + since / 2), tuning.LAST_GAIN_RATE)
    fit[_PRODUCT] += rate * (along + 1e-30 - fit[_PRODUCT])
    fit[_SQUARE] += rate * (square + 1e-30 - fit[_SQUARE])
    gain = estimate(motors, m)
    if tuning.WEAKEST_HEALTHY < gain < tuning.STRONGEST_HEALTHY:
        weaker = gain < (tuning.WEAKEST_HEALTHY + tuning.STRONGEST_HEALTHY) / 2
        gain = tuning.WEAKEST_HEALTHY if weaker else tuning.STRONGEST_HEALTHY
    motors.gain[m] = gain


@kernel
def estimate(motors: Motors, m: int) -> float:
    fit = motors.fit[m]
    pull = tuning.PRIOR_WEIGHT * (tuning.PRIOR_GAIN - 1)
    gain = 1 + (fit[_PRODUCT] + pull) / (fit[_SQUARE] + tuning.PRIOR_WEIGHT)
    return float(min(max(gain, tuning.LEAST_GAIN), tuning.MOST_GAIN))


@kernel
def against(motors: Motors, m: int, residuals: Residuals, usable: Flags) -> float:
    """One sample's evidence that the motor has its old strength after all."""
    evidence, product = 0.0, 1.0
    for k in range(len(usable)):
        if usable[k]:
            floor = tuning.ERROR_FLOOR * residuals.usual[k]
            ratio = (floor + motors.recent[m, k]) / (floor + residuals.recent[REFERENCE, k])
            evidence, product = pool(evidence, product, ratio)
    return (evidence + math.log(product)) / math.sqrt(len(usable))
