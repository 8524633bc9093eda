"""Tests whether an output that repeats its value exactly is stuck, or merely at rest.

A repeat is evidence in two cases: the reference expected a clear move, or the channel is noisy and
has suddenly lost its noise. A channel at the end of its range, or one that froze together with
another, as a joint's angle and speed do, may be held by a stop. A stop holds in one direction
only, so such a channel is judged by the lesser of the expected moves up and down.
"""

from typing import NamedTuple

import numpy as np

from oeelm.health.tuning import Tuning
from oeelm.health.usual import LEAST, SQUARE, Usual, bounded
from oeelm.kernels.compiled import Flags, Floats, Ints, kernel
from oeelm.learners.packed import Packed

_FEWEST_CHANGES = 20  # of a channel before it is judged: one that is slowly sampled shows its ways
_RARE = 0.03  # a channel that repeats more often than this is coarse, and not noisy
_TOGETHER = 3  # samples within which two channels that freeze are one joint that stops
_MARGIN = 2.0  # an alarm takes this many times the most that the healthy channel gave,
_FADING = 1e-5  # which fades by this much at each change


class Sensors(NamedTuple):
    repeats: Ints  # of each output's value, in a row
    changes: Ints  # ever
    repeat_share: Floats
    last_changes: Floats  # the mean square of the latest few
    last_errors: Floats  # and of the reference's errors at those
    evidence: Floats  # (outputs, 2): cumulative sums, of moves expected up and down
    record: Floats  # the most evidence of a freeze that has ended
    suspicion: Floats  # an alarm is raised at 1
    stuck: Flags


def new_sensors(outputs: int) -> Sensors:
    return Sensors(
        repeats=np.zeros(outputs, np.int64),
        changes=np.zeros(outputs, np.int64),
        repeat_share=np.zeros(outputs),
        last_changes=np.zeros(outputs),
        last_errors=np.zeros(outputs),
        evidence=np.zeros((outputs, 2)),
        record=np.zeros(outputs),
        suspicion=np.zeros(outputs),
        stuck=np.zeros(outputs, np.bool_),
    )


@kernel
def count(sensors: Sensors, y: Floats, known: Flags, tuning: Tuning) -> bool:
    """Note which outputs repeat. Returns whether a stuck one has moved."""
    recovered = False
    for k in range(len(y)):
        if y[k] == 0:
            sensors.repeats[k] += 1
        elif known[k]:
            if sensors.repeats[k] < tuning.probation:  # a longer freeze was no false alarm
                record = sensors.record[k] * (1 - _FADING) + LEAST
                sensors.record[k] = max(record, sensors.suspicion[k] * _alarm(sensors, k, tuning))
                repeats = min(sensors.repeats[k], 100) + LEAST
                sensors.repeat_share[k] += 0.001 * (repeats - sensors.repeat_share[k])
            sensors.last_changes[k] += 0.3 * (bounded(y[k]) ** 2 - sensors.last_changes[k])
            sensors.repeats[k], sensors.suspicion[k] = 0, 0.0
            sensors.evidence[k, 0] = sensors.evidence[k, 1] = 0.0
            sensors.changes[k] += 1
            recovered |= sensors.stuck[k]
    return recovered


@kernel
def weigh(
    sensors: Sensors,
    usual: Usual,
    reference: Packed,
    x: Floats,
    y: Floats,
    readings: Ints,
    expected: Floats,
    weight: float,
    tuning: Tuning,
) -> float:
    """Add the repeats, in whose place changes were `expected`. Returns the highest suspicion.

    `readings` has the input whose change each output is, or -1.
    """
    most = 0.0
    for k in range(len(expected)):
        if abs(y[k]) > 0:
            square = bounded(y[k] - expected[k]) ** 2 + LEAST
            sensors.last_errors[k] += (square - sensors.last_errors[k]) / tuning.error_memory
        if sensors.repeats[k] == 0 or sensors.stuck[k] or sensors.changes[k] < _FEWEST_CHANGES:
            continue
        held = readings[k] >= 0 and _at_limit(reference, x, readings[k])
        coarse, spoiled = sensors.repeat_share[k] >= _RARE, False
        for other in range(len(expected)):
            longer = sensors.repeats[other] - sensors.repeats[k]
            held |= other != k and sensors.repeats[other] > 0 and abs(longer) <= _TOGETHER
            suspect = longer > 0 and sensors.suspicion[other] > max(sensors.suspicion[k], 0.25)
            spoiled |= sensors.stuck[other] or suspect
        least, error = tuning.clear_move * reference.outputs[1, k] ** 2, usual.means[SQUARE, k]
        if coarse:  # it often repeats, so only a reference that was right just before may judge
            error = max(error, sensors.last_errors[k])
        clear = expected[k] ** 2 / (expected[k] ** 2 + 2 * error + least + LEAST)
        if coarse and spoiled:  # with a frozen input the reference expects moves that never were
            clear = 0.0
        if not coarse and not held and min(sensors.last_changes[k], error) > least:
            clear = max(clear, tuning.silence)
        evidence, side = sensors.evidence[k], int(expected[k] > 0)
        evidence[side] = max(evidence[side] + weight * (clear - tuning.sensor_slack), 0.0)
        total = min(evidence[0], evidence[1]) if held else evidence[0] + evidence[1]
        sensors.suspicion[k] = max(sensors.suspicion[k], total / _alarm(sensors, k, tuning))
        most = max(most, sensors.suspicion[k])
    return most


@kernel
def _alarm(sensors: Sensors, k: int, tuning: Tuning) -> float:
    return float(max(tuning.sensor_alarm, _MARGIN * sensors.record[k]))


@kernel
def _at_limit(reference: Packed, x: Floats, j: int) -> bool:
    return not reference.inputs[2, j] < x[j] < reference.inputs[3, j]
