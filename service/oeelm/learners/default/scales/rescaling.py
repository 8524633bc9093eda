"""Moves the units when the statistics have drifted, and converts what was learned in them.

After a drift, an input's weights are converted so that they predict as before. After a leap, as
when a robot first moves or first turns, they are not: they were fitted to small motions or to
noise, and would extrapolate wildly. Left as they are, they stretch over the new range. The filters
forget in proportion, so that they learn it as quickly as new ones would.
"""

from oeelm.kernels.compiled import Floats, kernel
from oeelm.kernels.handle import Handle
from oeelm.learners import packed, scaling
from oeelm.learners.default import rehearsal
from oeelm.learners.default.bodies import gains, memory
from oeelm.learners.default.bodies.archive import NONE
from oeelm.learners.default.readout import least_squares, linear
from oeelm.learners.default.scales import normalisation, review
from oeelm.learners.default.scales.normalisation import convert_input, convert_output
from oeelm.learners.default.state import State, Work
from oeelm.learners.default.tuning import FRESH
from oeelm.learners.layers import shown

_MARGIN = 32  # samples after a faulty stretch, whose past may still hold it
_CATCH_UP = 6  # stored samples that are learned again with each new one, after starting over


@kernel
def rescale(state: Handle[State], work: Handle[Work], x: Floats, y: Floats, time: int) -> bool:
    """Observe a sample, and move the units if they need it. Returns whether the model changed."""
    s, tuning = state.state, state.state.tuning
    if scaling.observe(s.inputs.seen, x) | scaling.observe(s.outputs.seen, y):
        _start_over(state, work, 0, _MARGIN, time)
        return True
    moved, leap = False, 1.0
    for j in range(len(x)):
        if normalisation.has_drifted(s.inputs, j, tuning.scale_tolerance):
            moved, (ratio, shift) = True, normalisation.move(s.inputs, j)
            if scaling.has_leapt(s.inputs.seen, j):
                leap = max(leap, ratio) if j < s.lags.present else leap
            elif time > tuning.settled and 1 / tuning.abrupt < ratio < tuning.abrupt:
                _convert_input(state, j, ratio, shift)
    for k in range(len(y)):
        if normalisation.has_drifted(s.outputs, k, tuning.scale_tolerance):
            moved, (ratio, shift) = True, normalisation.move(s.outputs, k)
            if ratio > 0:  # or it was constant until now
                _convert_output(state, k, ratio, shift)
    if leap > 1:
        for covariance in (s.covariance, s.steady.covariance, s.pastless.covariance):
            least_squares.forget(covariance, leap, work.state.gain)
        linear.forget(s.linear.covariance, leap, work.state.linear_gain, tuning)
    return _catch_up(state, work, time) or moved


@kernel
def _catch_up(state: Handle[State], work: Handle[Work], time: int) -> bool:
    """Pass a few stored samples off as fresh ones, if there are arrears."""
    s, kept, rows = state.state, state.state.memory, work.state.batch.places[:1]
    if s.review.arrears[0] > 0:
        _give_back(state, time)
    if s.review.arrears[0] < _CATCH_UP or kept.held[s.bodies.current[0]] < _MARGIN:
        s.review.arrears[0] = 0
        return False
    s.review.arrears[0] -= _CATCH_UP
    for turn in range(_CATCH_UP):
        clock = time + (time * (_CATCH_UP - 1) + turn) % FRESH  # goes through the cycle in order
        memory.pick(kept, s.bodies.current[0], s.generator, rows)
        for part in (kept.x, kept.y):
            for j in range(part.shape[1]):
                part[clock % FRESH, j] = part[rows[0], j]
        for j in range(kept.past.shape[1]):
            kept.past[clock % FRESH, j] = kept.past[rows[0], j]
        rehearsal.take_turn(state, work, clock)
    return True


@kernel
def _give_back(state: Handle[State], time: int) -> None:
    """If the body from before a stretch is recalled, it gets what its heir has learned since."""
    bodies, kept, current = state.state.bodies, state.state.memory, state.state.bodies.current[0]
    for heir in range(len(kept.held)):
        alike = not gains.differ(bodies.gains[heir], bodies.gains[current])
        if bodies.origin[heir] == current and alike and kept.held[heir] > kept.held[current]:
            memory.hand_over(kept, heir, current, 0, time)
            for k in range(bodies.readouts.shape[1]):
                for i in range(bodies.readouts.shape[2]):
                    bodies.readouts[current, k, i] = bodies.readouts[heir, k, i]


