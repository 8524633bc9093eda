"""Between a robot's channels and a learner's vectors, compiled.

This is the twin of `oeelm_client.core.encoding`, which defines windows, inputs and changes. A
`state` here may be a whole step, since its state comes first.
"""

import math
from typing import NamedTuple

from oeelm.kernels.compiled import Floats, Ints, inlined
from oeelm.model import quaternions
from oeelm.model.physics.interpreter import Code
from oeelm.model.pose import RobotAxes, finite, to_robot, to_world

_ROUNDING = 1e-5  # what a wrap or a normalisation in single precision may leave


class Layout(NamedTuple):
    """Where each kind of channel stands. These are the attributes of an `Encoding`."""

    plain: Ints
    angles: Ints
    periods: Floats  # of the angles
    radians: Floats  # (S,): in one unit of each channel that is an angle
    quaternions: Ints  # (count, 4), the scalar first
    shown_plain: Ints
    shown_angles: Ints
    axes: RobotAxes
    hidden_entries: int
    physics: Code
    guessed: int  # where its guess starts in an input
    described: int
    present: int
    lag_size: int


@inlined
def state_size(layout: Layout) -> int:
    return len(layout.plain) + len(layout.angles) + layout.quaternions.size


@inlined
def add(a: float, b: float) -> float:
    """A sum that stays finite."""
    return finite(a + b)


@inlined
def wrap(angle: float, period: float) -> float:
    half = period / 2
    return angle if abs(angle) <= half else (angle + half) % period - half


@inlined
def copy(values: Floats, out: Floats) -> None:
    """Into the start of `out`."""
    for i in range(len(values)):
        out[i] = values[i]


@inlined
def change(layout: Layout, before: Floats, after: Floats, out: Floats) -> int:
    """Write the change from one state to another, and return its length."""
    at = 0
    for c in layout.plain:
        out[at] = add(after[c], -before[c])
        at += 1
    for j, c in enumerate(layout.angles):
        out[at] = wrap(add(after[c], -before[c]), layout.periods[j]) * layout.radians[c]
        at += 1
    for index in layout.quaternions:
        quaternions.turn(quaternions.read(before, index), quaternions.read(after, index), out[at:])
        at += 3
    if len(layout.axes.vectors):
        to_robot(layout.axes, before, layout.axes.vectors, layout.axes.outputs, out)
    return at


@inlined
def advance(layout: Layout, state: Floats, by: Floats, out: Floats) -> None:
    """The state after a change. `out` may not be `state`."""
    at = 0
    for c in layout.plain:
        out[c] = by[at]
        at += 1
    for c in layout.angles:
        out[c] = by[at] / layout.radians[c]
        at += 1
    if len(layout.axes.vectors):
        to_world(layout.axes, state, layout.axes.vectors, out)
    for channels in (layout.plain, layout.angles):
        for c in channels:
            out[c] = add(state[c], out[c])
    for index in layout.quaternions:
        q = quaternions.turned(quaternions.read(state, index), by[at:])
        for i in range(4):
            out[index[i]] = q[i]
        at += 3


@inlined
def encode(layout: Layout, window: Floats, out: Floats) -> None:
    """The learner's input, but for a physics' guess. A shorter window gives its first part."""
    size, width, present = state_size(layout), window.shape[1], window[-1]
    at = 0
    for c in layout.shown_plain:
        out[at] = present[c]
        at += 1
    if len(layout.axes.inputs):
        to_robot(layout.axes, present, layout.axes.vectors[1:], layout.axes.inputs, out)
    for c in layout.shown_angles:
        phase = finite(present[c] * layout.radians[c])
        out[at], out[at + len(layout.shown_angles)] = math.sin(phase), math.cos(phase)
        at += 1
    at += len(layout.shown_angles)
    for number, index in enumerate(layout.quaternions):
        matrix = quaternions.rotation_matrix(quaternions.read(present, index))
        for entry in range(layout.hidden_entries * (number == len(layout.quaternions) - 1), 9):
            out[at] = matrix[entry]
            at += 1
    at = layout.described
    for c in range(size, width):
        out[at] = present[c]
        at += 1
    for step in range(len(window) - 1, 0, -1):
        at += change(layout, window[step - 1], window[step], out[at:])
        for c in range(size, width):
            out[at] = add(window[step, c], -window[step - 1, c])
            at += 1


@inlined
def confine(layout: Layout, state: Floats, floor: Floats, ceiling: Floats) -> None:
    """Move a state to the nearest one within a fence, which stands along the robot's axes."""
    velocities = layout.axes.vectors[1:]
    if len(velocities):
        to_robot(layout.axes, state, velocities, velocities, state)
    for c in range(len(state)):
        state[c] = min(max(state[c], floor[c]), ceiling[c])
    if len(velocities):
        to_world(layout.axes, state, velocities, state)


@inlined
def shift(window: Floats) -> None:
    """Make the present the latest past step."""
    for step in range(1, len(window)):
        copy(window[step], window[step - 1])


@inlined
def gap(layout: Layout, a: Floats, b: Floats, out: Floats) -> None:
    """`b - a` for each state channel, leaving out wraps and quaternions' signs."""
    for c in layout.plain:
        out[c] = add(b[c], -a[c])
    for j, c in enumerate(layout.angles):
        out[c] = wrap(add(b[c], -a[c]), layout.periods[j])
    for index in layout.quaternions:
        p = quaternions.aligned(quaternions.read(a, index), (1.0, 0.0, 0.0, 0.0))
        q = quaternions.aligned(quaternions.read(b, index), p)
        for i in range(4):
            out[index[i]] = q[i] - p[i]


@inlined
def same_state(layout: Layout, a: Floats, b: Floats) -> bool:
    """Whether two states are equal, up to wraps, quaternions' signs and missing values."""
    for c in layout.plain:
        if a[c] < b[c] or a[c] > b[c]:
            return False
    for j, c in enumerate(layout.angles):
        apart, period = add(b[c], -a[c]), layout.periods[j]
        left = abs(wrap(apart, period)) * layout.radians[c]
        if apart != 0 and (abs(apart) < period / 2 or left > _ROUNDING):
            return False
    for index in layout.quaternions:
        p = quaternions.read(a, index)
        q = quaternions.aligned(quaternions.read(b, index), p)
        for i in range(4):
            if abs(q[i] - p[i]) > _ROUNDING:
                return False
    return True
