"""A predictor's step as a CasADi function, whose weights are an argument.

This follows `encoding.py`, `pose.py`, `geometry.py` and `network.py`, on columns of symbols. Where
a formula divides by an angle, a series takes over near zero, so that derivatives stay finite.
"""

import math
from itertools import accumulate
from typing import Any, TypeAlias

from oeelm_client.core.casadi import ca
from oeelm_client.core.encoding import Encoding
from oeelm_client.core.limits import CLIP, INPUT_SLACK, OUTPUT_SLACK, UPRIGHT
from oeelm_client.core.pose import RESIDUE
from oeelm_client.physics.listing import parse
from oeelm_client.physics.program import WILDEST_GUESS
from oeelm_client.physics.symbolic import to_casadi
from oeelm_client.predictor import weights
from oeelm_client.predictor.coverage import BEYOND_RANGE, FAR, Coverage
from oeelm_client.predictor.file import Parts
from oeelm_client.predictor.residual import HALF_TRUSTED

Symbols: TypeAlias = Any  # CasADi has no types
Function: TypeAlias = Any

_SMALL = 1e-8  # a squared angle below which the series are exact in double precision
_PRESENT, _PAST = ["state", "action", "weights"], ["past_states", "past_actions"]


class Step(ca.Function):  # type: ignore[misc]
    """(state, action, weights[, past_states, past_actions]) -> next_state.

    The past has a row for each step, oldest first. A call that leaves it out goes to the function
    `without_past`, which has three arguments.
    """

    def __init__(self, parts: Parts) -> None:
        """`parts` give only the settings and the shapes of the weights."""
        encoding, history = Encoding(parts.channels), parts.channels.history
        shapes = {name: array.shape for name, array in weights.arrays(parts).items()}
        ends = [0, *accumulate(math.prod(shape) for shape in shapes.values())]
        sizes = encoding.states, encoding.actions, ends[-1]
        state, action, vector = present = [*map(ca.MX.sym, _PRESENT, sizes)]
        past = [ca.MX.sym(name, history, size) for name, size in zip(_PAST, sizes, strict=False)]
        pieces = zip(shapes.items(), ca.vertsplit(vector, ends), strict=True)
        w = {name: ca.reshape(piece, shape[0], -1) for (name, shape), piece in pieces}

        x, advance = _encode(encoding, state, action), _advancer(encoding)
        if parts.without_past:
            prefix = weights.WITHOUT_PAST
            own = {name.removeprefix(prefix): w[name] for name in w if name.startswith(prefix)}
            alone = _change_of(encoding, own, x, ca.MX(encoding.lag_size, 0))
        else:  # as at an episode's start
            alone = _change_of(encoding, w, x, ca.MX.zeros(encoding.lag_size, history))
        definition = present, [advance(state, alone)], _PRESENT, ["next_state"]
        self.without_past = ca.Function("step_without_past", *definition)
        if history:
            change = _change_of(encoding, w, x, _lags(encoding, state, action, *past))
            definition = present + past, [advance(state, change)], _PRESENT + _PAST, ["next_state"]
        super().__init__("step", *definition)

    def __call__(self, *values: Any, **named: Any) -> Any:
        if len(values) + len(named) == len(_PRESENT) and named.keys().isdisjoint(_PAST):
            return self.without_past(*values, **named)
        return super().__call__(*values, **named)


# The network is a few products of matrices (MX), which become short loops.


def _change_of(
    encoding: Encoding, w: dict[str, Symbols], present: Symbols, lags: Symbols
) -> Symbols:
    """From the weights, the present inputs, and a column of lags for each step back."""
    if "lag_channels" in w:
        lags = ca.sum2((w["lag_channels"] @ lags) * w["lag_steps"])
    change = _network(w, ca.vertcat(present, ca.vec(lags)))
    if not encoding.channels.physics:
        return change
    trust = w["share"] / (1 + (_distance(w, present) / HALF_TRUSTED) ** 2)
    return present[encoding.guessed] + trust * change


