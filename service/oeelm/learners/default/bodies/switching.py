"""How one body takes over from another. That is rare, so it is written in NumPy."""

import numpy as np

from oeelm.kernels.triangle import diagonal_places
from oeelm.learners.default.bodies import memory
from oeelm.learners.default.bodies.archive import NONE, Bodies
from oeelm.learners.default.state import State

NEW = -2  # in place of a slot


def switch(s: State, slot: int, since: int, drop: bool, motor: int = NONE) -> int:
    """Make a slot current, or a `NEW` one, which is returned and still needs a number.

    The latest `since` samples were that body's all along. The body that is left goes back to its
    backup, and so unlearns them. It is dropped if it was a stand-in, or with `drop` if unnamed.
    A new body that differs by the gain of a `motor` starts from that backup too.
    """
    bodies = s.bodies
    left, spared, new = bodies.current.item(), bodies.standing_in.item(), slot == NEW
    time, drop = s.inputs.seen.samples.item(), drop and not bodies.named[left]
    owner, count = s.memory.slot, bodies.samples[left]
    theirs = (owner == left) & (s.memory.time >= time - since)
    if new:
        slot = free_slot(bodies)
        owner[(owner == slot) & ~theirs] = memory.UNUSED
        bodies.newest_at[0], bodies.samples[slot] = time, 0
        for part in (bodies.readouts, bodies.usual_error, s.pastless.usual_error, bodies.gains):
            part[slot] = part[left]
        bodies.origin[bodies.origin == slot] = NONE
        bodies.origin[slot] = NONE if motor == NONE or slot == left else left
        if motor != NONE:
            bodies.readouts[slot] = bodies.readouts[-1]
        else:  # its linear weights must be quick to adapt
            linear = diagonal_places(len(s.inputs.gain) + 1)
            s.covariance.matrix[linear] += s.tuning.new_body_variance
    bodies.motor[0], bodies.information[0] = motor, 0.0
    bodies.left_at[left] = s.samples[0]
    if spared != NONE:
        bodies.samples[spared] += count
        bodies.left_at[spared] = s.samples[0]
    elif drop:
        bodies.samples[slot] += count
    if slot != left:
        owner[theirs] = slot
        bodies.readouts[left] = bodies.readouts[-1]
        if drop or spared != NONE:
            owner[owner == left] = slot if spared == NONE else memory.UNUSED
            bodies.number[left] = NONE
            bodies.origin[bodies.origin == left] = bodies.origin[left]
            bodies.origin[bodies.origin == np.arange(len(bodies.origin))] = NONE
    memory.recount(s.memory)
    bodies.readouts[-1] = bodies.readouts[slot]
    bodies.current[0], bodies.standing_in[0], bodies.favour[:] = slot, NONE, 0.0
    return slot


def free_slot(bodies: Bodies) -> int:
    """An empty slot, or that of the unnamed body longest unused; failing both, the current one."""
    spare = set(np.flatnonzero(~bodies.named).tolist()) - {*bodies.current, *bodies.standing_in}
    order = sorted(
        spare, key=lambda slot: (bodies.number[slot] != NONE, bodies.left_at[slot], slot)
    )
    return int(order[0] if order else bodies.current[0])
