"""The inverse model: the action that takes a state to a target, found on the forward model.

It is written once, for the model and for the predictor, which each lend it their predictions.
Below, B is the number of rows, K that of the actions tried at once for each, and M that of motors.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oeelm_client import geometry, least_squares
from oeelm_client.encoding import Encoding, Ints
from oeelm_client.goal import Goal
from oeelm_client.goal import check_inverse as check_inverse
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
    windows: Callable[[Query], tuple[Floats, Ints]]  # as `Encoding.windows`
    changes: Callable[[Floats], Floats]  # the network: (B, inputs) -> (B, outputs)
    roll_out: Callable[[Floats, Floats], Floats]  # windows, plans (B, H, A) -> (B, H, S)
    # windows, steps -> (B, S): the error to expect that many steps ahead, where there are data.
    usual_error: Callable[[Floats, int], Floats]


def solve(dynamics: Dynamics, goal: Goal) -> Inverse:
    """In bounded time and memory. Each row's answer is the one that it would get alone."""
    encoding, rows = dynamics.encoding, goal.query.rows
    motors = encoding.channels.motor_index
    least, most = (
        end[encoding.described : encoding.present][motors] for end in dynamics.input_range
    )
    low = least if goal.low is None else goal.low
    high = np.maximum(most, low) if goal.high is None else goal.high
    # The solver's variables count from the preferred action, in half ranges of those learned.
    middle, scale = least / 2 + most / 2, most / 2 - least / 2
    preferred = np.where(np.abs(middle) <= 0.8 * scale, 0.0, middle)
    scale[scale == 0] = 1.0

    index = [encoding.channels.state.index(name) for name in goal.target]
    lows, highs = np.empty((2, rows, len(motors)))
    targets = np.zeros((rows, encoding.states))
    lows[:], highs[:] = np.minimum(low, high), high
    for place, column in zip(index, goal.target.values(), strict=True):
        targets[:, place] = column

    def answer(part: Query) -> tuple[Floats, ...]:
        some = slice(part.first_row, part.first_row + part.rows)
        windows, depth = dynamics.windows(part)
        outcomes = _outcomes(dynamics, windows, depth, goal.steps)
        start = np.minimum(np.maximum(preferred, lows[some]), highs[some])
        below, above = (_distance(start, bound[some], scale) for bound in (lows, highs))
        origin = start[:, None]

        points = least_squares.probes(below, above)
        probed = outcomes(origin + scale * points)
        target = _nearest_equivalent(encoding, targets[some], probed[:, 0], index)[:, None, index]
        error = dynamics.usual_error(windows, goal.steps)
        tolerance = _tolerance(encoding, error, probed)[:, None, index]
        first = probed[:, :1, index]
        aim = first + tolerance * _distance(first, target, tolerance, _FARTHEST)

        def residual(u: Floats) -> Floats:
            return (outcomes(origin + scale * u)[..., index] - aim) / tolerance

        at_points = (probed[..., index] - aim) / tolerance
        best = least_squares.minimise(residual, below, above, points, at_points)
        commands = np.where(best >= above, highs[some], start + scale * best)
        commands = np.where(best <= below, lows[some], commands)
        commands = np.minimum(np.maximum(commands, lows[some]), highs[some])
        actions, predicted = windows[:, -1, encoding.states :].copy(), outcomes(commands[:, None])
        actions[:, motors] = commands
        reached = (np.abs(predicted[..., index] - aim) <= tolerance).all(axis=(1, 2))
        return actions, predicted[:, 0], reached * 1.0

    each = 4 * (encoding.inputs + 2 * goal.steps * (encoding.states + encoding.actions)) + 1024
    action, predicted, reached = goal.query.answer(answer, (4 * len(motors) + 1) * each)
    return Inverse(action, predicted, bool(reached) if goal.query.batch is None else reached > 0)


def _distance(start: Floats, end: Floats, unit: Floats, most: float = _WIDEST) -> Floats:
    """(end - start) / unit, held within `most`."""
    with np.errstate(over="ignore"):
        return np.minimum(np.maximum((end - start) / unit, -most), most)


def _outcomes(
    dynamics: Dynamics, windows: Floats, depth: Ints, steps: int
) -> Callable[[Floats], Floats]:
    """The function from commands (B, K, M) to the states after holding them, (B, K, S)."""
    encoding, rows = dynamics.encoding, len(windows)
    motors, size = np.array(encoding.channels.motor_index), encoding.states
    has_past = depth > 0  # without one, the steps of padding repeat the present action

    def after_many(commands: Floats) -> Floats:
        count = commands.shape[1]
        tried, padded = windows.repeat(count, axis=0), ~has_past.repeat(count)
        tried[:, -1, size + motors] = commands.reshape(-1, len(motors))
        tried[padded, :-1] = tried[padded, -1:]
        plans = tried[:, -1:, size:].repeat(steps, axis=1)
        return dynamics.roll_out(tried, plans)[:, -1].reshape(rows, count, size)

    if steps > 1:
        return after_many

    # One step is the usual case, in a fast loop. Its inputs are encoded only once, since a command
    # appears just twice among them: as itself, and as a change from the action before.
    inputs, states = encoding.encode(windows)[:, None], windows[:, -1, :size]
    itself, change = encoding.described + motors, encoding.present + encoding.outputs + motors
    before = windows[:, -2:-1, size + motors]

    def after_one(commands: Floats) -> Floats:
        count = commands.shape[1]
        x = inputs.repeat(count, axis=1)
        x[..., itself] = commands
        if encoding.channels.history:
            x[..., change] = (commands - before) * has_past[:, None, None]
        changes = dynamics.changes(x.reshape(rows * count, encoding.inputs))
        return encoding.advance(states.repeat(count, axis=0), changes).reshape(rows, count, size)

    return after_one


def _nearest_equivalent(
    encoding: Encoding, targets: Floats, states: Floats, index: list[int]
) -> Floats:
    """The targets, with each angle and quaternion in the form that is nearest to `states`."""
    result = targets.copy()
    if angles := [place for place in encoding.channels.angle_index if place in index]:
        away = geometry.wrap(targets[:, angles]) - states[:, angles]
        result[:, angles] = states[:, angles] + geometry.wrap(away)
    for places in encoding.quaternions:
        if places[0] in index:
            q = targets[:, places]
            sign = np.where((q * states[:, places]).sum(axis=1, keepdims=True) < 0, -1.0, 1.0)
            result[:, places] = sign * q / np.linalg.norm(q, axis=1, keepdims=True)
    return result


def _tolerance(encoding: Encoding, error: Floats, probed: Floats) -> Floats:
    """(B, S): the miss that counts as none. Misses in different channels are compared by it."""
    authority, size = probed.max(axis=1) - probed.min(axis=1), np.abs(probed[:, 0])
    tolerance = REACHED_STDS * error + _FINEST * authority + _ROUNDING * size + 1e-100
    for places in encoding.quaternions:
        tolerance[:, places] = tolerance[:, places].max(axis=1, keepdims=True)
    return np.asarray(tolerance)
