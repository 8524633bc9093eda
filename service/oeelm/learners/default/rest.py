"""Notices a parked robot, whose samples would only wear away what was learned in motion."""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, kernel

_RATE = 0.05
_STILL = 0.02  # the recent variance of a standardised input that has stopped
_STILL_SHARE = 0.25  # of the inputs that ever moved; the others may be all noise
_CREEP = 0.05  # standard deviations
_PATIENCE = 80  # samples that are learned at each new place


class Rest(NamedTuple):
    last: Floats
    mean: Floats
    variance: Floats
    roughness: Floats  # the mean square of the change from one sample to the next
    place: Floats  # the mean when it last crept
    stayed: Ints  # samples since then


def new_rest(inputs: int) -> Rest:
    last, mean, variance, roughness, place = (np.zeros(inputs) for _ in range(5))
    return Rest(last, mean, variance, roughness, place, np.zeros(1, np.int64))


@kernel
def is_resting(rest: Rest, z: Floats, gain: Floats) -> bool:
    """Whether many inputs have stopped, none moves smoothly, and none has crept for a while."""
    live, still, smooth, crept = 0, 0, False, False
    for j in range(len(gain)):
        rest.mean[j] += _RATE * (z[j] + 1e-30 - rest.mean[j])
        rest.variance[j] += _RATE * ((z[j] - rest.mean[j]) ** 2 + 1e-30 - rest.variance[j])
        rest.roughness[j] += _RATE * ((z[j] - rest.last[j]) ** 2 + 1e-30 - rest.roughness[j])
        rest.last[j] = z[j]
        variance = rest.variance[j]
        live += gain[j] > 0
        still += gain[j] > 0 and variance < _STILL
        smooth |= variance >= _STILL and rest.roughness[j] < 0.25 * variance
        crept |= abs(rest.mean[j] - rest.place[j]) > _CREEP + 1.5 * math.sqrt(variance)
    rest.stayed[0] += 1
    if crept or smooth:
        rest.stayed[0] = 0
        for j in range(len(gain)):
            rest.place[j] = rest.mean[j]
    return bool(rest.stayed[0] > _PATIENCE and still > 0 and still >= _STILL_SHARE * live)
