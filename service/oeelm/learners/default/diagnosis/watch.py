"""One sample's diagnosis: the order of the tests."""

from oeelm.kernels.compiled import Floats, kernel
from oeelm.kernels.handle import Handle
from oeelm.learners.default import bodies, memory, normalisation, prediction
from oeelm.learners.default.bodies import NONE
from oeelm.learners.default.diagnosis import (
    conflict,
    cusum,
    delay,
    evidence,
    policy,
    reference,
    returns,
    sensors,
    teaching,
    tuning,
    verdicts,
)
from oeelm.learners.default.diagnosis.state import Diagnosis
from oeelm.learners.default.prediction import Fit
from oeelm.learners.default.state import State, Work


@kernel
def watch(
    state: Handle[State],
    fit: Handle[Fit],
    work: Handle[Work],
    diagnosis: Handle[Diagnosis],
    x: Floats,
    y: Floats,
    live: Floats,
    variance: float,
    time: int,
) -> None:
    """Weigh a sample that has just been learned, and act on what it shows.

    `live` is what was predicted of it, and `variance` the readout's predictive variance. `work`
    still holds its activations, targets and errors. An output of `y` that is NaN is no evidence.
    """
    s, d = state.state, diagnosis.state
    if time < tuning.REFERENCE_EVERY:
        return
    if d.rescalings[0] != s.recovery.rescalings[0]:
        policy.start_over(s, d, time)
    if reference.taken_at(d.reference) == 0:
        policy.take_reference(s, d, time)
    if d.samples[0] % tuning.REFERENCE_EVERY == 0:
        teaching.follow_units(s, d)
    d.samples[0] += 1
    d.age[0] += 1
    if d.age[0] == tuning.PROBATION:
        if d.probation.motor[0] != NONE:  # the reference is still the body before
            policy.take_reference(s, d, time)
        d.probation.origin[0] = d.probation.motor[0] = NONE
    policy.hasten(s, d)

    complete = sensors.count(d.sensors, y, d.scratch.usable)
    teaching.teach(s, d, time)
    delay.push(d.delay, x, y, complete, time)
    if not complete:
        return
    weight, surprise = evidence.measure(s, d, x, y, live)
    sensor, output = evidence.of_sensors(s, d, x, y, weight)
    evidence.of_motors(s, d, x, weight, time)
    evidence.of_likeness(s, d, time)
    _check_memory(s, d, fit, weight, surprise, time)
    motor, _, conflicting = verdicts.suspicions(s, d)
    warned = max(motor, conflicting) > tuning.WARNING
    prompted = warned or verdicts.biased(s, d)[0] > tuning.BIAS_WARNING
    leader, returned = _weigh_returns(s, d, work.state, variance, prompted, surprise, time)

    verdict = verdicts.on_sensors(s, d, sensor, output, time)
    if verdict.kind == NONE and sensor < tuning.WARNING:  # a frozen input spoils the other tests
        verdict = verdicts.on_body(s, d, leader, returned, weight)
    if verdict.kind != NONE:
        policy.act(s, d, verdict, time)
    else:
        warned |= sensor > tuning.WARNING or d.probation.motor[0] != NONE
        _renew_reference(s, d, warned, time)
        if not warned and surprise < tuning.SURPRISE:
            bodies.back_up(s.bodies, time)


@kernel
def _renew_reference(s: State, d: Diagnosis, warned: bool, time: int) -> None:
    copies = d.reference
    due = time - copies.taken_at[1 - copies.in_use[0]] >= tuning.REFERENCE_EVERY
    held = warned and time - reference.taken_at(copies) < tuning.REFERENCE_OLDEST
    if due and not held and d.probation.motor[0] == NONE:
        reference.renew(copies, s, time)


@kernel
def _check_memory(
    s: State, d: Diagnosis, fit: Handle[Fit], weight: float, surprise: float, time: int
) -> None:
    """Add to the evidence of a conflict between the new samples and the stored ones."""
    w, slot = d.scratch, s.bodies.current[0]
    if time % tuning.CONFLICT_EVERY or d.age[0] < d.wait[0]:
        return
    row = NONE
    if surprise < tuning.SURPRISE:
        conflict.fade(d.conflict)
    else:
        row = memory.draw(s.memory, slot, reference.taken_at(d.reference), d.generator)
    if row != NONE:
        y, trials = s.memory.y[row], w.trials
        memory.recall(s.memory, row, w.stored[0])
        prediction.run(fit, w.forward, w.stored)
        reference.predict(d.reference, trials, w.wiring, w.stored[0], d.motors.gain, 0)
        for k in range(len(y)):
            if y[k] < memory.MISSING:
                now = normalisation.denormalise(s.outputs, k, w.forward.network[0, k], 1.0)
                target = reference.output(d.reference, k, y[k])
                live = target - reference.output(d.reference, k, now)
                conflict.compare(d.conflict, k, live, target - trials.predicted[0, k], s.noise[k])
    excess = conflict.weigh(d.conflict, d.residuals) - tuning.CONFLICT_SLACK
    excess = min(excess, tuning.CONFLICT_STEP)
    cusum.add(d.conflict.sums, 0, tuning.CONFLICT_EVERY * weight * excess, time)


@kernel
def _weigh_returns(
    s: State, d: Diagnosis, w: Work, variance: float, warned: bool, surprise: float, time: int
) -> tuple[int, int]:
    """Add to the archived bodies' leads. Returns the longest's slot, and one that is back."""
    leader, longest, returned, best = NONE, 0.0, NONE, 0.0
    likely = warned or d.probation.origin[0] != NONE
    needed = tuning.LEAD_AT_WARNING if warned else tuning.LEAD_UNPROMPTED
    for slot in range(len(s.bodies.number)):
        if slot != s.bodies.current[0] and s.bodies.number[slot] >= 0:
            just_left = slot == d.probation.origin[0]
            evidence, fits = returns.weigh_lead(d.leads, s.bodies, slot, w, variance, just_left)
            if not (likely or s.bodies.named[slot] or surprise > tuning.SURPRISE):
                evidence = min(evidence, 0.0)  # or a body and its twin would take turns
            cusum.add(d.leads.sums, slot, evidence, time)
            lead = d.leads.sums.total[slot]
            merit = lead * (tuning.NAMED_BONUS if s.bodies.named[slot] else 1.0)
            if merit > longest:
                leader, longest = slot, merit
            if fits and merit > best:
                returned, best = slot, merit
    if returned != NONE and d.leads.sums.total[returned] < needed:
        returned = NONE
    return leader, returned
