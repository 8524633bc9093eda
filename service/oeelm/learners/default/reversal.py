"""A test for a reversed motor, on robots whose contacts would hide the rise in error.

A least-squares fit is blurred by every impact. So this test keeps a robust linear model: normalised
least mean squares (NLMS) with its errors clipped at their median, which fits the ordinary samples
alone. For each motor, a cumulative sum (see `detection.py`) weighs that model as it is against the
same model with the motor's effect reversed.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles, kernel
from oeelm.kernels.matrices import add_scaled, dot
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default import tuning
from oeelm.learners.default.detection import NEW


class Reversal(NamedTuple):
    weights: Singles  # of the robust model: (state's inputs + motors + 1, padded outputs)
    median: Singles  # of the size of its errors
    evidence: Floats  # (motors,)
    onset: Ints
    effects: Singles  # (slots, motors, padded outputs): the motors' weights in each archived body


def new_reversal(motors: range, outputs: int, slots: int) -> Reversal:
    """`motors` are the action's places among the inputs. The past comes after, and is not used."""
    median = aligned_zeros((padded(outputs),))
    median[:] = 1.0
    return Reversal(
        weights=aligned_zeros((motors.stop + 1, len(median))),
        median=median,
        evidence=np.zeros(len(motors)),
        onset=np.zeros(len(motors), np.int64),
        effects=aligned_zeros((slots, len(motors), len(median))),
    )


@kernel
def watch(
    reversal: Reversal, row: Singles, targets: Floats, errors: Floats, time: int, work: Singles
) -> tuple[float, int, int]:
    """Weigh and learn a sample. Returns the most evidence (1 is an alarm), its onset and motor."""
    if len(reversal.evidence) == 0:
        return 0.0, time, -1
    weights, residuals, allowances = reversal.weights, work[0], work[1]
    for k in range(len(targets)):
        residuals[k], allowances[k] = targets[k] - weights[-1, k], 2 * errors[k]
    for j in range(len(weights) - 1):
        add_scaled(residuals, -row[j], weights[j])
    for motor in range(len(reversal.evidence)):
        ratio, cap = 1.0, tuning.REVERSAL_CAP
        _weigh(reversal, _place(reversal, motor), row, work)
        for k in range(len(targets)):
            ratio *= work[2, k]
        gain = min(math.log(ratio), cap) if ratio > math.exp(-cap) else -cap
        reversal.evidence[motor] = max(reversal.evidence[motor] + gain - tuning.REVERSAL_SLACK, 0.0)
        if reversal.evidence[motor] == 0:
            reversal.onset[motor] = time + 1
    suspect = _suspect(reversal)
    calm = reversal.evidence[suspect] < tuning.REVERSAL_WARNING
    if calm or time % tuning.WARNED_LEARNS_EVERY == 0:
        _learn(reversal, row, residuals)
    return reversal.evidence[suspect] / tuning.REVERSAL_ALARM, reversal.onset[suspect], suspect


@kernel
def _weigh(reversal: Reversal, j: int, row: Singles, work: Singles) -> None:
    """Fill `work[2]` with the odds, by each output, that input `j` has the opposite effect.

    Where the network is right, the linear model only misses a curve, and that is no evidence.
    """
    residuals, allowances, odds = work[0], work[1], work[2]
    effects, median, twice = reversal.weights[j], reversal.median, np.float32(2) * row[j]
    for k in range(len(residuals)):
        floor = np.float32(2) * median[k] * median[k]
        if_reversed = np.square(residuals[k] + twice * effects[k])
        if_not = min(np.square(residuals[k]), max(np.square(allowances[k]), if_reversed))
        odds[k] = (floor + if_not) / (floor + if_reversed)


@kernel
def _learn(reversal: Reversal, row: Singles, residuals: Singles) -> None:
    weights, median, length = reversal.weights, reversal.median, 1.0
    for k in range(len(residuals)):
        factor = tuning.MEDIAN_STEP if abs(residuals[k]) > median[k] else 1 / tuning.MEDIAN_STEP
        residuals[k] = min(max(residuals[k], -median[k]), median[k])
        median[k] = max(median[k] * np.float32(factor), np.float32(tuning.LEAST_MEDIAN))
    for j in range(len(weights) - 1):
        length += row[j] * row[j]
    step = tuning.REVERSAL_STEP / (1 + tuning.REVERSAL_STEP * length)
    for j in range(len(weights) - 1):
        add_scaled(weights[j], step * row[j], residuals)
    add_scaled(weights[-1], step, residuals)


@kernel
def recognise(reversal: Reversal, numbers: Ints, current: int) -> int:
    """The archived body that is most like the current one with the suspect reversed, or `NEW`."""
    suspect, best, least = _suspect(reversal), NEW, math.inf
    for slot in range(len(numbers)):
        effects = reversal.effects[slot]
        opposite = dot(effects[suspect], reversal.weights[_place(reversal, suspect)]) < 0
        if opposite and numbers[slot] >= 0 and slot != current:
            distance = 0.0
            for motor in range(len(effects)):
                now, sign = reversal.weights[_place(reversal, motor)], -1 if motor == suspect else 1
                for k in range(len(now)):
                    distance += (effects[motor, k] - sign * now[k]) ** 2
            if distance < least:
                best, least = slot, distance
    return best


@kernel
def switch(reversal: Reversal, current: int, slot: int, new: bool) -> None:
    """Archive the motors' effects. A new body's start at zero, so that they raise no alarm."""
    for motor in range(len(reversal.evidence)):
        reversal.evidence[motor] = 0.0
        now = reversal.weights[_place(reversal, motor)]
        for k in range(len(now)):
            reversal.effects[current, motor, k] = now[k]
            now[k] = 0.0 if new else reversal.effects[slot, motor, k]


@kernel
def _place(reversal: Reversal, motor: int) -> int:
    return len(reversal.weights) - 1 - len(reversal.evidence) + motor


@kernel
def _suspect(reversal: Reversal) -> int:
    suspect = 0
    for motor in range(len(reversal.evidence)):
        if reversal.evidence[motor] > reversal.evidence[suspect]:
            suspect = motor
    return suspect
