"""Page's cumulative sum (CUSUM), with a threshold that learns how far the healthy robot goes.

Each sample adds its evidence, less a slack, to a sum that cannot fall below zero. A lasting effect
drives the sum past a threshold, and the last time at which it was zero estimates the onset.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, inlined, kernel
from oeelm.learners.default.diagnosis import tuning


class Sums(NamedTuple):
    """Several sums side by side."""

    total: Floats
    onset: Ints
    peak: Floats  # since the onset
    record: Floats  # the highest peak that fell back to zero, and so was no fault


def new_sums(count: int) -> Sums:
    return Sums(np.zeros(count), np.zeros(count, np.int64), np.zeros(count), np.zeros(count))


@inlined
def put(sums: Sums, i: int, total: float, time: int) -> None:
    """Give a sum its value after the sample at `time`."""
    peak, record = max(sums.peak[i], total), sums.record[i] * (1.0 - tuning.RECORD_FADES)
    running = total > 0  # nothing branches on it, so that a loop over many sums runs on vectors
    sums.total[i], sums.peak[i] = max(total, 0.0), running * peak
    sums.record[i] = max(record, (not running) * peak, 1e-9)  # never a slow, subnormal number
    sums.onset[i] += (not running) * (time + 1 - sums.onset[i])


@inlined
def add(sums: Sums, i: int, evidence: float, time: int) -> None:
    put(sums, i, sums.total[i] + evidence, time)


@inlined
def suspicion(sums: Sums, i: int, alarm: float) -> float:
    """The sum over its threshold, which is at least `alarm`."""
    return float(sums.total[i] / max(alarm, tuning.RECORD_MARGIN * sums.record[i]))


@kernel
def restart(sums: Sums, time: int) -> None:
    """Drop the evidence, without taking it for that of a healthy robot."""
    for i in range(len(sums.total)):
        sums.total[i], sums.peak[i], sums.onset[i] = 0.0, 0.0, time + 1
