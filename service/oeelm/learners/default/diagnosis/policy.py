"""What follows from a verdict: which body learns from now on, and what the model is told."""

import math
from typing import NamedTuple

from oeelm.kernels.compiled import entry_kernel, kernel
from oeelm.kernels.handle import Handle
from oeelm.learners import findings
from oeelm.learners.default import bodies, linear, memory, readout
from oeelm.learners.default.bodies import NONE
from oeelm.learners.default.diagnosis import cusum, delay, reference, regression, tuning
from oeelm.learners.default.diagnosis.state import Diagnosis
from oeelm.learners.default.state import State

NEW = -2  # in place of a slot


class Verdict(NamedTuple):
    kind: int  # of finding, or `NONE`
    slot: int  # of the body that is back, or `NEW`
    onset: int  # on the learner's clock
    channel: int  # a motor or an output, or `NONE`
    gain: float  # or NaN


@kernel
def act(s: State, d: Diagnosis, verdict: Verdict, time: int) -> None:
    kind, onset, channel, gain = verdict.kind, verdict.onset, verdict.channel, verdict.gain
    if kind == findings.SENSOR_STUCK or kind == findings.SENSOR_RECOVERED:
        d.sensors.stuck[channel] = kind == findings.SENSOR_STUCK
        _mind_sensors(s, d, onset, time)
    else:
        left, blamed = s.bodies.current[0], d.probation.motor[0]
        if verdict.slot == d.probation.origin[0]:
            kind, onset, channel, gain = findings.WITHDRAWN, d.probation.began_at[0], NONE, math.nan
            for m in range(len(d.blame.record) if blamed != NONE else 0):
                # So the healthy robot does give that much evidence, and may for another motor.
                d.blame.record[m] = max(d.blame.record[m], d.probation.total[0])
        # Only the forward test can take its alarm back.
        total = d.blame.total[channel] if channel != NONE else 0.0
        by_forward = channel != NONE and 2 * d.motors.evidence[channel] > total
        slot = _switch(s, d, verdict.slot, verdict.onset, time)
        d.cause[0] = kind
        s.bodies.changes[0] += kind != findings.WITHDRAWN
        s.bodies.returns[0] += kind == findings.RETURNED
        if kind == findings.CHANGED:
            bodies.number_anew(s.bodies, slot)
            d.blamed[0] = channel
            if slot != left and s.bodies.number[left] >= 0:
                d.probation.origin[0], d.probation.began_at[0] = left, onset
                d.probation.motor[0] = channel if by_forward else NONE
                d.probation.total[0] = total
        else:
            take_reference(s, d, time)
        if channel != NONE:
            wiring = d.scratch.wiring
            channel = wiring.motor_inputs[channel] - wiring.first_action
    now, number = s.samples[0], s.bodies.number[s.bodies.current[0]]
    findings.post(d.scratch.outbox, kind, now, now - max(time - onset, 0), number, channel, gain)


@entry_kernel
def set_body(state: Handle[State], diagnosis: Handle[Diagnosis], slot: int) -> None:
    """The user says that this slot's body, or a `NEW` one, is the robot from the next sample on."""
    s, d = state.state, diagnosis.state
    time, now = s.inputs.seen.samples[0], s.samples[0]
    if slot != s.bodies.current[0] and slot != s.bodies.standing_in[0]:
        taken = _switch(s, d, slot, time, time - 1)
        if slot == NEW:
            bodies.number_anew(s.bodies, taken)
        s.bodies.named[taken] = True
        take_reference(s, d, time)
        _mind_sensors(s, d, time, time - 1)
    number, d.cause[0] = s.bodies.number[s.bodies.current[0]], findings.TOLD
    findings.post(d.scratch.outbox, findings.TOLD, now, now, number, NONE, math.nan)


@kernel
def take_reference(s: State, d: Diagnosis, time: int) -> None:
    """Make both copies of the reference the current body as it is."""
    for _ in range(2 if time >= tuning.REFERENCE_EVERY else 0):
        reference.renew(d.reference, s, time)


