"""The units that the learner works in.

A scaling moves a little with every sample, which would blur a precise fit. So the learner holds
a frame, moves it only when the scaling has drifted away, and converts its weights when it does.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, kernel
from oeelm.kernels.matrices import Matrix
from oeelm.learners.scaling import Scaling, new_scaling

_TOLERANCE = 0.05  # of a standard deviation
_SETTLED = 1000  # samples
_MARGIN = 0.25  # of the span seen: how far outside it a prediction may lie


class Frame(NamedTuple):
    seen: Scaling
    centre: Floats
    gain: Floats


def new_frame(size: int) -> Frame:
    return Frame(new_scaling(size), np.zeros(size), np.zeros(size))


@kernel
def enter(frame: Frame, x: Floats, z: Matrix, limit: float) -> None:
    """Fill the first `len(x)` places of `z` with `x` in the frame's units, within ±`limit`."""
    for j in range(len(x)):
        value = (x[j] - frame.centre[j]) * frame.gain[j]
        value = value if value > -limit else -limit  # which also catches a NaN
        z[j] = value if value < limit else limit


@kernel
def leave(frame: Frame, j: int, value: float) -> float:
    """A prediction for channel `j` in its own units, held near the range seen."""
    low, high, gain = frame.seen.low[j], frame.seen.high[j], frame.gain[j]
    x = frame.centre[j] + (value / gain if gain > 0 else 0.0)
    return float(min(max(x, low - _MARGIN * (high - low)), high + _MARGIN * (high - low)))


def bounds(frame: Frame) -> tuple[Floats, Floats]:
    """The range that `leave` holds predictions within."""
    margin = _MARGIN * (frame.seen.high - frame.seen.low)
    return frame.seen.low - margin, frame.seen.high + margin


@kernel
def has_drifted(frame: Frame, j: int) -> bool:
    gain, shift = frame.seen.gain[j], abs(frame.seen.centre[j] - frame.centre[j])
    if gain == 0 or not is_settled(frame):
        return bool(shift > 0)
    return bool(abs(frame.gain[j] - gain) > _TOLERANCE * gain or shift * gain > _TOLERANCE)


@kernel
def is_settled(frame: Frame) -> bool:
    """Until then the frame follows every sample, and readouts are not converted.

    As the robot explores, weights that were fitted to its first small motions then shrink with the
    growing scale. Converted, they would extrapolate wildly.
    """
    return bool(frame.seen.samples[0] > _SETTLED)


@kernel
def move(frame: Frame, j: int) -> tuple[float, float]:
    """Follow the scaling. Returns `(ratio, shift)`: an old value is `ratio * new + shift`."""
    gain, centre = frame.seen.gain[j], frame.seen.centre[j]
    ratio = frame.gain[j] / gain if gain > 0 else 0.0
    shift = (centre - frame.centre[j]) * frame.gain[j]
    frame.gain[j], frame.centre[j] = gain, centre
    return ratio, shift


@kernel
def convert_input(weights: Matrix, j: int, bias: int, ratio: float, shift: float) -> None:
    """Keep the meaning of `weights` (one row a unit) after input `j` has moved."""
    for i in range(len(weights)):
        weights[i, bias] += weights[i, j] * shift
        weights[i, j] *= ratio


@kernel
def convert_output(weights: Matrix, bias: int, ratio: float, shift: float) -> None:
    """Keep the meaning of one output's `weights` after it has moved."""
    for i in range(len(weights)):
        weights[i] *= ratio
    weights[bias] -= shift * ratio