def _distance(w: dict[str, Symbols], present: Symbols) -> Symbols:
    """`Coverage.distance`."""
    centre, gain, low, high, whitening = (w[f"coverage.{name}"] for name in Coverage._fields)
    z = ca.fmin(ca.fmax((present - centre) * gain, -FAR), FAR)
    beyond = z - ca.fmin(ca.fmax(z, low), high)
    return ca.fmin(ca.sumsqr(z.T @ whitening) + BEYOND_RANGE * ca.sumsqr(beyond), FAR)


def _network(w: dict[str, Symbols], used: Symbols) -> Symbols:
    """`Network.predict`, on the inputs in use."""
    z = _saturate((used - w["centre"]) * w["gain"], -CLIP, CLIP, w["softness"] * INPUT_SLACK)
    h = z
    if "ramp_weights" in w:
        a = w["ramp_weights"] @ z + w["ramp_bias"]
        h = ca.vertcat(0.5 * a * (1 + a / ca.sqrt(1 + a * a)), z)
    a = w["weights"] @ h[: w["weights"].size2()] + w["bias"]
    y = w["offset"] + w["readout"] @ (1 / (1 + a * a)) + w["linear"] @ h
    return _saturate(y, w["low"], w["high"], w["softness"] * OUTPUT_SLACK * (w["high"] - w["low"]))


def _saturate(value: Symbols, low: Symbols, high: Symbols, slack: Symbols) -> Symbols:
    inside = ca.fmin(ca.fmax(value, low), high)
    excess = value - inside
    room = slack + ca.fabs(excess)
    return inside + excess * (slack / (room + (room == 0)))


# The geometry around it is scalar arithmetic (SX).


def _encode(encoding: Encoding, state: Symbols, action: Symbols) -> Symbols:
    """The present inputs of `Encoding.encode`."""
    now, pushed = ca.SX.sym("now", encoding.states), ca.SX.sym("pushed", encoding.actions)
    angles = _pick(now * encoding.radians, encoding.shown_angles)
    shown = [_pick(_to_robot(encoding, now, now), encoding.shown_plain)]
    shown += [ca.sin(angles), ca.cos(angles)]
    shown += [ca.vec(_matrix(_pick(now, q)).T)[entries] for q, entries in encoding.matrices()]
    if physics := encoding.channels.physics:
        answer = to_casadi(parse(physics), now, pushed)
        guess = _change(
            encoding, now, ca.if_else(ca.fabs(answer) < WILDEST_GUESS, answer, math.nan)
        )
        shown.append(ca.if_else(ca.fabs(guess) < WILDEST_GUESS, guess, 0))
    return ca.Function("describe", [now, pushed], [ca.vertcat(*shown, pushed)])(state, action)


def _lags(
    encoding: Encoding, state: Symbols, action: Symbols, past_states: Symbols, past_actions: Symbols
) -> Symbols:
    """A column for each step, from the latest back."""
    before, after = (ca.SX.sym(name, encoding.states) for name in ("before", "after"))
    change = ca.Function("change", [before, after], [_change(encoding, before, after)])
    states = ca.horzcat(state, past_states.T[:, ::-1])
    lags = change.map(past_states.size1())(states[:, 1:], states[:, :-1])
    if not encoding.actions:
        return lags
    actions = ca.horzcat(action, past_actions.T[:, ::-1])
    return ca.vertcat(lags, actions[:, :-1] - actions[:, 1:])


def _advancer(encoding: Encoding) -> Function:
    """`Encoding.advance`: (state, change) -> the next state."""
    state, change = ca.SX.sym("state", encoding.states), ca.SX.sym("change", encoding.outputs)
    moved = ca.SX.zeros(encoding.states)
    for output, place in enumerate(encoding.additive.tolist()):
        moved[place] = change[output] / encoding.radians[place]
    for vector in encoding.axes.vectors.tolist():
        moved[vector] = _axes(encoding, state) @ moved[vector]
    result = state + moved
    for q, turn in encoding.turns:
        result[q.tolist()] = _product(_unit(_pick(state, q)), _quaternion(change[turn]))
    return ca.Function("advance", [state, change], [result])


