"""Tells a faulty reading from a robot that has gone somewhere new.

A value is *far* if it lies well outside the range seen. A sample with one is a glitch, and is not
learned, until far values have earned belief: by moving smoothly, as a robot does and a fault does
not, or by lasting.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm.kernels.compiled import Floats, inlined, kernel
from oeelm.learners.scaling import LARGEST, SMALLEST, TRUSTED_SAMPLES, Scaling

_WILD = 10.0  # spans outside the range, from which a value is far
_YOUTH = 1e5  # so many more, over the count of samples: a young range says little
_STRAY = 0.25  # spans outside the range, from which it is far if the sample is surprising too
_ESTABLISHED = 100.0  # the age of a range from which a healthy value seldom strays that far
_CONSTANT_SPAN = 100.0  # times its size: the span assumed of a channel that never moved
_SMOOTH = 8.0  # far samples in a row that look like motion; noise does so for one in four
_STRAY_PATIENCE = 3.0  # samples that are refused: a jump takes one, and a spike two
_WILD_PATIENCE = 300.0  # the same for wild ones, unless they look like motion
_FADE = 0.002  # of both counts, per ordinary sample, so that rare glitches never add up

RANGES = {"doubt.refused": (0, 2**62), "doubt.smooth": (0, 2**62)}


class Doubt(NamedTuple):
    refused: Floats  # far samples, lately
    smooth: Floats  # those of them that moved smoothly, in a row
    last: Floats  # the present inputs of the latest


def new_doubt(present: int) -> Doubt:
    return Doubt(np.zeros(1), np.zeros(1), np.zeros(present))


def stored(doubt: Doubt) -> dict[str, NDArray[Any]]:
    """Its arrays, not copied, under their names in a model file."""
    return {f"doubt.{name}": array for name, array in doubt._asdict().items()}


@inlined
def _beyond(seen: Scaling, j: int, value: float) -> float:
    return float(max(seen.low[j] - value, value - seen.high[j]))


@inlined
def _spans(seen: Scaling, j: int, value: float) -> float:
    """By how many spans a value lies outside the range seen. Infinite for no usable number."""
    if not abs(value) < LARGEST:
        return np.inf
    beyond, span = _beyond(seen, j, value), seen.high[j] - seen.low[j]
    if beyond <= 0 or seen.samples[0] < TRUSTED_SAMPLES:
        return 0.0
    return float(beyond / (span if span > SMALLEST else _CONSTANT_SPAN * max(abs(seen.low[j]), 1)))


@kernel
def is_glitch(
    doubt: Doubt, inputs: Scaling, outputs: Scaling, x: Floats, y: Floats, surprising: bool
) -> bool:
    """`surprising` says that `y` was predicted far worse than usual.

    A wild input that is stuck is moved into the range: a constant needs no scale.
    """
    farthest, established = 0.0, True
    for j in range(len(x)):  # the past only repeats what was judged before
        if j < len(doubt.last) or not abs(x[j]) < LARGEST:
            farthest = max(farthest, _spans(inputs, j, x[j]))
            established &= inputs.age[j] > _ESTABLISHED  # or it has just begun to move
    for k in range(len(y)):
        farthest = max(farthest, _spans(outputs, k, y[k]))
        established &= outputs.age[k] > _ESTABLISHED
    wild = _WILD + _YOUTH / max(inputs.samples[0], 1)
    far = _STRAY if surprising and established else wild
    if farthest == np.inf:
        return True
    if farthest <= far:
        doubt.refused[0] = max(min(doubt.refused[0], _STRAY_PATIENCE) - _FADE, 0.0)
        doubt.smooth[0] -= _FADE * doubt.smooth[0] - 1e-30
        return False
    _count(doubt, inputs, x, far)
    return bool(doubt.refused[0] <= (_WILD_PATIENCE if farthest > wild else _STRAY_PATIENCE))


@kernel
def _count(doubt: Doubt, seen: Scaling, x: Floats, far: float) -> None:
    smooth, stuck = False, True
    for j in range(len(doubt.last)):
        if _spans(seen, j, x[j]) > far:
            step = abs(x[j] - doubt.last[j])
            smooth |= 0 < step < _beyond(seen, j, x[j]) / 2
            stuck &= step == 0
        doubt.last[j] = x[j]
    doubt.smooth[0] = doubt.smooth[0] + 1 if smooth else 0.0
    doubt.refused[0] += _WILD_PATIENCE if doubt.smooth[0] > _SMOOTH else 1.0
    for j in range(len(doubt.last) if stuck else 0):
        if _spans(seen, j, x[j]) > _WILD:
            x[j] = min(max(x[j], seen.low[j]), seen.high[j])
