"""The inverse model: the action that takes a state to a target, found on the forward model.

Below, B is the number of rows, K that of the actions tried at once for each, and M that of motors.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oeelm_client.core import geometry
from oeelm_client.core.encoding import Encoding, Ints
from oeelm_client.core.errors import InputError
from oeelm_client.core.goal import Goal
from oeelm_client.predictor import least_squares
from oeelm_client.predictor.dynamics import Dynamics, Start, Version
from oeelm_client.predictor.network import Floats

REACHED_STDS = 2.0  # a channel has reached its target within this many of its usual errors
_UNSURE = 3.0  # usual errors: with a larger `std` the model cannot vouch for an outcome,
_SURE = 0.1  # unless that is still less than this share of the robot's usual motion
_FINEST = 1e-4  # of what the motors can do to a channel: a smaller miss counts as none
_ROUNDING = 1e-14  # of a channel's value: likewise
_FARTHEST = 1e7  # tolerances: a target beyond this is as good as infinitely far
_UNBOUNDED = 1e100
_WIDEST = 1e6  # half ranges of the actions learned: a bound beyond this is as good as none


class Inverse(NamedTuple):
    """What `inverse` found. For a batch, each has a leading axis B."""

    action: Floats  # (A,): the whole vector, with the context as it was given
    predicted: Floats  # (S,): the state after that action has been held for `steps`
    reached: Any  # a bool, or an array of them: is every target met, and is the model sure of it?


def no_inverse() -> InputError:
    return InputError(
        "the classic learner has no inverse, because its units are thresholds, which have no"
        ' derivative; use learner="default"',
        "no_jacobian",
    )


def solve(version: Version, goal: Goal) -> Inverse:
    """In bounded time and memory. Each row's answer is the one that it would get alone."""
    encoding, rows = version.dynamics.encoding, goal.query.rows
    motors = np.array(encoding.channels.motor_index)
    least, most = (end[encoding.described + motors] for end in version.dynamics.input_range())
    has_physics = bool(encoding.channels.physics)  # which holds for commands that were never tried
    low = least - has_physics * _UNBOUNDED if goal.low is None else goal.low
    high = np.maximum(most + has_physics * _UNBOUNDED, low) if goal.high is None else goal.high
    # The preferred command is zero if that is well inside the range learned, or else its middle.
    middle, scale = (least + most) / 2, (most - least) / 2
    preferred, has_moved = middle * (np.abs(middle) > 0.8 * scale), scale.any() or has_physics
    scale[scale == 0] = 1.0

    index = np.array([encoding.channels.state.index(name) for name in goal.target])
    bounds, targets = np.empty((2, rows, len(motors))), np.zeros((rows, encoding.states))
    bounds[0], bounds[1] = np.minimum(low, high), high
    for place, column in zip(index, goal.target.values(), strict=True):
        targets[:, place] = column

    def answer(begun: Start) -> tuple[Floats, ...]:
        dynamics, some, windows, depth = begun
        floor, ceiling = bounds[:, some]
        # The solver's variables count from the preferred commands, in half ranges of those learned.
        start = np.minimum(np.maximum(preferred, floor), ceiling)
        below, above = _distance(start, bounds[:, some], scale, _WIDEST)
        outcomes = _outcomes(dynamics, windows, depth, goal.steps, start, scale)

        points = least_squares.first_points(below, above)
        probed = outcomes(points)
        target = _nearest_equivalent(encoding, targets[some], probed[:, 0], goal)
        error, doubt = _usual_errors(dynamics, goal.steps, probed[:, 0])
        tolerance = _tolerance(encoding, error, probed).take(index, axis=1)[:, None]
        probed, target = probed.take(index, axis=2), target.take(index, axis=1)[:, None]
        aim = probed[:, :1] + tolerance * _distance(probed[:, :1], target, tolerance, _FARTHEST)

        def residual(u: Floats) -> Floats:
            return (outcomes(u).take(index, axis=2) - aim) / tolerance

        best = least_squares.minimise(residual, below, above, points, (probed - aim) / tolerance)
        actions = windows[:, -1, encoding.states :].copy()
        commands = np.minimum(np.maximum(start + scale * best, floor), ceiling)
        for bound in floor, ceiling:  # which rounding must not keep a command from meeting
            np.copyto(commands, bound, where=np.abs(commands - bound) < 1e-12 * scale)
        actions[:, motors] = commands
        held = _holding(encoding, windows, depth, commands[:, None])
        plans = actions[:, None].repeat(goal.steps, axis=1)
        predicted, std = (part[:, -1:] for part in dynamics.roll_out(held, plans, True))
        missed = np.abs(predicted.take(index, axis=2) - aim) > tolerance
        missed |= std.take(index, axis=2) > tolerance + doubt.take(index, axis=1)[:, None]
        return actions, predicted[:, 0], missed.sum(axis=(1, 2), dtype=np.float64)

    each = 4 * encoding.inputs + 24 * goal.steps * (encoding.states + encoding.actions) + 1024
    action, predicted, misses = version.answer(goal.query, answer, (5 * len(motors) + 1) * each)
    reached = (misses == 0) & has_moved
    return Inverse(action, predicted, bool(reached) if goal.query.batch is None else reached)


