"""The list of operations and both of its interpreters, against CasADi's own evaluation."""

import contextlib
import subprocess
import sys
from pathlib import Path

import casadi as ca
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from oeelm import InputError
from oeelm.kernels.compiled import entry_kernel
from oeelm.kernels.handle import Handle
from oeelm.model.physics import interpreter
from oeelm_client import physics
from oeelm_client.physics import listing, program, symbolic
from oeelm_client.physics.operations import OPERANDS

X, U = ca.SX.sym("x", 3), ca.SX.sym("u", 2)
SPECIAL = [0.0, -0.0, 0.25, -0.5, 1, -1, 1.5, 2, -2.5, 3, 7, 1e-300, 1e300, np.inf, -np.inf, np.nan]
GOOD = "oeelm-physics 1\ninputs 1 1\nnumber 0.5\nmul 2 1\nadd 0 3\nresult 4\nend\n"


@entry_kernel
def _evaluate(code, rows, lanes):
    interpreter.evaluate(code.state, rows, lanes)


def compiled(function):
    return program.compile_listing(listing.parse(physics.as_text(function)))


def in_the_kernel(code, rows):
    lanes, out = np.full((code.registers, interpreter.LANES), np.nan), []
    for some in np.split(rows, range(interpreter.LANES, len(rows), interpreter.LANES)):
        _evaluate(Handle(interpreter.new_code(code)), some, lanes.ravel())
        out.append(lanes[code.result, : len(some)].T)
    return np.vstack(out)


def in_casadi(function, rows):
    return function(rows[:, :3].T, rows[:, 3:].T).full().T


def operation(name, *operands):
    build = ca.SX.unary if OPERANDS[name] == 1 else ca.SX.binary
    return build(getattr(ca, f"OP_{name.upper()}"), *operands[: OPERANDS[name]])


def random_function(rng, names, length):
    values = [*X.nonzeros(), *U.nonzeros(), *map(ca.SX, rng.normal(size=3))]
    for name in rng.choice(names, length):
        values.append(operation(name, *(values[i] for i in rng.integers(len(values), size=2))))
    sums = [sum(ca.sin(value) for value in values[8 + c :: 7]) for c in range(3)]
    return ca.Function("f", [X, U], [ca.vcat(sums)])


