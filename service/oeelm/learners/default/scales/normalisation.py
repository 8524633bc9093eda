"""The units that the learner works in: standard scores, by statistics that are held still.

The running statistics (`Scaling`) move a little with every sample, which would blur a precise fit.
So the learner keeps its own centre and gain, moves them only when the statistics have drifted
away, and then converts its weights so that they predict as before.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, inlined, kernel
from oeelm.kernels.matrices import Matrix
from oeelm.learners.packed import saturate
from oeelm.learners.scaling import Scaling, new_scaling
from oeelm_client.core.limits import CLIP, INPUT_SLACK, OUTPUT_SLACK

PREDICTION_MARGIN = 0.25  # of the span seen: some extrapolation is allowed, but no runaway


class Normalisation(NamedTuple):
    seen: Scaling
    centre: Floats  # `(x - centre) * gain` is normalised
    gain: Floats
    emphasis: Floats  # the deviation that each channel has when it is normalised


def new_normalisation(size: int) -> Normalisation:
    return Normalisation(new_scaling(size), np.zeros(size), np.zeros(size), np.ones(size))


@kernel
def normalise(units: Normalisation, x: Floats, z: Matrix, limit: float) -> None:
    """Fill the first `len(x)` places of `z` with `x` normalised, within ±`limit`."""
    for j in range(len(x)):
        value = (x[j] - units.centre[j]) * units.gain[j]
        value = value if value > -limit else -limit  # which also catches a NaN
        z[j] = value if value < limit else limit


@kernel
def normalise_softly(units: Normalisation, x: Floats, z: Floats, softness: float) -> None:
    """The same for a query, which may lie far outside the data. See `packed.saturate`."""
    for j in range(len(x)):
        z[j] = saturate(
            (x[j] - units.centre[j]) * units.gain[j], -CLIP, CLIP, softness * INPUT_SLACK
        )


@kernel
def denormalise(units: Normalisation, j: int, value: float, softness: float) -> float:
    """A prediction for channel `j` in its own units, held near the range seen."""
    low, high, gain = units.seen.low[j], units.seen.high[j], units.gain[j]
    x = units.centre[j] + (value / gain if gain > 0 else 0.0)
    margin = PREDICTION_MARGIN * (high - low)
    low, high = low - margin, high + margin
    return saturate(x, low, high, softness * OUTPUT_SLACK * (high - low))


@inlined
def has_drifted(units: Normalisation, j: int, tolerance: float) -> bool:
    gain, shift = units.seen.gain[j], abs(units.seen.centre[j] - units.centre[j])
    if gain == 0:
        return bool(shift > 0)
    return bool(
        abs(units.gain[j] / units.emphasis[j] - gain) > tolerance * gain or shift * gain > tolerance
    )


@kernel
def move(units: Normalisation, j: int) -> tuple[float, float]:
    """Follow the scaling. Returns `(ratio, shift)`: an old value is `ratio * new + shift`."""
    gain, centre = units.seen.gain[j] * units.emphasis[j], units.seen.centre[j]
    ratio = units.gain[j] / gain if gain > 0 else 0.0
    shift = (centre - units.centre[j]) * units.gain[j]
    units.gain[j], units.centre[j] = gain, centre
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