def _distance(start: Floats, end: Floats, unit: Floats, most: float) -> Floats:
    """(end - start) / unit, held within `most`."""
    with np.errstate(over="ignore"):
        return np.minimum(np.maximum((end - start) / unit, -most), most)


def _holding(encoding: Encoding, windows: Floats, depth: Ints, commands: Floats) -> Floats:
    """B times K windows, whose present steps have the `commands`, (B, K, M)."""
    tried = windows[:, None].repeat(commands.shape[1], axis=1)
    tried[:, :, -1, [encoding.states + place for place in encoding.channels.motor_index]] = commands
    if encoding.channels.history and not depth.all():  # the padding then repeats the present
        tried[depth == 0, :, :-1] = tried[depth == 0, :, -1:]
    return tried.reshape(-1, *windows.shape[1:])


def _outcomes(
    dynamics: Dynamics, windows: Floats, depth: Ints, steps: int, start: Floats, scale: Floats
) -> Callable[[Floats], Floats]:
    """The function from u (B, K, M) to the states after holding `start + scale * u`, (B, K, S)."""
    encoding, rows = dynamics.encoding, len(windows)
    size, inputs = encoding.states, encoding.inputs
    motors = encoding.channels.motor_index

    def with_commands(u: Floats) -> Floats:
        return _holding(encoding, windows, depth, start[:, None] + scale * u)

    def after_many(u: Floats) -> Floats:
        tried = with_commands(u)
        plans = tried[:, -1:, size:].repeat(steps, axis=1)
        return dynamics.roll_out(tried, plans, False)[0][:, -1].reshape(rows, u.shape[1], size)

    def through_physics(u: Floats) -> Floats:
        tried = with_commands(u)
        return dynamics.advance(tried, dynamics.encode(tried)).reshape(rows, u.shape[1], size)

    if steps > 1 or encoding.channels.physics:
        return after_many if steps > 1 else through_physics

    # One step is the usual case, in a fast loop. Inputs are linear in the commands, so they are
    # encoded only once.
    corners = np.eye(len(motors) + 1, len(motors), -1)[None]
    encoded = dynamics.encode(with_commands(corners)).reshape(rows, len(motors) + 1, inputs)
    origin, slopes, present = encoded[:, :1], encoded[:, 1:] - encoded[:, :1], windows[:, -1:]

    def after_one(u: Floats) -> Floats:
        x = (origin + u @ slopes).reshape(-1, inputs)
        states = dynamics.advance(present.repeat(u.shape[1], axis=0), x)
        return states.reshape(rows, u.shape[1], size)

    return after_one


def _nearest_equivalent(encoding: Encoding, targets: Floats, states: Floats, goal: Goal) -> Floats:
    """The targets, with each angle and quaternion in the form that is nearest to `states`."""
    channels, result = encoding.channels, targets.copy()
    if not goal.target.keys().isdisjoint(channels.angles):
        angles, periods = states[:, encoding.angles], encoding.periods
        away = geometry.wrap(targets[:, encoding.angles], periods) - angles
        result[:, encoding.angles] = angles + geometry.wrap(away, periods)
    for names, places in zip(channels.quaternions, channels.quaternion_index, strict=True):
        if names[0] in goal.target:
            q = targets[:, places]
            sign = np.where((q * states[:, places]).sum(axis=1, keepdims=True) < 0, -1.0, 1.0)
            result[:, places] = sign * q / np.linalg.norm(q, axis=1, keepdims=True)
    return result


def _usual_errors(dynamics: Dynamics, steps: int, states: Floats) -> Floats:
    """(2, B, S): the model's error among its data, and the `std` beyond which it is in doubt.

    Before any backtest they are 0 and infinite, since a guessed error should decide nothing.
    """
    horizons = dynamics.horizons()
    if not horizons.weights[:, 1:].any():
        return np.stack((np.zeros(states.shape), np.full(states.shape, np.inf)))
    row = min(steps, len(horizons.error)) - 1
    error, motion = (part[row] * (steps / (row + 1)) for part in (horizons.error, horizons.motion))
    doubt = np.maximum(_UNSURE * error * np.maximum(horizons.factor[row], 1), _SURE * motion)
    both = np.stack((error, doubt))[:, None].repeat(len(states), axis=1)
    return dynamics.encoding.spread_along(np.stack((states, states)), both)


def _tolerance(encoding: Encoding, error: Floats, probed: Floats) -> Floats:
    """(B, S): the miss that counts as none. Misses in different channels are compared by it.

    It rests on the usual `error`. Far from the data, `std` is so large that any target would seem
    reached.
    """
    states = probed[:, 0]
    authority = np.abs(probed - states[:, None]).max(axis=1)
    tolerance = REACHED_STDS * error + _FINEST * authority + _ROUNDING * np.abs(states) + 1e-100
    for places in encoding.channels.quaternion_index:
        tolerance[:, places] = tolerance[:, places].max(axis=1, keepdims=True)
    return np.asarray(tolerance)
