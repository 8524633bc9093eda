"""Between a robot's channels and a learner's vectors, in NumPy. See `docs/reference/predictor.md`.

A *window* is (history + 1, S + A): steps of state and action, oldest first, the present last.

A *change* of state, which is the learner's output, holds the differences of the plain channels,
the wrapped differences of the angles, and a rotation vector for each quaternion. Angles change in
radians whatever their period, so a learner never knows their units.

The learner's *input* describes the present step: plain channels, sines of the angles, their
cosines, a rotation matrix for each quaternion, and the action. Then come the *lags*: for each past
step from the latest back, the change of state and of action that led from it to the next step.

With a physics, its *guess* at the change stands before the action, and the learner's output is only
what that leaves out (`predictor/residual.py`).

With a pose, vectors are along the robot's axes (`pose.py`), and the input lacks the position and
the heading: of the pose's quaternion, only the matrix's last row is left, which tells the tilt.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm_client.core import geometry
from oeelm_client.core.channels import Channels
from oeelm_client.core.limits import FENCE_MARGIN
from oeelm_client.core.pose import RobotAxes
from oeelm_client.core.query import Query
from oeelm_client.physics.program import WILDEST_GUESS
from oeelm_client.predictor.network import Floats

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
        self.periods = np.array(list(channels.periods.values()), np.float64)  # of the angles
        self.radians = np.ones(self.states)  # in one unit of each channel that is an angle
        self.radians[channels.angle_index] = 2 * np.pi / self.periods
        self.axes = axes = RobotAxes(channels.state, channels.pose, self.radians)

        # Places in a state.
        self.quaternions = np.array(channels.quaternion_index, np.int64).reshape(-1, 4)
        self.angles = np.array(channels.angle_index, np.int64)
        turning = np.concatenate((self.angles, self.quaternions.ravel()))
        self.plain = np.setdiff1d(np.arange(self.states), turning)
        self.additive = np.concatenate((self.plain, self.angles))  # whose change is a difference
        self.is_plain = len(self.plain) == self.states  # so that a change is a mere difference
        # Those that the input shows. A pose's angle or quaternion is the last of its kind.
        self.shown_plain = np.setdiff1d(self.plain, axes.position)
        self.shown_angles = self.angles[: -1 if len(axes.orientation) == 1 else None]
        self.hidden_entries = 6 if len(axes.orientation) == 4 else 0  # of the last matrix

        self.outputs = self.states - len(self.quaternions)
        self.units = np.ones(self.outputs)  # from each part of a change to its channel's units
        self.units[: len(self.additive)] /= self.radians[self.additive]
        # Each quaternion's place in a state, and in a change.
        starts = range(len(self.additive), self.outputs, 3)
        self.turns = [(q, slice(i, i + 3)) for q, i in zip(self.quaternions, starts, strict=True)]

        entries = 9 * len(self.quaternions) - self.hidden_entries
        shown = len(self.shown_plain) + 2 * len(self.shown_angles) + entries
        self.guesses = self.outputs if channels.physics else 0
        self.described = shown + self.guesses
        self.guessed = slice(shown, self.described)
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
        if channels.physics:
            names += [f"physics({state[c]})" for c in self.additive]
            names += [f"physics(turn_{i}({name}))" for name in rotations for i in "xyz"]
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
        now, parts = windows[:, -1, : self.states], [windows[:, -1]]
        if not self.is_plain or self.guesses:
            angles = self.phases(now)
            parts = [self.shown(now), np.sin(angles), np.cos(angles)]
            parts += [geometry.rotation_matrix(now[:, q])[:, part] for q, part in self.matrices()]
            if program := self.channels.program:
                parts.append(np.nan_to_num(self.guess(now, program.evaluate(windows[:, -1]))))
            parts.append(windows[:, -1, self.states :])
        if steps := windows.shape[1] - 1:
            lags = self.lag(windows[:, :-1], windows[:, 1:])
            parts.append(lags[:, ::-1].reshape(len(windows), steps * self.lag_size))
        return np.concatenate(parts, axis=1)

    def lag(self, before: Floats, after: Floats) -> Floats:
        """(..., S + A), (..., S + A) -> (..., lag_size): the change from one step to the next."""
        difference, size = geometry.add(after, -before), self.states
        if self.is_plain:
            return difference
        moved = self.change(before[..., :size], after[..., :size])
        return np.concatenate((moved, difference[..., size:]), axis=-1)

    def spans(self, selection: Floats | None) -> tuple[Ints, Ints, Ints]:
        """Of each lag that a network's `selection` has: its channel, and its steps' two ends.

        It is that channel's value so many steps ago, less that at the other end. Raises
        `ValueError` unless the selection is the present inputs, followed by such lags.
        """
        first = np.arange(self.inputs - self.present)
        count = np.ones_like(first)
        if selection is not None:
            lags = selection[self.present :, self.present :]
            count = np.count_nonzero(lags, axis=1)
            first = lags.argmax(axis=1) if lags.size else count
            expected = np.eye(max(len(selection), self.present), self.inputs)
            expected[self.present :] = 0
            for row, start, terms in zip(expected[self.present :], first, count, strict=True):
                row[self.present + start :: self.lag_size][:terms] = 1
            if not np.array_equal(selection, expected):
                raise ValueError("the selection is not of the present inputs and of sums of lags")
        return first % self.lag_size, first // self.lag_size, first // self.lag_size + count

    def shown(self, states: Floats) -> Floats:
        """The plain channels as the input has them, which is at its start."""
        return self.axes.to_robot(states, states)[..., self.shown_plain]

    def phases(self, states: Floats) -> Floats:
        """The angles that the input shows, in radians."""
        return geometry.scale(states[:, self.shown_angles], self.radians[self.shown_angles])

    def guess(self, states: Floats, answers: Floats) -> Floats:
        """The change to a physics' `answers`. NaN where it has failed, which an input has as 0."""
        with np.errstate(all="ignore"):
            changes = self.change(states, np.where(abs(answers) < WILDEST_GUESS, answers, np.nan))
        return np.where(np.abs(changes) < WILDEST_GUESS, changes, np.nan)

    def change(self, before: Floats, after: Floats) -> Floats:
        """(..., S), (..., S) -> (..., outputs)."""
        if self.is_plain:
            return geometry.add(after, -before)
        difference = self.axes.to_robot(before, geometry.add(after, -before))
        angles = geometry.wrap(difference[..., self.angles], self.periods)
        parts = [difference[..., self.plain], angles * self.radians[self.angles]]
        parts += [geometry.turn(before[..., q], after[..., q]) for q in self.quaternions]
        return np.concatenate(parts, axis=-1)

    def advance(self, states: Floats, changes: Floats) -> Floats:
        """(B, S), (B, outputs) -> the next states (B, S)."""
        if self.is_plain:
            return geometry.add(states, changes)
        result = geometry.add(states, self.axes.to_world(states, self.by_channel(changes)))
        for index, turn in self.turns:
            result[:, index] = geometry.turned(states[:, index], changes[:, turn])
        return result

    def by_channel(self, changes: Floats) -> Floats:
        """The differences in `changes`, laid out as a state is: 0 in a quaternion's channels."""
        result = np.zeros((len(changes), self.states))
        result[:, self.additive] = changes[:, : len(self.additive)]
        return result / self.radians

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

    def spread_along(self, paths: Floats, std: Floats) -> Floats:
        """`spread` for the states of rollouts: (B, H, S), (B, H, outputs) -> (B, H, S)."""
        if self.is_plain:
            return std
        states, std = paths.reshape(-1, self.states), std.reshape(-1, self.outputs)
        return self.spread(states, np.zeros_like(std), std).reshape(paths.shape)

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
            return np.minimum(np.maximum(states, fence.floor), fence.ceiling)
        result = self.axes.to_world(states, np.clip(self.axes.to_robot(states, states), *fence))
        result[:, self.axes.position] = states[:, self.axes.position]
        return result
