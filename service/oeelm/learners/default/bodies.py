"""The archive of bodies: a readout for each, and the tests that notice a change or a return.

Both tests are cumulative sums (CUSUM) over logarithms of squared errors, so that a few hard
contacts count for little and a lasting rise in one precise output counts for much.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles, kernel
from oeelm.kernels.matrices import dot
from oeelm.kernels.simd import BLOCK, aligned_zeros, load, store

ARCHIVE_SLOTS = 8
NEW = -2  # a verdict, beside a slot and `SAME`
SAME = -1

_YOUTH = 800  # samples at which an alarm takes twice the evidence: much is still unseen
_USUAL_RATE = 0.003
_MOST = 3.0  # evidence from one output of one sample, against an archived body
_MOST_FOR_CHANGE = 7.0  # and against the current one
_SLACK, _ALARM = 2.2, 32.0  # of the current body's surprise
_QUIET = 200  # samples after a new body appears, in which no other can
_PROBATION = 300  # a new body that gives way this soon was a false alarm, and is dropped
_PROBATION_SLACK = 1.2  # of the surprise of the body that it took over from
_ARCHIVED_SLACK, _ARCHIVED_MOST = 2.0, 8.0  # an archived body fits while under half of this
_LEAD_SLACK, _LEAD, _SURE_LEAD = 0.1, 8.0, 32.0
_UNEASE = 6.0  # the surprise at which `_LEAD` is enough for a return
_LEAD_AT_ALARM = 6.0  # when some change is certain, this is enough, even for a body that fits badly
_COPY_EVERY = 8  # samples


class Bodies(NamedTuple):
    readouts: Singles  # (slots + 1, outputs, width); the last is the current one while it was sound
    number: Ints  # of the body in each slot; -1 where there is none
    left: Ints  # when each was last current
    usual: Floats  # (slots, outputs): the mean logarithm of its squared error
    surprise: Floats  # (slots, outputs): evidence that its errors are above the usual
    surprise_onset: Ints  # (outputs,), of the current body
    lead: Floats  # evidence that each predicts better than the current one
    lead_onset: Ints
    current: Ints
    origin: Ints  # the slot that the current body took over from, if it came as a new one; or -1
    changed: Ints  # when
    born: Ints  # when the latest new body appeared
    changes: Ints
    returns: Ints


def new_bodies(outputs: int, width: int, slots: int) -> Bodies:
    number = np.full(slots, -1, np.int64)
    number[0] = 0
    return Bodies(
        readouts=aligned_zeros((slots + 1, outputs, width)),
        number=number,
        left=np.zeros(slots, np.int64),
        usual=np.zeros((slots, outputs)),
        surprise=np.zeros((slots, outputs)),
        surprise_onset=np.zeros(outputs, np.int64),
        lead=np.zeros(slots),
        lead_onset=np.zeros(slots, np.int64),
        current=np.zeros(1, np.int64),
        origin=np.full(1, -1, np.int64),
        changed=np.zeros(1, np.int64),
        born=np.zeros(1, np.int64),
        changes=np.zeros(1, np.int64),
        returns=np.zeros(1, np.int64),
    )


@kernel
def judge(
    bodies: Bodies,
    row: Singles,
    targets: Floats,
    errors: Floats,
    doubt: float,
    strangeness: float,
    suspicion: tuple[float, int],
    time: int,
) -> tuple[int, int]:
    """Weigh a sample. Returns `SAME`, `NEW` or the slot of a returning body, and since when.

    The readout's `doubt` excuses any body's error, and the current one's twice over. Strange inputs
    excuse only the current one's. `suspicion` is another test's share of an alarm, and its onset.
    """
    surprise, onset = _watch_current(bodies, errors, doubt * doubt * strangeness, time)
    if suspicion[0] * _ALARM > surprise:
        surprise, onset = suspicion[0] * _ALARM, suspicion[1]
    alarm, best = surprise > _ALARM * (1 + (_YOUTH / (time + 1)) ** 2), SAME
    if surprise < _UNEASE and time % _COPY_EVERY == 0:
        _copy(bodies.readouts, bodies.current[0], len(bodies.number))
    for slot in range(len(bodies.number)):
        if slot != bodies.current[0] and bodies.number[slot] >= 0:
            fits = _watch_archived(bodies, slot, row, targets, errors, doubt, time)
            if (fits or alarm) and (best == SAME or bodies.lead[slot] > bodies.lead[best]):
                best = slot
    needed = _LEAD if surprise > _UNEASE or on_probation(bodies, time) else _SURE_LEAD
    if best != SAME and bodies.lead[best] > (_LEAD_AT_ALARM if alarm else needed):
        return best, bodies.lead_onset[best]
    return (NEW if alarm else SAME), onset


@kernel
def on_probation(bodies: Bodies, time: int) -> bool:
    return bool(bodies.origin[0] >= 0 and time - bodies.changed[0] < _PROBATION)


@kernel
def _excess(error: float, doubt: float, usual: float) -> float:
    """How far above the usual an error is, after allowing for unfamiliar inputs."""
    return math.log(error * error / doubt + 1e-8 + 0.1 * math.exp(usual)) - usual


@kernel
def _watch_current(bodies: Bodies, errors: Floats, doubt: float, time: int) -> tuple[float, int]:
    usual, surprise = bodies.usual[bodies.current[0]], bodies.surprise[bodies.current[0]]
    age = time - bodies.changed[0]
    newcomer = bodies.origin[0] >= 0 or bodies.changes[0] == 0
    rate = max(_USUAL_RATE, 2 / (age + 10)) if newcomer else _USUAL_RATE
    quiet = newcomer and age < _QUIET
    worst = 0
    for k in range(len(errors)):
        excess = _excess(errors[k], doubt, usual[k])
        usual[k] += rate * (excess if quiet else min(excess, _MOST))
        surprise[k] = (
            0.0 if quiet else max(surprise[k] + min(excess, _MOST_FOR_CHANGE) - _SLACK, 0.0)
        )
        if surprise[k] == 0:
            bodies.surprise_onset[k] = time + 1
        if surprise[k] > surprise[worst]:
            worst = k
    return surprise[worst], bodies.surprise_onset[worst]


@kernel
def _watch_archived(
    bodies: Bodies,
    slot: int,
    row: Singles,
    targets: Floats,
    errors: Floats,
    doubt: float,
    time: int,
) -> bool:
    """Update an archived body's lead, and return whether its errors are as usual for it."""
    just_left = slot == bodies.origin[0] and on_probation(bodies, time)
    slack, most = (_PROBATION_SLACK, _ALARM) if just_left else (_ARCHIVED_SLACK, _ARCHIVED_MOST)
    surprise, evidence, fits = bodies.surprise[slot], 0.0, True
    for k in range(len(errors)):
        error = targets[k] - dot(row, bodies.readouts[slot, k])
        floor = 5.0 * math.exp(bodies.usual[bodies.current[0], k]) + 1e-12
        gain = math.log((floor + errors[k] ** 2) / (floor + error**2))
        evidence += min(max(gain, -_MOST_FOR_CHANGE), _MOST_FOR_CHANGE)
        excess = min(_excess(error, doubt, bodies.usual[slot, k]), _MOST)
        surprise[k] = min(max(surprise[k] + excess - slack, 0.0), most)
        fits &= surprise[k] < _ARCHIVED_MOST / 2
    lead = bodies.lead[slot] + evidence / math.sqrt(len(errors)) - _LEAD_SLACK
    bodies.lead[slot] = max(lead, 0.0)
    if lead <= 0:
        bodies.lead_onset[slot] = time + 1
    return fits


