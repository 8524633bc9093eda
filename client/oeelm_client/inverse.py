"""The inverse model: the action that takes a state to a target, found on the forward model.

It is written once, for the model and for the predictor, which each lend it their predictions.
Below, B is the number of rows, K that of the actions tried at once for each, and M that of motors.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oeelm_client import geometry, least_squares
from oeelm_client.encoding import Encoding, Ints
from oeelm_client.errors import InputError
from oeelm_client.goal import Goal
from oeelm_client.horizons import Horizons
from oeelm_client.network import Floats
from oeelm_client.query import Query

REACHED_STDS = 2.0  # a channel has reached its target within this many of its usual errors
_FINEST = 1e-4  # of what the motors can do to a channel: a smaller miss counts as none
_ROUNDING = 1e-14  # of a channel's value: likewise
_FARTHEST = 1e7  # tolerances: a target beyond this is as good as infinitely far
_WIDEST = 1e6  # half ranges of the actions learned: a bound beyond this is as good as none


class Inverse(NamedTuple):
    """What `inverse` found. For a batch, each has a leading axis B."""

    action: Floats  # (A,): the whole vector, with the context as it was given
    predicted: Floats  # (S,): the state after that action has been held for `steps`
    reached: Any  # a bool, or an array of them: is every target met within the model's error?


class Dynamics(NamedTuple):
    """What `solve` needs of a forward model."""

    encoding: Encoding
    input_range: tuple[Floats, Floats]
    horizons: Horizons
    windows: Callable[[Query], tuple[Floats, Ints]]  # as `Encoding.windows`
    encode: Callable[[Floats], Floats]  # as `Encoding.encode`
    step: Callable[[Floats, Floats], Floats]  # windows' last steps (B, 1, S + A), inputs -> (B, S)
    roll_out: Callable[[Floats, Floats], tuple[Floats, Floats]]  # windows, plans -> paths, spread


def no_inverse() -> InputError:
    return InputError(
        "the classic learner has no inverse, because its units are thresholds, which have no"
        ' derivative; use learner="default"',
        "no_jacobian",
    )


def solve(dynamics: Dynamics, goal: Goal) -> Inverse:
    """In bounded time and memory. Each row's answer is the one that it would get alone."""
    encoding, rows = dynamics.encoding, goal.query.rows
    motors = np.array(encoding.channels.motor_index)
    least, most = (end[encoding.described + motors] for end in dynamics.input_range)
    low = least if goal.low is None else goal.low
    high = np.maximum(most, low) if goal.high is None else goal.high
    # The preferred command is zero if that is well inside the range learned, or else its middle.
    middle, scale = (least + most) / 2, (most - least) / 2
    preferred, has_moved = middle * (np.abs(middle) > 0.8 * scale), scale.any()
    scale[scale == 0] = 1.0

    index = np.array([encoding.channels.state.index(name) for name in goal.target])
    bounds, targets = np.empty((2, rows, len(motors))), np.zeros((rows, encoding.states))
    bounds[0], bounds[1] = np.minimum(low, high), high
    for place, column in zip(index, goal.target.values(), strict=True):
        targets[:, place] = column

    def answer(part: Query) -> tuple[Floats, ...]:
        some = slice(part.first_row, part.first_row + part.rows)
        (windows, depth), (floor, ceiling) = dynamics.windows(part), bounds[:, some]
        # The solver's variables count from the preferred commands, in half ranges of those learned.
        start = np.minimum(np.maximum(preferred, floor), ceiling)
        below, above = _distance(start, bounds[:, some], scale, _WIDEST)
        outcomes = _outcomes(dynamics, windows, depth, goal.steps, start, scale)

        points = least_squares.first_points(below, above)
        probed = outcomes(points)
        target = _nearest_equivalent(encoding, targets[some], probed[:, 0], goal)
        tolerance = _tolerance(dynamics, goal.steps, probed).take(index, axis=1)[:, None]
        probed, target = probed.take(index, axis=2), target.take(index, axis=1)[:, None]
        aim = probed[:, :1] + tolerance * _distance(probed[:, :1], target, tolerance, _FARTHEST)

        def residual(u: Floats) -> Floats:
            return (outcomes(u).take(index, axis=2) - aim) / tolerance

        best = least_squares.minimise(residual, below, above, points, (probed - aim) / tolerance)
        predicted, actions = outcomes(best[:, None]), windows[:, -1, encoding.states :].copy()
        commands = np.minimum(np.maximum(start + scale * best, floor), ceiling)
        for bound in floor, ceiling:  # which rounding must not keep a command from meeting
            np.copyto(commands, bound, where=np.abs(commands - bound) < 1e-12 * scale)
        actions[:, motors] = commands
        missed = np.abs(predicted.take(index, axis=2) - aim) > tolerance
        return actions, predicted[:, 0], missed.sum(axis=(1, 2), dtype=np.float64)

    each = 4 * encoding.inputs + 24 * goal.steps * (encoding.states + encoding.actions) + 1024
    action, predicted, misses = goal.query.answer(answer, (5 * len(motors) + 1) * each)
    reached = (misses == 0) & has_moved
    return Inverse(action, predicted, bool(reached) if goal.query.batch is None else reached)


