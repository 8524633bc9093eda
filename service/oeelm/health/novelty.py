"""Tells a new motion, on which any model errs, from a familiar one, on which it should not.

A *place* is the smoothed state, with the context. The actions are no part of it: under feedback a
fault changes the actions and leaves the motion as it was, while a new task changes the motion.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.health.tuning import LANDMARKS, Tuning
from oeelm.health.usual import DISTANCE, LEAST, MOTION, SINGLE, Usual, bounded
from oeelm.kernels.compiled import Floats, Ints, kernel

_SEARCH_EVERY, _MARK_EVERY = 4, 12  # samples: a smoothed state moves slowly
_FARTHEST = 1e6  # a squared distance, for each standardised input


class Places(NamedTuple):
    here: Floats  # followed by the motors' smoothed actions
    landmarks: Floats  # (inputs, LANDMARKS): earlier places. The oldest gives way
    met_at: Ints  # the body's age at each
    marked: Ints  # how many were ever set
    distance: Floats  # the logarithm of the squared distance from the nearest


def new_places(inputs: int, motors: int) -> Places:
    return Places(
        np.zeros(inputs + motors),
        np.zeros((inputs, LANDMARKS)),
        np.zeros(LANDMARKS, np.int64),
        np.zeros(1, np.int64),
        np.zeros(1),
    )


@kernel
def move(
    places: Places, usual: Usual, x: Floats, order: Ints, scales: Floats, tuning: Tuning
) -> tuple[float, float]:
    """Follow the inputs `x[order]`. Returns their motion, and a weight for the sample.

    A robot that dwells repeats one error, which must not be counted again and again.
    """
    rate, motion = 1 / tuning.place_memory if places.marked[0] else 1.0, 0.0
    for j in range(len(order)):
        value = bounded(x[order[j]])
        places.here[j] += rate * (value + LEAST - places.here[j])
        motion += min(((value - places.here[j]) * scales[order[j]]) ** 2, _FARTHEST)
    return motion, min(motion / (tuning.full_motion * usual.means[SINGLE, MOTION] + LEAST), 1.0)


@kernel
def visit(
    places: Places,
    usual: Usual,
    x: Floats,
    described: Ints,
    known: Floats,
    age: int,
    distances: Floats,
    tuning: Tuning,
) -> float:
    """How familiar this place is for this robot, from 0 to 1. `known` is `Packed.inputs`.

    Smoothing hides a wide swing, so it also counts how far `x` lies outside the range learned.
    """
    count, scales, outside = min(places.marked[0], LANDMARKS), known[1], 0.0
    if age % _SEARCH_EVERY == 0:
        for i in range(count):
            distances[i] = 0.0
        for j, at in enumerate(described):
            here, scale, landmarks = places.here[j], scales[at], places.landmarks[j]
            value = bounded(x[at])
            outside += (max(value - known[3, at], known[2, at] - value, 0.0) * scale) ** 2
            for i in range(count):
                distances[i] += ((landmarks[i] - here) * scale) ** 2
        # A place is familiar once even the oldest reference has learned it.
        least, learned = _FARTHEST, age - min(tuning.oldest, age // 3)
        for i in range(count):
            least = distances[i] if places.met_at[i] <= learned and distances[i] < least else least
        least += min(tuning.outside * outside, _FARTHEST)
        places.distance[0] = math.log(least / max(len(described), 1) + tuning.nearness)
    usual.sums[SINGLE, DISTANCE] += places.distance[0]
    excess = places.distance[0] - usual.means[SINGLE, DISTANCE]
    if age % _MARK_EVERY == 0 and (count < LANDMARKS or excess > 0):
        for j in range(len(described)):
            places.landmarks[j, places.marked[0] % LANDMARKS] = places.here[j]
        places.met_at[places.marked[0] % LANDMARKS] = age
        places.marked[0] += 1
    return min(tuning.familiar * math.exp(-min(excess, 4.0)), 1.0)