@kernel
def start_over(s: State, d: Diagnosis, time: int) -> None:
    """The learner has given up its scales, and learns anew. So must the tests."""
    d.rescalings[0] = s.recovery.rescalings[0]
    _restart(d, s.bodies.current[0], True, time + 1, time)
    take_reference(s, d, time)


@kernel
def hasten(s: State, d: Diagnosis) -> None:
    """For a while after a gross fault, the slow steady readout takes the plain one's weights."""
    motor, outputs = d.probation.motor[0], len(s.noise)
    if motor != NONE and d.motors.gain[motor] < tuning.GROSS_GAIN:
        readouts = s.bodies.readouts[s.bodies.current[0]]
        for k in range(outputs):
            for i in range(readouts.shape[1]):
                readouts[outputs + k, i] = readouts[k, i]


@kernel
def _mind_sensors(s: State, d: Diagnosis, onset: int, time: int) -> None:
    """While any sensor is stuck, a copy of the body learns in its place, under the same number."""
    stuck = False
    for flag in d.sensors.stuck:
        stuck |= flag
    body, spared = s.bodies.current[0], s.bodies.standing_in[0]
    if stuck and spared == NONE and bodies.free_slot(s.bodies) != body:
        d.probation.origin[0] = NONE
        s.bodies.number[_switch(s, d, NEW, onset, time)] = s.bodies.number[body]
        s.bodies.standing_in[0] = body
    elif not stuck and spared != NONE:
        _switch(s, d, spared, onset, time)
        take_reference(s, d, time)


@kernel
def _switch(s: State, d: Diagnosis, slot: int, onset: int, time: int) -> int:
    """Make a slot current, or a `NEW` one, which is returned and still needs a number.

    The samples from `onset` to `time` were that body's all along. The body that is left is
    dropped if it was a stand-in, or an unnamed one on probation.
    """
    left, new, spared = s.bodies.current[0], slot == NEW, s.bodies.standing_in[0]
    mistaken = d.probation.origin[0] != NONE and not s.bodies.named[left]
    if new:
        slot = bodies.free_slot(s.bodies)
        memory.hand_over(s.memory, slot, memory.UNUSED, 0, onset if slot == left else time + 1)
        # Not the steady readout's: made quick, it would overfit the new body's few samples.
        readout.forget(s.covariance, tuning.NEW_BODY_FORGETTING, d.scratch.growth)
        readout.loosen(s.covariance, len(s.inputs.gain) + 1)
        regression.begin(d.likeness.regression, slot, left)
        regression.begin(d.inverse.regression, slot, left)
    else:
        linear.distrust(s.linear)
    if slot != left:
        memory.hand_over(s.memory, left, slot, 0 if mistaken else onset, time + 1)
        if spared != NONE:
            memory.hand_over(s.memory, left, memory.UNUSED, 0, time + 1)
    bodies.switch(s.bodies, slot, new, mistaken, time, s.samples[0])
    _restart(d, left, new, onset, time)
    return slot


@kernel
def _restart(d: Diagnosis, left: int, new: bool, onset: int, time: int) -> None:
    """Start the tests afresh for the current body. Other bodies must earn their fit anew."""
    d.age[0], d.wait[0] = 0, tuning.NEW_BODY_WAIT if new else tuning.KNOWN_BODY_WAIT
    d.probation.origin[0], d.probation.motor[0], d.probation.against[0] = NONE, NONE, 0.0
    d.blamed[0] = NONE
    cusum.restart(d.blame, time)
    cusum.restart(d.conflict.sums, time)
    cusum.restart(d.bias.sums, time)
    cusum.restart(d.leads.sums, time)
    cusum.restart(d.likeness.sums, time)
    for m in range(len(d.motors.evidence)):
        d.motors.evidence[m] = d.inverse.evidence[m] = 0.0
    for k in range(len(d.conflict.forgotten)):
        d.conflict.forgotten[k] = 0.0
        for slot in range(len(d.leads.misfit)):
            d.leads.misfit[slot, k] = tuning.MISFIT_CAP
        if new:
            d.leads.misfit[left, k] = tuning.PROBATION_CAP
    delay.forget_before(d.delay, onset, time)
