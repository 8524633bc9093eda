"""A model's channels, and the checks that every sample and query passes before it is used.

A check raises `InputError`, or returns new C-ordered float64 arrays. One sample comes back packed.
"""

import copy
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.ma import MaskedArray

from oeelm_client.core.errors import InputError
from oeelm_client.core.pose import Pose
from oeelm_client.core.query import Query as Query
from oeelm_client.core.vectors import Vectors, listed, place, read_vectors, unknown_channel
from oeelm_client.physics.listing import parse
from oeelm_client.physics.program import Program, compile_text
from oeelm_client.predictor.network import Floats
from oeelm_client.wire.frames import PACKED, Packed, pack, unpack

Past: TypeAlias = tuple[Vectors, Vectors]  # states and actions, oldest first
Angles: TypeAlias = Sequence[str] | Mapping[str, float]  # in radians, or each with its period

PERIODS = 1e-9, 1e12  # the least and the greatest
UNIT_TOLERANCE = 0.05  # how far from 1 a quaternion's length may be
AUTO_HISTORY = 12  # the past steps among which a model with history="auto" chooses


class Channels:
    """The names and geometry of a model's vectors, and how many past steps it sees.

    With `auto_history`, a past may be longer than `history`, or unknown. A pose's orientation
    becomes the last of the angles or of the quaternions. `periods` has each angle's, by name.
    """

    def __init__(
        self,
        state: Sequence[str],
        action: Sequence[str],
        angles: Angles = (),
        quaternions: Sequence[Sequence[str]] = (),
        history: int = 0,
        *,
        auto_history: bool = False,
        pose: Pose | None = None,
        context: Sequence[str] = (),
        missing: Literal["refuse", "predict"] = "refuse",
        dt: float | None = None,
        physics: str | None = None,
    ) -> None:
        self.state, self.action, self.angles = tuple(state), tuple(action), tuple(angles)
        self.quaternions = tuple(tuple(names) for names in quaternions)
        self.history, self.auto_history = history, auto_history
        self.pose, self.context, self.missing = pose, tuple(context), missing
        self.dt, self.physics = dt, physics
        self._check_names()
        if pose:
            self._adopt(pose)
        periods = periods_of(angles)
        self.periods = {name: periods.get(name, math.tau) for name in self.angles}
        index = {name: number for number, name in enumerate(state)}
        self.angle_index = [index[name] for name in self.angles]
        self.quaternion_index = [[index[name] for name in names] for names in self.quaternions]
        # The places of the action channels that are commanded, which the context is not.
        measured = set(context)
        self.motor_index = [place for place, name in enumerate(action) if name not in measured]
        self.sample_size = 2 * len(state) + len(action)
        self._sample_shapes = ((len(state),), (len(action),), (len(state),))
        self._packed_sizes = (8 * len(state), 8 * len(action), 8 * len(state))

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any]) -> "Channels":
        """From a model's settings as JSON has them, with the defaults for those that it lacks.

        Angles and quaternions are put in a fixed order, since theirs in a spec means nothing.
        """
        history, pose = spec.get("history", 0), spec.get("pose")
        angles = spec.get("angles", ())
        return cls(
            spec["state"],
            spec.get("action", ()),
            dict(sorted(angles.items())) if isinstance(angles, Mapping) else sorted(angles),
            sorted(spec.get("quaternions", ())),
            AUTO_HISTORY if history == "auto" else history,
            auto_history=history == "auto",
            pose=Pose(*(tuple(pose.get(part, ())) for part in Pose._fields)) if pose else None,
            context=spec.get("context", ()),
            missing=spec.get("missing", "refuse"),
            dt=spec.get("dt"),
            physics=spec.get("physics"),
        )

    def without_past(self) -> "Channels":
        channels = copy.copy(self)
        channels.history, channels.auto_history = 0, False
        return channels

    @cached_property
    def program(self) -> Program | None:
        """The physics, ready to run. Raises `InputError` if it does not fit the channels."""
        if self.physics is None:
            return None
        parse(self.physics).check_sizes(len(self.state), len(self.action))
        return compile_text(self.physics)

    def check_sample(self, state: Vectors, action: Vectors, next_state: Vectors) -> Packed:
        """One sample as a row of 2 S + A numbers: state, action, next state."""
        row = self._pack_plain(state, action, next_state)
        if row and self._is_sound(row):
            return row
        return (
            pack(self.check_states(state, "state", (1,)))
            + pack(read_vectors(action, self.action, "action", (1,)))
            + pack(self.check_states(next_state, "next_state", (1,)))
        )

    def check_packed(self, state: Packed, action: Packed, next_state: Packed) -> Packed:
        """`check_sample` for vectors that came packed."""
        row = state + action + next_state
        if (len(state), len(action), len(next_state)) == self._packed_sizes and self._is_sound(row):
            return row
        return self.check_sample(unpack(state), unpack(action), unpack(next_state))

    def check_samples(self, states: Vectors, actions: Vectors, next_states: Vectors) -> Floats:
        """N samples as (N, 2 S + A). One bad row refuses them all."""
        before = self.check_states(states, "states", (2,))
        pushed = self._actions(actions, "actions", (2,), before)
        after = self.check_states(next_states, "next_states", (2,))
        if not len(before) == len(pushed) == len(after):
            raise InputError(
                f"states, actions and next_states have {len(before)}, {len(pushed)} and"
                f" {len(after)} rows; expected the same number",
                "wrong_length",
            )
        return np.concatenate((before, pushed, after), axis=1)

    def split(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """Views of the states, actions and next states in checked rows."""
        size = len(self.state)
        return rows[..., :size], rows[..., size:-size], rows[..., -size:]

    def check_query(self, state: Vectors, action: Vectors, past: Past | None = None) -> Query:
        """The arguments of `predict` or `linearize`."""
        states = self.check_states(state, "state", (1, 2))
        actions = read_vectors(action, self.action, "action", (1, 2))
        return self._query(states, actions, past, is_rollout=False)

    def check_rollout(self, state: Vectors, actions: Vectors, past: Past | None = None) -> Query:
        """The arguments of `rollout`."""
        states = self.check_states(state, "state", (1, 2))
        plans = read_vectors(actions, self.action, "actions", (2, 3))
        return self._query(states, plans, past, is_rollout=True)

    def missing_past(self, cause: str) -> InputError:
        """The refusal of a query whose history is not known."""
        return InputError(
            f"the model has history={self.history}, and {cause}; give past=(states, actions):"
            f" up to {self.history} steps, oldest first, or ([], []) at an episode's start",
            "missing_past",
        )

    def _check_names(self) -> None:
        if twice := _repeated(self.state + self.action):
            raise InputError(f"state and action name {listed(twice)} more than once")
        for names in self.quaternions:
            if len(names) != 4:
                raise InputError(f"a quaternion has 4 channels, scalar first; got {listed(names)}")
        components = tuple(name for names in self.quaternions for name in names)
        known = set(self.state)
        for what, names in (("angles", self.angles), ("quaternions", components)):
            for name in names:
                if name not in known:
                    raise unknown_channel(what, name, self.state)
        if twice := _repeated(self.angles + components):
            raise InputError(f"angles and quaternions name {listed(twice)} more than once")
        for name in set(self.context).difference(self.action):
            raise unknown_channel("context, which names action channels,", name, self.action)
        if twice := _repeated(self.context):
            raise InputError(f"context names {listed(twice)} more than once")

    def _adopt(self, pose: Pose) -> None:
        """Check the pose, and count its orientation among the angles or the quaternions."""
        for part, names in pose._asdict().items():
            for name in names:
                if name not in self.state:
                    raise unknown_channel(f"the pose's {part}", name, self.state)
        pose.vectors()
        named = pose.position + pose.orientation + pose.velocity
        if twice := _repeated(named):
            raise InputError(f"the pose names {listed(twice)} more than once")
        angles = tuple(name for name in self.angles if (name,) != pose.orientation)
        quaternions = tuple(names for names in self.quaternions if names != pose.orientation)
        if clash := _repeated(named + angles + sum(quaternions, ())):
            raise InputError(
                f"the pose and the angles or quaternions give {listed(clash)} different meanings"
            )
        is_angle = len(pose.orientation) == 1
        if (
            is_angle
            and len(self.state + self.action) == len(pose.position) + 1
            and not self.history
        ):
            raise InputError(
                "the pose leaves nothing to predict from; add a velocity, an action or a history"
            )
        self.angles = angles + pose.orientation if is_angle else angles
        self.quaternions = quaternions if is_angle else (*quaternions, pose.orientation)

    def _pack_plain(self, state: Vectors, action: Vectors, next_state: Vectors) -> Packed | None:
        """A control loop's usual sample, quickly; `None` for anything that needs a closer look."""
        kind = MaskedArray  # whose mask `asarray` would drop
        if isinstance(state, kind) or isinstance(action, kind) or isinstance(next_state, kind):
            return None
        try:
            a, b, c = np.asarray(state), np.asarray(action), np.asarray(next_state)
            if (a.shape, b.shape, c.shape) != self._sample_shapes:
                return None
            if a.dtype is b.dtype is c.dtype is PACKED:
                return a.tobytes() + b.tobytes() + c.tobytes()
            return np.concatenate((a, b, c), dtype=PACKED).tobytes()
        except (TypeError, ValueError, np.ma.MaskError):
            return None

    def _is_sound(self, row: Packed) -> bool:
        """A quick look, which may also doubt a row of huge but finite numbers."""
        if self.quaternion_index:
            values = unpack(row).tolist()
            for index in self.quaternion_index:
                for side in (values, values[-len(self.state) :]):
                    if abs(math.hypot(*[side[i] for i in index]) - 1) > UNIT_TOLERANCE:
                        return False
        leading = row[7::8]  # each number's sign, and its exponent's highest bits
        return 0x7F not in leading and 0xFF not in leading

    def check_states(self, value: Vectors, what: str, ndims: Sequence[int] = (3,)) -> Floats:
        """`read_vectors` for states, whose quaternions must be of nearly unit length.

        Where values may be missing, a quaternion that lacks one lacks all four.
        """
        states = read_vectors(value, self.state, what, ndims, self.missing == "predict")
        for index in self.quaternion_index:
            with np.errstate(over="ignore"):
                length = np.linalg.norm(states[..., index], axis=-1)
            if (wrong := np.abs(length - 1) > UNIT_TOLERANCE).any():
                row, names = tuple(np.argwhere(wrong)[0]), [self.state[i] for i in index]
                raise InputError(
                    f"the quaternion {listed(names)} of {place(what, row)} has length"
                    f" {length[row]:.4g}; expected 1, within {UNIT_TOLERANCE}",
                    "not_unit",
                )
            if self.missing == "predict":
                states[..., index] *= np.where(np.isnan(length), np.nan, 1.0)[..., None]
        return states

    def _actions(self, value: Vectors, what: str, ndims: Sequence[int], states: Floats) -> Floats:
        """The actions that go with `states`. Without action channels, `None` or `[]` will do."""
        actions = read_vectors(value, self.action, what, ndims)
        if actions.shape == (0, 0):
            return np.empty((*states.shape[:-1], 0))
        return actions

    def _past(self, past: Past) -> tuple[Floats, Floats]:
        if not isinstance(past, tuple | list) or len(past) != 2:
            raise InputError(f"past is {past!r:.60}; expected a pair (states, actions)")
        states = self.check_states(past[0], "past states", (2, 3))
        actions = self._actions(past[1], "past actions", (2, 3), states)
        steps = states.shape[-2]
        if steps != actions.shape[-2] or (steps > self.history and not self.auto_history):
            most = "" if self.auto_history else f", and at most history={self.history}"
            raise InputError(
                f"past has {steps} states and {actions.shape[-2]} actions; expected the same"
                f" number{most}",
                "wrong_length",
            )
        oldest = max(steps - self.history, 0)
        return states[..., oldest:, :].copy(), actions[..., oldest:, :].copy()

    def _query(self, state: Floats, action: Floats, past: Past | None, is_rollout: bool) -> Query:
        action_batch = action.shape[: -1 - is_rollout]
        if past is None and state.ndim == 1:
            return Query(state, action, None, action_batch[0] if action_batch else None, is_rollout)
        steps = None if past is None else self._past(past)
        batches = {"state": state.shape[:-1], "action": action_batch}
        if steps is not None:
            batches |= {"past states": steps[0].shape[:-2], "past actions": steps[1].shape[:-2]}
        sizes = {what: shape[0] for what, shape in batches.items() if shape}
        if len(set(sizes.values())) > 1:
            counts = ", ".join(f"{what} has {size}" for what, size in sizes.items())
            raise InputError(f"the numbers of rows differ: {counts}", "wrong_length")
        return Query(state, action, steps, max(sizes.values(), default=None), is_rollout)


def periods_of(angles: Angles) -> dict[str, float]:
    """The period of each channel that the setting `angles` names."""
    if not isinstance(angles, Mapping):
        return dict.fromkeys(angles, math.tau)
    for name, period in angles.items():
        if not PERIODS[0] <= period <= PERIODS[1]:
            raise InputError(
                f"the period of the angle {name!r:.60} is {period!r}; expected the size of a whole"
                f" turn, such as 360, between {PERIODS[0]:g} and {PERIODS[1]:g}"
            )
    return {name: float(period) for name, period in angles.items()}


def _repeated(names: Sequence[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
