"""Tests whether a state channel that repeats its value exactly is stuck, or merely at rest.

A repeat is evidence in two cases: the reference expected a clear move, or the channel is noisy and
has suddenly lost its noise. A channel at the end of its range, or one that froze together with
another, as a joint's angle and speed do, may be held by a stop. A stop holds in one direction
only, so such a channel is judged by the lesser of the expected moves up and down.

A coarse sensor often repeats, so it is judged only by a reference that can be trusted: one that was
right about this channel just before, and has no other frozen input.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, kernel
from oeelm.learners.default.diagnosis import tuning

_UP, _DOWN = 0, 1


class Sensors(NamedTuple):
    repeats: Ints  # of each output's value, in a row
    missing: Ints  # samples in a row without one
    changes: Ints  # ever
    repeat_share: Floats
    last_changes: Floats  # the mean square of the latest few
    last_errors: Floats  # and of the reference's errors at those
    noisy: Flags  # whether it was when it froze
    evidence: Floats  # (outputs, 2): cumulative sums, of moves expected up and down
    peak: Floats  # of this freeze's score
    record: Floats  # the highest peak of a freeze that ended without an alarm
    stuck: Flags


def new_sensors(outputs: int) -> Sensors:
    return Sensors(
        repeats=np.zeros(outputs, np.int64),
        missing=np.zeros(outputs, np.int64),
        changes=np.zeros(outputs, np.int64),
        repeat_share=np.zeros(outputs),
        last_changes=np.zeros(outputs),
        last_errors=np.zeros(outputs),
        noisy=np.zeros(outputs, np.bool_),
        evidence=np.zeros((outputs, 2)),
        peak=np.zeros(outputs),
        record=np.zeros(outputs),
        stuck=np.zeros(outputs, np.bool_),
    )


@kernel
def count(sensors: Sensors, y: Floats, usable: Flags) -> bool:
    """Note which outputs repeat, and in `usable` those that move.

    Returns whether the sample is evidence at all. It is not during a gap in any channel, since
    the value that stands in for the missing one raises every output's error.
    """
    complete = True
    for k in range(len(y)):
        sensors.missing[k] = sensors.missing[k] + 1 if math.isnan(y[k]) else 0
        complete &= not 0 < sensors.missing[k] <= tuning.LONGEST_GAP
        if y[k] == 0:
            sensors.repeats[k] += 1
        elif not math.isnan(y[k]):
            if sensors.repeats[k] > 0 and not sensors.stuck[k]:
                sensors.record[k] = max(sensors.record[k], sensors.peak[k])
                sensors.repeat_share[k] += tuning.REPEAT_RATE * min(sensors.repeats[k], 100)
            sensors.repeat_share[k] += 1e-30 - tuning.REPEAT_RATE * sensors.repeat_share[k]
            sensors.record[k] += 1e-30 - tuning.RECORD_FADES * sensors.record[k]
            sensors.repeats[k], sensors.peak[k] = 0, 0.0
            sensors.evidence[k, _UP] = sensors.evidence[k, _DOWN] = 0.0
            sensors.changes[k] += 1
        usable[k] = sensors.repeats[k] < 2 and not math.isnan(y[k])
    return complete


@kernel
def note_change(sensors: Sensors, k: int, change: float, error: float, usual: float) -> None:
    """Add a standardised change that is not zero. `usual` is the output's usual squared error."""
    sensors.last_changes[k] += 0.3 * (change * change + 1e-30 - sensors.last_changes[k])
    sensors.last_errors[k] += tuning.ERROR_RATE * (error * error + 1e-30 - sensors.last_errors[k])
    rare = sensors.repeat_share[k] < tuning.RARE_REPEATS
    sensors.noisy[k] = rare and min(sensors.last_changes[k], usual) > tuning.NOISY


@kernel
def weigh(
    sensors: Sensors, k: int, expected: float, usual: float, at_limit: bool, weight: float
) -> float:
    """Add a repeat, in place of which a change was `expected`. Above 1, the result is an alarm."""
    held, spoiled = at_limit, False
    for other in range(len(sensors.repeats)):
        longer = sensors.repeats[other] - sensors.repeats[k]
        held |= other != k and sensors.repeats[other] > 0 and abs(longer) <= tuning.TOGETHER
        suspect = sensors.peak[other] > max(sensors.peak[k], tuning.WARNING * tuning.SENSOR_ALARM)
        spoiled |= sensors.stuck[other] or (longer > 0 and suspect)
    habitual = sensors.repeat_share[k] >= tuning.RARE_REPEATS
    error = max(usual, sensors.last_errors[k]) if habitual else usual
    clear = expected**2 / (expected**2 + tuning.CLEAR_OVER_ERROR * error + tuning.CLEAR_MOVE)
    if habitual and spoiled:
        clear = 0.0
    if sensors.noisy[k] and not held:
        clear = max(clear, tuning.SILENCE)
    evidence, side = sensors.evidence[k], _UP if expected > 0 else _DOWN
    evidence[side] = max(evidence[side] + weight * (clear - tuning.SENSOR_SLACK), 0.0)
    score = min(evidence[_UP], evidence[_DOWN]) if held else evidence[_UP] + evidence[_DOWN]
    sensors.peak[k] = max(sensors.peak[k], score)
    if sensors.stuck[k] or sensors.changes[k] < tuning.LEAST_CHANGES:
        return 0.0
    return float(score / max(tuning.SENSOR_ALARM, tuning.SENSOR_MARGIN * sensors.record[k]))
