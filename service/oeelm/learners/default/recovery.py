"""Keeps a faulty reading out of the scales, and shrinks a scale that has proved far too wide.

A scale covers all the values believed so far. After a fault or a change of units, a channel's real
motion may then be too small to see. Two things prevent that.

A wild value is believed only if it persists (`scaling.is_glitch`), and `credibility` makes that
take thirty times longer for a reading that is stuck or jumps about, as no robot's motion does.

And after a shock, the next samples are *reviewed*: a channel that went on moving, but abruptly on a
far smaller scale, takes that scale. Without a shock no scale shrinks, so a robot that rests or
turns to fine work keeps what it knows of large motions.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, kernel
from oeelm.learners import scaling
from oeelm.learners.default import tuning
from oeelm.learners.default.normalisation import Normalisation
from oeelm.learners.scaling import Scaling, new_scaling


class Recovery(NamedTuple):
    """Arrays run over the present inputs, unless a line says otherwise."""

    last: Floats  # the previous values
    smooth: Ints  # wild samples in a row that moved as a robot does
    block: Floats  # (outputs,): the sum of squared errors in the running block of samples
    worst: Floats  # (outputs,): a fading maximum of those sums
    reviews: Ints  # that are left since the last shock, the running one included
    inputs: Scaling  # of all inputs in use, in the running review
    outputs: Scaling
    roughness: Floats  # the sum of squared steps in it
    before: Floats  # the size of a step just before the shock, or 0 in the later reviews
    rescalings: Ints


def new_recovery(inputs: int, present: int, outputs: int) -> Recovery:
    smooth, reviews, rescalings = np.zeros((3, 1), np.int64)
    reviews[0] = tuning.REVIEWS  # the start of a log may be corrupt
    last, roughness, before = np.zeros((3, present))
    block, worst = np.zeros((2, outputs))
    scalings = new_scaling(inputs), new_scaling(outputs)
    return Recovery(last, smooth, block, worst, reviews, *scalings, roughness, before, rescalings)


@kernel
def credibility(recovery: Recovery, seen: Scaling, x: Floats) -> tuple[float, bool]:
    """How much this sample counts towards believing wild values, and whether it has one."""
    wild = moving = False
    for j in range(len(recovery.last)):
        if scaling.wildness(seen, j, x[j]) > 0:
            beyond = max(seen.low[j] - x[j], x[j] - seen.high[j])
            wild = True
            moving |= seen.gain[j] == 0 or 0 < abs(x[j] - recovery.last[j]) < beyond / 2
    recovery.smooth[0] = recovery.smooth[0] + 1 if moving else 0
    doubtful = wild and recovery.smooth[0] < tuning.SMOOTH_SAMPLES
    return (tuning.DOUBTFUL_CREDIT if doubtful else 1.0), wild


@kernel
def is_shock(recovery: Recovery, errors: Floats, time: int) -> bool:
    """Whether a block of errors has just ended that is far above all the recent ones."""
    shock, ends = False, time % tuning.SHOCK_BLOCK == 0
    for k in range(len(errors)):
        recovery.block[k] += errors[k] * errors[k]
        if ends:
            shock |= recovery.block[k] > tuning.SHOCK * recovery.worst[k] > 0
            fading = tuning.SHOCK_FADING if time > tuning.SCALE_SETTLED else tuning.YOUNG_FADING
            recovery.worst[k] = max(fading * recovery.worst[k], recovery.block[k], 1e-12)
            recovery.block[k] = 0.0
    return shock


@kernel
def start(recovery: Recovery, inputs: Normalisation, roughness: Floats) -> None:
    """Review what follows a shock. `roughness` is the recent squared step of normalised inputs."""
    _restart(recovery, tuning.REVIEWS)
    for j in range(len(recovery.before)):
        if inputs.gain[j] > 0:
            recovery.before[j] = math.sqrt(roughness[j]) / inputs.gain[j]


@kernel
def _restart(recovery: Recovery, reviews: int) -> None:
    recovery.reviews[0] = reviews
    scaling.empty(recovery.inputs)
    scaling.empty(recovery.outputs)
    for j in range(len(recovery.before)):
        recovery.roughness[j] = recovery.before[j] = 0.0


@kernel
def review(
    recovery: Recovery, inputs: Scaling, outputs: Scaling, x: Floats, y: Floats, first_motor: int
) -> None:
    """Add a sample that is learned. At a review's end, shrink the scales that need it."""
    if recovery.reviews[0] == 0:
        return
    if recovery.inputs.samples[0] > 0:
        for j in range(len(recovery.last)):
            recovery.roughness[j] += (x[j] - recovery.last[j]) ** 2
    scaling.observe(recovery.inputs, x)
    scaling.observe(recovery.outputs, y)
    if recovery.inputs.samples[0] < tuning.REVIEW_SAMPLES:
        return
    needed = False
    for j in range(len(recovery.last)):
        needed |= _is_too_wide(recovery, inputs, j, j >= first_motor)
    if needed:
        _adopt(inputs, recovery.inputs)
        _adopt(outputs, recovery.outputs)
    _restart(recovery, recovery.reviews[0] - 1)


@kernel
def note(recovery: Recovery, x: Floats) -> None:
    """The last step of every sample."""
    for j in range(len(recovery.last)):
        recovery.last[j] = x[j] if abs(x[j]) < 1e100 else 0.0


@kernel
def _is_too_wide(recovery: Recovery, seen: Scaling, j: int, is_action: bool) -> bool:
    ratio = _narrowing(seen, recovery.inputs, j)
    step = recovery.roughness[j] / tuning.REVIEW_SAMPLES
    moves = is_action or step < tuning.SMOOTHNESS * recovery.inputs.variance[j]  # is not just noise
    abrupt = ratio > tuning.SHRINK and recovery.before[j] > tuning.SHRINK * math.sqrt(step)
    return bool((moves and (abrupt or ratio > tuning.SHRINK_ANYWAY)) or ratio > tuning.ABSURD)


@kernel
def _narrowing(seen: Scaling, lately: Scaling, j: int) -> float:
    """How many times wider the whole range is than the recent one; 0 for a constant."""
    span = lately.high[j] - lately.low[j]
    return float((seen.high[j] - seen.low[j]) / span) if lately.gain[j] > 0 else 0.0


@kernel
def _adopt(seen: Scaling, lately: Scaling) -> None:
    for j in range(len(seen.gain)):
        if _narrowing(seen, lately, j) > tuning.SHRINK:
            seen.centre[j], seen.variance[j] = lately.centre[j], lately.variance[j]
            seen.low[j], seen.high[j], seen.gain[j] = lately.low[j], lately.high[j], lately.gain[j]
