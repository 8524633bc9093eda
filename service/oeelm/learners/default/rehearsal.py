"""Rehearsal (experience replay): gradient steps on batches of fresh and stored samples.

The three readouts take their turns at different samples of a cycle, and evolution at yet others, so
that no sample takes much longer than the rest.
"""

import math

from oeelm.kernels.compiled import kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.matrices import dot, fetch
from oeelm.learners.default import batch
from oeelm.learners.default.bodies import gains
from oeelm.learners.default.bodies.archive import NONE, PASTLESS, PLAIN, STEADY
from oeelm.learners.default.evolution import steps
from oeelm.learners.default.readout import least_squares, steady, uncertainty
from oeelm.learners.default.readout.least_squares import Covariance
from oeelm.learners.default.state import State, Work
from oeelm.learners.default.tuning import FRESH, OUTPUTS_A_TURN
from oeelm.learners.default.units import gradient, whitening
from oeelm.learners.layers import activate
from oeelm.learners.packed import select

_AHEAD = 3  # samples that are on their way from main memory; more would crowd each other out
_LEAD = (0, 3, 5)  # samples by which each readout's cycle is ahead of the plain one's


@kernel
def take_turn(state: Handle[State], work: Handle[Work], time: int) -> None:
    s, tuning, phase = state.state, state.state.tuning, time % FRESH
    if time < tuning.first_step or (s.steps[0] == 0 and phase < FRESH - 1):
        return
    s.steps[0] += phase == FRESH - 1
    for head, turns in enumerate(work.state.turns):
        at = (phase + _LEAD[head]) % FRESH
        if head != PASTLESS and time < tuning.youth and len(s.memory.slot):
            turns = max(turns, tuning.young_turns)
        for turn in range(at * turns // FRESH, (at + 1) * turns // FRESH):
            _rehearse(state, work, head, turn == turns - 1, s.steps[0] * turns + turn, time)
    if phase == 6 and s.steps[0] % tuning.generation == 0:
        steps.evolve_features(state, work, time)
    elif phase == 0 and s.steps[0] % tuning.lag_generation == 0 and len(s.lags.utility):
        steps.evolve_lags(state, work, time)


@kernel
def _rehearse(
    state: Handle[State], work: Handle[Work], head: int, last: bool, turn: int, time: int
) -> None:
    """One gradient step on a batch of one body, with one of its readouts.

    The `last` turn of a cycle has the fresh samples too, and does what is needed only once.
    """
    s, w, tuning = state.state, work.state, state.state.tuning
    size, current, outputs = w.sizes[head], s.bodies.current[0], len(s.noise)
    slot = batch.choose_slot(s.memory, current, s.generator, tuning)
    weights = s.bodies.readouts[slot, head * outputs : (head + 1) * outputs]
    noise, covariance, rows, g = s.noise, s.covariance, w.batch.rows[:size], w.gradients
    if head == STEADY:
        noise, covariance = s.steady.noise, s.steady.covariance
    elif head == PASTLESS:
        noise, covariance = s.pastless.noise, s.pastless.covariance
    fresh = FRESH if last and slot == current else 0
    _gather(state, work, slot, head, fresh)
    activate(s.ramps.weights, s.bumps.weights, len(s.features.id), rows, w.batch.sums)
    if fresh and head != PLAIN:
        _fit_fresh(state, work, head, covariance, time)
    batch.find_errors(w.batch, size, weights, noise, turn, tuning)
    seen, origin = w.batch.sums.seen[:size], s.bodies.origin[slot]
    held = max(s.memory.held[slot], s.memory.held[origin] * (origin != NONE))
    if last and head == PLAIN:
        whitening.observe(s.ramps.whitening, rows, s.steps[0], g.ramps.products, tuning)
        whitening.observe(s.bumps.whitening, seen, s.steps[0], g.bumps.products, tuning)
        # What fits a new body's first few samples may be wild elsewhere.
        least = min(tuning.enough_for_readout, s.memory.filled[0] // len(s.memory.held))
        if w.replacing and slot == current and held >= least:
            steps.try_out(state, work)
    gradient.backpropagate(g, w.batch, size, s.ramps, s.bumps, weights, noise)
    age = time - max(s.bodies.newest_at[0] - tuning.new_body_age, 0)
    share = max(tuning.least_step_share, 1 / math.sqrt(1 + age / tuning.step_settling))
    gradient.descend(s.bumps, g.bumps, seen, share * tuning.step_size, math.inf, turn, tuning)
    rate = share * tuning.ramp_step
    gradient.descend(s.ramps, g.ramps, rows, rate, tuning.steepest_ramp, turn, tuning)
    if held > tuning.enough_for_readout:
        most = OUTPUTS_A_TURN if head == PLAIN else tuning.minor_outputs
        gradient.refine_readout(g, w.batch, size, weights, covariance.matrix, turn, most, tuning)


@kernel
def _gather(state: Handle[State], work: Handle[Work], slot: int, head: int, fresh: int) -> None:
    """Fill in the batch's inputs and targets, as that readout sees them."""
    s, w, tuning = state.state, work.state, state.state.tuning
    places, x, y = w.batch.places[: w.sizes[head]], w.batch.x, w.batch.y
    batch.choose_places(places, fresh, s.memory, slot, s.bodies.origin[slot], s.generator, tuning)
    # Most lags are recent. Only the plain readout's batch, on which lags are tried, needs them all.
    past = s.memory.past.shape[1] // (1 if head == PLAIN else 3) * (head != PASTLESS)
    if head == STEADY:
        steady.set_sizes(w.displacer, s.linear.losses, s.outputs.gain, tuning)
    for b, place in enumerate(places):
        for coming in places[b + _AHEAD if b else 0 : b + _AHEAD + 1]:
            fetch(s.memory.x[coming]), fetch(s.memory.y[coming])
            fetch(s.memory.past[coming, :past])
        if head == PASTLESS:
            for j in range(len(x)):
                x[j] = s.memory.x[place, j] if j < s.lags.present else s.inputs.centre[j]
        else:
            select(s.lags.selection, s.memory.x[place], s.memory.past[place], x)
        for k in range(len(y)):
            y[k] = s.memory.y[place, k]
        if head == STEADY:
            steady.displace(w.displacer, s.lags, x, y, s.generator)
        batch.put(w.batch, b, s.inputs, s.outputs, tuning)
        owner = slot if place < FRESH else s.memory.slot[place - FRESH]
        inputs = s.lags.present if head == PASTLESS else len(x)
        gains.apply(s.bodies.gains[owner], s.lags, s.inputs, w.batch.rows[b], inputs)


@kernel
def _fit_fresh(
    state: Handle[State], work: Handle[Work], head: int, covariance: Covariance, time: int
) -> None:
    """Recursive least squares on a few fresh samples: all would cost more, and add little."""
    s, w, tuning = state.state, work.state, state.state.tuning
    current, errors, known = s.bodies.current[0], w.errors[0], w.batch.known
    weights = s.bodies.readouts[current, head * len(errors) :]
    updates = s.steady.updates if head == STEADY else s.pastless.updates
    for b in range(time % tuning.fit_every, FRESH, tuning.fit_every):
        row = w.batch.rows[b]
        for k in range(len(errors)):
            errors[k] = w.batch.targets[b, k] - dot(row, weights[k]) if known[b, k] else 0.0
        variance = least_squares.find_gain(covariance, row, w.gain)
        if head == PASTLESS:
            usual, widened = s.pastless.usual_error[current], math.sqrt(variance)
            uncertainty.calibrate(s.pastless.calibration, usual, errors, known[b], widened, tuning)
            uncertainty.note_errors(usual, errors, known[b], variance, updates[0], tuning)
        least_squares.update(covariance, weights, errors, w.gain, variance, updates[0])
        updates[0] += 1
