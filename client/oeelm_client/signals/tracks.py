"""Collecting samples that arrive one message at a time."""

from array import array
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from oeelm_client.signals.steps import SECOND, Signal

Sample = tuple[str, int, float]  # a channel, the time in microseconds, and the value

LONGEST_DELAY = SECOND  # by which one topic's messages may come later than another's


class Tracks:
    """Each channel's samples so far. A clock that goes back starts a new segment for all."""

    def __init__(self, names: Sequence[str]) -> None:
        self.times = {name: array("q") for name in names}
        self._values = {name: array("d") for name in names}
        self._segments = {name: [0] for name in names}
        self.latest: dict[str, int] = {}  # each channel's time, in the present segment

    def goes_back(self, samples: list[Sample]) -> bool:
        return any(time < self.latest.get(name, time) for name, time, _ in samples)

    def add(self, samples: list[Sample]) -> bool:
        """Add those of one message. Returns whether one replaced a sample of the same time."""
        if self.goes_back(samples):
            self.latest.clear()
            for name, segments in self._segments.items():
                segments.append(len(self.times[name]))
        replaced = False
        for name, time, value in samples:
            if time == self.latest.get(name):
                self._values[name][-1], replaced = value, True
            else:
                self.latest[name] = time
                self.times[name].append(time)
                self._values[name].append(value)
        return replaced

    def forget(self, before: int) -> None:
        """Keep what is needed to resample from that time on. There must be only one segment."""
        for name, times in self.times.items():
            count = max(bisect_right(times, before) - 1, 0)
            del times[:count], self._values[name][:count]

    def signals(self) -> dict[str, Signal]:
        return {
            name: Signal(
                np.array(self._values[name], np.float64),
                np.array(times, np.int64),
                np.array([*self._segments[name], len(times)]),
            )
            for name, times in self.times.items()
        }
