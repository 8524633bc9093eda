"""Between a CasADi function and its list of operations. This runs on the user's side only."""

from typing import Any

from oeelm_client.core.casadi import ca
from oeelm_client.core.errors import InputError
from oeelm_client.physics import listing
from oeelm_client.physics.listing import Listing, Operation
from oeelm_client.physics.operations import OPERANDS

_CODES = {name: getattr(ca, f"OP_{name.upper()}") for name in OPERANDS}
_NAMES = {getattr(ca, name): name[3:].lower() for name in dir(ca) if name.startswith("OP_")}


def from_casadi(function: Any) -> str:
    """The text of a function from the state and the action, or the state alone, to the next."""
    scalar = _expanded(function)
    if scalar.n_instructions() > 2 * listing.MOST_OPERATIONS:
        raise listing.too_long()
    states, actions = scalar.numel_in(0), scalar.numel_in(1)
    lines: list[float | Operation] = []
    result, held = [0] * states, {}  # the value in each of CasADi's registers
    for k in range(scalar.n_instructions()):
        name, operands = _NAMES[scalar.instruction_id(k)], scalar.instruction_input(k)
        out = scalar.instruction_output(k)
        if name == "input":
            held[out[0]] = operands[0] * states + operands[1]
            continue
        if name == "output":
            result[out[1]] = held[operands[0]]
            continue
        if name == "const":
            lines.append(float(scalar.instruction_constant(k)))
        elif name in OPERANDS:
            lines.append((name, tuple(held[place] for place in operands[: OPERANDS[name]])))
        else:
            raise InputError(f"the physics uses the operation {name!r}, which oeelm does not know")
        held[out[0]] = states + actions + len(lines) - 1
    return listing.write(states, actions, lines, result)


def to_casadi(physics: Listing, state: Any, action: Any) -> Any:
    """The next state, as an expression in these `SX` symbols."""
    values = [*state.nonzeros(), *action.nonzeros()]
    for line in physics.lines:
        if isinstance(line, float):
            values.append(ca.SX(line))
        else:
            name, operands = line
            build = ca.SX.unary if len(operands) == 1 else ca.SX.binary
            values.append(build(_CODES[name], *(values[place] for place in operands)))
    return ca.vcat([values[place] for place in physics.result])


def _expanded(function: Any) -> Any:
    """The same function in scalar operations, from two dense columns to one."""
    shapes = [function.size_in(i) for i in range(function.n_in())]
    results = [function.size_out(i) for i in range(function.n_out())]
    sizes = [rows * columns for rows, columns in shapes + results]
    are_vectors = all(min(shape) <= 1 for shape in shapes + results)
    if len(shapes) not in (1, 2) or len(results) != 1 or not are_vectors or sizes[0] != sizes[-1]:
        raise InputError(
            f"the physics maps the shapes {shapes} to {results}; expected two vectors, the state"
            " and the action, and one result as long as the state",
            "wrong_length",
        )
    if function.has_free():
        raise InputError(
            f"the physics depends on {', '.join(function.get_free()):.200}, besides the state and"
            " the action; give each a number"
        )
    state, action = ca.SX.sym("state", sizes[0]), ca.SX.sym("action", sum(sizes[1:-1]))
    try:
        [next_state] = function.expand().call([state, action][: len(shapes)], True, False)
        next_state = ca.densify(ca.vec(next_state))
        scalar = ca.Function("physics", [state, action], [next_state], {"cse": True})
    except RuntimeError as error:
        raise _cannot_expand(str(error).strip().rpartition("\n")[2]) from None
    if calls := scalar.find_functions():
        raise _cannot_expand(f"it calls {calls[0].name()!r}")
    return scalar


def _cannot_expand(cause: str) -> InputError:
    return InputError(
        f"the physics cannot be expanded into scalar operations ({cause:.300}); write it with SX"
        " symbols and explicit steps, without an integrator, solver, interpolant or callback"
    )
