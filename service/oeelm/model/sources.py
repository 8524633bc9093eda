"""Each source's episode and recent steps, in a table of bounded size."""

from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm.kernels.compiled import Floats, Ints, inlined
from oeelm.model.encoding import Layout, copy, same_state, shift

MAX_SOURCES = 1024

# Whether a sample starts an episode, as the kernels take it.
_CONTINUES, _STARTS, _UNSAID = 0, 1, 2
_FIRST = {False: _CONTINUES, True: _STARTS, None: _UNSAID}

# How a slot stands. A query that matches several sources takes the highest.
_FREE, _ENDED, _RUNNING, _ASKED_FOR = 0, 1, 2, 3
UNKNOWN, AMBIGUOUS = -1, -2  # what `find` gives in place of a slot


class Table(NamedTuple):
    """One row for each slot."""

    standing: Ints
    depth: Ints  # how many of the window's past steps are real, and not padding
    windows: Floats  # between samples, the present step holds the latest next state
    travel: Floats  # (slots, S): a fading sum of the changes of state, for the statistics


class Sources:
    """Gives each source a slot. When all are taken, the longest silent source is forgotten."""

    def __init__(self, states: int, actions: int, history: int) -> None:
        self.table = Table(
            np.zeros(MAX_SOURCES, np.int64),
            np.zeros(MAX_SOURCES, np.int64),
            np.zeros((MAX_SOURCES, history + 1, states + actions)),
            np.zeros((MAX_SOURCES, states)),
        )
        self._slots: OrderedDict[str, int] = OrderedDict()  # the longest silent first
        self._free: list[int] = []

    @staticmethod
    def memory(states: int, actions: int, history: int) -> int:
        return 8 * MAX_SOURCES * (2 + (history + 1) * (states + actions) + states)

    def __len__(self) -> int:
        return len(self._slots)

    def slot(self, name: str) -> int:
        return self._slots.get(name, UNKNOWN)

    def route(self, name: str, first: bool | None) -> tuple[int, int]:
        """A sample's slot, and whether it starts an episode."""
        if name not in self._slots:
            return self._admit(name), _STARTS
        self._slots.move_to_end(name)
        return self._slots[name], _FIRST[first]

    def end_episode(self, name: str) -> None:
        if name in self._slots:
            self.table.standing[self._slots[name]] = _ENDED

    def forget(self, name: str) -> None:
        if name in self._slots:
            self._free.append(self._slots.pop(name))
            self.table.standing[self._free[-1]] = _FREE

    def export(self) -> tuple[list[str], dict[str, NDArray[Any]]]:
        """The names, and a copy of their rows of the table."""
        slots = np.array(list(self._slots.values()), np.int64)
        return list(self._slots), {name: part[slots] for name, part in self.table._asdict().items()}

    def make_room(self, names: list[str]) -> dict[str, NDArray[Any]]:
        """Admit `names` to an empty table. Returns their rows, to be filled from `export`'s."""
        if len(set(names)) != len(names) or len(names) > MAX_SOURCES:
            raise ValueError("the sources are repeated, or too many")
        for name in names:
            self._admit(name)
        return {name: part[: len(names)] for name, part in self.table._asdict().items()}

    def check(self) -> None:
        """Raise `ValueError` if rows that were written in make no sense."""
        standing, depth, windows, _ = (part[: len(self)] for part in self.table)
        if not np.isin(standing, (_ENDED, _RUNNING)).all():
            raise ValueError("a source's episode is neither running nor ended")
        if ((depth < 0) | (depth >= windows.shape[1])).any():
            raise ValueError("a source has more past steps than the history, or fewer than none")

    def _admit(self, name: str) -> int:
        if len(self._slots) == MAX_SOURCES:
            _, slot = self._slots.popitem(last=False)
        else:
            slot = self._free.pop() if self._free else len(self._slots)
        self._slots[name] = slot
        return slot


@inlined
def enter(layout: Layout, table: Table, slot: int, first: int, step: Floats) -> bool:
    """Make `step` the present of a source's window. Returns whether it starts an episode."""
    window = table.windows[slot]
    starts = table.standing[slot] != _RUNNING or first == _STARTS
    if first == _UNSAID and not starts:
        starts = not same_state(layout, window[-1], step)
    if starts:
        table.standing[slot], table.depth[slot] = _RUNNING, 0
        for past in range(len(window) - 1):
            copy(step, window[past])
    copy(step, window[-1])
    return bool(starts)


@inlined
def leave(table: Table, slot: int, next_state: Floats) -> None:
    """Move a source's window on to `next_state`."""
    window = table.windows[slot]
    shift(window)
    copy(next_state, window[-1])
    table.depth[slot] = min(table.depth[slot] + 1, len(window) - 1)


@inlined
def find(layout: Layout, table: Table, asked_for: int, state: Floats) -> int:
    """The slot whose latest next state is `state`: `UNKNOWN` if none, `AMBIGUOUS` if in doubt."""
    found, best = UNKNOWN, _ENDED
    for slot in range(len(table.standing)):
        standing = _ASKED_FOR if slot == asked_for else table.standing[slot]
        if standing < best or not same_state(layout, table.windows[slot, -1], state):
            continue
        if standing == _ASKED_FOR:
            return slot
        if standing > best or found == UNKNOWN:
            found, best = slot, standing
        elif found != AMBIGUOUS and not _same_past(table.windows[slot], table.windows[found]):
            found = AMBIGUOUS
    return found


@inlined
def same(a: Floats, b: Floats) -> bool:
    differences = 0
    for i in range(len(a)):
        differences += a[i] != b[i]
    return differences == 0


@inlined
def _same_past(a: Floats, b: Floats) -> bool:
    equal = True
    for step in range(len(a) - 1):
        equal &= same(a[step], b[step])
    return equal
