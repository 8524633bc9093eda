"""A robot whose dynamics are the same everywhere and at every heading, in NumPy.

Its learner never sees the position or the heading. It sees the vectors that callers give in the
world's frame, which are the velocities and the change of position, along the robot's own axes.

In space with a quaternion, those are the three axes of the body. Otherwise they are the two
horizontal axes of its heading, and a vector's vertical part needs no turning.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oeelm_client.core import geometry
from oeelm_client.core.errors import InputError
from oeelm_client.core.limits import LARGEST, UPRIGHT
from oeelm_client.core.vectors import listed
from oeelm_client.predictor.network import Floats

# A component this much smaller than the numbers that it came from is what rounding left of a zero,
# such as a cart's sideways step. A learner would scale that noise up to the size of a signal.
RESIDUE = 1e-14


class Pose(NamedTuple):
    """The setting `pose`: names of state channels."""

    position: tuple[str, ...]
    orientation: tuple[str, ...]  # an angle, or a quaternion with its scalar first
    velocity: tuple[str, ...] = ()  # one vector in the world's frame, or several in a row

    def vectors(self) -> list[tuple[str, ...]]:
        """The channels that turn with the robot: the position's, then each velocity's."""
        size, count = len(self.position), len(self.velocity)
        if size not in (2, 3):
            raise InputError(
                f"the pose's position has 2 or 3 channels; got {listed(self.position)}"
            )
        if len(self.orientation) not in (1, 4):
            raise InputError(
                "the pose's orientation is one angle, or the 4 channels of a quaternion with its"
                f" scalar first; got {listed(self.orientation)}"
            )
        turning = 3 if size == 3 and len(self.orientation) == 4 else 2
        each = count if turning <= count <= 3 else size
        if count % each:
            raise InputError(
                f"the pose's velocity has {size} channels for each vector, like its position;"
                f" got {listed(self.velocity)}"
            )
        velocities = [self.velocity[at : at + turning] for at in range(0, count, each)]
        return [self.position[:turning], *velocities]


class RobotAxes:
    """Turns vectors between the world's axes and the robot's. Any leading axes are a batch.

    `states` give the orientation. `values` are laid out as states are, and those of their channels
    that are part of no vector pass unchanged. Without a pose, there are no vectors.
    """

    def __init__(self, state: Sequence[str], pose: Pose | None, radians: Floats) -> None:
        """`radians` has those in one unit of each channel."""
        place = {name: number for number, name in enumerate(state)}
        position, orientation, _ = pose or ((), (), ())
        vectors = [[place[name] for name in names] for names in pose.vectors()] if pose else []
        self.position = np.array([place[name] for name in position], np.int64)
        self.orientation = np.array([place[name] for name in orientation], np.int64)
        self.vectors = np.array(vectors or np.empty((0, 2)), np.int64)  # (count, 2 or 3)
        self.radians = float(radians[self.orientation[0]]) if pose else 1.0  # of the heading's unit

    def to_robot(self, states: Floats, values: Floats) -> Floats:
        if not len(self.vectors):
            return values
        result = self._multiply(values, self.matrix(states))
        turned = result[..., self.vectors]
        size = np.maximum(np.abs(turned), np.abs(states[..., self.vectors])).max(-1, keepdims=True)
        result[..., self.vectors] = np.where(np.abs(turned) < RESIDUE * size, 0.0, turned)
        return result

    def to_world(self, states: Floats, values: Floats) -> Floats:
        if not len(self.vectors):
            return values
        return self._multiply(values, self.matrix(states).swapaxes(-1, -2))

    def d_to_robot(self, states: Floats, values: Floats) -> tuple[Floats, Floats]:
        """(S, S) with respect to `states`, and to `values`."""
        return self._d_multiply(values, self.matrix(states), self._d_matrix(states))

    def d_to_world(self, states: Floats, values: Floats) -> tuple[Floats, Floats]:
        matrix, d_matrix = self.matrix(states), self._d_matrix(states)
        return self._d_multiply(values, matrix.swapaxes(-1, -2), d_matrix.swapaxes(-2, -3))

    def matrix(self, states: Floats) -> Floats:
        """The robot's axes as columns, in the world's frame: (2, 2) or (3, 3)."""
        orientation = states[..., self.orientation]
        if self.vectors.shape[1] == 3:
            return geometry.rotation_matrix(orientation).reshape(*states.shape[:-1], 3, 3)
        heading, _ = self._heading(orientation)
        return _rotation(np.cos(heading), np.sin(heading))

    def _d_matrix(self, states: Floats) -> Floats:
        """With respect to the orientation's channels, along a last axis."""
        orientation = states[..., self.orientation]
        if self.vectors.shape[1] == 3:
            return geometry.d_rotation_matrix(orientation).reshape(*states.shape[:-1], 3, 3, 4)
        heading, d_heading = self._heading(orientation)
        d_rotation = _rotation(-np.sin(heading), np.cos(heading))
        return d_rotation[..., None] * d_heading[..., None, None, :]

    def _heading(self, orientation: Floats) -> tuple[Floats, Floats]:
        """With its gradient. A quaternion's is where the body's x axis points, seen from above."""
        if len(self.orientation) == 1:
            heading = geometry.scale(orientation[..., 0], self.radians)
            return heading, np.full_like(orientation, self.radians)
        matrix = geometry.rotation_matrix(orientation)
        d_matrix = geometry.d_rotation_matrix(orientation)
        x, y, d_x, d_y = matrix[..., :1], matrix[..., 3:4], d_matrix[..., 0, :], d_matrix[..., 3, :]
        upright = x * x + y * y < UPRIGHT
        x, y = np.where(upright, 1.0, x), np.where(upright, 0.0, y)
        return np.arctan2(y, x)[..., 0], ~upright * (x * d_y - y * d_x) / (x * x + y * y)

    def _multiply(self, values: Floats, matrix: Floats) -> Floats:
        """Each vector, as a row, times `matrix`."""
        result = values.copy()
        with np.errstate(over="ignore"):
            halves = values[..., self.vectors] / 2 @ matrix  # whose sums cannot overflow
            result[..., self.vectors] = np.clip(2 * halves, -LARGEST, LARGEST)
        return result

    def _d_multiply(
        self, values: Floats, matrix: Floats, d_matrix: Floats
    ) -> tuple[Floats, Floats]:
        size = values.shape[-1]
        d_states = np.zeros((*values.shape, size))
        d_values = d_states + np.eye(size)
        for vector in self.vectors:
            d_values[..., vector[:, None], vector] = matrix.swapaxes(-1, -2)
            d_states[..., vector[:, None], self.orientation] = np.einsum(
                "...i,...ijk->...jk", values[..., vector], d_matrix
            )
        return d_states, d_values


def _rotation(cos: Floats, sin: Floats) -> Floats:
    return np.stack((cos, -sin, sin, cos), axis=-1).reshape(*cos.shape, 2, 2)
