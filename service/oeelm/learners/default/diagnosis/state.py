"""All that diagnosis holds, the space that it works in, and what a model file keeps of it."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, Singles
from oeelm.kernels.handle import named_arrays
from oeelm.kernels.rng import Generator, new_generator
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default.bodies import NONE
from oeelm.learners.default.diagnosis import inverse, tuning
from oeelm.learners.default.diagnosis.bias import Bias, new_bias
from oeelm.learners.default.diagnosis.conflict import Conflict, new_conflict
from oeelm.learners.default.diagnosis.cusum import Sums, new_sums
from oeelm.learners.default.diagnosis.delay import Delay, new_delay
from oeelm.learners.default.diagnosis.inverse import Inverse, new_inverse
from oeelm.learners.default.diagnosis.motors import Motors, new_motors
from oeelm.learners.default.diagnosis.reference import Reference, Trials, new_reference, new_trials
from oeelm.learners.default.diagnosis.residuals import Motion, Residuals, new_motion, new_residuals
from oeelm.learners.default.diagnosis.returns import Leads, Likeness, new_leads, new_likeness
from oeelm.learners.default.diagnosis.sensors import Sensors, new_sensors
from oeelm.learners.default.diagnosis.wiring import Wiring, new_wiring
from oeelm.learners.default.lags import used_count
from oeelm.learners.default.prediction import Forward, new_forward
from oeelm.learners.default.state import State, fit_of
from oeelm.learners.findings import Outbox, new_outbox
from oeelm.learners.inputs import Inputs
from oeelm_client.files import Arrays


class Probation(NamedTuple):
    """The first samples of a body that an alarm began, in which the alarm may be withdrawn."""

    origin: Ints  # the slot of the body before, or `NONE` when there is no probation
    motor: Ints  # that was blamed, or `NONE`
    began_at: Ints  # the alarm's onset
    total: Floats  # the blamed motor's evidence at the alarm
    against: Floats  # a cumulative sum of evidence that this motor is as it was


class Scratch(NamedTuple):
    """Constants and working space, which no file holds."""

    wiring: Wiring
    outbox: Outbox
    trials: Trials
    forward: Forward  # for the live model's prediction of a stored sample,
    stored: Floats  # whose inputs these are
    usable: Flags  # the outputs that were measured, and are not frozen
    z: Floats  # a row of the delay
    actions: Floats
    losses: Floats
    growth: Singles  # of the readout's variances


class Diagnosis(NamedTuple):
    reference: Reference
    residuals: Residuals
    motion: Motion
    motors: Motors
    inverse: Inverse
    blame: Sums  # for each motor, the evidence of `motors` and of `inverse` together
    conflict: Conflict
    bias: Bias
    sensors: Sensors
    leads: Leads
    likeness: Likeness
    delay: Delay
    probation: Probation
    generator: Generator  # its own, so that watching does not change what is learned
    samples: Ints  # watched
    age: Ints  # samples watched since the current body took over
    wait: Ints  # the age from which it is tested
    blamed: Ints  # the motor whose change began it, or `NONE`
    cause: Ints  # the kind of finding that made it current, or `NONE`
    rescalings: Ints  # the learner's, when the tests last started afresh
    scratch: Scratch


def new_diagnosis(s: State, inputs: Inputs) -> Diagnosis:
    used, outputs, features = len(s.inputs.gain), len(s.noise), len(s.features.id)
    wiring, slots = new_wiring(inputs, outputs), len(s.bodies.number)
    motors = len(wiring.motor_inputs)
    scratch = Scratch(
        wiring,
        new_outbox(),
        new_trials(used, outputs, features, motors),
        new_forward(fit_of(s), 1),
        stored=np.zeros((1, inputs.count(outputs))),
        usable=np.zeros(outputs, np.bool_),
        z=np.zeros(wiring.recent + outputs),
        actions=np.zeros(motors),
        losses=np.zeros(outputs),
        growth=aligned_zeros(s.covariance.prior.shape),
    )
    return Diagnosis(
        new_reference(used, len(s.lags.utility), outputs, features),
        new_residuals(outputs),
        new_motion(wiring.present),
        new_motors(motors, outputs),
        new_inverse(wiring, outputs, slots),
        new_sums(motors),
        new_conflict(outputs),
        new_bias(motors, outputs),
        new_sensors(outputs),
        new_leads(outputs, slots),
        new_likeness(wiring.recent, outputs, slots),
        new_delay(wiring.recent + outputs),
        Probation(_cell(NONE), _cell(NONE), _cell(0), np.zeros(1), np.zeros(1)),
        generator=new_generator(0),
        samples=_cell(0),
        age=_cell(0),
        wait=_cell(tuning.FIRST_WAIT),
        blamed=_cell(NONE),
        cause=_cell(NONE),
        rescalings=_cell(0),
        scratch=scratch,
    )


def _cell(value: int) -> Ints:
    return np.full(1, value, np.int64)


def memory(layout: Inputs, outputs: int, features: int, slots: int) -> int:
    """About how many bytes diagnosis takes."""
    wiring, inputs = new_wiring(layout, outputs), used_count(layout, outputs)
    motors = len(wiring.motor_inputs)
    linear, bumps = padded(wiring.recent + 1), padded(inverse.regressors(wiring, outputs))
    doubles = tuning.DELAY * (wiring.recent + outputs) + (13 * motors + 3 * slots + 30) * outputs
    width = padded(inputs + 1) + padded(features)
    singles = 2 * (inputs + 1) * padded(features) + 2 * (outputs + motors + 1) * width
    singles += linear * (linear // 2 + slots * outputs) + bumps * (bumps // 2 + slots * motors)
    return 8 * doubles + 4 * singles


def stored(d: Diagnosis, features: int) -> Arrays:
    """Views of the arrays that a model file holds, without padding and the regressions' fits."""
    apart = ".scratch.", ".bias.evidence", ".regression.weights", ".regression.covariance."
    arrays = named_arrays(d, "diagnosis.")
    views = {name: a for name, a in arrays if not any(part in name for part in apart)}
    inputs = d.reference.weights.shape[1]
    readout = views.pop("diagnosis.reference.readout")
    views["diagnosis.reference.weights"] = d.reference.weights[..., :features]
    views["diagnosis.reference.linear_weights"] = readout[..., :inputs]
    views["diagnosis.reference.readout_weights"] = readout[..., padded(inputs) :][..., :features]
    return views


def ranges(d: Diagnosis) -> dict[str, tuple[float, float]]:
    """Bounds on the stored arrays, by pattern. Kernels check no index."""
    counts = [
        "age",
        "wait",
        "reference.lags",
        "*.updates",
        "sensors.repeats",
        "sensors.missing",
        "sensors.changes",
    ]
    sizes = ["*.recent", "*.usual", "*.evidence", "*.total", "*.peak", "*.record", "*.leverage"]
    bounds: dict[str, tuple[float, float]] = {
        "reference.in_use": (0, 1),
        "probation.origin": (NONE, len(d.leads.misfit) - 1),
        "blamed": (NONE, len(d.motors.gain) - 1),
        "probation.motor": (NONE, len(d.motors.gain) - 1),
        "motors.gain": (tuning.LEAST_GAIN, tuning.MOST_GAIN),
        **dict.fromkeys(["residuals.correlation", "bias.smoothness", "bias.agreement"], (-1, 1)),
        **dict.fromkeys(counts, (0, 2**62)),
        **dict.fromkeys(sizes, (0, 1e300)),
    }
    return {f"diagnosis.{pattern}": bound for pattern, bound in bounds.items()}
