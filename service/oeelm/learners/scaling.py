"""Running standardisation of a vector, and the test that keeps glitches out of it.

The mean and the variance are updated by Welford's method, over all samples so far.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm.kernels.compiled import Floats, Ints, inlined, kernel
from oeelm_client.limits import CLIP

_LARGEST = 1e100  # beyond this, sums of squares could overflow
_SMALLEST = 1e-100  # a spread below this is no spread
_TRUSTED_SAMPLES = 16  # until then there is no range to judge by
_REVIEW = 64  # the sample at which a glitch among those is undone
_GROWTH = 0.25  # of its span: the most that one sample widens the range
_CONSTANT_SPAN = 100.0  # times its size: the span assumed of a channel that never moved
_PATIENCE = 10.0  # wild values that are refused, for each power of ten beyond the span
_OUTLIERS_FADE = 0.002  # per ordinary sample, so that rare glitches never add up to a belief

RANGES = {  # of the stored arrays, with room for rounding
    "*.running.samples": (0, 2**62),
    "*.running.variance": (0, 10 * _LARGEST**2),
    "*.running.outliers": (0, math.inf),
    "*puts*.gain": (0, 100 / _SMALLEST),
    **dict.fromkeys(["*puts*.mean", "*.centre", "*low", "*high"], (-2 * _LARGEST, 2 * _LARGEST)),
}


class Scaling(NamedTuple):
    """`(x - centre) * gain` is standardised. A channel that never moved has a gain of 0."""

    samples: Ints
    centre: Floats
    variance: Floats
    gain: Floats
    low: Floats
    high: Floats
    outliers: Floats  # how many wild values came lately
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


@inlined
def wildness(scaling: Scaling, j: int, value: float) -> float:
    """By how many spans a value lies outside the range seen, or 0 if that is not suspiciously far.

    The young range of the first samples says little, so it is allowed a wider margin.
    """
    count, beyond = scaling.samples[0], max(scaling.low[j] - value, value - scaling.high[j])
    if not beyond > 0 or count < _TRUSTED_SAMPLES:
        return 0.0
    span = scaling.high[j] - scaling.low[j]
    if span <= _SMALLEST:  # a channel that never moved has only its size to be judged by
        span = _CONSTANT_SPAN * max(abs(scaling.low[j]), 1.0)
    return float(beyond / span) if beyond > (10.0 + 1e5 / count) * span else 0.0


@kernel
def is_glitch(scaling: Scaling, x: Floats, credit: float) -> bool:
    """Whether `x` is too far outside the range seen to be believed yet.

    A wild value is believed once it persists: the wilder, the longer that takes. This sample counts
    as `credit` samples of that time.
    """
    glitch = False
    for j in range(len(x)):
        spans = wildness(scaling, j, x[j])
        if not abs(x[j]) < _LARGEST:
            glitch = True
        elif spans > 0:
            scaling.outliers[j] += credit
            glitch |= scaling.outliers[j] <= _PATIENCE * math.log10(spans)
        else:
            scaling.outliers[j] = max(scaling.outliers[j] - _OUTLIERS_FADE, 0.0)
    return glitch


@kernel
def empty(scaling: Scaling) -> None:
    scaling.samples[0] = 0
    for j in range(len(scaling.gain)):
        scaling.centre[j] = scaling.variance[j] = 0.0


@kernel
def observe(scaling: Scaling, x: Floats) -> None:
    """Add a sample that is no glitch. The scale keeps the whole range within `CLIP`."""
    scaling.samples[0] += 1
    count = scaling.samples[0]
    for j in range(len(x)):
        value = x[j]
        if _TRUSTED_SAMPLES < count <= _REVIEW:
            _review(scaling, j, value, count)
        low, high = (value, value) if count == 1 else (scaling.low[j], scaling.high[j])
        if count > _TRUSTED_SAMPLES and high - low > _SMALLEST:
            value = min(max(value, low - _GROWTH * (high - low)), high + _GROWTH * (high - low))
        low, high = min(low, value), max(high, value)
        step = value - scaling.centre[j]
        centre = scaling.centre[j] + step / count
        variance = scaling.variance[j] + (step * (value - centre) - scaling.variance[j]) / count
        spread = max(math.sqrt(max(variance, 0.0)), max(high - centre, centre - low) / CLIP)
        scaling.low[j], scaling.high[j] = low, high
        scaling.centre[j], scaling.variance[j] = centre, variance
        scaling.gain[j] = 1.0 / spread if high - low > _SMALLEST else 0.0


@kernel
def _review(scaling: Scaling, j: int, value: float, count: int) -> None:
    """Start a channel afresh if the first samples made its range absurdly wide."""
    first = count == _TRUSTED_SAMPLES + 1
    low = scaling.review_low[j] = value if first else min(scaling.review_low[j], value)
    high = scaling.review_high[j] = value if first else max(scaling.review_high[j], value)
    if count == _REVIEW and 0 < 1000 * (high - low) < scaling.high[j] - scaling.low[j]:
        scaling.low[j], scaling.high[j] = low, high
        scaling.centre[j], scaling.variance[j] = (low + high) / 2, ((high - low) / 4) ** 2


@kernel
def standardise(scaling: Scaling, x: Floats, z: Floats) -> None:
    """Fill the first `len(x)` places of `z`, always with finite numbers."""
    for j in range(len(x)):
        value = (x[j] - scaling.centre[j]) * scaling.gain[j]
        z[j] = 0.0 if math.isnan(value) else min(max(value, -CLIP), CLIP)
