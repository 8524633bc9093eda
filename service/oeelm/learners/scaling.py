"""Running standardisation of a vector.

The mean and the variance are updated by Welford's method. A channel has *leapt* if its range has
lately grown severalfold. The earlier samples then count for less, since they saw only a part of it.
So after a long rest, the statistics are soon those of the motion.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm.kernels.compiled import Floats, Ints, inlined, kernel
from oeelm_client.core.limits import CLIP

LARGEST = 1e100  # beyond this, sums of squares could overflow
SMALLEST = 1e-100  # a spread below this is no spread
TRUSTED_SAMPLES = 16  # until then there is no range to judge by
_REVIEW = 64  # the sample at which a glitch among those is undone
_LEAP = 0.1  # an age under this share of all samples: the range has lately tripled
_GROWTH = 0.25  # of its span: the most that one sample widens the range

RANGES = {  # of the stored arrays, with room for rounding
    "*.running.samples": (0, 2**62),
    "*.running.variance": (0, 10 * LARGEST**2),
    "*.running.age": (0, 2**62),
    "*puts*.gain": (0, 100 / SMALLEST),
    **dict.fromkeys(["*puts*.mean", "*.centre", "*low", "*high"], (-2 * LARGEST, 2 * LARGEST)),
}


class Scaling(NamedTuple):
    """`(x - centre) * gain` is standardised. A channel that never moved has a gain of 0."""

    samples: Ints
    centre: Floats
    variance: Floats
    gain: Floats
    low: Floats
    high: Floats
    age: Floats  # a count of samples, cut by the square of each growth of the range
    review_low: Floats  # the range of the samples after the trusted ones, until the review
    review_high: Floats


def new_scaling(size: int) -> Scaling:
    return Scaling(np.zeros(1, np.int64), *(np.zeros(size) for _ in range(8)))


def stored(scaling: Scaling, prefix: str) -> dict[str, NDArray[Any]]:
    """Its arrays, not copied, under their names in a model file. Renaming one changes that."""
    arrays = scaling._asdict()
    arrays["mean"] = arrays.pop("centre")
    return {f"{prefix}.running.{name}": array for name, array in arrays.items()}


def check(scaling: Scaling) -> None:
    if (scaling.low > scaling.high).any():
        raise ValueError("the learner's least value of a channel is above its greatest")


@kernel
def empty(scaling: Scaling) -> None:
    """The next value of each channel is its first. `samples` goes on counting."""
    for j in range(len(scaling.gain)):
        scaling.age[j] = 0.0


@kernel
def observe(scaling: Scaling, x: Floats) -> bool:
    """Add a sample that is no glitch. Returns whether the first ones have just proved corrupt."""
    scaling.samples[0] += 1
    count, corrupt = scaling.samples[0], False
    for j in range(len(x)):
        value = x[j]
        if TRUSTED_SAMPLES < count <= _REVIEW:
            corrupt |= _review(scaling, j, value, count)
        low, high = scaling.low[j], scaling.high[j]
        if count > TRUSTED_SAMPLES and high - low > SMALLEST:
            value = min(max(value, low - _GROWTH * (high - low)), high + _GROWTH * (high - low))
        include(scaling, j, value)
    return corrupt


@inlined
def include(scaling: Scaling, j: int, value: float) -> None:
    """The scale keeps the whole range within `CLIP`."""
    age = scaling.age[j]
    low, high = (scaling.low[j], scaling.high[j]) if age else (value, value)
    if not low <= value <= high:
        span, low, high = high - low, min(low, value), max(high, value)
        age = max(age * (span / (high - low)) ** 2, 1.0)
    scaling.age[j] = age + 1
    count = min(scaling.samples[0], 1 + age / _LEAP)
    step = value - scaling.centre[j]
    centre = scaling.centre[j] + step / count if age else value
    variance = scaling.variance[j] + (step * (value - centre) - scaling.variance[j]) / count
    spread = max(math.sqrt(max(variance, 0.0)), max(high - centre, centre - low) / CLIP)
    scaling.low[j], scaling.high[j] = low, high
    scaling.centre[j], scaling.variance[j] = centre, variance
    scaling.gain[j] = 1.0 / spread if high - low > SMALLEST else 0.0


@inlined
def has_leapt(scaling: Scaling, j: int) -> bool:
    return bool(scaling.age[j] < _LEAP * scaling.samples[0])


@kernel
def _review(scaling: Scaling, j: int, value: float, count: int) -> bool:
    """Start a channel afresh if the first samples made its range absurdly wide."""
    first = count == TRUSTED_SAMPLES + 1
    low = scaling.review_low[j] = value if first else min(scaling.review_low[j], value)
    high = scaling.review_high[j] = value if first else max(scaling.review_high[j], value)
    corrupt = count == _REVIEW and 0 < 1000 * (high - low) < scaling.high[j] - scaling.low[j]
    if corrupt:
        scaling.low[j], scaling.high[j] = low, high
        scaling.centre[j], scaling.variance[j] = (low + high) / 2, ((high - low) / 4) ** 2
    return bool(corrupt)


@kernel
def standardise(scaling: Scaling, x: Floats, z: Floats) -> None:
    """Fill the first `len(x)` places of `z`, always with finite numbers."""
    for j in range(len(x)):
        value = (x[j] - scaling.centre[j]) * scaling.gain[j]
        z[j] = 0.0 if math.isnan(value) else min(max(value, -CLIP), CLIP)
