"""Turns vectors between the world's axes and the robot's. The twin of `oeelm_client.core.pose`."""

import math
from typing import NamedTuple

from oeelm.kernels.compiled import Floats, Ints, inlined, kernel
from oeelm.model import quaternions
from oeelm.model.quaternions import Matrix
from oeelm_client.core.limits import LARGEST, UPRIGHT
from oeelm_client.core.pose import RESIDUE


class RobotAxes(NamedTuple):
    """Where a pose's channels stand. Without a pose, all are empty."""

    orientation: Ints  # in a state: one angle, or a quaternion
    vectors: Ints  # (count, 2 or 3), in a state: the position, then the velocities
    outputs: Ints  # the same in a change
    inputs: Ints  # the velocities in an input
    radians: float  # in one unit of an orientation that is an angle


@kernel
def to_robot(axes: RobotAxes, state: Floats, vectors: Ints, places: Ints, values: Floats) -> None:
    """Turn what stands at `places` in `values`: the state's `vectors`, or their changes."""
    m = _matrix(axes, state, places.shape[1])
    _multiply((m[0], m[3], m[6], m[1], m[4], m[7], m[2], m[5], m[8]), places, values)
    for v, place in enumerate(places):
        size = 0.0
        for i in range(len(place)):
            size = max(size, abs(values[place[i]]), abs(state[vectors[v, i]]))
        for at in place:
            if abs(values[at]) < RESIDUE * size:
                values[at] = 0.0


@kernel
def to_world(axes: RobotAxes, state: Floats, places: Ints, values: Floats) -> None:
    _multiply(_matrix(axes, state, places.shape[1]), places, values)


@inlined
def _matrix(axes: RobotAxes, state: Floats, dimensions: int) -> Matrix:
    """The robot's axes as columns, in the world's frame."""
    orientation = axes.orientation
    if len(orientation) == 1:
        heading = finite(state[orientation[0]] * axes.radians)
        cos, sin = math.cos(heading), math.sin(heading)
    else:
        matrix = quaternions.rotation_matrix(quaternions.read(state, orientation))
        if dimensions == 3:
            return matrix
        x, y = matrix[0], matrix[3]  # where the body's x axis points, seen from above
        length = math.hypot(x, y)
        cos, sin = (1.0, 0.0) if length * length < UPRIGHT else (x / length, y / length)
    return cos, -sin, 0.0, sin, cos, 0.0, 0.0, 0.0, 1.0


@inlined
def _multiply(m: Matrix, places: Ints, values: Floats) -> None:
    for place in places:
        x, y = values[place[0]], values[place[1]]
        z = values[place[2]] if len(place) == 3 else 0.0
        for i in range(len(place)):
            values[place[i]] = finite(m[3 * i] * x + m[3 * i + 1] * y + m[3 * i + 2] * z)


@inlined
def finite(value: float) -> float:
    """The largest number in place of infinity. A NaN, which marks a missing value, stays."""
    return math.copysign(LARGEST, value) if abs(value) > LARGEST else value
