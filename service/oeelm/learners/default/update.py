"""One update for each sample: the order of the default learner's steps."""

import math

from oeelm.kernels.compiled import Flags, Floats, entry_kernel, kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.matrices import fetch
from oeelm.learners import findings, scaling
from oeelm.learners.default import (
    batch,
    bodies,
    breeding,
    evolution,
    features,
    frame,
    gradient,
    linear,
    memory,
    nursery,
    prediction,
    readout,
    rest,
    reversal,
    uncertainty,
    whitening,
)
from oeelm.learners.default.state import State, Work

_FIRST_REHEARSAL = 100  # samples
_GENERATION = 8  # gradient steps
_ENOUGH_FOR_READOUT = 300  # remembered samples of a body; its readout would overfit fewer
_NEW_BODY_AGE = 5000  # after a new body, the features move as fast as after this many samples
_NEW_BODY_VARIANCE = 0.1  # added to the linear weights, where most damage shows


@entry_kernel
def populate(state: Handle[State]) -> None:
    s = state.state
    for i in range(len(s.features.id)):
        features.draw(s.features.weights[:, i], s.generator)


@sample_kernel
def learn(
    state: Handle[State], work: Handle[Work], x: Floats, y: Floats, out: Floats, glitch: Flags
) -> None:
    s, w = state.state, work.state
    fetch(s.features.weights)  # another model may have had the cache since the last call
    fetch(s.bodies.readouts[s.bodies.current[0]])
    for t in range(len(x)):
        _run(state, work, x[t : t + 1])
        for k in range(y.shape[1]):
            out[t, k] = frame.leave(s.outputs, k, prediction.blend(w.forward, s.linear, 0, k))
        s.samples[0] += 1
        time = s.inputs.seen.samples[0]  # the learner's clock stops for glitches and at rest
        glitch[t] = scaling.is_glitch(s.inputs.seen, x[t]) | scaling.is_glitch(s.outputs.seen, y[t])
        if glitch[t]:
            s.glitches[0] += 1
        elif rest.is_resting(s.rest, w.forward.rows[0], s.inputs.gain):
            origin = s.bodies.origin[0]
            if bodies.on_probation(s.bodies, time) and origin != s.bodies.current[0]:
                _notice(state, work, origin, 0, time)  # it was only the surprise of stopping
        else:
            if _rescale(state, x[t], y[t]):
                _run(state, work, x[t : t + 1])
            _fit(state, work, x[t], y[t], time)
            if time >= _FIRST_REHEARSAL and time % memory.FRESH == memory.FRESH - 1:
                _rehearse(state, work, time)
                if s.steps[0] % _GENERATION == 0:
                    _evolve(state, work, time)


@kernel
def _run(state: Handle[State], work: Handle[Work], x: Floats) -> None:
    s, w = state.state, work.state
    weights = s.bodies.readouts[s.bodies.current[0]]
    prediction.run(w.forward, x, s.inputs, s.features, weights, s.linear.weights)


@kernel
def _rescale(state: Handle[State], x: Floats, y: Floats) -> bool:
    """Observe a sample, and move the frames if they need it. Returns whether one moved."""
    s = state.state
    scaling.observe(s.inputs.seen, x)
    scaling.observe(s.outputs.seen, y)
    moved, bias, readouts = False, len(x), s.bodies.readouts
    settled = frame.is_settled(s.inputs)
    for j in range(len(x)):
        if frame.has_drifted(s.inputs, j):
            moved = True
            ratio, shift = frame.move(s.inputs, j)
            if not 0.8 < ratio < 1.25:  # after a leap, the new units suit better
                continue
            if s.steps[0] > 0:  # the features have been trained
                frame.convert_input(s.features.weights.T, j, bias, ratio, shift)
                frame.convert_input(s.nursery.weights.T, j, bias, ratio, shift)
            if settled:
                frame.convert_input(s.linear.weights, j, bias, ratio, shift)
                for slot in range(len(readouts)):
                    frame.convert_input(readouts[slot], j, bias, ratio, shift)
    for k in range(len(y)):
        if frame.has_drifted(s.outputs, k):
            moved = True
            ratio, shift = frame.move(s.outputs, k)
            if settled and ratio > 0:
                frame.convert_output(s.linear.weights[k], bias, 1 / ratio, shift)
                for slot in range(len(readouts)):
                    frame.convert_output(readouts[slot, k], bias, 1 / ratio, shift)
    return moved


@kernel
def _fit(state: Handle[State], work: Handle[Work], x: Floats, y: Floats, time: int) -> None:
    """Update the current body's readout and the linear filter, and watch for a change of body."""
    s, w = state.state, work.state
    current, row = s.bodies.current[0], w.forward.rows[0]
    errors, linear_errors, blended_errors = w.errors[0], w.errors[1], w.errors[2]
    frame.enter(s.outputs, y, w.targets, batch.TARGET_CLIP)
    for k in range(len(y)):
        errors[k] = w.targets[k] - w.forward.network[0, k]
        linear_errors[k] = w.targets[k] - w.forward.linear[0, k]
        blended_errors[k] = w.targets[k] - prediction.blend(w.forward, s.linear, 0, k)
    for i in range(len(row)):
        w.row[i] = row[i]

    doubt = readout.find_gain(s.covariance, w.row, w.gain)
    widened = uncertainty.widening(s.inputs.seen, x, doubt)
    uncertainty.calibrate(s.calibration, s.bodies.usual[current], blended_errors, widened)
    verdict, onset = _judge(state, work, doubt, time)
    readout.update(s.covariance, s.bodies.readouts[current], errors, w.gain, doubt)
    if time % readout.DRIFT_EVERY == 0:
        readout.drift(s.covariance)
    if time % readout.FORGET_EVERY == 0:
        readout.forget(s.covariance, w.gain)
    linear.update(s.linear, row, linear_errors, time, w.linear_gain)
    linear.reblend(s.linear, errors, linear_errors)
    memory.keep(s.memory, x, y, current, time, s.generator)
    if verdict != bodies.SAME:
        _notice(state, work, verdict, onset, time)


