"""A test for a reversed motor, on robots whose contacts would hide the rise in error.

A least-squares fit is blurred by every impact. The witness is a linear model that clips its errors
at their median, and so fits the ordinary samples alone. For each motor, a cumulative sum weighs the
witness as it is against the witness with that motor's effect reversed.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles, kernel
from oeelm.kernels.matrices import add_scaled, dot
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default.bodies import NEW

_RATE = 0.01
_MEDIAN_STEP, _LEAST_MEDIAN = 1.03, 1e-4
_MOST, _SLACK, _ALARM = 5.0, 0.3, 60.0  # evidence of one sample, its cost, and the sum that is sure
_UNEASE, _UNEASY_EVERY = 10.0, 8  # above this sum the witness learns only one sample in so many


class Reversal(NamedTuple):
    weights: Singles  # of the witness: (state's inputs + motors + 1, padded outputs)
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
) -> tuple[float, int]:
    """Weigh and learn a sample. Returns a suspicion, which is sure above 1, and since when."""
    if len(reversal.evidence) == 0:
        return 0.0, time
    weights, misses, excuses = reversal.weights, work[0], work[1]
    for k in range(len(targets)):
        misses[k], excuses[k] = targets[k] - weights[-1, k], 2 * errors[k]
    for j in range(len(weights) - 1):
        add_scaled(misses, -row[j], weights[j])
    for motor in range(len(reversal.evidence)):
        ratio = 1.0
        _weigh(reversal, _place(reversal, motor), row, work)
        for k in range(len(targets)):
            ratio *= work[2, k]
        gain = min(math.log(ratio), _MOST) if ratio > math.exp(-_MOST) else -_MOST
        reversal.evidence[motor] = max(reversal.evidence[motor] + gain - _SLACK, 0.0)
        if reversal.evidence[motor] == 0:
            reversal.onset[motor] = time + 1
    suspect = _suspect(reversal)
    if reversal.evidence[suspect] < _UNEASE or time % _UNEASY_EVERY == 0:
        _learn(reversal, row, misses)
    return reversal.evidence[suspect] / _ALARM, reversal.onset[suspect]


@kernel
def _weigh(reversal: Reversal, j: int, row: Singles, work: Singles) -> None:
    """Fill `work[2]` with the odds, by each output, that input `j` has the opposite effect.

    Where the network is right, the witness only misses a curve, and that is no evidence.
    """
    misses, excuses, odds = work[0], work[1], work[2]
    effects, median, twice = reversal.weights[j], reversal.median, np.float32(2) * row[j]
    for k in range(len(misses)):
        floor = np.float32(2) * median[k] * median[k]
        if_reversed = np.square(misses[k] + twice * effects[k])
        if_not = min(np.square(misses[k]), max(np.square(excuses[k]), if_reversed))
        odds[k] = (floor + if_not) / (floor + if_reversed)


@kernel
def _learn(reversal: Reversal, row: Singles, misses: Singles) -> None:
    weights, median, length = reversal.weights, reversal.median, 1.0
    for k in range(len(misses)):
        factor = _MEDIAN_STEP if abs(misses[k]) > median[k] else 1 / _MEDIAN_STEP
        misses[k] = min(max(misses[k], -median[k]), median[k])
        median[k] = max(median[k] * np.float32(factor), np.float32(_LEAST_MEDIAN))
    for j in range(len(weights) - 1):
        length += row[j] * row[j]
    step = _RATE / (1 + _RATE * length)
    for j in range(len(weights) - 1):
        add_scaled(weights[j], step * row[j], misses)
    add_scaled(weights[-1], step, misses)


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