@kernel
def _convert_input(state: Handle[State], j: int, ratio: float, shift: float) -> None:
    s = state.state
    bias, readouts = len(s.inputs.gain), s.bodies.readouts
    convert_input(s.ramps.weights.T, j, bias, ratio, shift)
    if j < shown(s.ramps.weights, s.bumps.weights):
        for weights in (s.bumps.weights, s.candidates.weights):
            convert_input(weights.T, j, len(weights) - 1, ratio, shift)
    convert_input(s.linear.weights, j, bias, ratio, shift)
    for slot in range(len(readouts)):
        convert_input(readouts[slot], j, bias, ratio, shift)


@kernel
def _convert_output(state: Handle[State], k: int, ratio: float, shift: float) -> None:
    s = state.state
    bias, readouts = len(s.inputs.gain), s.bodies.readouts
    convert_output(s.linear.weights[k], bias, 1 / ratio, shift)
    for slot in range(len(readouts)):
        for row in range(k, readouts.shape[1], len(s.outputs.gain)):
            convert_output(readouts[slot, row], bias, 1 / ratio, shift)
    for expert in range(s.linear.losses.shape[1]):  # or the noise at rest would pass for error
        s.linear.losses[k, expert] /= ratio**2


@kernel
def change_units(state: Handle[State], work: Handle[Work], rescaled: int, time: int) -> None:
    """Drop the stretch of samples in which an input had other units, and start over."""
    s, kept = state.state, state.state.memory
    ever, lately = review.sizes(s.review, s.inputs.seen, rescaled)
    start, current = time, s.bodies.current[0]
    for place in range(kept.filled[0]):
        foreign = kept.x[FRESH + place, rescaled] ** 2 > ever * lately
        if foreign and kept.slot[place] != memory.UNUSED:
            start = min(start, kept.time[place])
    start -= s.tuning.review_steps  # it may have begun with small values
    latest, earlier = -1, current
    for place in range(kept.filled[0]):
        if latest < kept.time[place] < start and kept.slot[place] != memory.UNUSED:
            latest, earlier = kept.time[place], kept.slot[place]
    if earlier != current and not s.bodies.named[earlier]:  # the stretch passed for a new body
        memory.hand_over(kept, earlier, current, 0, start)
        s.bodies.origin[current] = earlier
    s.bodies.motor[0] = NONE  # and the new units may have passed for a motor's gain
    for action in range(s.bodies.gains.shape[1]):
        s.bodies.gains[current, action] = s.bodies.gains[earlier, action] if latest >= 0 else 1.0
    # Readouts that were fitted to two units suit neither, unless just an action began in others.
    if latest >= 0 or rescaled < s.review.first_motor:
        for weights in s.bodies.readouts[current]:
            for i in range(len(weights)):
                weights[i] = 0.0
        for k in range(len(s.linear.weights)):
            for i in range(s.linear.weights.shape[1]):
                s.linear.weights[k, i] = 0.0
    _start_over(state, work, start, s.review.since[rescaled] + _MARGIN, time)


@kernel
def _start_over(state: Handle[State], work: Handle[Work], start: int, end: int, time: int) -> None:
    """Drop the samples between two times, take all scales from the others, and learn fast again.

    No weight is converted, since a robot's standard scores are the same in any units.
    """
    s = state.state
    for slot in range(len(s.memory.held)):
        memory.hand_over(s.memory, slot, memory.UNUSED, start, end)
    _measure_memory(state, work)
    for units in (s.inputs, s.outputs):
        for j in range(len(units.gain)):
            normalisation.move(units, j)
            units.seen.age[j] = time
    for k in range(len(s.innovation)):
        s.innovation[k] = 1.0
    for covariance in (s.covariance, s.steady.covariance, s.pastless.covariance):
        least_squares.reset(covariance)
    linear.reset(s.linear, s.tuning)
    s.bodies.newest_at[0], s.review.arrears[0] = time, s.memory.held[s.bodies.current[0]]
    s.rescalings[0] += 1


@kernel
def _measure_memory(state: Handle[State], work: Handle[Work]) -> None:
    s, kept, x = state.state, state.state.memory, work.state.batch.x
    scaling.empty(s.inputs.seen)
    scaling.empty(s.outputs.seen)
    for row in range(FRESH + kept.filled[0]):
        if row < FRESH or kept.slot[row - FRESH] != memory.UNUSED:
            packed.select(s.lags.selection, kept.x[row], kept.past[row], x)
            for j in range(len(x)):
                scaling.include(s.inputs.seen, j, x[j])
            for k in range(kept.y.shape[1]):
                if kept.y[row, k] < memory.MISSING:
                    scaling.include(s.outputs.seen, k, kept.y[row, k])
