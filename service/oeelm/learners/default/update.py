"""One update for each sample: the order of the default learner's steps.

Times are on the learner's clock, which counts the samples learned. It stops for glitches and at a
standstill.
"""

import math

from oeelm.kernels.compiled import Flags, Floats, entry_kernel, kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.matrices import fetch
from oeelm.learners import findings, scaling
from oeelm.learners.default import (
    batch,
    bodies,
    breeding,
    candidates,
    detection,
    evolution,
    features,
    gradient,
    linear,
    memory,
    normalisation,
    prediction,
    readout,
    reversal,
    standstill,
    tuning,
    uncertainty,
    whitening,
)
from oeelm.learners.default.detection import NEW, SAME, Verdict
from oeelm.learners.default.state import State, Work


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
            blended = prediction.blend(w.forward, s.linear, 0, k)
            out[t, k] = normalisation.denormalise(s.outputs, k, blended)
        s.samples[0] += 1
        time = s.inputs.seen.samples[0]
        glitch[t] = scaling.is_glitch(s.inputs.seen, x[t]) | scaling.is_glitch(s.outputs.seen, y[t])
        if glitch[t]:
            s.glitches[0] += 1
        elif standstill.is_parked(s.standstill, w.forward.rows[0], s.inputs.gain):
            previous = s.bodies.previous[0]
            if bodies.on_probation(s.bodies, time) and previous != s.bodies.current[0]:
                # The errors that announced the new body were only those of stopping.
                _act_on(state, work, Verdict(previous, 0, -1), time)
        else:
            if _rescale(state, x[t], y[t]):
                _run(state, work, x[t : t + 1])
            verdict = _fit(state, work, x[t], y[t], time)
            if verdict.slot != SAME:
                _act_on(state, work, verdict, time)
            if time >= tuning.FIRST_STEP and time % tuning.FRESH == tuning.FRESH - 1:
                _rehearse(state, work, time)
                if s.steps[0] % tuning.GENERATION == 0:
                    _evolve(state, work, time)


@kernel
def _run(state: Handle[State], work: Handle[Work], x: Floats) -> None:
    s, w = state.state, work.state
    weights = s.bodies.readouts[s.bodies.current[0]]
    prediction.run(w.forward, x, s.inputs, s.features, weights, s.linear.weights)


@kernel
def _rescale(state: Handle[State], x: Floats, y: Floats) -> bool:
    """Observe a sample, and move the units if they need it. Returns whether one moved."""
    s = state.state
    scaling.observe(s.inputs.seen, x)
    scaling.observe(s.outputs.seen, y)
    moved, bias, readouts = False, len(x), s.bodies.readouts
    settled = normalisation.is_settled(s.inputs)
    for j in range(len(x)):
        if normalisation.has_drifted(s.inputs, j):
            moved = True
            ratio, shift = normalisation.move(s.inputs, j)
            if not tuning.SCALE_LEAST_RATIO < ratio < tuning.SCALE_MOST_RATIO:
                continue
            if s.steps[0] > 0:  # the features have been trained
                normalisation.convert_input(s.features.weights.T, j, bias, ratio, shift)
                normalisation.convert_input(s.candidates.weights.T, j, bias, ratio, shift)
            if settled:
                normalisation.convert_input(s.linear.weights, j, bias, ratio, shift)
                for slot in range(len(readouts)):
                    normalisation.convert_input(readouts[slot], j, bias, ratio, shift)
    for k in range(len(y)):
        if normalisation.has_drifted(s.outputs, k):
            moved = True
            ratio, shift = normalisation.move(s.outputs, k)
            if settled and ratio > 0:
                normalisation.convert_output(s.linear.weights[k], bias, 1 / ratio, shift)
                for slot in range(len(readouts)):
                    normalisation.convert_output(readouts[slot, k], bias, 1 / ratio, shift)
    return moved


@kernel
def _fit(state: Handle[State], work: Handle[Work], x: Floats, y: Floats, time: int) -> Verdict:
    """Update the current body's readout and the linear filter, and watch for a change of body."""
    s, w = state.state, work.state
    current, row = s.bodies.current[0], w.forward.rows[0]
    errors, linear_errors, blended_errors = w.errors[0], w.errors[1], w.errors[2]
    normalisation.normalise(s.outputs, y, w.targets, tuning.TARGET_CLIP)
    for k in range(len(y)):
        errors[k] = w.targets[k] - w.forward.network[0, k]
        linear_errors[k] = w.targets[k] - w.forward.linear[0, k]
        blended_errors[k] = w.targets[k] - prediction.blend(w.forward, s.linear, 0, k)
    for i in range(len(row)):
        w.row[i] = row[i]

    variance = readout.find_gain(s.covariance, w.row, w.gain)
    widened = uncertainty.widening(s.inputs.seen, x, variance)
    uncertainty.calibrate(s.calibration, s.bodies.usual_error[current], blended_errors, widened)
    verdict = _detect(state, work, variance, time)
    readout.update(s.covariance, s.bodies.readouts[current], errors, w.gain, variance)
    if time % tuning.DRIFT_EVERY == 0:
        readout.drift(s.covariance)
    if time % tuning.FORGET_EVERY == 0:
        readout.forget(s.covariance, w.gain)
    linear.update(s.linear, row, linear_errors, time, w.linear_gain)
    linear.reblend(s.linear, errors, linear_errors)
    memory.keep(s.memory, x, y, current, time, s.generator)
    return verdict


