"""Moves the units when the statistics have drifted, and converts all that was learned in them."""

import math

from oeelm.kernels.compiled import Floats, kernel
from oeelm.kernels.handle import Handle
from oeelm.learners import scaling
from oeelm.learners.default import linear, memory, normalisation, readout, recovery, tuning
from oeelm.learners.default.normalisation import convert_input, convert_output
from oeelm.learners.default.state import State


@kernel
def rescale(state: Handle[State], x: Floats, y: Floats, time: int) -> bool:
    """Observe a sample, and move the units if they need it. Returns whether one moved."""
    s = state.state
    scaling.observe(s.inputs.seen, x)
    scaling.observe(s.outputs.seen, y)
    recovery.review(s.recovery, s.inputs.seen, s.outputs.seen, x, y, s.lags.first_motor)
    moved = shrunk = False
    for j in range(len(x)):
        if normalisation.has_drifted(s.inputs, j):
            moved = True
            shrunk |= _move_input(state, j)
    for k in range(len(y)):
        if normalisation.has_drifted(s.outputs, k):
            moved = True
            shrunk |= _move_output(state, k, time)
    if shrunk:
        _start_over(state, time)
    return moved


@kernel
def _move_input(state: Handle[State], j: int) -> bool:
    """Returns whether the scale has shrunk abruptly."""
    s = state.state
    bias, readouts = len(s.inputs.gain), s.bodies.readouts
    ratio, shift = normalisation.move(s.inputs, j)
    shrunk = 0 < ratio < 2 / tuning.SHRINK
    # After a leap, the features are better off seeing the input as they did before it.
    gradual = tuning.SCALE_LEAST_RATIO < ratio < tuning.SCALE_MOST_RATIO
    if gradual and s.steps[0] > 0:
        convert_input(s.features.weights.T, j, bias, ratio, shift)
        convert_input(s.candidates.weights.T, j, bias, ratio, shift)
    if shrunk or (gradual and normalisation.is_settled(s.inputs)):
        convert_input(s.linear.weights, j, bias, ratio, shift)
        for slot in range(len(readouts)):
            convert_input(readouts[slot], j, bias, ratio, shift)
    return shrunk


@kernel
def _move_output(state: Handle[State], k: int, time: int) -> bool:
    s = state.state
    bias, readouts = len(s.inputs.gain), s.bodies.readouts
    ratio, shift = normalisation.move(s.outputs, k)
    if ratio == 0 or time <= tuning.FIRST_CONVERSION:
        return False
    shrunk = ratio < 2 / tuning.SHRINK
    # What was learned on a far wider scale is only its rounding and noise on this one.
    factor = 0.0 if shrunk else 1 / ratio
    convert_output(s.linear.weights[k], bias, factor, shift)
    for slot in range(len(readouts)):
        for row in (k, len(s.outputs.gain) + k):
            convert_output(readouts[slot, row], bias, factor, shift)
    if shrunk:
        s.noise[k] = s.steady.noise[k] = 1.0
        for slot in range(len(s.bodies.usual_error)):
            s.bodies.usual_error[slot, k] = min(
                s.bodies.usual_error[slot, k] - 2 * math.log(ratio), 0.0
            )
    return bool(shrunk)


@kernel
def _start_over(state: Handle[State], time: int) -> None:
    """Drop the samples from before the review, which are in other units, and learn fast again."""
    s = state.state
    since = time - tuning.REVIEW_SAMPLES + 1 if time >= tuning.REVIEW_SAMPLES else time
    for slot in range(len(s.memory.held)):
        memory.hand_over(s.memory, slot, memory.UNUSED, 0, since)
    readout.reset(s.covariance)
    readout.reset(s.steady.covariance)
    linear.reset(s.linear)
    s.bodies.newest_at[0] = time
    s.recovery.rescalings[0] += 1
