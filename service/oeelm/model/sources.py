"""Each source's episode and recent steps, in a table of bounded size."""

from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm.kernels.compiled import Floats, Ints, entry_kernel, inlined
from oeelm.kernels.handle import Handle
from oeelm.model.encoding import Layout, copy, same_state, shift, state_size

MAX_SOURCES = 1024

# Whether a sample starts an episode, as the kernels take it.
_CONTINUES, _STARTS, _UNSAID = 0, 1, 2
_FIRST = {False: _CONTINUES, True: _STARTS, None: _UNSAID}

# How a slot stands. A query that matches several sources takes the highest.
_FREE, _ENDED, _RUNNING, _ASKED_FOR = 0, 1, 2, 3
UNKNOWN, AMBIGUOUS = -1, -2  # what `_find` gives in place of a slot


class Table(NamedTuple):
    """One row for each slot."""

    standing: Ints
    depth: Ints  # how many of the window's past steps are real, and not padding
    windows: Floats  # between samples, the present step holds the latest next state
    travel: Floats  # (slots, S): a fading sum of the changes of state, for the statistics


class Histories:
    """Finds the past of a query's state among the sources."""

    def __init__(self, table: Table, slots: "OrderedDict[str, int]", free: list[int]) -> None:
        self.table = table
        self._handle = Handle(table)
        self._slots = slots  # the longest silent first
        self._free = free  # the slots below the highest one that are not in use

    def recall(
        self, layout: Handle[Layout], source: str, windows: Floats, depth: Ints
    ) -> tuple[int, int]:
        """Fill each window from the source whose latest next state is its present.

        That is its past, its `depth` and the stand-ins for what its present lacks. Returns the
        first row that has no such source, or -1, and whether that is `UNKNOWN` or `AMBIGUOUS`.
        """
        used, slot = len(self._slots) + len(self._free), self._slots.get(source, UNKNOWN)
        return _recall(layout, self._handle, used, slot, windows, depth)

    def freeze(self) -> "Histories":
        used = len(self._slots) + len(self._free)
        table = Table._make(part[:used].copy() for part in self.table)
        return Histories(table, self._slots.copy(), self._free.copy())


class Sources(Histories):
    """Gives each source a slot. When all are taken, the longest silent source is forgotten."""

    def __init__(self, states: int, actions: int, history: int) -> None:
        table = Table(
            np.zeros(MAX_SOURCES, np.int64),
            np.zeros(MAX_SOURCES, np.int64),
            np.zeros((MAX_SOURCES, history + 1, states + actions)),
            np.zeros((MAX_SOURCES, states)),
        )
        super().__init__(table, OrderedDict(), [])
        self._states = states
        # For each source whose latest next state lacked a value: by channel, how many in a row did.
        self.missing: dict[str, Ints] = {}

    @staticmethod
    def memory(states: int, actions: int, history: int) -> int:
        return 8 * MAX_SOURCES * (2 + (history + 1) * (states + actions) + states)

    def __len__(self) -> int:
        return len(self._slots)

    def route(self, name: str, first: bool | None) -> tuple[int, int]:
        """A sample's slot, and whether it starts an episode."""
        if name not in self._slots:
            return self._admit(name), _STARTS
        self._slots.move_to_end(name)
        return self._slots[name], _FIRST[first]

    def slots(self) -> list[int]:
        """Those in use, in the order of `export`."""
        return list(self._slots.values())

    def end_episode(self, name: str) -> None:
        if name in self._slots:
            self.table.standing[self._slots[name]] = _ENDED

    def forget(self, name: str) -> None:
        if name in self._slots:
            self._free.append(self._slots.pop(name))
            self.missing.pop(name, None)
            self.table.standing[self._free[-1]] = _FREE

    def longest_missing(self) -> Ints:
        """By channel: for how many samples it has been missing, at most, in a running episode."""
        standing, slots = self.table.standing, self._slots
        counts = [row for name, row in self.missing.items() if standing[slots[name]] == _RUNNING]
        return np.asarray(np.max([np.zeros(self._states, np.int64), *counts], axis=0))

    def export(self) -> tuple[list[str], dict[str, NDArray[Any]]]:
        """The names, the longest silent first, and new arrays with a row for each."""
        slots = np.array(list(self._slots.values()), np.int64)
        standing, depth, windows, travel = (part[slots] for part in self.table)
        missing = np.zeros(travel.shape, np.int64)
        for row, name in enumerate(self._slots) if self.missing else ():
            missing[row] = self.missing.get(name, 0)
        return list(self._slots), {
            "running": standing == _RUNNING,
            "depth": depth,
            "states": windows[:, :, : self._states].copy(),
            "actions": windows[:, :-1, self._states :].copy(),
            "travel": travel,
            "missing": missing,
        }

    def admit(self, names: list[str]) -> None:
        """The first step of restoring an empty table, after which `export` has the right shapes."""
        if len(set(names)) != len(names) or len(names) > MAX_SOURCES:
            raise ValueError("the sources are repeated, or too many")
        for name in names:
            self._admit(name)

    def restore(self, arrays: dict[str, NDArray[Any]]) -> None:
        """Undo `export`. Raises `ValueError` if the numbers make no sense."""
        standing, depth, windows, travel = (part[: len(self)] for part in self.table)
        standing[:] = np.where(arrays["running"], _RUNNING, _ENDED)
        depth[:], travel[:], missing = arrays["depth"], arrays["travel"], arrays["missing"]
        windows[:, :, : self._states] = arrays["states"]
        windows[:, :-1, self._states :] = arrays["actions"]
        if ((depth < 0) | (depth >= windows.shape[1])).any():
            raise ValueError("a source has more past steps than the history, or fewer than none")
        if ((missing < 0) | (missing > 2**62)).any():
            raise ValueError("a count of missing values is out of range")
        rows = zip(self._slots, missing, strict=True)
        self.missing = {name: row.copy() for name, row in rows if row.any()}

    def _admit(self, name: str) -> int:
        if len(self._slots) == MAX_SOURCES:
            silent, slot = self._slots.popitem(last=False)
            self.missing.pop(silent, None)
        else:
            slot = self._free.pop() if self._free else len(self._slots)
        self._slots[name] = slot
        return slot


