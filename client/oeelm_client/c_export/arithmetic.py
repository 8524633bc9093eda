"""Has CasADi generate the C of a step, and of its derivatives."""

from itertools import accumulate

from oeelm_client.core.casadi import ca
from oeelm_client.predictor.frozen import Predictor
from oeelm_client.predictor.symbolic import Function


def generate(predictor: Predictor, prefix: str) -> tuple[str, dict[str, int]]:
    """The C, for calls with a past and without, and the sizes of its working space."""
    step = predictor.to_casadi()[0]
    functions = _functions(step.without_past, f"{prefix}_alone")
    if predictor.channels.history:
        functions += _functions(step, f"{prefix}_past")
    generator = ca.CodeGenerator(prefix, {"avoid_stack": True, "with_export": False})
    for function in functions:
        generator.add(function)
    least = {"arg": 5, "res": 2, "iw": 1, "w": 1}
    work = {
        part: max(size, *(getattr(function, f"sz_{part}")() for function in functions))
        for part, size in least.items()
    }
    work["shared"] = max(prepare.nnz_out(1) for prepare in functions[1::3])
    return generator.dump(), work


def _functions(step: Function, name: str) -> list[Function]:
    """The step, and two functions for its Jacobians.

    Code for all their rows at once would grow with the square of the channels. So `prepare`
    computes what the rows share, and the template calls `row` for each, with a unit vector.
    """
    state, action, vector, *past = step.mx_in()
    # C has a matrix row by row and CasADi column by column, so each is passed transposed.
    rows = [ca.MX.sym("past", *matrix.T.shape) for matrix in past]
    [next_state] = step.call([state, action, vector, *(matrix.T for matrix in rows)], True, False)
    inputs, seed = [state, action, vector, *rows], ca.MX.sym("seed", state.shape)
    row = ca.densify(ca.jtimes(next_state, ca.veccat(state, action, *rows), seed, True))

    row, symbols, values = ca.extract_parametric(row, ca.veccat(*inputs), {"extract_trivial": True})
    ends = [0, *accumulate(symbol.nnz() for symbol in symbols)]
    shared = ca.MX.sym("shared", ends[-1])
    pieces = zip(ca.vertsplit(shared, ends), symbols, strict=True)
    recalled = [ca.sparsity_cast(piece, symbol.sparsity()) for piece, symbol in pieces]
    kept = ca.vcat([ca.sparsity_cast(v, ca.Sparsity.dense(v.nnz())) for v in values])
    [row] = ca.graph_substitute([row], symbols, recalled)
    return [
        ca.Function(f"{name}_step", inputs, [next_state]),
        ca.Function(f"{name}_prepare", inputs, [next_state, kept], {"cse": True}),
        ca.Function(f"{name}_row", [seed, shared], [row]),
    ]
