"""A log as a model needs it: one row for each time step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints
from oeelm.logs.columns import Channels
from oeelm.logs.signals import Signal


class Steps(NamedTuple):
    """Row `t`'s action leads to row `t + 1`, unless that row is the first of an episode."""

    states: Floats  # (N, S)
    actions: Floats  # (N, A)
    first: Flags  # (N,)

    def transitions(self) -> Ints:
        """The rows that have a next state."""
        return np.flatnonzero(~self.first[1:])

    def episodes(self) -> int:
        """How many have a transition."""
        return int((self.first[:-1] & ~self.first[1:]).sum())

    def ages(self) -> Ints:
        """How many steps of its episode lie before each row."""
        rows = np.arange(len(self.first))
        return rows - np.maximum.accumulate(rows * self.first)


def steps_from_rows(signals: dict[str, Signal], channels: Channels) -> Steps:
    """For a table without times. The rows with a failed reading are left out."""
    some = signals[channels.state[0]]
    good = np.ones(len(some.values), dtype=bool)
    for signal in signals.values():
        good &= np.isfinite(signal.values)
    first = np.zeros_like(good)
    first[some.parts[:-1]] = True
    first[1:] |= ~good[:-1]

    def matrix(names: list[str]) -> Floats:
        columns = np.empty((int(good.sum()), len(names)))
        for place, name in enumerate(names):
            columns[:, place] = signals[name].values[good]
        return columns

    return Steps(matrix(channels.state), matrix(channels.action), first[good])


def joined(logs: Sequence[Steps]) -> Steps:
    if len(logs) == 1:
        return logs[0]
    return Steps(*(np.concatenate(arrays) for arrays in zip(*logs, strict=True)))