def _change(encoding: Encoding, before: Symbols, after: Symbols) -> Symbols:
    difference = _to_robot(encoding, before, after - before)
    angles = _pick(difference * encoding.radians, encoding.angles)
    turns = [_turn(_pick(before, q), _pick(after, q)) for q in encoding.quaternions]
    wrapped = ca.atan2(ca.sin(angles), ca.cos(angles))
    return ca.vertcat(_pick(difference, encoding.plain), wrapped, *turns)


def _pick(column: Symbols, places: Any) -> Symbols:
    return ca.vertcat(ca.SX(0, 1), *(column[place] for place in places.tolist()))


def _to_robot(encoding: Encoding, state: Symbols, values: Symbols) -> Symbols:
    result = ca.SX(values)
    for vector in encoding.axes.vectors.tolist():
        turned = _axes(encoding, state).T @ values[vector]
        size = ca.norm_inf(ca.vertcat(turned, state[vector]))
        # What rounding left of a zero is taken away as a constant, so its derivative stays.
        constant = ca.floor(turned * 2.0**200) / 2.0**200
        result[vector] = turned - ca.if_else(ca.fabs(turned) < RESIDUE * size, constant, 0)
    return result


def _axes(encoding: Encoding, state: Symbols) -> Symbols:
    """`RobotAxes.matrix`."""
    heading = orientation = _pick(state * encoding.radians, encoding.axes.orientation)
    if orientation.numel() == 4:
        matrix = _matrix(orientation)
        if encoding.axes.vectors.shape[1] == 3:
            return matrix
        x, y = matrix[0, 0], matrix[1, 0]
        upright = x * x + y * y < UPRIGHT
        heading = ca.atan2(ca.if_else(upright, 0, y), ca.if_else(upright, 1, x))
    return ca.blockcat([[ca.cos(heading), -ca.sin(heading)], [ca.sin(heading), ca.cos(heading)]])


def _unit(q: Symbols) -> Symbols:
    return q / ca.norm_2(q)


def _product(a: Symbols, b: Symbols) -> Symbols:
    """Hamilton's."""
    vector = a[0] * b[1:] + b[0] * a[1:] + ca.cross(a[1:], b[1:])
    return ca.vertcat(a[0] * b[0] - ca.dot(a[1:], b[1:]), vector)


def _matrix(q: Symbols) -> Symbols:
    unit = _unit(q)
    cross = ca.skew(unit[1:])
    return ca.SX.eye(3) + 2 * unit[0] * cross + 2 * cross @ cross


def _turn(before: Symbols, after: Symbols) -> Symbols:
    """The rotation vector of the shortest turn."""
    relative = _product(_unit(before) * ca.DM([1, -1, -1, -1]), _unit(after))
    relative *= ca.if_else(relative[0] < 0, -1, 1)
    square = ca.sumsqr(relative[1:])
    sine = ca.sqrt(ca.fmax(square, _SMALL / 2))
    ratio = ca.if_else(square < _SMALL, 1 + square / 6, ca.atan2(sine, relative[0]) / sine)
    return 2 * ratio * relative[1:]


def _quaternion(turn: Symbols) -> Symbols:
    square = ca.sumsqr(turn)
    angle = ca.sqrt(ca.fmax(square, _SMALL / 2))
    exact = ca.vertcat(ca.cos(angle / 2), ca.sin(angle / 2) / angle * turn)
    series = ca.vertcat(1 - square / 8, (1 / 2 - square / 48) * turn)
    return ca.if_else(square < _SMALL, series, exact)
