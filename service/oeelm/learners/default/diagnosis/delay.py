"""The samples that the slow regressions learn from: a little late, and in units that rarely move.

A *row* here is the recent inputs and then the outputs.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, kernel
from oeelm.learners.default.diagnosis import tuning


class Delay(NamedTuple):
    rows: Floats  # a ring, in the caller's units, with 0 for what was not measured
    valid: Flags  # whether each row may be learned and judged by
    centre: Floats
    gain: Floats


def new_delay(size: int) -> Delay:
    rows, valid = np.zeros((tuning.DELAY, size)), np.zeros(tuning.DELAY, np.bool_)
    return Delay(rows, valid, np.zeros(size), np.zeros(size))


@kernel
def push(delay: Delay, x: Floats, y: Floats, valid: bool, time: int) -> None:
    """Overwrite the oldest row, which is at `time % DELAY`."""
    place = time % tuning.DELAY
    row, recent = delay.rows[place], delay.rows.shape[1] - len(y)
    delay.valid[place] = valid
    for j in range(recent):
        row[j] = x[j]
    for k in range(len(y)):
        row[recent + k] = 0.0 if math.isnan(y[k]) else y[k]


@kernel
def read(delay: Delay, time: int, limit: float, z: Floats) -> bool:
    """Fill `z` with the row at `time`, standardised. Returns whether it is valid."""
    standardise(delay, delay.rows[time % tuning.DELAY], limit, z)
    return bool(delay.valid[time % tuning.DELAY])


@kernel
def standardise(delay: Delay, row: Floats, limit: float, z: Floats) -> None:
    for j in range(len(delay.gain)):
        z[j] = min(max((row[j] - delay.centre[j]) * delay.gain[j], -limit), limit)


@kernel
def follow(delay: Delay, j: int, centre: float, gain: float) -> tuple[bool, float, float]:
    """Take these units for place `j`, if they are far from its own.

    Returns whether it did, and `ratio` and `shift`: an old value is `ratio * new + shift`.
    """
    old, shift = delay.gain[j], (centre - delay.centre[j]) * delay.gain[j]
    near = gain < tuning.UNITS_RATIO * old < tuning.UNITS_RATIO**2 * gain
    if gain == 0 or (near and abs(shift) < tuning.UNITS_SHIFT):
        return False, 1.0, 0.0
    delay.centre[j], delay.gain[j] = centre, gain
    return True, old / gain, shift


@kernel
def forget_before(delay: Delay, onset: int, time: int) -> None:
    """Keep the regressions from learning the rows before `onset`, which were another body's."""
    for then in range(time - tuning.DELAY + 1, min(onset, time + 1)):
        delay.valid[then % tuning.DELAY] = False
