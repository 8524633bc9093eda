"""A physics as text, which `docs/reference/physics.md` specifies. This is `x + 0.5 * u`:

    oeelm-physics 1
    inputs 1 1
    number 0.5
    mul 2 1
    add 0 3
    result 4
    end

Values are numbered from 0: the state's channels, the action's, and then one for each line. A line
can only name earlier values, so a list has no loop, and its length bounds its time and memory.
"""

import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from oeelm_client.core.errors import InputError
from oeelm_client.physics.operations import OPERANDS

FORMAT = 1
MOST_OPERATIONS = 500_000
MOST_CHARACTERS = 24 * MOST_OPERATIONS
_MOST_INPUTS = 4096  # of the state, and of the action
_MAGIC = "oeelm-physics"

Operation = tuple[str, tuple[int, ...]]  # a name and its operands


class Listing(NamedTuple):
    """A list that has passed its checks."""

    states: int
    actions: int
    lines: tuple[float | Operation, ...]
    result: tuple[int, ...]  # the values that are the next state
    text: str  # the same for any spacing and any ends of lines

    def check_sizes(self, states: int, actions: int) -> None:
        if (self.states, self.actions) != (states, actions):
            raise InputError(
                f"the physics takes {self.states} state and {self.actions} action values, and the"
                f" model has {states} and {actions} such channels",
                "wrong_length",
            )


def write(
    states: int, actions: int, lines: Iterable[float | Operation], result: Sequence[int]
) -> str:
    body = (f"number {line!r}" if isinstance(line, float) else _line(*line) for line in lines)
    head = _line(_MAGIC, [FORMAT]), _line("inputs", (states, actions))
    return "\n".join((*head, *body, _line("result", result), "end\n"))


def summary(text: str) -> str:
    """Stands for a checked list where the whole of it would be too long."""
    operations = text.count("\n") - 4
    return f"{operations} operations with the checksum {zlib.crc32(text.encode()):08x}"


def too_long() -> InputError:
    return InputError(
        f"the physics is longer than {MOST_OPERATIONS:,} operations or {MOST_CHARACTERS:,}"
        " characters; integrate it in fewer steps",
    )


@lru_cache(maxsize=1)  # creating a model checks its settings several times
def parse(text: str) -> Listing:
    """Raises `InputError`, naming the first line that is wrong."""
    magic, _, version = " ".join(text[:100].partition("\n")[0].split()).partition(" ")
    if magic != _MAGIC:
        raise InputError(
            f"the physics does not begin with {_MAGIC!r}; give a casadi.Function, or a file"
            " that oeelm_client.physics.save wrote, which in Python is a pathlib.Path"
        )
    if version != str(FORMAT):
        raise InputError(
            f"the physics has format {version!r}, and this release reads {FORMAT}; upgrade oeelm",
            "newer_format",
        )
    if len(text) > MOST_CHARACTERS or text.count("\n") > MOST_OPERATIONS + 4:
        raise too_long()
    rows = text.rstrip().split("\n")
    if len(rows) < 4 or rows[-1].strip() != "end":
        raise InputError("the physics is cut short: it must close with `result` and `end`")
    at = 1
    try:
        states, actions = _numbers(rows[at], "inputs", 2, _MOST_INPUTS + 1)
        lines = []
        for at in range(2, len(rows) - 2):
            lines.append(_operation(rows[at], states + actions + at - 2))
        at = len(rows) - 2
        result = _numbers(rows[at], "result", states, states + actions + len(lines))
    except ValueError as error:
        raise InputError(f"line {at + 1} of the physics is {rows[at]!r:.60}: {error}") from None
    return Listing(states, actions, tuple(lines), result, write(states, actions, lines, result))


def _line(name: str, numbers: Sequence[int]) -> str:
    return " ".join((name, *map(str, numbers)))


def _operation(row: str, earlier: int) -> float | Operation:
    name, *rest = row.split(maxsplit=1) or [""]
    if name == "number":
        try:
            return float("".join(rest))
        except ValueError:
            raise ValueError("expected one number") from None
    if name not in OPERANDS:
        raise ValueError(f"{name!r:.40} is no known operation")
    return name, _numbers(row, name, OPERANDS[name], earlier)


def _numbers(row: str, name: str, count: int, limit: int) -> tuple[int, ...]:
    """Those of a row that is `name` and then `count` whole numbers below `limit`."""
    first, *words = row.split(maxsplit=count + 1) or [""]
    if first != name or len(words) != count or not all(map(str.isdecimal, words)):
        raise ValueError(f"expected `{name}` and {count} whole numbers")
    numbers = tuple(int(word) if len(word) < 10 else limit for word in words)
    if max(numbers, default=-1) >= limit:
        raise ValueError(f"a number is out of range; each must be below {limit}")
    return numbers