@kernel
def free_slot(bodies: Bodies) -> int:
    """An empty slot, or that of the body longest unused. With no archive, the current one."""
    current = slot = int(bodies.current[0])
    for other in range(len(bodies.number)):
        if bodies.number[other] < 0:
            return other
        if other != current and (slot == current or bodies.left[other] < bodies.left[slot]):
            slot = other
    return slot


@kernel
def _copy(readouts: Singles, source: int, target: int) -> None:
    for k in range(readouts.shape[1]):
        for i in range(0, readouts.shape[2], BLOCK):
            store(readouts[target, k], i, load(readouts[source, k], i, readouts))


@kernel
def switch(bodies: Bodies, slot: int, new: bool, time: int) -> None:
    """Make the slot current. A new body starts as a copy of the current one.

    The body that is left unlearns the samples that it took before the change was noticed.
    """
    current, sound = bodies.current[0], len(bodies.number)
    bodies.changes[0] += 1
    if new:
        bodies.born[0] = time
        bodies.number[slot] = bodies.changes[0] - bodies.returns[0]
        for k in range(bodies.usual.shape[1]):
            bodies.usual[slot, k] = bodies.usual[current, k]
        _copy(bodies.readouts, current, slot)
    else:
        bodies.returns[0] += 1
        if on_probation(bodies, time):
            bodies.number[current] = -1
    if slot != current:
        _copy(bodies.readouts, sound, current)
    _copy(bodies.readouts, slot, sound)
    for other in range(len(bodies.number)):
        bodies.lead[other], bodies.lead_onset[other] = 0.0, time
        surprise = 0.0 if other == slot else _ALARM if new and other == current else _ARCHIVED_MOST
        for k in range(bodies.surprise.shape[1]):
            bodies.surprise[other, k] = surprise
    bodies.left[current], bodies.changed[0] = time, time
    bodies.current[0], bodies.origin[0] = slot, current if new else -1
