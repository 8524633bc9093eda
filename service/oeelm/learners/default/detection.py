"""Finds out whether the robot has changed, and since when. What follows is left to the caller.

The tests are Page's cumulative sums (CUSUM). Each sample adds its evidence, less a slack, to a sum
that cannot fall below zero. A lasting effect drives the sum past a threshold, and the last time
at which the sum was zero estimates the onset.

- The *rise* of a body is evidence that an output's errors are above their usual size.
- The *lead* of an archived body is evidence that it predicts better than the current one.

Evidence is in logarithms of squared errors, so that a few hard contacts count for little and a
lasting rise in one precise output counts for much.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles, kernel
from oeelm.kernels.matrices import dot
from oeelm.learners.default import tuning
from oeelm.learners.default.bodies import Bodies, on_probation

SAME, NEW = -1, -2


class Verdict(NamedTuple):
    slot: int  # of a returning body, or `SAME` or `NEW`
    onset: int  # the first sample that it holds for, on the learner's clock
    motor: int  # the one that seems reversed, or -1


class Detector(NamedTuple):
    rise: Floats  # (slots, outputs)
    rise_onset: Ints  # (outputs,), of the current body
    lead: Floats  # (slots,)
    lead_onset: Ints


def new_detector(outputs: int, slots: int) -> Detector:
    return Detector(
        rise=np.zeros((slots, outputs)),
        rise_onset=np.zeros(outputs, np.int64),
        lead=np.zeros(slots),
        lead_onset=np.zeros(slots, np.int64),
    )


@kernel
def judge(
    detector: Detector,
    bodies: Bodies,
    row: Singles,
    targets: Floats,
    errors: Floats,
    variance: float,
    distance: float,
    reversal: tuple[float, int, int],
    time: int,
) -> tuple[Verdict, bool]:
    """Weigh a sample. Returns the verdict, and whether the current body is above suspicion.

    Unfamiliar inputs excuse an error. The readout's predictive `variance` excuses any body's, and
    the current one's twice over; the inputs' Mahalanobis `distance` excuses only the current
    one's. `reversal` is what `reversal.watch` returned.
    """
    output = _watch_current(detector, bodies, errors, variance * variance * distance, time)
    rise, onset = detector.rise[bodies.current[0], output], detector.rise_onset[output]
    if reversal[0] * tuning.CHANGE_ALARM > rise:
        rise, onset = reversal[0] * tuning.CHANGE_ALARM, reversal[1]
    alarm, best = rise > tuning.CHANGE_ALARM * (1 + (tuning.YOUTH / (time + 1)) ** 2), SAME
    for slot in range(len(bodies.number)):
        if slot != bodies.current[0] and bodies.number[slot] >= 0:
            fits = _watch_archived(detector, bodies, slot, row, targets, errors, variance, time)
            if (fits or alarm) and (best == SAME or detector.lead[slot] > detector.lead[best]):
                best = slot
    warned = rise > tuning.CHANGE_WARNING or on_probation(bodies, time)
    needed = tuning.LEAD_AT_WARNING if warned else tuning.LEAD_UNPROMPTED
    chosen = NEW if alarm else SAME
    if best != SAME and detector.lead[best] > (tuning.LEAD_AT_ALARM if alarm else needed):
        chosen, onset = best, detector.lead_onset[best]
    motor = reversal[2] if reversal[0] > 1 else -1
    return Verdict(chosen, onset, motor), rise < tuning.CHANGE_WARNING


@kernel
def _excess(error: float, excuse: float, usual: float) -> float:
    """How far an error's log square is above the usual. A lucky, tiny error counts as small."""
    return math.log(error * error / excuse + 1e-8 + 0.1 * math.exp(usual)) - usual


@kernel
def _watch_current(
    detector: Detector, bodies: Bodies, errors: Floats, excuse: float, time: int
) -> int:
    """Update the current body's usual error and rise. Returns the output of the highest rise."""
    usual, rise = bodies.usual_error[bodies.current[0]], detector.rise[bodies.current[0]]
    age = time - bodies.changed_at[0]
    newcomer = bodies.previous[0] >= 0 or bodies.changes[0] == 0
    rate = max(tuning.ERROR_RATE, 2 / (age + 10)) if newcomer else tuning.ERROR_RATE
    quiet, worst = newcomer and age < tuning.NEW_BODY_QUIET, 0
    for k in range(len(errors)):
        excess = _excess(errors[k], excuse, usual[k])
        usual[k] += rate * (excess if quiet else min(excess, tuning.EXCESS_CAP))
        total = rise[k] + min(excess, tuning.CHANGE_CAP) - tuning.CHANGE_SLACK
        rise[k] = 0.0 if quiet else max(total, 0.0)
        if rise[k] == 0:
            detector.rise_onset[k] = time + 1
        if rise[k] > rise[worst]:
            worst = k
    return worst


@kernel
def _watch_archived(
    detector: Detector,
    bodies: Bodies,
    slot: int,
    row: Singles,
    targets: Floats,
    errors: Floats,
    variance: float,
    time: int,
) -> bool:
    """Update an archived body's rise and lead. Returns whether its errors are as usual for it."""
    slack, most = tuning.ARCHIVED_SLACK, tuning.ARCHIVED_CAP
    if slot == bodies.previous[0] and on_probation(bodies, time):
        slack, most = tuning.PROBATION_SLACK, tuning.CHANGE_ALARM
    rise, evidence, fits = detector.rise[slot], 0.0, True
    for k in range(len(errors)):
        error = targets[k] - dot(row, bodies.readouts[slot, k])
        floor = tuning.LEAD_FLOOR * math.exp(bodies.usual_error[bodies.current[0], k]) + 1e-12
        advantage = math.log((floor + errors[k] ** 2) / (floor + error**2))
        evidence += min(max(advantage, -tuning.CHANGE_CAP), tuning.CHANGE_CAP)
        excess = min(_excess(error, variance, bodies.usual_error[slot, k]), tuning.EXCESS_CAP)
        rise[k] = min(max(rise[k] + excess - slack, 0.0), most)
        fits &= rise[k] < tuning.ARCHIVED_CAP / 2
    lead = detector.lead[slot] + evidence / math.sqrt(len(errors)) - tuning.LEAD_SLACK
    detector.lead[slot] = max(lead, 0.0)
    if lead <= 0:
        detector.lead_onset[slot] = time + 1
    return fits


@kernel
def restart(detector: Detector, current: int, slot: int, new: bool, time: int) -> None:
    """Start afresh as `slot` takes over from `current`. Other bodies must earn their fit anew."""
    for other in range(len(detector.lead)):
        detector.lead[other], detector.lead_onset[other] = 0.0, time
        rise = tuning.CHANGE_ALARM if new and other == current else tuning.ARCHIVED_CAP
        for k in range(detector.rise.shape[1]):
            detector.rise[other, k] = 0.0 if other == slot else rise