@kernel
def _detect(state: Handle[State], work: Handle[Work], variance: float, time: int) -> Verdict:
    """Whether the body has changed, since when, and in which motor."""
    s, w = state.state, work.state
    errors, distance = w.errors[0], whitening.mahalanobis(s.whitening, w.row)
    reversed_motor = reversal.watch(s.reversal, w.row, w.targets, errors, time, w.reversal)
    verdict, calm = detection.judge(
        s.detector, s.bodies, w.row, w.targets, errors, variance, distance, reversed_motor, time
    )
    if calm and time % tuning.BACKUP_EVERY == 0:
        bodies.back_up(s.bodies)
    if verdict.slot == NEW and verdict.motor >= 0:
        slot = reversal.recognise(s.reversal, s.bodies.number, s.bodies.current[0])
        return Verdict(slot, verdict.onset, verdict.motor)
    return verdict


@kernel
def _act_on(state: Handle[State], work: Handle[Work], verdict: Verdict, time: int) -> None:
    """Change the body, and tell the model what was found."""
    s = state.state
    kind, onset, motor = findings.CHANGED, verdict.onset, verdict.motor
    if verdict.slot != NEW:
        kind, motor = findings.RETURNED, findings.NO_CHANNEL
        if bodies.on_probation(s.bodies, time):
            kind, onset = findings.WITHDRAWN, s.bodies.changed_at[0]
    _change_body(state, verdict.slot, verdict.onset, time)
    number, now = s.bodies.number[s.bodies.current[0]], s.samples[0]
    gain = -1.0 if motor >= 0 else math.nan
    findings.post(work.state.outbox, kind, now, now - max(time - onset, 0), number, motor, gain)


@entry_kernel
def set_body(state: Handle[State], work: Handle[Work], slot: int) -> None:
    s = state.state
    time, now = s.inputs.seen.samples[0], s.samples[0]
    s.bodies.previous[0] = -1
    if slot != s.bodies.current[0]:
        _change_body(state, slot, time, time)
    s.bodies.previous[0] = -1
    number = s.bodies.number[s.bodies.current[0]]
    findings.post(work.state.outbox, findings.TOLD, now, now, number, -1, math.nan)


@kernel
def _change_body(state: Handle[State], slot: int, onset: int, time: int) -> None:
    """Switch to a slot, or to `NEW`. The samples since the onset were that body's all along."""
    s = state.state
    current, new = s.bodies.current[0], slot == NEW
    if new:
        slot = bodies.free_slot(s.bodies)
        memory.hand_over(s.memory, slot, memory.UNUSED, 0, onset if slot == current else time + 1)
        for j in range(len(s.inputs.gain) + 1):
            readout.widen(s.covariance, j, j, tuning.NEW_BODY_VARIANCE)
    elif bodies.on_probation(s.bodies, time):
        onset = 0
    memory.hand_over(s.memory, current, slot, onset, time + 1)
    reversal.switch(s.reversal, current, slot, new)
    detection.restart(s.detector, current, slot, new, time)
    bodies.switch(s.bodies, slot, new, time)


@kernel
def _rehearse(state: Handle[State], work: Handle[Work], time: int) -> None:
    """One gradient step on a batch of one body, which also tries the candidates."""
    s, w = state.state, work.state
    s.steps[0] += 1
    steps, current, rows = s.steps[0], s.bodies.current[0], w.batch.rows
    slot = batch.choose_slot(s.memory, current, s.generator)
    weights = s.bodies.readouts[slot]
    batch.gather(w.batch, s.memory, s.inputs, s.outputs, slot, current, s.generator)
    features.activate(s.features.weights, len(s.features.id), rows, w.batch.sums)
    batch.find_errors(w.batch, weights, s.noise, steps)
    whitening.observe(s.whitening, rows, steps, w.gradients.products)
    gradient.backpropagate(w.gradients, w.batch, weights, s.noise)
    age = time - max(s.bodies.newest_at[0] - tuning.NEW_BODY_AGE, 0)
    gradient.refine_features(w.gradients, s.features, s.whitening.inverse, len(rows), age, steps)
    if s.memory.held[slot] > tuning.ENOUGH_FOR_READOUT:
        gradient.refine_readout(w.gradients, w.batch, weights, s.covariance.matrix, steps)
    if w.replacing:
        candidates.try_out(s.candidates, w.trial, w.batch)
        candidates.note_hard_samples(s.candidates, w.batch, s.noise, s.generator)


@kernel
def _evolve(state: Handle[State], work: Handle[Work], time: int) -> None:
    s, w = state.state, work.state
    breeding.rank(s.features, s.bodies, s.covariance.matrix, s.noise, w.gain)
    if w.replacing:
        evolution.admit_best(
            s.candidates,
            s.features,
            s.bodies,
            s.covariance,
            s.noise,
            s.replaced,
            time,
            w.scores,
            w.gain,
        )
        evolution.refill(s.candidates, s.features, w.inheriting, s.generator)
        candidates.clear(s.candidates)