@kernel
def _judge(state: Handle[State], work: Handle[Work], doubt: float, time: int) -> tuple[int, int]:
    """The verdict on the body, and since when it holds."""
    s, w = state.state, work.state
    errors, strangeness = w.errors[0], whitening.strangeness(s.whitening, w.row)
    suspicion = reversal.watch(s.reversal, w.row, w.targets, errors, time, w.reversal)
    verdict, onset = bodies.judge(
        s.bodies, w.row, w.targets, errors, doubt, strangeness, suspicion, time
    )
    if verdict == bodies.NEW and suspicion[0] > 1:
        verdict = reversal.recognise(s.reversal, s.bodies.number, s.bodies.current[0])
    return verdict, onset


@entry_kernel
def set_body(state: Handle[State], work: Handle[Work], slot: int) -> None:
    s = state.state
    time, now = s.inputs.seen.samples[0], s.samples[0]
    s.bodies.origin[0] = -1
    if slot != s.bodies.current[0]:
        _change_body(state, slot, time, time)
    s.bodies.origin[0] = -1
    number = s.bodies.number[s.bodies.current[0]]
    findings.post(work.state.outbox, findings.TOLD, now, now, number, -1, math.nan)


@kernel
def _notice(state: Handle[State], work: Handle[Work], verdict: int, onset: int, time: int) -> None:
    s = state.state
    kind = findings.CHANGED if verdict == bodies.NEW else findings.RETURNED
    since = onset
    if verdict != bodies.NEW and bodies.on_probation(s.bodies, time):
        kind, since = findings.WITHDRAWN, s.bodies.changed[0]
    _change_body(state, verdict, onset, time)
    number, now = s.bodies.number[s.bodies.current[0]], s.samples[0]
    findings.post(work.state.outbox, kind, now, now - max(time - since, 0), number, -1, math.nan)


@kernel
def _change_body(state: Handle[State], verdict: int, onset: int, time: int) -> None:
    """Switch readouts. The samples since the onset were the other body's all along."""
    s = state.state
    new = verdict == bodies.NEW
    slot = bodies.free_slot(s.bodies) if new else verdict
    if new:
        end = onset if slot == s.bodies.current[0] else time + 1
        memory.hand_over(s.memory, slot, memory.NOBODY, 0, end)
        for j in range(len(s.inputs.gain) + 1):
            readout.widen(s.covariance, j, j, _NEW_BODY_VARIANCE)
    elif bodies.on_probation(s.bodies, time):
        onset = 0
    memory.hand_over(s.memory, s.bodies.current[0], slot, onset, time + 1)
    reversal.switch(s.reversal, s.bodies.current[0], slot, new)
    bodies.switch(s.bodies, slot, new, time)


@kernel
def _rehearse(state: Handle[State], work: Handle[Work], time: int) -> None:
    """One gradient step on a batch of one body, which also tries the nursery's candidates."""
    s, w = state.state, work.state
    s.steps[0] += 1
    steps, current, rows = s.steps[0], s.bodies.current[0], w.batch.rows
    body = batch.choose_body(s.memory, current, s.generator)
    weights = s.bodies.readouts[body]
    batch.gather(w.batch, s.memory, s.inputs, s.outputs, body, current, s.generator)
    features.activate(s.features.weights, len(s.features.id), rows, w.batch.sums)
    batch.find_errors(w.batch, weights, s.noise, steps)
    whitening.observe(s.whitening, rows, steps, w.gradients.products)
    gradient.backpropagate(w.gradients, w.batch, weights, s.noise)
    age = time - max(s.bodies.born[0] - _NEW_BODY_AGE, 0)
    gradient.refine_features(w.gradients, s.features, s.whitening.inverse, len(rows), age, steps)
    if s.memory.held[body] > _ENOUGH_FOR_READOUT:
        gradient.refine_readout(w.gradients, w.batch, weights, s.covariance.matrix, steps)
    if w.replacing:
        nursery.try_out(s.nursery, w.trial, w.batch)
        nursery.note_hard_samples(s.nursery, w.batch, s.noise, s.generator)


@kernel
def _evolve(state: Handle[State], work: Handle[Work], time: int) -> None:
    s, w = state.state, work.state
    breeding.rank(s.features, s.bodies, s.covariance.matrix, s.noise, w.gain)
    if w.replacing:
        evolution.admit_best(
            s.nursery,
            s.features,
            s.bodies,
            s.covariance,
            s.noise,
            s.replaced,
            time,
            w.scores,
            w.gain,
        )
        evolution.refill(s.nursery, s.features, w.inheriting, s.generator)
        nursery.clear(s.nursery)
