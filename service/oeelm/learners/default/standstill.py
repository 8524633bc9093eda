"""Notices a parked robot, whose samples would only wear away what was learned in motion.

Sensor noise is told from motion by von Neumann's ratio, the mean squared step over the variance.
It is 2 for white noise, and far less for a signal that moves smoothly.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, kernel
from oeelm.learners.default import tuning


class Standstill(NamedTuple):
    last: Floats
    mean: Floats
    variance: Floats
    roughness: Floats  # the mean square of the change from one sample to the next
    place: Floats  # the mean when it last crept
    stayed: Ints  # samples since then


def new_standstill(inputs: int) -> Standstill:
    last, mean, variance, roughness, place = (np.zeros(inputs) for _ in range(5))
    return Standstill(last, mean, variance, roughness, place, np.zeros(1, np.int64))


@kernel
def is_parked(recent: Standstill, z: Floats, gain: Floats) -> bool:
    """Whether many inputs have stopped, none moves smoothly, and none has crept for a while."""
    live, still, smooth, crept = 0, 0, False, False
    rate = tuning.MOTION_RATE
    for j in range(len(gain)):
        recent.mean[j] += rate * (z[j] + 1e-30 - recent.mean[j])
        recent.variance[j] += rate * ((z[j] - recent.mean[j]) ** 2 + 1e-30 - recent.variance[j])
        recent.roughness[j] += rate * ((z[j] - recent.last[j]) ** 2 + 1e-30 - recent.roughness[j])
        recent.last[j] = z[j]
        variance = recent.variance[j]
        live += gain[j] > 0
        still += gain[j] > 0 and variance < tuning.STILL_VARIANCE
        if variance >= tuning.STILL_VARIANCE:
            smooth |= recent.roughness[j] < tuning.SMOOTHNESS * variance
        reach = tuning.CREEP + tuning.CREEP_IN_DEVIATIONS * math.sqrt(variance)
        crept |= abs(recent.mean[j] - recent.place[j]) > reach
    recent.stayed[0] += 1
    if crept or smooth:
        recent.stayed[0] = 0
        for j in range(len(gain)):
            recent.place[j] = recent.mean[j]
    stopped = still > 0 and still >= tuning.STILL_SHARE * live
    return bool(stopped and recent.stayed[0] > tuning.STANDSTILL_PATIENCE)
