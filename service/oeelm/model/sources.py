"""The sources of a model's samples, each with a slot in a table of bounded size."""

from collections import OrderedDict
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints
from oeelm.kernels.handle import Handle
from oeelm.kernels.simd import aligned_zeros
from oeelm.model import trails
from oeelm.model.encoding import Layout
from oeelm.model.trails import ENDED, FREE, RUNNING, STARTS, Table
from oeelm_client.core.errors import InputError
from oeelm_client.core.files import Arrays
from oeelm_client.core.sources import UNKNOWN, is_named
from oeelm_client.core.vectors import listed

MAX_SOURCES = 1024

_FIRST = {False: trails.CONTINUES, True: STARTS, None: trails.UNSAID}


class Gaps(NamedTuple):
    """How a source's channels have lately been read. Each has a number for each channel."""

    missing: Ints  # readings in a row that lacked it
    interval: Ints  # samples between its last two readings; 0 before the episode's first reading
    reading: Floats  # the last one


class Histories:
    """Finds the past of a query's state among the sources."""

    def __init__(self, table: Table, slots: "OrderedDict[str, int]", free: list[int]) -> None:
        self.table = table
        self._handle = Handle(table)
        self._slots = slots  # the longest silent first
        self._free = free  # the slots below the highest one that are not in use

    def check_known(self, source: str) -> None:
        if source not in self._slots:
            raise InputError(
                f"source is {source!r:.60}, from which the model has no sample; by name it knows"
                f" {listed([name for name in self._slots if is_named(name)])}."
                " Before a source's first sample, leave out source=, or give past=([], [])",
                "unknown_source",
            )

    def recall(self, layout: Handle[Layout], source: str, windows: Floats) -> Ints:
        """Fill each window from the source that is at its present state, or lately was.

        That is its past, and the stand-ins for what its present lacks. Returns how many real past
        steps each has, or `UNKNOWN` or `AMBIGUOUS`.
        """
        used, slot = len(self._slots) + len(self._free), self._slots.get(source, UNKNOWN)
        return trails.recall(layout, self._handle, used, slot, windows)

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
            aligned_zeros((MAX_SOURCES, trails.length(history), states + actions), np.float64),
            np.zeros((MAX_SOURCES, states)),
        )
        super().__init__(table, OrderedDict(), [])
        self._states = states
        self.gaps: dict[str, Gaps] = {}  # of each source whose latest sample lacked a value

    @staticmethod
    def memory(states: int, actions: int, history: int) -> int:
        return 8 * MAX_SOURCES * (2 + trails.length(history) * (states + actions) + states)

    def __len__(self) -> int:
        return len(self._slots)

    def route(self, name: str, first: bool | None) -> tuple[int, int]:
        """A sample's slot, and whether it starts an episode."""
        if name not in self._slots:
            return self._admit(name), STARTS
        self._slots.move_to_end(name)
        return self._slots[name], _FIRST[first]

    def slots(self) -> list[int]:
        """Those in use, in the order of `export`."""
        return list(self._slots.values())

    def end_episode(self, name: str) -> None:
        if name in self._slots:
            self.table.standing[self._slots[name]] = ENDED

    def forget(self, name: str) -> None:
        if name in self._slots:
            self._free.append(self._slots.pop(name))
            self.gaps.pop(name, None)
            self.table.standing[self._free[-1]] = FREE

    def longest_missing(self) -> Ints:
        """By channel: for how many samples it has been missing, at most, in a running episode."""
        standing, slots = self.table.standing, self._slots
        counts = [
            each.missing for name, each in self.gaps.items() if standing[slots[name]] == RUNNING
        ]
        return np.asarray(np.max([np.zeros(self._states, np.int64), *counts], axis=0))

    def export(self) -> tuple[list[str], Arrays]:
        """The names, the longest silent first, and new arrays with a row for each."""
        slots = np.array(list(self._slots.values()), np.int64)
        standing, depth, steps, travel = (part[slots] for part in self.table)
        missing, interval = np.zeros((2, *travel.shape), np.int64)
        gaps, gapped = (
            Gaps(missing, interval, np.zeros(travel.shape)),
            np.zeros(len(slots), np.bool_),
        )
        for row, name in enumerate(self._slots) if self.gaps else ():
            if name in self.gaps:
                gapped[row], (missing[row], interval[row], gaps.reading[row]) = (
                    True,
                    self.gaps[name],
                )
        return list(self._slots), {
            "running": standing == RUNNING,
            "depth": depth,
            "states": steps[:, :, : self._states].copy(),
            "actions": steps[:, :-1, self._states :].copy(),
            "travel": travel,
            "gapped": gapped,
            **gaps._asdict(),
        }

    def admit(self, names: list[str]) -> None:
        """The first step of restoring an empty table, after which `export` has the right shapes."""
        if len(set(names)) != len(names) or len(names) > MAX_SOURCES:
            raise ValueError("the sources are repeated, or too many")
        for name in names:
            self._admit(name)

    def restore(self, arrays: Arrays) -> None:
        """Undo `export`. Raises `ValueError` if the numbers make no sense."""
        standing, depth, steps, travel = (part[: len(self)] for part in self.table)
        standing[:] = np.where(arrays["running"], RUNNING, ENDED)
        depth[:], travel[:] = arrays["depth"], arrays["travel"]
        steps[:, :, : self._states] = arrays["states"]
        steps[:, :-1, self._states :] = arrays["actions"]
        if ((depth < 0) | (depth >= steps.shape[1])).any():
            raise ValueError("a source has more past steps than are kept, or fewer than none")
        gaps = Gaps._make(arrays[name] for name in Gaps._fields)
        if any(((count < 0) | (count > 2**62)).any() for count in gaps[:2]):
            raise ValueError("a count of missing values is out of range")
        for row, name in enumerate(self._slots):
            if arrays["gapped"][row]:
                self.gaps[name] = Gaps._make(part[row].copy() for part in gaps)

    def _admit(self, name: str) -> int:
        if len(self._slots) == MAX_SOURCES:
            silent, slot = self._slots.popitem(last=False)
            self.gaps.pop(silent, None)
        else:
            slot = self._free.pop() if self._free else len(self._slots)
        self._slots[name] = slot
        return slot
