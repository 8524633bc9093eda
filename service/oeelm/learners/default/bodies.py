"""The archive of bodies, and how one takes over from another.

A *body* is one condition of the robot, such as healthy, or with a weak motor. Each has a readout
of its own over the shared features. Users know a body by its *number*, which is never used again.
The arrays hold it in a *slot*, which is.

To declare a return takes tens of samples, since a wrong one spoils two bodies. A wrong prediction
is soon forgotten, so predictions do not wait: within a sample or two they lean on the *rival*, the
archived body that has lately predicted best.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, Singles, kernel, sample_kernel
from oeelm.kernels.simd import BLOCK, aligned_zeros, load, store
from oeelm.learners.default import tuning

NONE = -1  # in place of a slot, a number or a channel


class Bodies(NamedTuple):
    readouts: Singles  # (slots + 1, 2 * outputs, width); the last backs up the current one
    number: Ints  # of the body in each slot; `NONE` where there is none
    named: Flags  # those that are never displaced
    samples: Ints  # that came while each was current
    left_at: Ints  # the count of all samples when each was last current
    usual_error: Floats  # (slots, outputs): the mean logarithm of its squared error
    favour: Floats  # recent evidence that each predicts better than the current one
    current: Ints  # a slot
    standing_in: Ints  # the slot that the current one is a passing copy of, or `NONE`
    newest_at: Ints  # when the latest new body appeared, on the learner's clock
    numbered: Ints  # the highest number ever given
    changes: Ints  # that were noticed: to a new body or to a known one
    returns: Ints


def slots_for(archive: bool) -> int:
    """One more than can be named, so that a change can always begin a body."""
    return tuning.NAMED_BODIES + 1 if archive else 1


def new_bodies(outputs: int, width: int, slots: int) -> Bodies:
    number = np.full(slots, NONE, np.int64)
    number[0] = 0
    return Bodies(
        readouts=aligned_zeros((slots + 1, 2 * outputs, width)),  # plain rows, then steady ones
        number=number,
        named=np.zeros(slots, np.bool_),
        samples=np.zeros(slots, np.int64),
        left_at=np.zeros(slots, np.int64),
        usual_error=np.zeros((slots, outputs)),
        favour=np.zeros(slots),
        current=np.zeros(1, np.int64),
        standing_in=np.full(1, NONE, np.int64),
        newest_at=np.zeros(1, np.int64),
        numbered=np.zeros(1, np.int64),
        changes=np.zeros(1, np.int64),
        returns=np.zeros(1, np.int64),
    )


@kernel
def free_slot(bodies: Bodies) -> int:
    """An empty slot, or that of the unnamed body longest unused; failing both, the current one."""
    current = slot = int(bodies.current[0])
    for other in range(len(bodies.number)):
        if bodies.number[other] == NONE:
            return other
        kept = other == current or other == bodies.standing_in[0] or bodies.named[other]
        if not kept and (slot == current or bodies.left_at[other] < bodies.left_at[slot]):
            slot = other
    return slot


@kernel
def add_favour(bodies: Bodies, slot: int, evidence: float) -> None:
    favour = bodies.favour[slot] + evidence - tuning.FAVOUR_SLACK
    bodies.favour[slot] = min(max(favour, 0.0), tuning.MOST_FAVOUR)


@sample_kernel
def rival(favour: Floats) -> tuple[int, float]:
    """The slot of the most favoured body, and its share of a prediction, which is mostly 0."""
    best = 0
    for slot in range(len(favour)):
        best = slot if favour[slot] > favour[best] else best
    return best, min(favour[best] / tuning.FULL_FAVOUR, 1.0)


@kernel
def back_up(bodies: Bodies, time: int) -> None:
    """Now and then keep the current readout as it is. Call it while nothing suggests a change."""
    if time % tuning.BACKUP_EVERY == 0:
        _copy(bodies.readouts, bodies.current[0], len(bodies.number))


@kernel
def switch(bodies: Bodies, slot: int, new: bool, mistaken: bool, time: int, samples: int) -> None:
    """Make the slot current. A new body starts as a copy of the current one.

    The body that is left goes back to its backup, and so unlearns the samples that it took before
    the change was noticed. If it was `mistaken` or a stand-in, it is dropped.
    """
    left, backup, spared = bodies.current[0], len(bodies.number), bodies.standing_in[0]
    count, bodies.left_at[left] = bodies.samples[left], samples
    if new:
        bodies.newest_at[0], bodies.samples[slot] = time, 0
        for k in range(bodies.usual_error.shape[1]):
            bodies.usual_error[slot, k] = bodies.usual_error[left, k]
        _copy(bodies.readouts, left, slot)
    if spared != NONE:
        bodies.samples[spared] += count
        bodies.left_at[spared] = samples
    elif mistaken:
        bodies.samples[slot] += count
    if slot != left:
        _copy(bodies.readouts, backup, left)
        if mistaken or spared != NONE:
            bodies.number[left] = NONE
    _copy(bodies.readouts, slot, backup)
    bodies.current[0], bodies.standing_in[0] = slot, NONE
    for other in range(len(bodies.favour)):
        bodies.favour[other] = 0.0


@kernel
def number_anew(bodies: Bodies, slot: int) -> None:
    bodies.numbered[0] += 1
    bodies.number[slot] = bodies.numbered[0]


@kernel
def _copy(readouts: Singles, source: int, target: int) -> None:
    for k in range(readouts.shape[1]):
        for i in range(0, readouts.shape[2], BLOCK):
            store(readouts[target, k], i, load(readouts[source, k], i, readouts))
