"""Feeds one sample to the tests that need only the reference and the slow regressions."""

from oeelm.kernels.compiled import Floats, kernel
from oeelm.learners.default.bodies import NONE
from oeelm.learners.default.diagnosis import (
    bias,
    cusum,
    delay,
    inverse,
    motors,
    reference,
    residuals,
    returns,
    sensors,
    teaching,
    tuning,
)
from oeelm.learners.default.diagnosis.residuals import LIVE, REFERENCE
from oeelm.learners.default.diagnosis.state import Diagnosis
from oeelm.learners.default.state import State

_UNCLIPPED = 1e3  # a faulty motor's action lies far outside the range that regressors are held to


@kernel
def measure(s: State, d: Diagnosis, x: Floats, y: Floats, live: Floats) -> tuple[float, float]:
    """Run the reference. Returns the sample's weight, and how surprising the errors are."""
    w = d.scratch
    gains = d.motors.gain
    reference.predict(d.reference, w.trials, w.wiring, x, gains, len(gains))
    weight = residuals.weigh(d.motion, w.trials.rows[0], w.wiring.first_action, d.samples[0])
    expected = w.trials.predicted[0]
    return weight, residuals.measure(d.residuals, d.reference, y, expected, live, weight, d.age[0])


@kernel
def of_sensors(s: State, d: Diagnosis, x: Floats, y: Floats, weight: float) -> tuple[float, int]:
    """Returns the highest suspicion of a sensor, and its output."""
    w, seen = d.scratch, s.inputs.seen
    most, suspect = 0.0, NONE
    for k in range(len(y)):
        zero, usual = reference.output(d.reference, k, 0.0), d.residuals.usual[k]
        if y[k] == 0:
            j = w.wiring.reading_of_output[k]
            at_limit = j != NONE and not seen.low[j] < x[j] < seen.high[j]
            expected = w.trials.predicted[0, k] - zero
            suspicion = sensors.weigh(d.sensors, k, expected, usual, at_limit, weight)
            if suspicion > most:
                most, suspect = suspicion, k
        elif w.usable[k]:
            change = reference.output(d.reference, k, y[k]) - zero
            sensors.note_change(d.sensors, k, change, d.residuals.last[REFERENCE, k], usual)
    return most, suspect


@kernel
def of_motors(s: State, d: Diagnosis, x: Floats, weight: float, time: int) -> None:
    """Add to each motor's blame and bias. Call `delay.push` first."""
    w, slot = d.scratch, s.bodies.current[0]
    valid = delay.read(d.delay, time, _UNCLIPPED, w.z)
    inverse.describe(d.inverse, w.wiring, w.z)
    if time % tuning.LEVERAGE_EVERY == 1 and len(w.actions):
        inverse.note_leverage(d.inverse)
    testing, errors = d.age[0] >= d.wait[0], d.residuals.white[LIVE]
    trust = residuals.trust(d.residuals, d.inverse.leverage[0])
    for m, j in enumerate(w.wiring.motor_inputs):
        forward, along, square = motors.weigh(
            d.motors, m, d.residuals, w.trials.predicted, w.usable
        )
        gain = reference.gain_into_range(d.reference, j, x[j])
        if gain != 1 and abs(gain) < tuning.MOST_GAIN:  # no trial shows an effect out there
            along, square = along + gain - 1, square + 1
        if m != d.probation.motor[0]:
            since = time - d.blame.onset[m] if d.motors.evidence[m] > 0 else 0
            motors.refit(d.motors, m, weight * along, weight * square, max(since, 0))
        backward = 0.0
        if valid:
            mean = min(max(d.delay.centre[j] * d.delay.gain[j], -_UNCLIPPED), _UNCLIPPED)
            backward = inverse.weigh(d.inverse, m, slot, w.z[j], mean, weight, d.age[0])
        forward = trust * forward + min(backward, 0.0)
        forward = d.motors.evidence[m] + weight * (forward - tuning.MOTOR_SLACK)
        backward = d.inverse.evidence[m] + weight * (backward - tuning.INVERSE_SLACK)
        d.motors.evidence[m] = max(forward, 0.0) if testing else 0.0
        d.inverse.evidence[m] = max(backward, 0.0) if testing else 0.0
        total = d.motors.evidence[m] + tuning.INVERSE_WEIGHT * d.inverse.evidence[m]
        cusum.put(d.blame, m, total, time)
        bias.weigh(d.bias, m, x[j], errors, w.usable, weight, d.age[0])
    bias.accumulate(d.bias, time)


@kernel
def of_likeness(s: State, d: Diagnosis, time: int) -> None:
    """Add to each named body's likeness. Call `delay.push` first."""
    w, bodies = d.scratch, s.bodies
    if not teaching.read_linear(d, time):
        return
    current, targets = bodies.current[0], w.z[w.wiring.recent :]
    rate = max(tuning.LIKENESS_RATE, 2 / (bodies.samples[current] + 10))
    returns.measure(d.likeness, current, targets, rate)
    for k in range(len(targets)):  # the network's recent loss, in the linear models' units
        ratio = d.delay.gain[w.wiring.recent + k] / (s.outputs.gain[k] + 1e-300)
        w.losses[k] = s.linear.losses[k, 0] * min(ratio, 1e3) ** 2
    for slot in range(len(bodies.number)):
        if bodies.named[slot] and slot != current:
            returns.measure(d.likeness, slot, targets, 0.0)
            if d.age[0] >= d.wait[0]:
                evidence = returns.weigh_likeness(d.likeness, slot, current, w.losses)
                cusum.add(d.likeness.sums, slot, evidence, time)
