"""A list of operations made quick to run, and its NumPy interpreter.

Operations are sorted by their depth. Those of one depth do not wait for each other, so NumPy runs
all of a kind in one call, and a processor overlaps them. Each value lives in a *register*, which is
reused after its last reader. `oeelm.model.physics.interpreter` is the compiled twin.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm_client.physics.listing import Listing, parse
from oeelm_client.physics.operations import ARITHMETIC, FUNCTIONS
from oeelm_client.predictor.network import Floats

WILDEST_GUESS = 1e30  # a physics that gives a larger number has failed, as with a NaN
MULTIPLY_ADD = 0
CODES = {name: code for code, name in enumerate(FUNCTIONS, start=1)}
_BY_CODE = dict(enumerate(FUNCTIONS.values(), start=1))
_WORKING_NUMBERS = 2**20  # 8 MB of registers, for the rows that are run at a time

Ints = NDArray[np.int64]


class Program(NamedTuple):
    """The first registers hold the state and the action, and the next ones the constants."""

    steps: Ints  # (count, 5): a code, and the registers of the result and of three operands
    groups: Ints  # where each run of steps of one code and depth starts, and where the last ends
    constants: Floats
    registers: int
    result: Ints  # the registers of the next state

    def evaluate(self, rows: Floats) -> Floats:
        """States and actions (B, S + A) -> next states (B, S), which need not be finite."""
        return self._run(rows[..., None])[..., 0]

    def jacobian(self, rows: Floats) -> Floats:
        """(B, S + A) -> (B, S, S + A), by forward differentiation. 0 where there is none."""
        count, size = rows.shape
        parts, each = [], max(1, _WORKING_NUMBERS // self.registers)
        for start in range(0, size, each):
            directions = np.eye(size)[:, start : start + each]
            seeds = np.broadcast_to(directions, (count, *directions.shape))
            parts.append(self._run(np.concatenate((rows[..., None], seeds), axis=-1))[..., 1:])
        return np.nan_to_num(np.concatenate(parts, axis=-1), nan=0.0, posinf=0.0, neginf=0.0)

    def _run(self, rows: Floats) -> Floats:
        """(B, S + A, 1 + D) -> (B, S, 1 + D): each number is a value, then its D derivatives."""
        count, size, width = rows.shape
        out = np.empty((count, len(self.result), width))
        each = max(1, _WORKING_NUMBERS // (self.registers * width))
        for start in range(0, count, each):
            some = rows[start : start + each]
            registers = np.zeros((self.registers, len(some), width))
            registers[size : size + len(self.constants), :, 0] = self.constants[:, None]
            registers[:size] = some.swapaxes(0, 1)
            with np.errstate(all="ignore"):
                for first, end in pairwise(self.groups.tolist()):
                    steps = self.steps[first:end].T
                    registers[steps[1]] = _apply(steps[0, 0], registers.take(steps[2:], axis=0))
            out[start : start + each] = registers[self.result].swapaxes(0, 1)
        return out


def _apply(code: int, operands: Floats) -> Floats:
    """One operation on numbers that carry their derivatives along the last axis."""
    has_derivatives = operands.shape[-1] > 1
    if code == MULTIPLY_ADD:
        a, b, c = operands[0], operands[1], operands[2]
        result: Floats = a * b[..., :1] + c
        if has_derivatives:
            result[..., 1:] += a[..., :1] * b[..., 1:]
        return result
    function, result = _BY_CODE[code], np.zeros(operands.shape[1:])
    values = operands[: function.operands, ..., :1]
    result[..., :1] = function.value(*values)
    if has_derivatives:
        slopes = function.slopes(*values, result[..., :1])
        for slope, moved in zip(slopes, operands[..., 1:], strict=False):
            # A branch that is not taken, or an operand that stays, counts for nothing, even if NaN.
            result[..., 1:] += np.where((slope == 0) | (moved == 0), 0.0, slope * moved)
    return result


@lru_cache(maxsize=1)  # each copy of a model or of its predictor asks again
def compile_text(text: str) -> Program:
    return compile_listing(parse(text))


def compile_listing(listing: Listing) -> Program:
    inputs = listing.states + listing.actions
    constants: dict[int, float] = {}  # by value
    depths = [0] * (inputs + len(listing.lines) + len(_FIXED))
    steps = []
    for code, value, *operands in _lowered(listing, constants):
        depths[value] = 1 + max(map(depths.__getitem__, operands))
        steps.append((depths[value], code, value, *operands))
    steps.sort()

    last_reader = {value: at for at, step in enumerate(steps) for value in step[3:]}
    lasting = {*range(inputs), *constants, *listing.result}
    places = {value: place for place, value in enumerate((*range(inputs), *constants))}
    free: list[int] = []
    count, table = len(places), np.empty((len(steps), 5), np.int64)
    for at, (_, code, value, *operands) in enumerate(steps):
        # The result's register is chosen first, so that it is never one of its own operands'.
        places[value] = free.pop() if free else count
        count = max(count, places[value] + 1)
        table[at] = code, places[value], *map(places.__getitem__, operands)
        for done in {value, *operands} - lasting:
            if last_reader.get(done, at) == at:
                free.append(places[done])

    starts = [at for at, step in enumerate(steps) if not at or step[:2] != steps[at - 1][:2]]
    groups, result = np.array([*starts, len(steps)]), [places[value] for value in listing.result]
    return Program(table, groups, np.array([*constants.values()]), count, np.array(result))


# The constants that turn arithmetic into `a * b + c`. None of them is a positive zero.
_FIXED = sorted({term for terms in ARITHMETIC.values() for term in terms if type(term) is float})


def _lowered(listing: Listing, constants: dict[int, float]) -> Iterator[tuple[int, ...]]:
    """Each operation's code, its value and its three operands. Fills `constants`."""
    first = listing.states + listing.actions
    fixed = {number: first + len(listing.lines) + at for at, number in enumerate(_FIXED)}
    constants.update({value: number for number, value in fixed.items()})
    for value, line in enumerate(listing.lines, start=first):
        if isinstance(line, float):
            constants[value] = line
            continue
        name, operands = line
        if name in ARITHMETIC:
            terms = (operands[t] if isinstance(t, int) else fixed[t] for t in ARITHMETIC[name])
            yield MULTIPLY_ADD, value, *terms
        else:
            yield CODES[name], value, operands[0], operands[-1], operands[-1]