@pytest.mark.parametrize("name", OPERANDS)
def test_each_operation_means_what_it_does_in_casadi(name):
    function = ca.Function("f", [X, U], [ca.vertcat(operation(name, X[0], U[1]), X[2], 4)])
    rows = np.array([[a, 0, 1, 0, b] for a in SPECIAL for b in SPECIAL])
    code, expected = compiled(function), in_casadi(function, rows)
    assert_allclose(code.evaluate(rows), expected, rtol=1e-14)
    assert_allclose(in_the_kernel(code, rows), expected, rtol=1e-14)

    rows = np.random.default_rng(0).uniform(-2, 2, (40, 5))
    rows += np.copysign(0.1, rows)  # near a divisor of 0, differences would straddle a jump
    nudges = 1e-7 * np.eye(5)
    slopes = [in_casadi(function, rows + h) - in_casadi(function, rows - h) for h in nudges]
    expected = np.stack(slopes, axis=-1) / 2e-7
    defined = np.isfinite(expected).all(axis=(1, 2))
    assert defined.sum() > 5
    assert_allclose(code.jacobian(rows)[defined], expected[defined], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("seed", range(25))
def test_a_random_function_has_casadis_values_and_derivatives(seed, monkeypatch):
    monkeypatch.setattr(program, "_WORKING_NUMBERS", [150, 2**20][seed % 2])
    rng = np.random.default_rng(seed)
    names = ["add", "sub", "mul"] * 4 + ["neg", "twice", "sin", "tanh", "atan", "fmax", "fabs"]
    function, rows = random_function(rng, names, 20 + 10 * seed), rng.normal(size=(seed + 1, 5))
    code, expected = compiled(function), in_casadi(function, rows)
    assert_allclose(code.evaluate(rows), expected, atol=1e-9)
    assert_allclose(in_the_kernel(code, rows), expected, atol=1e-9)
    alone = [in_the_kernel(code, row[None])[0] for row in rows]
    assert_array_equal(in_the_kernel(code, rows), alone)

    rebuilt = symbolic.to_casadi(listing.parse(physics.as_text(function)), X, U)
    assert_allclose(in_casadi(ca.Function("f", [X, U], [rebuilt]), rows), expected, atol=1e-9)
    jacobian = ca.Function("d", [X, U], [ca.jacobian(function(X, U), ca.vertcat(X, U))])
    expected = [jacobian(row[:3], row[3:]).full() for row in rows]
    assert_allclose(code.jacobian(rows), expected, rtol=1e-7, atol=1e-8)


def test_a_branch_that_is_not_taken_and_a_speed_of_zero_leave_derivatives_whole():
    drag = X[1] * ca.norm_2(X[1:])
    code = compiled(
        ca.Function(
            "f", [X, U], [X + ca.vertcat(ca.if_else(X[0] > 0, ca.log(X[0]), U[0]), drag, 0)]
        )
    )
    row = np.array([[-1.0, 0, 0, 2, 0]])
    assert_array_equal(code.evaluate(row), [[1, 0, 0]])
    assert_array_equal(code.jacobian(row)[0], np.eye(3, 5) + np.eye(3, 5, 3) * [[1], [0], [0]])


def test_matrix_symbols_rows_sparse_results_and_calls_are_expanded():
    x, u = ca.MX.sym("x", 1, 3), ca.MX.sym("u", 2)
    inner = ca.Function("inner", [X, U], [ca.vertcat(X[0] * U[1], ca.SX(1, 1), X[2])])
    function = ca.Function("f", [x, u], [(ca.DM.eye(3) @ inner(inner(x.T, u), u)).T])
    assert_array_equal(compiled(function).evaluate(np.array([[2.0, 3, 4, 5, 6]])), [[72, 0, 4]])
    free_fall = compiled(ca.Function("f", [X], [X]))
    assert_array_equal(in_the_kernel(free_fall, np.ones((1, 3))), [[1, 1, 1]])


def unexpandable():
    x, u = ca.MX.sym("x", 3), ca.MX.sym("u", 2)
    table = ca.interpolant("table", "linear", [[0, 1]], [0, 1])
    integrator = ca.integrator("solver", "cvodes", {"x": X, "p": U, "ode": -X})
    for result in x + table(u[0]), integrator(x0=x, p=u)["xf"]:
        yield ca.Function("f", [x, u], [result]), "cannot be expanded"


@pytest.mark.parametrize(
    ("value", "words"),
    [
        *unexpandable(),
        (ca.Function("f", [X, U], [X[:2]]), r"maps the shapes \[\(3, 1\), \(2, 1\)\] to \[\(2, 1"),
        (ca.Function("f", [X, U], [X, U]), "one result"),
        (ca.Function("f", [X, U, ca.SX.sym("p")], [X]), "expected two vectors"),
        (ca.Function("f", [X, U], [X * ca.SX.sym("mass")], {"allow_free": True}), "on mass"),
        (ca.Function("f", [X, U], [ca.erfinv(X)]), "operation 'erfinv'"),
        (lambda x, u: x, "expected a casadi.Function"),
        (Path("no-such.physics"), "cannot be read: No such file"),
        (__file__, "in Python is a pathlib.Path"),
        ("import os\nos.abort()\n", "does not begin with"),
        (GOOD.replace("physics 1", "physics 2"), "upgrade oeelm"),
        (GOOD[:-6], "cut short"),
        (GOOD.replace("mul", "call"), "line 4 .* 'call' is no known operation"),
        (GOOD.replace("mul 2 1", "mul 3 1"), "line 4 .* out of range"),
        (GOOD.replace("mul 2 1", "mul -1 1"), "2 whole numbers"),
        (GOOD.replace("mul 2 1", "mul 2"), "2 whole numbers"),
        (GOOD.replace("0.5", "0,5"), "expected one number"),
        (GOOD.replace("result 4", "result 5"), "line 6 .* out of range"),
        (GOOD.replace("inputs 1", "inputs " + "9" * 5000), "line 2 .* out of range"),
        (GOOD.replace("add", "neg 0\n" * listing.MOST_OPERATIONS + "add"), "longer than 500,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_names_its_cause(value, words):
    with pytest.raises(InputError, match=words):
        physics.as_text(value)


def test_a_file_is_read_as_an_editor_may_have_saved_it(tmp_path):
    physics.save(GOOD, path := tmp_path / "cart.physics")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n") + b"\r\n")
    assert physics.as_text(path) == GOOD
    ca.Function("f", [X, U], [X]).save(str(path))
    with pytest.raises(InputError, match=r"cart\.physics: .* oeelm_client\.physics\.save"):
        physics.as_text(path)


def test_a_function_has_the_same_text_in_another_process():
    build = "x = ca.SX.sym('x', 6); f = ca.Function('f', [x], [ca.solve(x @ x.T + 1, ca.sin(x))])"
    exec(build, scope := {"ca": ca})
    code = f"import casadi as ca, oeelm_client.physics as p; {build}; print(p.as_text(f), end='')"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == physics.as_text(scope["f"])


WORDS = st.sampled_from([*OPERANDS, "number", "result", "inputs", "end", "\n", "nan", "", "²", "٣"])


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.integers(0, 20),
    st.lists(st.tuples(st.integers(2, 200), WORDS | st.integers(-2, 40).map(str) | st.text())),
)
def test_an_edited_list_is_refused_or_stays_within_its_registers(seed, edits):
    function = random_function(np.random.default_rng(seed), list(OPERANDS), 12)
    words = physics.as_text(function).replace("\n", " \n ").split(" ")
    for place, word in edits[:3]:
        words[place % len(words)] = word
    with contextlib.suppress(InputError):
        parsed = listing.parse(" ".join(words))
        assert listing.parse(parsed.text).text == parsed.text
        code = program.compile_listing(parsed)
        used = np.r_[code.steps[:, 1:].ravel(), code.result]
        assert ((used >= 0) & (used < code.registers)).all()
        rows = np.random.default_rng(seed).normal(size=(3, parsed.states + parsed.actions))
        assert_allclose(in_the_kernel(code, rows), code.evaluate(rows), rtol=1e-6, atol=1e-6)
        assert np.isfinite(code.jacobian(rows)).all()