def _distance(start: Floats, end: Floats, unit: Floats, most: float) -> Floats:
    """(end - start) / unit, held within `most`."""
    with np.errstate(over="ignore"):
        return np.minimum(np.maximum((end - start) / unit, -most), most)


def _outcomes(
    dynamics: Dynamics, windows: Floats, depth: Ints, steps: int, start: Floats, scale: Floats
) -> Callable[[Floats], Floats]:
    """The function from u (B, K, M) to the states after holding `start + scale * u`, (B, K, S)."""
    encoding, rows = dynamics.encoding, len(windows)
    size, inputs = encoding.states, encoding.inputs
    motors = [size + place for place in encoding.channels.motor_index]

    def with_commands(u: Floats) -> Floats:
        tried = windows[:, None].repeat(u.shape[1], axis=1)
        tried[:, :, -1, motors] = start[:, None] + scale * u
        if encoding.channels.history and not depth.all():  # the padding then repeats the present
            tried[depth == 0, :, :-1] = tried[depth == 0, :, -1:]
        return tried.reshape(-1, *windows.shape[1:])

    def after_many(u: Floats) -> Floats:
        tried = with_commands(u)
        plans = tried[:, -1:, size:].repeat(steps, axis=1)
        return dynamics.roll_out(tried, plans)[0][:, -1].reshape(rows, u.shape[1], size)

    if steps > 1:
        return after_many

    # One step is the usual case, in a fast loop. Inputs are linear in the commands, so they are
    # encoded only once.
    corners = np.eye(len(motors) + 1, len(motors), -1)[None]
    encoded = dynamics.encode(with_commands(corners)).reshape(rows, len(motors) + 1, inputs)
    origin, slopes, present = encoded[:, :1], encoded[:, 1:] - encoded[:, :1], windows[:, -1:]

    def after_one(u: Floats) -> Floats:
        x = (origin + u @ slopes).reshape(-1, inputs)
        return dynamics.step(present.repeat(u.shape[1], axis=0), x).reshape(rows, u.shape[1], size)

    return after_one


def _nearest_equivalent(encoding: Encoding, targets: Floats, states: Floats, goal: Goal) -> Floats:
    """The targets, with each angle and quaternion in the form that is nearest to `states`."""
    channels, result = encoding.channels, targets.copy()
    if not goal.target.keys().isdisjoint(channels.angles):
        angles = states[:, encoding.angles]
        away = geometry.wrap(targets[:, encoding.angles]) - angles
        result[:, encoding.angles] = angles + geometry.wrap(away)
    for names, places in zip(channels.quaternions, channels.quaternion_index, strict=True):
        if names[0] in goal.target:
            q = targets[:, places]
            sign = np.where((q * states[:, places]).sum(axis=1, keepdims=True) < 0, -1.0, 1.0)
            result[:, places] = sign * q / np.linalg.norm(q, axis=1, keepdims=True)
    return result


def _usual_error(horizons: Horizons, steps: int) -> Floats:
    """(outputs,). Zero before any trial rollout, since a guessed error should excuse no miss."""
    row, tried = min(steps, len(horizons.error)) - 1, horizons.weights[0, 1:].any()
    return np.asarray(horizons.error[row] * (tried * steps / (row + 1)))


def _tolerance(dynamics: Dynamics, steps: int, probed: Floats) -> Floats:
    """(B, S): the miss that counts as none. Misses in different channels are compared by it.

    It rests on the model's usual error. The error that it expects far from its data is so large
    that any target would seem reached there.
    """
    encoding, states = dynamics.encoding, probed[:, 0]
    usual = _usual_error(dynamics.horizons, steps)[None].repeat(len(states), axis=0)
    error = encoding.spread(states, np.zeros(usual.shape), usual)
    authority = np.abs(probed - states[:, None]).max(axis=1)
    tolerance = REACHED_STDS * error + _FINEST * authority + _ROUNDING * np.abs(states) + 1e-100
    for places in encoding.channels.quaternion_index:
        tolerance[:, places] = tolerance[:, places].max(axis=1, keepdims=True)
    return np.asarray(tolerance)
