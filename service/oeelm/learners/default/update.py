"""One update for each sample: the order of the default learner's steps.

Times are on the learner's clock, which counts the samples learned. It stops for glitches and while
the robot is parked, since those samples would only wear away what was learned in motion.
"""

import math

from oeelm.kernels.compiled import Flags, Floats, entry_kernel, kernel, sample_kernel
from oeelm.kernels.handle import Handle
from oeelm.learners import glitches
from oeelm.learners.default import prediction, rehearsal
from oeelm.learners.default.bodies import archive, fitting, memory
from oeelm.learners.default.prediction import Fit
from oeelm.learners.default.readout import least_squares, linear, steady, uncertainty
from oeelm.learners.default.scales import innovation, normalisation, rescaling, review
from oeelm.learners.default.state import State, Work
from oeelm.learners.default.units import features


@entry_kernel
def populate(state: Handle[State], work: Handle[Work]) -> None:
    s, tuning = state.state, state.state.tuning
    present, ramps = s.lags.present, len(s.ramps.power)
    for i in range(ramps):
        features.draw(s.ramps.weights[:, i], present, 0, s.generator, tuning)
    for i in range(len(s.features.id)):
        features.draw(s.bumps.weights[:, i], present, ramps, s.generator, tuning)
    steady.fill(work.state.displacer, s.generator)


@sample_kernel
def foresee(fit: Handle[Fit], work: Handle[Work], x: Floats, out: Floats) -> None:
    """Predict the one row that `learn` is given next, which then starts from there."""
    _predict(fit, work, x, out[0])
    work.state.foreseen[0] = True


@kernel
def _predict(fit: Handle[Fit], work: Handle[Work], x: Floats, out: Floats) -> None:
    """Leaves the current body's activations in `work.forward`."""
    w, current, slot = work.state, fit.state.bodies.current[0], prediction.speaker(fit.state)
    if not w.foreseen[0]:
        prediction.run(fit, w.forward, x, current)
    if slot != current:
        prediction.run(fit, w.other, x, slot)
    prediction.read_out(fit, w.forward if slot == current else w.other, 0, slot, out)


@sample_kernel
def learn(
    state: Handle[State],
    fit: Handle[Fit],
    work: Handle[Work],
    x: Floats,
    y: Floats,
    out: Floats,
    glitch: Flags,
    parked: bool,
) -> None:
    s, w = state.state, work.state
    for t in range(len(x)):
        _predict(fit, work, x[t : t + 1], out[t])
        w.foreseen[0] = w.report.learned[0] = False
        for k in range(y.shape[1]):
            w.known[k] = not math.isnan(y[t, k])
            w.y[k] = y[t, k] if w.known[k] else s.outputs.seen.centre[k]
        s.samples[0] += 1
        s.bodies.samples[s.bodies.current[0]] += 1
        s.softness[0] = 1.0
        time, used = s.inputs.seen.samples[0], w.forward.used[0]
        surprising = innovation.is_surprising(s.innovation, y[t], out[t], s.outputs.gain, s.tuning)
        inputs, outputs = s.inputs.seen, s.outputs.seen
        glitch[t] = glitches.is_glitch(s.doubt, inputs, outputs, used, w.y, surprising)
        s.glitches[0] += glitch[t]
        if glitch[t]:
            continue
        rescaled = review.rescaled_input(
            s.review, inputs, used, y[t], out[t], s.innovation, parked, s.tuning
        )
        if rescaled != review.NONE:
            rescaling.change_units(state, work, rescaled, time)
        elif surprising or not parked:
            w.report.learned[0] = True
            if rescaling.rescale(state, work, used, w.y, time):
                prediction.run(fit, w.forward, x[t : t + 1], s.bodies.current[0])
            _fit(state, fit, work, x[t : t + 1], time)
            memory.keep(s.memory, x[t], y[t], s.bodies.current[0], time, s.generator)
            rehearsal.take_turn(state, work, time)


@kernel
def _fit(state: Handle[State], fit: Handle[Fit], work: Handle[Work], x: Floats, time: int) -> None:
    """Update the current body's readout and the linear filter."""
    s, w, tuning = state.state, work.state, state.state.tuning
    current, row, outputs = s.bodies.current[0], w.forward.rows[0], len(w.y)
    errors, linear_errors, blended_errors = w.report.errors[current], w.errors[1], w.errors[2]
    unadvised_errors, advice = w.errors[3], w.errors[4]  # for the steady readout's share
    normalisation.normalise(s.outputs, w.y, w.targets, tuning.target_clip)
    for k in range(outputs):
        blended, unadvised = prediction.blend(w.forward, s.linear.share, s.steady.share, 0, k)
        if not w.known[k]:
            w.targets[k] = w.forward.plain[0, k]
        errors[k] = w.targets[k] - w.forward.plain[0, k]
        linear_errors[k] = w.targets[k] - w.forward.linear[0, k] if w.known[k] else 0.0
        blended_errors[k], unadvised_errors[k] = w.targets[k] - blended, w.targets[k] - unadvised
        advice[k] = w.forward.steady[0, k] - unadvised
    for i in range(len(row)):
        w.row[i] = row[i]

    fitting.compare(fit, work, x)
    if s.bodies.motor[0] != archive.NONE:
        fitting.refine_gain(fit, work, x)
    w.report.variance[0] = variance = least_squares.find_gain(s.covariance, w.row, w.gain)
    widened = uncertainty.widening(s.inputs.seen, w.forward.used[0], variance, tuning)
    usual = s.bodies.usual_error[current]
    uncertainty.calibrate(s.calibration, usual, blended_errors, w.known, widened, tuning)
    uncertainty.note_errors(usual, errors, w.known, variance, s.bodies.samples[current], tuning)
    archive.back_up(s.bodies, errors, time, tuning)
    for k in range(outputs):
        if w.known[k]:
            excess = innovation.excess(s.innovation, k, blended_errors[k], variance, tuning)
            errors[k] -= excess
            linear_errors[k] -= excess
            unadvised_errors[k] -= excess
    least_squares.update(s.covariance, s.bodies.readouts[current], errors, w.gain, variance, time)
    linear.update(s.linear, row, linear_errors, time, w.linear_gain, tuning)
    linear.reblend(s.linear, errors, linear_errors, w.known, tuning)
    steady.reshare(s.steady, advice, unadvised_errors, s.linear.losses, w.known, tuning)
