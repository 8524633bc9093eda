"""The work that is not done at every sample: gradient steps, and generations.

Each kind has a sample of its own in the cycle, so that no sample takes much longer than the others.
"""

from oeelm.kernels.compiled import kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.matrices import add_scaled, dot
from oeelm.learners import packed
from oeelm.learners.default import (
    batch,
    breeding,
    candidates,
    evolution,
    gradient,
    lag_evolution,
    linear,
    readout,
    steady,
    tuning,
    whitening,
)
from oeelm.learners.default.state import State, Work


@kernel
def take_turn(state: Handle[State], work: Handle[Work], time: int) -> None:
    s, phase = state.state, time % tuning.FRESH
    if time < tuning.FIRST_STEP:
        return
    if phase == tuning.FRESH - 1:
        _rehearse(state, work, False, time)
    elif s.steps[0] == 0:
        return
    elif phase == tuning.FRESH // 2 - 1:
        _rehearse(state, work, True, time)
    elif phase == 1 and s.steps[0] % tuning.GENERATION == 0:
        _evolve_features(state, work, time)
    elif phase == 5 and s.steps[0] % tuning.LAG_GENERATION == 0 and len(s.lags.utility):
        _evolve_lags(state, work, time)


@kernel
def _rehearse(state: Handle[State], work: Handle[Work], displaced: bool, time: int) -> None:
    """One gradient step on a batch of one body: with its plain readout, or with its steady one."""
    s, w = state.state, work.state
    s.steps[0] += not displaced
    steps, current, rows, outputs = s.steps[0], s.bodies.current[0], w.batch.rows, len(s.noise)
    slot = batch.choose_slot(s.memory, current, s.generator)
    weights = s.bodies.readouts[slot, displaced * outputs : (displaced + 1) * outputs]
    noise = s.steady.noise if displaced else s.noise
    covariance = s.steady.covariance if displaced else s.covariance
    _gather(state, work, slot, displaced)
    packed.activate(s.features.weights, len(s.features.id), rows, w.batch.sums)
    if displaced and slot == current:
        _fit_steady(state, work, time)
    batch.find_errors(w.batch, weights, noise, steps)
    if not displaced:
        whitening.observe(s.whitening, rows, steps, w.gradients.products)
    gradient.backpropagate(w.gradients, w.batch, weights, noise)
    age = time - max(s.bodies.newest_at[0] - tuning.NEW_BODY_AGE, 0)
    gradient.refine_features(w.gradients, s.features, s.whitening.inverse, len(rows), age, steps)
    if s.memory.held[slot] > tuning.ENOUGH_FOR_READOUT:
        gradient.refine_readout(w.gradients, w.batch, weights, covariance.matrix, steps)
    if w.replacing and not displaced:
        candidates.try_out(s.candidates, w.trial, w.batch)
        candidates.note_hard_samples(s.candidates, w.batch, s.noise, s.generator)
        if len(s.lags.utility):
            past = s.memory.past
            lag_evolution.try_out(
                s.lag_trial, w.lag_space, s.lags, w.batch, past, s.inputs, s.outputs
            )


@kernel
def _gather(state: Handle[State], work: Handle[Work], slot: int, displaced: bool) -> None:
    """Fill in the batch's inputs and targets."""
    s, w = state.state, work.state
    batch.choose_places(w.batch, s.memory, slot, s.bodies.current[0], s.generator)
    if displaced:
        steady.set_sizes(w.displacer, s.linear.losses, s.outputs.gain)
    x, y = w.batch.x, w.batch.y
    for b, place in enumerate(w.batch.places):
        packed.select(s.lags.selection, s.memory.x[place], s.memory.past[place], x)
        for k in range(len(y)):
            y[k] = s.memory.y[place, k]
        if displaced:
            steady.displace(w.displacer, s.lags, x, y, s.generator)
        batch.put(w.batch, b, s.inputs, s.outputs)


@kernel
def _fit_steady(state: Handle[State], work: Handle[Work], time: int) -> None:
    """Recursive least squares on a few fresh samples: all would cost more, and add little."""
    s, w = state.state, work.state
    covariance, errors = s.steady.covariance, w.errors[0]
    weights = s.bodies.readouts[s.bodies.current[0], len(errors) :]
    for b in range(time % tuning.STEADY_EVERY, tuning.FRESH, tuning.STEADY_EVERY):
        row = w.batch.rows[b]
        for k in range(len(errors)):
            errors[k] = w.batch.targets[b, k] - dot(row, weights[k]) if w.batch.known[b, k] else 0.0
        variance = readout.find_gain(covariance, row, w.gain)
        readout.update(covariance, weights, errors, w.gain, variance, s.steady.updates[0])
        s.steady.updates[0] += 1


@kernel
def _evolve_features(state: Handle[State], work: Handle[Work], time: int) -> None:
    s, w = state.state, work.state
    breeding.rank(s.features, s.bodies, s.covariance.matrix, s.noise, w.gain)
    if w.replacing and s.candidates.tried[0]:
        evolution.admit_best(
            s.candidates,
            s.features,
            s.bodies,
            s.covariance,
            s.steady.covariance,
            s.noise,
            s.replaced,
            time,
            w.scores,
            w.gain,
        )
        evolution.refill(s.candidates, s.features, s.lags.present, w.inheriting, s.generator)
        candidates.clear(s.candidates)


@kernel
def _evolve_lags(state: Handle[State], work: Handle[Work], time: int) -> None:
    s, w = state.state, work.state
    lag_evolution.rank(s.lags, s.linear, s.noise, time)
    if s.lag_trial.tried[0] == 0:
        return
    best = lag_evolution.best(s.lag_trial, w.lag_space, s.lags, s.noise, s.inputs, s.outputs)
    place = lag_evolution.place_for(best, s.lag_trial, s.lags, s.memory.filled[0], time)
    if place >= 0:
        _vacate(state, work, s.lags.selection.direct + place)
        lag_evolution.install(best, place, s.lags, s.inputs, time)
    lag_evolution.clear(s.lag_trial, s.lags.selection.stride)


@kernel
def _vacate(state: Handle[State], work: Handle[Work], j: int) -> None:
    """Take an input out of everything, and let the inputs that it resembles make up for it."""
    s, w = state.state, work.state
    column, outputs = s.linear.covariance[j], len(s.noise)
    for weights in (s.features.weights, s.candidates.weights):
        for other in range(len(weights)):
            if other != j:
                add_scaled(weights[other], -column[other] / column[j], weights[j])
        for i in range(weights.shape[1]):
            weights[j, i] = 0.0
    for i in range(s.features.momentum.shape[1]):
        s.features.momentum[j, i] = 0.0
    for start, covariance in ((0, s.covariance), (outputs, s.steady.covariance)):
        readout.remove(covariance, s.bodies.readouts, start, outputs, j, w.gain)
        readout.widen(covariance, j, j, min(tuning.NEW_LAG_VARIANCE, covariance.prior[j]))
    linear.replace(s.linear, j, tuning.NEW_LAG_VARIANCE, w.linear_gain)
    whitening.forget(s.whitening, j)
