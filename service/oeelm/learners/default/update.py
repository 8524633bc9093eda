"""One update for each sample: the order of the default learner's steps.

Times are on the learner's clock, which counts the samples learned. It stops for glitches and at a
standstill.
"""

import math

from oeelm.kernels.compiled import Flags, Floats, entry_kernel, kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.learners import scaling
from oeelm.learners.default import (
    features,
    linear,
    memory,
    normalisation,
    prediction,
    readout,
    recovery,
    rehearsal,
    rescaling,
    standstill,
    steady,
    tuning,
    uncertainty,
)
from oeelm.learners.default.bodies import rival
from oeelm.learners.default.diagnosis.state import Diagnosis
from oeelm.learners.default.diagnosis.watch import watch
from oeelm.learners.default.prediction import Fit
from oeelm.learners.default.state import State, Work


@entry_kernel
def populate(state: Handle[State], work: Handle[Work]) -> None:
    s = state.state
    for i in range(len(s.features.id)):
        features.draw(s.features.weights[:, i], s.lags.present, s.generator)
    steady.fill(work.state.displacer, s.generator)


@sample_kernel
def foresee(fit: Handle[Fit], work: Handle[Work], x: Floats, out: Floats) -> None:
    """Predict the one row that `learn` is given next, which then starts from there."""
    prediction.run(fit, work.state.forward, x)
    prediction.read_out(fit, work.state.forward, 0, out[0], False)
    work.state.foreseen[0] = True


@sample_kernel
def learn(
    state: Handle[State],
    fit: Handle[Fit],
    work: Handle[Work],
    diagnosis: Handle[Diagnosis],
    x: Floats,
    y: Floats,
    out: Floats,
    glitch: Flags,
) -> None:
    s, w = state.state, work.state
    for t in range(len(x)):
        if not w.foreseen[0]:
            prediction.run(fit, w.forward, x[t : t + 1])
        w.foreseen[0] = False
        prediction.read_out(fit, w.forward, 0, out[t], False)
        for k in range(y.shape[1]):
            w.known[k] = not math.isnan(y[t, k])
            w.y[k] = y[t, k] if w.known[k] else s.outputs.seen.centre[k]
        s.samples[0] += 1
        s.bodies.samples[s.bodies.current[0]] += 1
        s.softness[0] = 1.0
        time, used = s.inputs.seen.samples[0], w.forward.used[0]
        credit, wild = recovery.credibility(s.recovery, s.inputs.seen, used)
        glitch[t] = scaling.is_glitch(s.inputs.seen, used, credit)
        glitch[t] |= scaling.is_glitch(s.outputs.seen, w.y, credit)
        if glitch[t]:
            s.glitches[0] += 1
        elif not standstill.is_parked(
            s.standstill, w.forward.rows[0], s.inputs.gain[: s.lags.present]
        ):
            leaning = rival(s.bodies.favour)[1] > 0
            own = w.own if leaning else out[t]
            if leaning:
                prediction.read_out(fit, w.forward, 0, own, True)
            if rescaling.rescale(state, used, w.y, time):
                prediction.run(fit, w.forward, x[t : t + 1])
            variance = _fit(state, work, time)
            memory.keep(s.memory, x[t], y[t], s.bodies.current[0], time, s.generator)
            if recovery.is_shock(s.recovery, w.errors[0], time) or wild:
                recovery.start(s.recovery, s.inputs, s.standstill.roughness)
            watch(state, fit, work, diagnosis, x[t], y[t], own, variance, time)
            rehearsal.take_turn(state, work, time)
        recovery.note(s.recovery, used)


@kernel
def _fit(state: Handle[State], work: Handle[Work], time: int) -> float:
    """Update the current body's readout and the linear filter. Returns the predictive variance."""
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
    uncertainty.note_errors(usual, errors, w.known, variance, s.bodies.samples[current])
    readout.update(s.covariance, s.bodies.readouts[current], errors, w.gain, variance, time)
    linear.update(s.linear, row, linear_errors, time, w.linear_gain)
    linear.reblend(s.linear, errors, linear_errors, w.known)
    steady.reshare(s.steady, advice, unadvised_errors, s.linear.losses, w.known)
    return variance
