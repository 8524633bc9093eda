"""A body's motors have gains, which scale their actions on the way into the network.

When a motor has lost strength, the robot is the old one under a smaller action. So the new body
keeps the old one's readout, rehearses its samples too, and has only that one number to learn.
"""

from oeelm.kernels.compiled import Floats, inlined, kernel
from oeelm.kernels.matrices import Matrix
from oeelm.learners.default.scales.normalisation import Normalisation
from oeelm.learners.default.units.lags import Lags

LEAST_GAIN, MOST_GAIN = -10.0, 10.0


@inlined
def effect(gains: Floats, lags: Lags, units: Normalisation, j: int) -> tuple[float, float]:
    """`(ratio, shift)`: the gains turn the standardised input `z` into `ratio * z + shift`."""
    action = lags.channel[j] - lags.selection.stride + len(gains)
    gain = gains[action] if action >= 0 else 1.0
    return gain, (gain - 1) * units.centre[j] * units.gain[j]


@inlined
def differ(gains: Floats, others: Floats) -> bool:
    found = False
    for action in range(len(gains)):
        found |= gains[action] != others[action]
    return found


@inlined
def has_any(gains: Floats) -> bool:
    found = False
    for gain in gains:
        found |= gain != 1
    return found


@kernel
def apply(gains: Floats, lags: Lags, units: Normalisation, z: Matrix, inputs: int) -> None:
    """Scale the actions among the first so many standardised `inputs`, in the past steps too."""
    for j in range(lags.first_motor, inputs if has_any(gains) else 0):
        ratio, shift = effect(gains, lags, units, j)
        z[j] = ratio * z[j] + shift
