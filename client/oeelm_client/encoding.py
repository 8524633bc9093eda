"""Between a robot's channels and a learner's vectors, in NumPy. See `docs/predictor.md`.

A *window* is (history + 1, S + A): steps of state and action, oldest first, the present last.

A *change* of state, which is the learner's output, holds the differences of the plain channels,
the wrapped differences of the angles, and a rotation vector for each quaternion.

The learner's *input* describes the present step: plain channels, sines of the angles, their
cosines, a rotation matrix for each quaternion, and the action. Then come the *lags*: for each past
step from the latest back, the change of state and of action that led from it to the next step.

With a pose, vectors are along the robot's axes (`pose.py`), and the input lacks the position and
the heading: of the pose's quaternion, only the matrix's last row is left, which tells the tilt.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm_client import geometry
from oeelm_client.channels import Channels
from oeelm_client.limits import FENCE_MARGIN
from oeelm_client.network import Floats
from oeelm_client.pose import RobotAxes
from oeelm_client.query import Query

Ints = NDArray[np.int64]


class Fence(NamedTuple):
    """Bounds on states, (B, S), along the robot's axes. Most channels' are infinite."""

    floor: Floats
    ceiling: Floats


class Encoding:
    """The layout of inputs and changes for some channels. Arrays have a leading batch axis, B."""

    def __init__(self, channels: Channels) -> None:
        self.channels = channels
        self.states, self.actions = len(channels.state), len(channels.action)
        self.axes = axes = RobotAxes(channels.state, channels.pose)

        # Places in a state.
        self.quaternions = np.array(channels.quaternion_index, np.int64).reshape(-1, 4)
        self.angles = np.array(channels.angle_index, np.int64)
        turning = np.concatenate((self.angles, self.quaternions.ravel()))
        self.plain = np.setdiff1d(np.arange(self.states), turning)
        self.additive = np.concatenate((self.plain, self.angles))  # whose change is a difference
        # Those that the input shows. A pose's angle or quaternion is the last of its kind.
        self.shown_plain = np.setdiff1d(self.plain, axes.position)
        self.shown_angles = self.angles[: -1 if len(axes.orientation) == 1 else None]
        self.hidden_entries = 6 if len(axes.orientation) == 4 else 0  # of the last matrix

        self.outputs = self.states - len(self.quaternions)
        # Each quaternion's place in a state, and in a change.
        starts = range(len(self.additive), self.outputs, 3)
        self.turns = [(q, slice(i, i + 3)) for q, i in zip(self.quaternions, starts, strict=True)]

        entries = 9 * len(self.quaternions) - self.hidden_entries
        self.described = len(self.shown_plain) + 2 * len(self.shown_angles) + entries
        self.action_inputs = range(self.described, self.described + self.actions)
        self.present = self.described + self.actions  # the inputs before the lags
        self.lag_size = self.outputs + self.actions
        self.inputs = self.present + channels.history * self.lag_size

    def input_names(self) -> list[str]:
        channels, state = self.channels, self.channels.state
        rotations = [names[0] for names in channels.quaternions]
        names = [state[c] for c in self.shown_plain]
        names += [f"{f}({state[c]})" for f in ("sin", "cos") for c in self.shown_angles]
        for name, (_, shown) in zip(rotations, self.matrices(), strict=True):
            names += [f"R{i}{j}({name})" for i in "xyz" for j in "xyz"][shown]
        names += channels.action
        for lag in range(1, channels.history + 1):
            names += [f"change({state[c]})[-{lag}]" for c in self.additive]
            names += [f"turn_{i}({name})[-{lag}]" for name in rotations for i in "xyz"]
            names += [f"change({name})[-{lag}]" for name in channels.action]
        unique: dict[str, None] = {}
        for name in names:
            while name in unique:  # a channel that is itself called "sin(q)"
                name += "'"
            unique[name] = None
        return list(unique)

    def matrices(self) -> list[tuple[Ints, slice]]:
        """Each quaternion's place in a state, and which entries of its matrix the input shows."""
        last = len(self.quaternions) - 1
        return [
            (index, slice(self.hidden_entries if number == last else 0, 9))
            for number, index in enumerate(self.quaternions)
        ]

    def windows(self, query: Query) -> tuple[Floats, Ints]:
        """Each row's window, and its count of real past steps.

        Steps before the query's past repeat its oldest step, or with no past the present.
        """
        history, size = self.channels.history, self.states
        windows = np.empty((query.rows, history + 1, size + self.actions))
        windows[:, -1, :size], windows[:, -1, size:] = query.state, query.first_action()
        depth = np.zeros(query.rows, np.int64)
        if history:
            oldest = history
            if query.past is not None:
                depth += query.past[0].shape[-2]
                oldest -= query.past[0].shape[-2]
                windows[:, oldest:-1, :size], windows[:, oldest:-1, size:] = query.past
            windows[:, :oldest] = windows[:, oldest, None]
        return windows, depth

    def encode(self, windows: Floats) -> Floats:
        """(B, history + 1, S + A) -> (B, inputs). A shorter window gives the first inputs."""
        states, actions = windows[..., : self.states], windows[..., self.states :]
        now = states[:, -1]
        angles = now[:, self.shown_angles]
        parts = [self.shown(now), np.sin(angles), np.cos(angles)]
        parts += [geometry.rotation_matrix(now[:, q])[:, shown] for q, shown in self.matrices()]
        parts.append(actions[:, -1])
        if steps := windows.shape[1] - 1:
            moved = self.change(states[:, :-1], states[:, 1:])
            lags = np.concatenate((moved, geometry.add(actions[:, 1:], -actions[:, :-1])), axis=-1)
            parts.append(lags[:, ::-1].reshape(len(windows), steps * self.lag_size))
        return np.concatenate(parts, axis=1)

    def encode_next(self, inputs: Floats, before: Floats, present: Floats) -> Floats:
        """The inputs one step later, given that step and the one before it, (B, S + A)."""
        if not self.channels.history:
            return self.encode(present[:, None])
        latest = self.encode(np.stack((before, present), axis=1))
        return np.concatenate((latest, inputs[:, self.present : -self.lag_size]), axis=1)

    def shown(self, states: Floats) -> Floats:
        """The plain channels as the input has them, which is at its start."""
        return self.axes.to_robot(states, states)[..., self.shown_plain]

    def change(self, before: Floats, after: Floats) -> Floats:
        """(..., S), (..., S) -> (..., outputs)."""
        difference = self.axes.to_robot(before, geometry.add(after, -before))
        parts = [difference[..., self.plain], geometry.wrap(difference[..., self.angles])]
        parts += [geometry.turn(before[..., q], after[..., q]) for q in self.quaternions]
        return np.concatenate(parts, axis=-1)

    def advance(self, states: Floats, changes: Floats) -> Floats:
        """(B, S), (B, outputs) -> the next states (B, S)."""
        result = geometry.add(states, self.axes.to_world(states, self.by_channel(changes)))
        for index, turn in self.turns:
            result[:, index] = geometry.turned(states[:, index], changes[:, turn])
        return result

    def by_channel(self, changes: Floats) -> Floats:
        """The differences in `changes`, laid out as a state is: 0 in a quaternion's channels."""
        result = np.zeros((len(changes), self.states))
        result[:, self.additive] = changes[:, : len(self.additive)]
        return result

    def spread(self, states: Floats, changes: Floats, std: Floats) -> Floats:
        """The std of `advance`, to first order, given that of `changes`."""
        result, vectors = self.by_channel(std), self.axes.vectors
        if len(vectors):
            shares = self.axes.matrix(states)[:, None] * result[:, vectors][:, :, None]
            result[:, vectors] = np.hypot.reduce(shares, axis=-1)
        for index, turn in self.turns:
            _, d_turn = geometry.d_turned(states[:, index], changes[:, turn])
            result[:, index] = np.linalg.norm(d_turn * std[:, None, turn], axis=-1)
        return result

    def fence(
        self, starts: Floats, low: Floats, high: Floats, margin: float = FENCE_MARGIN
    ) -> Fence:
        """Around the inputs' range and `starts`, by `margin` times that range's span."""
        shown = self.shown_plain
        low, high, start = low[: len(shown)], high[: len(shown)], self.shown(starts)
        width = high * margin - low * margin
        floor, ceiling = np.full(starts.shape, -np.inf), np.full(starts.shape, np.inf)
        floor[:, shown] = geometry.add(np.minimum(low, start), -width)
        ceiling[:, shown] = geometry.add(np.maximum(high, start), width)
        return Fence(floor, ceiling)

    def confine(self, states: Floats, fence: Fence) -> Floats:
        """The nearest states within the fence."""
        if len(self.axes.vectors) < 2:
            return np.clip(states, *fence)
        result = self.axes.to_world(states, np.clip(self.axes.to_robot(states, states), *fence))
        result[:, self.axes.position] = states[:, self.axes.position]
        return result
