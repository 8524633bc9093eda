"""A predictor's step as a CasADi function, whose weights are an argument.

This follows `encoding.py`, `pose.py`, `geometry.py` and `network.py`, on columns of symbols. Where
a formula divides by an angle, a series takes over near zero, so that derivatives stay finite.
"""

from typing import Any, TypeAlias

from oeelm_client import weights
from oeelm_client.encoding import Encoding
from oeelm_client.limits import CLIP, INPUT_SLACK, OUTPUT_SLACK, UPRIGHT
from oeelm_client.network import Network
from oeelm_client.pose import RESIDUE

try:
    import casadi as ca
except ImportError as error:
    raise ImportError(
        "this needs CasADi: install the extra `casadi`, as in pip install 'oeelm[casadi]' or"
        " pip install 'oeelm-client[casadi]'"
    ) from error

Symbols: TypeAlias = Any  # CasADi has no types
Function: TypeAlias = Any

_SMALL = 1e-8  # a squared angle below which the series are exact in double precision
_BY_JACOBIAN = {"jac_penalty": 0}  # differentiate a function once, and not for each direction


def step_function(encoding: Encoding, network: Network, name: str = "step") -> Function:
    """(state, action, weights[, past_states, past_actions]) -> next_state.

    `network` gives only the shapes of the weights. The past has a row for each step, oldest first.
    """
    arguments = {
        what: ca.MX.sym(what, *shape) for what, shape in _shapes(encoding, network).items()
    }
    state, action, vector, *past = arguments.values()
    x = _encode(encoding, state, action, *past)
    next_state = _advancer(encoding)(state, _network(network, vector, x))
    return ca.Function(name, [*arguments.values()], [next_state], [*arguments], ["next_state"])


def _shapes(encoding: Encoding, network: Network) -> dict[str, tuple[int, ...]]:
    size = sum(array.size for array in weights.parts(network).values())
    shapes: dict[str, tuple[int, ...]]
    shapes = {"state": (encoding.states,), "action": (encoding.actions,), "weights": (size,)}
    if history := encoding.channels.history:
        shapes["past_states"] = history, encoding.states
        shapes["past_actions"] = history, encoding.actions
    return shapes


# The network is a few products of matrices (MX), which become short loops.


def _network(network: Network, vector: Symbols, x: Symbols) -> Symbols:
    w, start = {}, 0
    for name, array in weights.parts(network).items():
        w[name] = ca.reshape(vector[start : start + array.size], len(array), -1)
        start += array.size
    used = w["selection"] @ x if "selection" in w else x
    z = _saturate((used - w["centre"]) * w["gain"], -CLIP, CLIP, w["softness"] * INPUT_SLACK)
    a = w["weights"] @ z + w["bias"]
    y = w["offset"] + w["readout"] @ (1 / (1 + a * a)) + w["linear"] @ z
    return _saturate(y, w["low"], w["high"], w["softness"] * OUTPUT_SLACK * (w["high"] - w["low"]))


def _saturate(value: Symbols, low: Symbols, high: Symbols, slack: Symbols) -> Symbols:
    inside = ca.fmin(ca.fmax(value, low), high)
    excess = value - inside
    room = slack + ca.fabs(excess)
    return inside + excess * (slack / (room + (room == 0)))


# The geometry around it is scalar arithmetic (SX).


def _encode(encoding: Encoding, state: Symbols, action: Symbols, *past: Symbols) -> Symbols:
    """`Encoding.encode`. All lags call one function, so that generated code has it only once."""
    before, now = (ca.SX.sym(name, encoding.states) for name in ("before", "now"))
    angles = _pick(now, encoding.shown_angles)
    shown = [_pick(_to_robot(encoding, now, now), encoding.shown_plain)]
    shown += [ca.sin(angles), ca.cos(angles)]
    shown += [ca.vec(_matrix(_pick(now, q)).T)[entries] for q, entries in encoding.matrices()]
    describe = ca.Function("describe", [now], [ca.vcat(shown)], _BY_JACOBIAN)
    change = ca.Function("change", [before, now], [_change(encoding, before, now)], _BY_JACOBIAN)

    parts, later = [describe(state), action], (state, action)
    for step in reversed(range(encoding.channels.history)):
        earlier = past[0][step, :].T, past[1][step, :].T
        parts += [change(earlier[0], later[0]), later[1] - earlier[1]]
        later = earlier
    return ca.vcat(parts)


def _advancer(encoding: Encoding) -> Function:
    """`Encoding.advance`: (state, change) -> the next state."""
    state, change = ca.SX.sym("state", encoding.states), ca.SX.sym("change", encoding.outputs)
    moved = ca.SX.zeros(encoding.states)
    for output, place in enumerate(encoding.additive.tolist()):
        moved[place] = change[output]
    for vector in encoding.axes.vectors.tolist():
        moved[vector] = _axes(encoding, state) @ moved[vector]
    result = state + moved
    for q, turn in encoding.turns:
        result[q.tolist()] = _product(_unit(_pick(state, q)), _quaternion(change[turn]))
    return ca.Function("advance", [state, change], [result], _BY_JACOBIAN)


def _change(encoding: Encoding, before: Symbols, after: Symbols) -> Symbols:
    difference = _to_robot(encoding, before, after - before)
    angles = _pick(difference, encoding.angles)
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
    heading = orientation = _pick(state, encoding.axes.orientation)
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
