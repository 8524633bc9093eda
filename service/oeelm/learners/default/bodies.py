"""The archive of bodies, and how one takes over from another.

A *body* is one condition of the robot, such as healthy, or with a weak motor. Each has a readout
of its own over the shared features. Users know a body by its *number*, which is never used again.
The arrays hold it in a *slot*, which is.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, Singles, kernel
from oeelm.kernels.simd import BLOCK, aligned_zeros, load, store
from oeelm.learners.default import tuning


class Bodies(NamedTuple):
    readouts: Singles  # (slots + 1, outputs, width); the last is a backup of the current one
    number: Ints  # of the body in each slot; -1 where there is none
    left_at: Ints  # when each was last current
    usual_error: Floats  # (slots, outputs): the mean logarithm of its squared error
    current: Ints  # a slot
    previous: Ints  # the slot that the current body took over from, if it came as a new one; or -1
    changed_at: Ints  # when it took over
    newest_at: Ints  # when the latest new body appeared
    changes: Ints
    returns: Ints


def new_bodies(outputs: int, width: int, slots: int) -> Bodies:
    number = np.full(slots, -1, np.int64)
    number[0] = 0
    return Bodies(
        readouts=aligned_zeros((slots + 1, outputs, width)),
        number=number,
        left_at=np.zeros(slots, np.int64),
        usual_error=np.zeros((slots, outputs)),
        current=np.zeros(1, np.int64),
        previous=np.full(1, -1, np.int64),
        changed_at=np.zeros(1, np.int64),
        newest_at=np.zeros(1, np.int64),
        changes=np.zeros(1, np.int64),
        returns=np.zeros(1, np.int64),
    )


@kernel
def on_probation(bodies: Bodies, time: int) -> bool:
    """Whether the current body is so new that it may yet prove a false alarm."""
    return bool(bodies.previous[0] >= 0 and time - bodies.changed_at[0] < tuning.PROBATION)


@kernel
def free_slot(bodies: Bodies) -> int:
    """An empty slot, or that of the body longest unused. With no archive, the current one."""
    current = slot = int(bodies.current[0])
    for other in range(len(bodies.number)):
        if bodies.number[other] < 0:
            return other
        if other != current and (slot == current or bodies.left_at[other] < bodies.left_at[slot]):
            slot = other
    return slot


@kernel
def back_up(bodies: Bodies) -> None:
    """Keep the current readout as it is now, while nothing suggests a change."""
    _copy(bodies.readouts, bodies.current[0], len(bodies.number))


@kernel
def switch(bodies: Bodies, slot: int, new: bool, time: int) -> None:
    """Make the slot current. A new body starts as a copy of the current one.

    The body that is left goes back to its backup, and so unlearns the samples that it took before
    the change was noticed.
    """
    current, backup = bodies.current[0], len(bodies.number)
    bodies.changes[0] += 1
    if new:
        bodies.newest_at[0] = time
        bodies.number[slot] = bodies.changes[0] - bodies.returns[0]
        for k in range(bodies.usual_error.shape[1]):
            bodies.usual_error[slot, k] = bodies.usual_error[current, k]
        _copy(bodies.readouts, current, slot)
    else:
        bodies.returns[0] += 1
        if on_probation(bodies, time):
            bodies.number[current] = -1
    if slot != current:
        _copy(bodies.readouts, backup, current)
    _copy(bodies.readouts, slot, backup)
    bodies.left_at[current], bodies.changed_at[0] = time, time
    bodies.current[0], bodies.previous[0] = slot, current if new else -1


@kernel
def _copy(readouts: Singles, source: int, target: int) -> None:
    for k in range(readouts.shape[1]):
        for i in range(0, readouts.shape[2], BLOCK):
            store(readouts[target, k], i, load(readouts[source, k], i, readouts))
