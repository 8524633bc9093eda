"""The operations that a physics may use, by CasADi's names. They mean what they do in C."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oeelm_client.predictor.network import Floats


class Function(NamedTuple):
    """Its operands are `a` and `b`, and its result is `r`."""

    operands: int
    value: Callable[..., Any]  # (a) or (a, b) -> r
    slopes: Callable[..., tuple[Any, ...]] = lambda *_: ()  # (a, r) or (a, b, r) -> by each operand


def remainder(a: Floats, b: Floats) -> Floats:
    """`a` less the nearest multiple of `b`, which is the even one in a tie."""
    size = np.abs(b)
    rest = np.fmod(np.abs(a), 2 * size)
    beyond = rest > size / 2
    rest = np.where(beyond, rest - size, rest)
    rest = np.where(beyond & (rest >= size / 2), rest - size, rest)
    return np.asarray(np.copysign(1.0, a) * rest)


def _shares(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The slopes of a minimum or maximum, given which operands it equals."""
    count = np.maximum(1.0 * first + second, 1)
    return first / count, second / count


# Nine in ten operations of a robot's dynamics are these. Each is `a * b + c` to the last bit, so an
# interpreter runs them all without a branch. A whole number stands for that operand.
ARITHMETIC: dict[str, tuple[int | float, ...]] = {
    "add": (0, 1.0, 1),
    "sub": (1, -1.0, 0),
    "mul": (0, 1, -0.0),
    "neg": (0, -1.0, -0.0),
    "sq": (0, 0, -0.0),
    "twice": (0, 2.0, -0.0),
}

_POWER = Function(2, np.power, lambda a, b, r: (b * a ** (b - 1), r * np.log(a)))

FUNCTIONS = {
    "div": Function(2, np.divide, lambda a, b, r: (1 / b, -r / b)),
    "inv": Function(1, np.reciprocal, lambda a, r: (-r * r,)),
    "sqrt": Function(1, np.sqrt, lambda a, r: (0.5 / r,)),
    "sin": Function(1, np.sin, lambda a, r: (np.cos(a),)),
    "cos": Function(1, np.cos, lambda a, r: (-np.sin(a),)),
    "tan": Function(1, np.tan, lambda a, r: (1 + r * r,)),
    "asin": Function(1, np.arcsin, lambda a, r: (1 / np.sqrt(1 - a * a),)),
    "acos": Function(1, np.arccos, lambda a, r: (-1 / np.sqrt(1 - a * a),)),
    "atan": Function(1, np.arctan, lambda a, r: (1 / (1 + a * a),)),
    "atan2": Function(2, np.arctan2, lambda a, b, r: (b / (a * a + b * b), -a / (a * a + b * b))),
    "sinh": Function(1, np.sinh, lambda a, r: (np.cosh(a),)),
    "cosh": Function(1, np.cosh, lambda a, r: (np.sinh(a),)),
    "tanh": Function(1, np.tanh, lambda a, r: (1 - r * r,)),
    "asinh": Function(1, np.arcsinh, lambda a, r: (1 / np.hypot(a, 1),)),
    "acosh": Function(1, np.arccosh, lambda a, r: (1 / np.sqrt(a * a - 1),)),
    "atanh": Function(1, np.arctanh, lambda a, r: (1 / (1 - a * a),)),
    "exp": Function(1, np.exp, lambda a, r: (r,)),
    "expm1": Function(1, np.expm1, lambda a, r: (np.exp(a),)),
    "log": Function(1, np.log, lambda a, r: (1 / a,)),
    "log1p": Function(1, np.log1p, lambda a, r: (1 / (1 + a),)),
    "pow": _POWER,
    "constpow": _POWER,
    "hypot": Function(2, np.hypot, lambda a, b, r: (a / r, b / r)),
    "erf": Function(
        1, np.vectorize(math.erf, [float]), lambda a, r: (2 / math.sqrt(math.pi) * np.exp(-a * a),)
    ),
    "fabs": Function(1, np.abs, lambda a, r: (np.sign(a),)),
    "sign": Function(1, lambda a: np.where(a == 0, a, np.sign(a))),
    "copysign": Function(2, np.copysign, lambda a, b, r: (np.sign(a) * np.copysign(1, b),)),
    "floor": Function(1, np.floor),
    "ceil": Function(1, np.ceil),
    "fmod": Function(2, np.fmod, lambda a, b, r: (np.ones_like(a), (r - a) / b)),
    "remainder": Function(2, remainder, lambda a, b, r: (np.ones_like(a), (r - a) / b)),
    "fmin": Function(2, np.fmin, lambda a, b, r: _shares(a == r, b == r)),
    "fmax": Function(2, np.fmax, lambda a, b, r: _shares(a == r, b == r)),
    "lt": Function(2, np.less),
    "le": Function(2, np.less_equal),
    "eq": Function(2, np.equal),
    "ne": Function(2, np.not_equal),
    "not": Function(1, np.logical_not),
    "and": Function(2, np.logical_and),
    "or": Function(2, np.logical_or),
    "if_else_zero": Function(
        2, lambda a, b: np.where(a != 0, b, 0.0), lambda a, b, r: (np.zeros_like(a), a != 0)
    ),
}

OPERANDS = {
    name: len({term for term in terms if isinstance(term, int)})
    for name, terms in ARITHMETIC.items()
} | {name: function.operands for name, function in FUNCTIONS.items()}
