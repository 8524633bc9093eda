"""The samples, the stopwatch and the rows of the table."""

import time
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from benchmarks.robots import record

SPEC = {"state": 17, "action": 6}
WARM_UP = 2000  # samples that a model learns before it is timed
HEADER = ["Work", "Ours", "Beside", "Its figure", "Result"]


class Workload:
    """A walker's transitions, in a loop."""

    def __init__(self, scale: float) -> None:
        self.scale = scale
        log = record("walker", self.sized(12_000, least=1000))
        t = np.flatnonzero(log.episode[1:] == log.episode[:-1])
        self.arrays = log.state[t], log.action[t], log.state[t + 1]
        self._rows = list(zip(*self.arrays, strict=True))

    def sized(self, length: int, least: int = 2) -> int:
        return max(round(length * self.scale), least)

    def samples(self, start: int = WARM_UP) -> Iterator[tuple[np.ndarray, ...]]:
        return (self._rows[t % len(self._rows)] for t in count(start))

    def batch(self, rows: int, start: int = 0) -> tuple[np.ndarray, ...]:
        chosen = range(start, start + rows)
        return tuple(part.take(chosen, axis=0, mode="wrap") for part in self.arrays)

    def batches(self, rows: int) -> Iterator[tuple[np.ndarray, ...]]:
        return (self.batch(rows, start) for start in count(WARM_UP, rows))

    def warmed(self, model):
        model.learn_many(*self.batch(WARM_UP))
        return model


def stopwatch(work: Callable, arguments: Iterator[tuple], calls: int) -> Callable[[], list[float]]:
    """A block of calls, which returns the seconds of each."""

    def block() -> list[float]:
        seconds = []
        for _ in range(calls):
            given = next(arguments)
            began = time.perf_counter()
            work(*given)
            seconds.append(time.perf_counter() - began)
        return seconds

    return block


def interleave(rounds: int, *blocks: Callable[[], list[float]]) -> list[np.ndarray]:
    """Run the blocks in turn, so that all meet the same machine: (rounds, calls) for each.

    A first round warms up, and is left out.
    """
    results = [[block() for block in blocks] for _ in range(rounds + 1)][1:]
    return [np.array(seconds) for seconds in zip(*results, strict=True)]


def typical(seconds: np.ndarray) -> float:
    """The median of the blocks' means. Work that is done only now and then counts in it."""
    return float(np.median(seconds.mean(axis=1)))


def duration(seconds: float) -> str:
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * factor:.3g} {unit}"


class Row(NamedTuple):
    work: str
    ours: str
    beside: str
    theirs: str
    result: float
    form: str  # of the result, such as "{:.1f} times as fast"

    def cells(self) -> list[str]:
        return [*self[:4], self.form.format(self.result)]


def faster(work: str, ours: float, beside: str, theirs: float) -> Row:
    form = "{:.2f} times as fast"
    return Row(work, duration(ours), beside, duration(theirs), theirs / ours, form)


def longer(work: str, ours: float, beside: str, theirs: float) -> Row:
    form = "{:.3g} times as long"
    return Row(work, duration(ours), beside, duration(theirs), ours / theirs, form)


def alone(work: str, result: float, form: str) -> Row:
    return Row(work, "", "", "", result, form)
