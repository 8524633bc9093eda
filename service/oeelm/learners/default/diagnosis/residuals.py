"""The errors of the reference and of the live model, which the tests compare, and a sample's worth.

A model that is a little off errs in the same way for many samples in a row. Counted each time,
that one error would raise an alarm. Two things prevent it. Errors are *prewhitened*: the part that
the previous error foretold is subtracted. And a sample counts only as far as the robot has moved.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Singles, inlined, kernel
from oeelm.learners.default.diagnosis import reference, tuning
from oeelm.learners.default.diagnosis.reference import Reference

REFERENCE, LIVE = 0, 1


class Residuals(NamedTuple):
    """For each output. Two rows are the reference's and the live model's."""

    last: Floats  # (2, outputs): the latest error
    white: Floats  # (2, outputs): the same, prewhitened
    recent: Floats  # (2, outputs): the mean square of such errors
    usual: Floats  # the median of the reference's `recent`
    correlation: Floats  # of the signs of successive errors of the reference
    staleness: Floats  # one number: the mean logarithm of the reference's error over the live one's


class Motion(NamedTuple):
    mean: Floats  # of each present input, lately
    usual: Floats  # squared distance from it, of the state and of the action


def new_residuals(outputs: int) -> Residuals:
    last, white, recent = np.zeros((3, 2, outputs))
    return Residuals(last, white, recent, np.full(outputs, 0.1), np.zeros(outputs), np.zeros(1))


def new_motion(present: int) -> Motion:
    return Motion(np.zeros(present), np.zeros(2))


@kernel
def weigh(motion: Motion, z: Singles, first_action: int, samples: int) -> float:
    """From 0 to 1: how far the standardised inputs `z` are from those just before."""
    weight = 0.0
    for part, (start, end) in enumerate(((0, first_action), (first_action, len(motion.mean)))):
        moved = 1e-30
        for j in range(start, end):
            motion.mean[j] += tuning.MOTION_RATE * (z[j] + 1e-30 - motion.mean[j])
            moved += (z[j] - motion.mean[j]) ** 2
        rate = max(tuning.USUAL_MOTION_RATE, 1 / (samples + 1))
        motion.usual[part] += rate * (moved - motion.usual[part])
        weight = max(weight, moved / (tuning.FULL_MOTION * motion.usual[part] + 1e-12))
    return min(weight, 1.0)


@kernel
def measure(
    residuals: Residuals,
    model: Reference,
    y: Floats,
    expected: Singles,
    live: Floats,
    weight: float,
    age: int,
) -> float:
    """Add a sample. Returns the largest ratio of an output's recent error to its usual one.

    `expected` is the reference's prediction, and `live` the live model's, in the units of `y`.
    """
    last, white, recent, usual = residuals.last, residuals.white, residuals.recent, residuals.usual
    step, surprise = 1 + weight * max(tuning.USUAL_STEP, 10 / (age + 50)), 0.0
    rate = max(tuning.CORRELATION_RATE, 1 / (age + 50))
    stale = 1.0
    for k in range(len(y)):
        if math.isnan(y[k]):
            white[REFERENCE, k] = white[LIVE, k] = 0.0
            continue
        target, rho = reference.output(model, k, y[k]), foretold(residuals, k)
        error, live_error = target - expected[k], target - reference.output(model, k, live[k])
        agrees = 1.0 if error * last[REFERENCE, k] > 0 else -1.0
        residuals.correlation[k] += rate * (agrees - residuals.correlation[k])
        for row, latest in ((REFERENCE, error), (LIVE, live_error)):
            white[row, k], last[row, k] = latest - rho * last[row, k], latest
            recent[row, k] = smooth(recent[row, k], white[row, k])
        usual[k] *= step if recent[REFERENCE, k] > usual[k] else 1 / step
        usual[k] = max(usual[k], tuning.LEAST_USUAL)
        surprise = max(surprise, recent[REFERENCE, k] / usual[k])
        floor = tuning.ERROR_FLOOR * usual[k]
        stale += (floor + recent[LIVE, k]) / (floor + recent[REFERENCE, k])
    stale = max(-math.log(stale / (1 + len(y))), 1e-30)
    residuals.staleness[0] += weight * tuning.CORRELATION_RATE * (stale - residuals.staleness[0])
    return surprise


@kernel
def trust(residuals: Residuals, leverage: float) -> float:
    """From 0 to 1: how far evidence that rests on the reference counts.

    One that ages quickly, and whose errors also persist, is wrong in a new way on each new motion.
    Some gain will then often mend it by luck. `leverage` says how new the present motion is.
    """
    persistence = 0.0
    for correlation in residuals.correlation:
        persistence += max(correlation, 0.0) / len(residuals.correlation)
    staleness = min(residuals.staleness[0], tuning.MOST_STALENESS)
    doubt = staleness * persistence * (1 + tuning.NOVELTY * min(leverage, tuning.MOST_LEVERAGE))
    return float(1 / (1 + (doubt / tuning.HALF_TRUST) ** 2))


@inlined
def foretold(residuals: Residuals, k: int) -> float:
    """The share of an error that carries over to the next.

    Normal errors whose signs have the correlation c have the correlation sin(c π / 2) themselves.
    Signs are not swayed by impacts, and the cubic is that sine to 2%.
    """
    c = max(residuals.correlation[k], 0.0)
    return float(c * (1.5 - 0.5 * c * c))


@inlined
def smooth(mean_square: float, error: float) -> float:
    return mean_square + tuning.ERROR_RATE * (error * error + 1e-30 - mean_square)


@inlined
def odds(null: float, rival: float, good: float) -> float:
    """How much better a rival explains an output than "nothing changed" does, by squared errors.

    A rival that is worse than `good` is only the less wrong of the two, and loses in proportion.
    """
    return null * (1 / rival) * min(good * (1 / rival), 1.0)


@inlined
def pool(evidence: float, product: float, factor: float) -> tuple[float, float]:
    """Multiply odds, and move the product into `evidence`, its logarithm, before it overflows."""
    product *= min(max(factor, tuning.LEAST_ODDS), tuning.MOST_ODDS)
    return (evidence, product) if 1e-99 < product < 1e99 else (evidence + math.log(product), 1.0)