@inlined
def starts_episode(layout: Layout, table: Table, slot: int, first: int, state: Floats) -> bool:
    if table.standing[slot] != _RUNNING or first == _STARTS:
        return True
    return first == _UNSAID and not same_state(layout, table.windows[slot, -1], state)


@inlined
def enter(layout: Layout, table: Table, slot: int, first: int, step: Floats) -> bool:
    """Make `step` the present of a source's window. Returns whether it starts an episode."""
    window, starts = table.windows[slot], starts_episode(layout, table, slot, first, step)
    if starts:
        table.standing[slot], table.depth[slot] = _RUNNING, 0
        for past in range(len(window) - 1):
            copy(step, window[past])
    copy(step, window[-1])
    return starts


@inlined
def leave(table: Table, slot: int, next_state: Floats) -> None:
    """Move a source's window on to `next_state`."""
    window = table.windows[slot]
    shift(window)
    copy(next_state, window[-1])
    table.depth[slot] = min(table.depth[slot] + 1, len(window) - 1)


@entry_kernel
def _recall(
    layout_handle: Handle[Layout],
    table_handle: Handle[Table],
    used: int,
    asked_for: int,
    windows: Floats,
    depth: Ints,
) -> tuple[int, int]:
    layout, table = layout_handle.state, table_handle.state
    size, slot = state_size(layout), UNKNOWN
    failed, cause = -1, UNKNOWN
    for i in range(len(windows)):
        if i == 0 or not _same(windows[i, -1, :size], windows[i - 1, -1, :size]):
            slot = _find(layout, table, used, asked_for, windows[i, -1])
        if slot >= 0:
            depth[i] = table.depth[slot]
            for step in range(windows.shape[1] - 1):
                copy(table.windows[slot, step], windows[i, step])
            for c in range(size):
                if np.isnan(windows[i, -1, c]):
                    windows[i, -1, c] = table.windows[slot, -1, c]
        elif failed < 0:
            failed, cause = i, slot
    return failed, cause


@inlined
def _find(layout: Layout, table: Table, used: int, asked_for: int, state: Floats) -> int:
    """The slot whose latest next state is `state`: `UNKNOWN` if none, `AMBIGUOUS` if in doubt."""
    found, best = UNKNOWN, _ENDED
    for slot in range(used):
        standing = _ASKED_FOR if slot == asked_for else table.standing[slot]
        if standing < best or not same_state(layout, table.windows[slot, -1], state):
            continue
        if standing == _ASKED_FOR:
            return slot
        if standing > best or found == UNKNOWN:
            found, best = slot, standing
        elif found != AMBIGUOUS and not _same_past(
            table.windows[slot], table.windows[found], state
        ):
            found = AMBIGUOUS
    return found


@inlined
def _same(a: Floats, b: Floats) -> bool:
    differences = 0
    for i in range(len(a)):
        differences += a[i] != b[i]
    return differences == 0


@inlined
def _same_past(a: Floats, b: Floats, present: Floats) -> bool:
    """Whether two windows agree in all that they would add to a query's `present` step."""
    equal = True
    for step in range(len(a) - 1):
        equal &= _same(a[step], b[step])
    for c in range(len(present)):
        equal &= a[-1, c] == b[-1, c] or not np.isnan(present[c])
    return equal
