"""Signals as they were sampled, and steps as a model needs them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm_client.core.channels import UNIT_TOLERANCE
from oeelm_client.core.errors import InputError
from oeelm_client.signals.selection import Selection

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

SECOND = 1_000_000  # Times are whole microseconds.


class Signal(NamedTuple):
    """The samples of one channel. A value that is not finite is a failed reading.

    A log is cut into segments, the same number for all its channels. Time never goes back within
    a segment, and no episode goes on from one to the next.
    """

    values: Floats
    times: Ints | None  # None if each row of the log is one step
    segments: Ints  # the index at which each starts, and at which the last one ends

    def rate(self) -> float:
        """Its usual samples a second, or 1 if its times do not show that."""
        intervals = np.diff(self.times) if self.times is not None else np.empty(0)
        return SECOND / float(np.median(intervals[intervals > 0])) if (intervals > 0).any() else 1.0


class Steps(NamedTuple):
    """Row `t`'s action leads to row `t + 1`, unless that row is the first of an episode."""

    states: Floats  # (N, S); NaN for a missing value, if the selection allows those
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

    def held(self) -> Floats:
        """The states, with the last known value for a missing one, or else the first known one."""
        known = ~np.isnan(self.states)
        if known.all():
            return self.states
        rows = np.where(known, np.arange(len(known))[:, None], known.argmax(axis=0))
        return np.take_along_axis(self.states, np.maximum.accumulate(rows), axis=0)

    def shifted(self, lead: int) -> "Steps":
        """With the action that stands `lead` rows later. An episode's last few steps have none."""
        ends = np.append(np.flatnonzero(self.first)[1:], len(self.first))
        left = ends[np.cumsum(self.first) - 1] - np.arange(len(self.first))
        rows = np.flatnonzero(left >= lead)
        return Steps(
            self.states[rows],
            self.actions[rows + np.minimum(lead, left[rows] - 1)],
            self.first[rows],
        )


def check_rotations(signals: dict[str, Signal], names: Sequence[str]) -> int:
    """Turn a quaternion that is no rotation into a failed reading. Returns how many were finite."""
    parts = [signals[name] for name in names]
    if not all(np.array_equal(part.times, parts[0].times) for part in parts):  # type: ignore[arg-type]
        raise InputError(f"the channels of the quaternion {list(names)} are not sampled together")
    values = np.array([part.values for part in parts])
    with np.errstate(over="ignore"):
        wrong = ~(np.abs(np.linalg.norm(values, axis=0) - 1) <= UNIT_TOLERANCE)
    for part in parts:
        part.values[wrong] = np.nan
    return int((wrong & np.isfinite(values).all(axis=0)).sum())


def steps_from_rows(signals: dict[str, Signal], selection: Selection) -> Steps:
    """For a table without times. The rows that lack a value which is needed are left out."""
    some = signals[selection.state[0]]
    good = np.ones(len(some.values), dtype=bool)
    for name in signals.keys() - selection.may_be_missing():
        good &= np.isfinite(signals[name].values)
    first = np.zeros_like(good)
    first[some.segments[:-1]] = True
    first[1:] |= ~good[:-1]

    def matrix(names: list[str]) -> Floats:
        columns = np.empty((int(good.sum()), len(names)))
        for place, name in enumerate(names):
            columns[:, place] = signals[name].values[good]
        columns[np.isinf(columns)] = np.nan
        return columns

    return Steps(matrix(selection.state), matrix(selection.action), first[good])


def concatenate(logs: Sequence[Steps]) -> Steps:
    if len(logs) == 1:
        return logs[0]
    return Steps(*(np.concatenate(arrays) for arrays in zip(*logs, strict=True)))


def windows(rows: Ints, ages: Ints, history: int) -> Ints:
    """Each row, after so many before it. An episode's oldest is repeated, as a model does."""
    return rows[:, None] - np.minimum(np.arange(history, -1, -1), ages[rows, None])
