"""Sets the tests' evidence against their thresholds, and decides which of them speaks.

A *suspicion* is a sum of evidence over its threshold, so above 1 it is an alarm.
"""

import math

from oeelm.kernels.compiled import kernel
from oeelm.learners import findings
from oeelm.learners.default.bodies import NONE
from oeelm.learners.default.diagnosis import bias, cusum, inverse, motors, tuning
from oeelm.learners.default.diagnosis.policy import NEW, Verdict
from oeelm.learners.default.diagnosis.state import Diagnosis
from oeelm.learners.default.state import State


@kernel
def on_sensors(s: State, d: Diagnosis, suspicion: float, output: int, time: int) -> Verdict:
    for k in range(len(d.sensors.stuck)):
        if d.sensors.stuck[k] and d.sensors.repeats[k] == 0:
            return Verdict(findings.SENSOR_RECOVERED, NONE, time, k, math.nan)
    if suspicion > 1 and d.samples[0] >= tuning.FIRST_WAIT:
        onset = time + 1 - d.sensors.repeats[output]
        return Verdict(findings.SENSOR_STUCK, NONE, onset, output, math.nan)
    return Verdict(NONE, NONE, time, NONE, math.nan)


@kernel
def on_body(s: State, d: Diagnosis, leader: int, returned: int, weight: float) -> Verdict:
    """A known body is preferred to a new one, and a motor to no explanation."""
    suspicion, suspect, conflicting = suspicions(s, d)
    motor, gain = _blame(s, d, suspicion, suspect)
    alarm = suspicion > (1.0 if motor != NONE else tuning.UNNAMED_ALARM)
    alarm |= conflicting > 1 + tuning.MOTOR_FIRST * suspicion  # a motor may yet explain it
    by_motor = suspicion > min(conflicting, 1.0)
    sums, which = (d.blame, suspect) if by_motor else (d.conflict.sums, 0)

    if s.bodies.standing_in[0] == NONE:  # the body stood in for fits whenever its joint rests
        if alarm and returned == NONE and leader != NONE:
            outweighs = d.leads.sums.total[leader] > tuning.LEAD_AT_ALARM * sums.total[which]
            returned = leader if outweighs else NONE
        if returned != NONE:
            return Verdict(findings.RETURNED, returned, d.leads.sums.onset[returned], motor, gain)
        alike, totals = 0, d.likeness.sums.total
        for slot in range(len(totals)):
            alike = slot if totals[slot] > totals[alike] else alike
        young = tuning.LIKENESS_SETTLED / (s.bodies.samples[s.bodies.current[0]] + 1)
        young *= tuning.TOLD_CAUTION if d.cause[0] == findings.TOLD else 1.0
        if totals[alike] > tuning.LIKENESS_ALARM * (1 + young):
            return Verdict(findings.RETURNED, alike, d.likeness.sums.onset[alike], NONE, math.nan)
    if alarm:
        if not by_motor:
            motor, gain = NONE, math.nan
        return Verdict(findings.CHANGED, NEW, sums.onset[which], motor, gain)
    lasting, onset = biased(s, d)
    if lasting > 1:
        known = leader != NONE and d.leads.sums.total[leader] > tuning.LEAD_AT_BIAS
        if known and s.bodies.standing_in[0] == NONE:
            return Verdict(findings.RETURNED, leader, onset, motor, gain)
        return Verdict(findings.CHANGED, NEW, onset, motor, gain)
    tried = d.probation.motor[0]
    if tried != NONE:
        against = motors.against(d.motors, tried, d.residuals, d.scratch.usable)
        d.probation.against[0] = max(d.probation.against[0] + weight * (against - 0.1), 0.0)
        if d.probation.against[0] > tuning.WITHDRAWAL:
            return Verdict(findings.RETURNED, d.probation.origin[0], 0, NONE, math.nan)
    return Verdict(NONE, NONE, 0, NONE, math.nan)


@kernel
def _blame(s: State, d: Diagnosis, suspicion: float, suspect: int) -> tuple[int, float]:
    """The suspect and its gain, if the evidence singles it out; otherwise `NONE` and NaN."""
    if suspicion < tuning.WARNING:
        return NONE, math.nan
    for m in range(len(d.blame.total)):
        if m != suspect and tuning.SINGLED_OUT * d.blame.total[m] > d.blame.total[suspect]:
            return NONE, math.nan
    if 2 * d.motors.evidence[suspect] > d.blame.total[suspect]:
        return suspect, motors.estimate(d.motors, suspect)
    return suspect, inverse.estimate(d.inverse, suspect)


@kernel
def suspicions(s: State, d: Diagnosis) -> tuple[float, int, float]:
    """That of the most suspect motor, which it is, and that of a conflict."""
    most, suspect = 0.0, NONE
    staleness = min(d.residuals.staleness[0], tuning.MOST_STALENESS)
    alarm = tuning.MOTOR_ALARM * (1 + tuning.STALE_CAUTION * staleness)
    for m in range(len(d.blame.total)):
        explained = d.blamed[0] != NONE and d.blamed[0] != m
        suspicion = cusum.suspicion(d.blame, m, _caution(s, d, explained) * alarm)
        if suspicion > most:
            most, suspect = suspicion, m
    alarm = _caution(s, d, False) * tuning.CONFLICT_ALARM
    return most, suspect, cusum.suspicion(d.conflict.sums, 0, alarm)


@kernel
def biased(s: State, d: Diagnosis) -> tuple[float, int]:
    """The highest suspicion of a lasting bias, and its onset."""
    if len(d.bias.action) == 0 or d.age[0] < d.wait[0]:
        return 0.0, 0
    place, alarm = bias.strongest(d.bias), _caution(s, d, False) * tuning.BIAS_ALARM
    return cusum.suspicion(d.bias.sums, place, alarm), d.bias.sums.onset[place]


@kernel
def _caution(s: State, d: Diagnosis, explained: bool) -> float:
    """The factor on a threshold while the model still learns the current body.

    If a motor `explained` the change, what is left to learn hardly looks like another motor's.
    """
    settling = tuning.EXPLAINED_SETTLING if explained else tuning.SETTLING
    young = settling / (s.bodies.samples[s.bodies.current[0]] + 1)
    return float(1 + max(young, tuning.KNOWN_BODY_WAIT / (d.age[0] + 1)) ** 2)
