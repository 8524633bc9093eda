"""What the errors, and each test's statistic, usually are on this robot.

The tests have no model of the noise. Each divides by what it has itself given while the robot was
healthy, which allows for coloured noise and for a poor fit. Like the reference, these means take
in a sample late, so that a fault cannot become usual before it is seen.
"""

from typing import NamedTuple

import numpy as np

from oeelm.health.tuning import Tuning
from oeelm.kernels.compiled import Floats, inlined, kernel

FAMILIES = 3  # of the score test

# The rows of a table of means. A column is an output's, or a motor's.
SINGLE = 0  # holds these four:
COUNT = 0  # of samples
DISTANCE = 1  # the logarithm of the squared distance from the nearest landmark
MOTION = 2  # the squared distance from the inputs just before
STALENESS = 3  # the logarithm of the reference's squared error over the live model's
SQUARE = 1  # of the reference's error
LAGGED = 2  # that error times its trend
FRESH = 3  # the square of what the trend did not foretell
UNEXPLAINED = 4  # the square of the inverse model's error
LEVEL = 5  # for each family of the score test, what a sample adds,
STATISTIC = LEVEL + FAMILIES  # and the square of its statistic
ROWS = STATISTIC + FAMILIES

LEAST = 1e-100  # a variance that can still be divided by
LARGEST = 1e40  # a value counts up to this, so that products and ratios stay finite
WILD = 9.0  # a square counts up to this many times its usual size


class Usual(NamedTuple):
    means: Floats
    waiting: Floats  # sums over the samples that the next reference has learned,
    sums: Floats  # and over those since


def new_usual(outputs: int, motors: int) -> Usual:
    return Usual(*np.zeros((3, ROWS, max(outputs, motors, STALENESS + 1))))


@inlined
def bounded(value: float, limit: float = LARGEST) -> float:
    """A NaN gives the lower limit."""
    return min(value, limit) if value > -limit else -limit


@inlined
def add_square(usual: Usual, row: int, k: int, square: float) -> float:
    """Returns the share of it that counted, which is small for an impact."""
    mean = usual.means[row, k]
    share = 1.0 if mean <= LEAST or square <= WILD * mean else WILD * mean / square
    usual.sums[row, k] += share * square
    return share


@kernel
def take_in(usual: Usual, age: int, tuning: Tuning) -> None:
    """Move the sums on by one stage. A young body's first samples soon lose their weight."""
    count = usual.waiting[SINGLE, COUNT]
    memory = max(min((age - tuning.warm_up) / 2, tuning.memory), count, 1.0)
    for row in range(ROWS):
        for k in range(usual.means.shape[1]):
            usual.means[row, k] += (usual.waiting[row, k] - count * usual.means[row, k]) / memory
            usual.waiting[row, k], usual.sums[row, k] = usual.sums[row, k], 0.0
