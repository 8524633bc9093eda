"""One update for each sample: the order of the default learner's steps.

Times are on the learner's clock, which counts the samples learned. It stops for glitches and at a
standstill.
"""

import math

from oeelm.kernels.compiled import Flags, Floats, entry_kernel, kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.learners import findings, scaling
from oeelm.learners.default import (
    bodies,
    detection,
    features,
    linear,
    memory,
    normalisation,
    prediction,
    readout,
    recovery,
    rehearsal,
    rescaling,
    reversal,
    standstill,
    steady,
    tuning,
    uncertainty,
    whitening,
)
from oeelm.learners.default.detection import NEW, SAME, Verdict
from oeelm.learners.default.prediction import Fit
from oeelm.learners.default.state import State, Work


@entry_kernel
def populate(state: Handle[State], work: Handle[Work]) -> None:
    s = state.state
    for i in range(len(s.features.id)):
        features.draw(s.features.weights[:, i], s.lags.present, s.generator)
    steady.fill(work.state.displacer, s.generator)


@sample_kernel
def learn(
    state: Handle[State],
    fit: Handle[Fit],
    work: Handle[Work],
    x: Floats,
    y: Floats,
    out: Floats,
    glitch: Flags,
) -> None:
    s, w = state.state, work.state
    for t in range(len(x)):
        prediction.run(fit, w.forward, x[t : t + 1])
        for k in range(y.shape[1]):
            blended, _ = prediction.blend(w.forward, s.linear.share, s.steady.share, 0, k)
            out[t, k] = normalisation.denormalise(s.outputs, k, blended, s.softness[0])
            w.known[k] = not math.isnan(y[t, k])
            w.y[k] = y[t, k] if w.known[k] else s.outputs.seen.centre[k]
        s.samples[0] += 1
        s.softness[0] = 1.0
        time, used = s.inputs.seen.samples[0], w.forward.used[0]
        credit, wild = recovery.credibility(s.recovery, s.inputs.seen, used)
        glitch[t] = scaling.is_glitch(s.inputs.seen, used, credit)
        glitch[t] |= scaling.is_glitch(s.outputs.seen, w.y, credit)
        if glitch[t]:
            s.glitches[0] += 1
        elif standstill.is_parked(s.standstill, w.forward.rows[0], s.inputs.gain[: s.lags.present]):
            previous = s.bodies.previous[0]
            if bodies.on_probation(s.bodies, time) and previous != s.bodies.current[0]:
                # The errors that announced the new body were only those of stopping.
                _act_on(state, work, Verdict(previous, 0, -1), time)
        else:
            if rescaling.rescale(state, used, w.y, time):
                prediction.run(fit, w.forward, x[t : t + 1])
            verdict = _fit(state, work, time)
            memory.keep(s.memory, x[t], y[t], s.bodies.current[0], time, s.generator)
            if recovery.is_shock(s.recovery, w.errors[0], time) or wild:
                recovery.start(s.recovery, s.inputs, s.standstill.roughness)
            if verdict.slot != SAME:
                _act_on(state, work, verdict, time)
            rehearsal.take_turn(state, work, time)
        recovery.note(s.recovery, used)


@kernel
def _fit(state: Handle[State], work: Handle[Work], time: int) -> Verdict:
    """Update the current body's readout and the linear filter, and watch for a change of body."""
    s, w = state.state, work.state
    current, row, outputs = s.bodies.current[0], w.forward.rows[0], len(w.y)
    errors, linear_errors, blended_errors = w.errors[0], w.errors[1], w.errors[2]
    unadvised_errors, advice = w.errors[3], w.errors[4]  # for the steady readout's share
    normalisation.normalise(s.outputs, w.y, w.targets, tuning.TARGET_CLIP)
    for k in range(outputs):
        blended, unadvised = prediction.blend(w.forward, s.linear.share, s.steady.share, 0, k)
        if not w.known[k]:
            w.targets[k] = w.forward.network[0, k]
        errors[k] = w.targets[k] - w.forward.network[0, k]
        linear_errors[k] = w.targets[k] - w.forward.linear[0, k] if w.known[k] else 0.0
        blended_errors[k], unadvised_errors[k] = w.targets[k] - blended, w.targets[k] - unadvised
        advice[k] = w.forward.network[0, outputs + k] - unadvised
    for i in range(len(row)):
        w.row[i] = row[i]

    variance = readout.find_gain(s.covariance, w.row, w.gain)
    widened = uncertainty.widening(s.inputs.seen, w.forward.used[0], variance)
    usual = s.bodies.usual_error[current]
    uncertainty.calibrate(s.calibration, usual, blended_errors, w.known, widened)
    verdict = _detect(state, work, variance, time)
    readout.update(s.covariance, s.bodies.readouts[current], errors, w.gain, variance, time)
    linear.update(s.linear, row, linear_errors, time, w.linear_gain)
    linear.reblend(s.linear, errors, linear_errors, w.known)
    steady.reshare(s.steady, advice, unadvised_errors, w.known)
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
            readout.widen(s.steady.covariance, j, j, tuning.NEW_BODY_VARIANCE)
    elif bodies.on_probation(s.bodies, time):
        onset = 0
    memory.hand_over(s.memory, current, slot, onset, time + 1)
    reversal.switch(s.reversal, current, slot, new)
    detection.restart(s.detector, current, slot, new, time)
    bodies.switch(s.bodies, slot, new, time)
