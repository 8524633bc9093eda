"""Runs a physics on several rows at once. The compiled twin of `oeelm_client.physics.program`.

A register is a vector or two of the processor, with a *lane* for each row. So eight rows cost
little more than one. A row's result does not depend on the others', to the last bit.
"""

# ruff: noqa: E701

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm.kernels.compiled import Floats, Ints, kernel
from oeelm.kernels.simd import aligned_zeros, fma, lane_count, load, store
from oeelm_client.physics.program import CODES, MULTIPLY_ADD, Program

LANES = 8
_NO_LANES = np.zeros(0)

# fmt: off
(
    _DIV, _INV, _SQRT, _SIN, _COS, _TAN, _ASIN, _ACOS, _ATAN, _ATAN2, _SINH, _COSH, _TANH, _ASINH,
    _ACOSH, _ATANH, _EXP, _EXPM1, _LOG, _LOG1P, _POW, _CONSTPOW, _HYPOT, _ERF, _FABS, _SIGN,
    _COPYSIGN, _FLOOR, _CEIL, _FMOD, _REMAINDER, _FMIN, _FMAX, _LT, _LE, _EQ, _NE, _NOT, _AND, _OR,
    _IF_ELSE_ZERO,
) = CODES.values()
# fmt: on


class Code(NamedTuple):
    """A `Program`, with the place of each register's first lane for its number."""

    steps: NDArray[np.uint32]
    constants: Floats  # of the registers that follow the state and the action
    result: Ints  # empty if there is no physics
    size: int  # of the registers


def new_code(program: Program | None) -> Code:
    if program is None:
        return Code(np.zeros((0, 5), np.uint32), np.zeros(0), np.zeros(0, np.int64), 0)
    steps = (program.steps * [1, LANES, LANES, LANES, LANES]).astype(np.uint32)
    return Code(steps, program.constants, program.result * LANES, program.registers * LANES)


def memory(text: str) -> int:
    """At most how many bytes a model needs for a physics: its text, its codes and its registers."""
    return len(text) + (80 + 4 * 8 * LANES) * text.count("\n")


def new_lanes(code: Code) -> Floats:
    """Working space: the registers, and then room for a state."""
    return aligned_zeros((code.size + len(code.result),), np.float64) if code.size else _NO_LANES


@kernel
def evaluate(code: Code, rows: Floats, lanes: Floats) -> None:
    """Run on up to `LANES` rows of a state and an action. `lanes` is any `code.size` numbers."""
    inputs = rows.shape[1]
    for j in range(inputs):
        for lane in range(LANES):
            lanes[j * LANES + lane] = rows[min(lane, len(rows) - 1), j]
    for j, constant in enumerate(code.constants):
        for lane in range(LANES):
            lanes[(inputs + j) * LANES + lane] = constant
    _run(code.steps, lanes)


@kernel
def _run(steps: NDArray[np.uint32], lanes: Floats) -> None:
    for k in range(len(steps)):
        code, out, a, b = steps[k, 0], steps[k, 1], steps[k, 2], steps[k, 3]
        if code == MULTIPLY_ADD:
            for at in range(0, LANES, lane_count(lanes)):
                factors = load(lanes, a + at, lanes), load(lanes, b + at, lanes)
                store(lanes, out + at, fma(*factors, load(lanes, steps[k, 4] + at, lanes)))
            continue
        x = y = result = math.nan
        for lane in range(LANES):
            # Rows often share a state, or are padding. Zeros that are equal may differ in sign.
            if lanes[a + lane] != x or lanes[b + lane] != y or x == 0 or y == 0:
                x, y = lanes[a + lane], lanes[b + lane]
                result = x / y if code == _DIV else _function(code, x, y)
            lanes[out + lane] = result


@kernel
def _function(code: int, a: float, b: float) -> float:
    # fmt: off
    if code == _INV: return 1.0 / a
    if code == _SQRT: return math.sqrt(a)
    if code == _SIN: return math.sin(a)
    if code == _COS: return math.cos(a)
    if code == _TAN: return math.tan(a)
    if code == _ASIN: return math.asin(a)
    if code == _ACOS: return math.acos(a)
    if code == _ATAN: return math.atan(a)
    if code == _ATAN2: return math.atan2(a, b)
    if code == _SINH: return math.sinh(a)
    if code == _COSH: return math.cosh(a)
    if code == _TANH: return math.tanh(a)
    if code == _ASINH: return math.asinh(a)
    if code == _ACOSH: return math.acosh(a)
    if code == _ATANH: return math.atanh(a)
    if code == _EXP: return math.exp(a)
    if code == _EXPM1: return math.expm1(a)
    if code == _LOG: return math.log(a)
    if code == _LOG1P: return math.log1p(a)
    if code in (_POW, _CONSTPOW): return math.pow(a, b)
    if code == _HYPOT: return math.hypot(a, b)
    if code == _ERF: return math.erf(a)
    if code == _FABS: return abs(a)
    if code == _SIGN: return 1.0 if a > 0 else -1.0 if a < 0 else a
    if code == _COPYSIGN: return math.copysign(a, b)
    if code == _FLOOR: return float(np.floor(a))
    if code == _CEIL: return float(np.ceil(a))
    if code == _FMOD: return float(np.fmod(a, b))
    if code == _REMAINDER: return _remainder(a, b)
    if code == _FMIN: return b if b < a or math.isnan(a) else a
    if code == _FMAX: return b if b > a or math.isnan(a) else a
    if code == _LT: return 1.0 if a < b else 0.0
    if code == _LE: return 1.0 if a <= b else 0.0
    if code == _EQ: return 1.0 if a == b else 0.0
    if code == _NE: return 1.0 if a != b else 0.0
    if code == _NOT: return 1.0 if a == 0 else 0.0
    if code == _AND: return 1.0 if a != 0 and b != 0 else 0.0
    if code == _OR: return 1.0 if a != 0 or b != 0 else 0.0
    # fmt: on
    return b if code == _IF_ELSE_ZERO and a != 0 else 0.0


@kernel
def _remainder(a: float, b: float) -> float:
    size = abs(b)
    rest = float(np.fmod(abs(a), 2 * size))
    if rest > size / 2:
        rest -= size
        if rest >= size / 2:
            rest -= size
    return math.copysign(1.0, a) * rest
