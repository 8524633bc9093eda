"""What each sample says of the bodies: how the archived ones fit it, and a blamed motor's gain.

Both are called while `work.forward` holds the sample `x`, and no readout has learned it yet.
"""

import math

from oeelm.kernels.compiled import Floats, kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.matrices import dot
from oeelm.learners.default import prediction
from oeelm.learners.default.bodies.archive import NONE, add_favour
from oeelm.learners.default.bodies.gains import LEAST_GAIN, MOST_GAIN, differ
from oeelm.learners.default.prediction import Fit
from oeelm.learners.default.state import Work

_NUDGE = 0.1  # of the finite difference


@kernel
def compare(fit: Handle[Fit], work: Handle[Work], x: Floats) -> None:
    """Fill in the archived bodies' errors, and favour those that beat the current one's."""
    w, bodies = work.state, fit.state.bodies
    current, errors = bodies.current[0], w.report.errors
    for slot in range(len(bodies.number)):
        if slot == current or bodies.number[slot] == NONE:
            continue
        row = w.forward.rows[0]
        if differ(bodies.gains[slot], bodies.gains[current]):
            prediction.run(fit, w.other, x, slot)
            row = w.other.rows[0]
        for k in range(len(w.targets)):
            errors[slot, k] = w.known[k] * (w.targets[k] - dot(row, bodies.readouts[slot, k]))
        add_favour(bodies, slot, errors, w.known, fit.state.tuning)


@kernel
def refine_gain(fit: Handle[Fit], work: Handle[Work], x: Floats) -> None:
    """One step of recursive Gauss-Newton."""
    w, bodies, tuning = work.state, fit.state.bodies, fit.state.tuning
    current, motor = bodies.current[0], bodies.motor[0]
    gain = bodies.gains[current, motor]
    bodies.gains[current, motor] = gain + _NUDGE
    prediction.run(fit, w.other, x, current)
    along, information = 0.0, (1 - tuning.gain_forgetting) * bodies.information[0]
    for k in range(len(w.y)):
        if w.known[k]:
            slope = (w.other.plain[0, k] - w.forward.plain[0, k]) / _NUDGE
            error = w.report.errors[current, k]
            weight = 1 / (4 * math.exp(bodies.usual_error[current, k]) + error * error)  # Student's
            along, information = along + weight * slope * error, information + weight * slope**2
    bodies.information[0] = information
    bodies.gains[current, motor] = min(max(gain + along / (1 + information), LEAST_GAIN), MOST_GAIN)
    if bodies.samples[current] >= tuning.gain_fitted_for:
        bodies.motor[0] = NONE
