"""Resampling while the samples arrive: the grid of `oeelm replay`, over a window that slides."""

from collections import deque
from contextlib import suppress
from itertools import islice
from statistics import median
from typing import NamedTuple

import numpy as np

from oeelm_client.core.errors import InputError
from oeelm_client.signals.grid import Grid
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import SECOND, Floats, check_rotations
from oeelm_client.signals.tracks import LONGEST_DELAY, Sample, Tracks

FEWEST_INTERVALS = 10  # from which a channel's usual interval is taken,
MOST_INTERVALS = 500  # and the latest so many later on
MOST_SAMPLES = 2000  # of a channel, in which a wrap is looked for
RECENT_SAMPLES = 200  # that show whether its clock is fine enough
LONGEST_WAIT = 30 * SECOND  # for a channel to start, before the others' samples are dropped


class Transition(NamedTuple):
    state: Floats
    action: Floats
    next_state: Floats
    first: bool  # of its episode


class _Step(NamedTuple):
    time: int
    episode_start: int
    state: Floats
    action: Floats


class LiveGrid:
    """Gives each step as soon as no later message could change it.

    That is when every channel has a later sample, or has been waited for `LONGEST_DELAY`.
    A transition takes the action of `shift` steps later.
    """

    def __init__(
        self, selection: Selection, rate: float, max_gap: float | None = None, shift: int = 0
    ) -> None:
        self.selection, self._rate, self._max_gap = selection, rate, max_gap
        self._intervals = {name: deque[int](maxlen=MOST_INTERVALS) for name in selection.state}
        self._shift = shift
        self._samples = {
            name: deque[tuple[int, float]](maxlen=MOST_SAMPLES)
            for name in selection.state + selection.action
        }
        self.replaced = 0  # messages that had the time of the one before
        self.no_rotations = False  # whether the latest quaternions were not of unit length
        self.restart()

    def restart(self) -> None:
        """Drop all that has not been taken yet. The next step starts an episode."""
        self._ready: list[Transition] = []
        self._start_segment()

    def _start_segment(self) -> None:
        self._tracks = Tracks(self.selection.state + self.selection.action)
        self._done: int | None = None  # the time up to which steps have been given
        self._recent = deque[_Step](maxlen=max(self._shift, 1) + 1)  # of the present episode

    def add(self, samples: list[Sample]) -> None:
        if self._tracks.goes_back(samples):
            with suppress(InputError):  # `take` raises it again, if the cause stays.
                self._advance(wait=False)
            self._start_segment()
        for name, time, value in samples:
            self._samples[name].append((time, value))
            interval = time - self._tracks.latest.get(name, time)
            if interval and name in self._intervals:
                self._intervals[name].append(interval)
        self.replaced += self._tracks.add(samples)

    def take(self, wait: bool = True) -> list[Transition]:
        """The transitions since the last call. Without `wait`, no late message is expected."""
        self._advance(wait)
        ready, self._ready = self._ready, []
        return ready

    def values(self) -> dict[str, Floats]:
        """The latest samples of each state channel, as they came."""
        return {name: np.array([v for _, v in self._samples[name]]) for name in self._intervals}

    def waiting_for(self) -> list[str]:
        """The channels that have had no sample since the start, or since the clock went back."""
        return [name for name in self._tracks.times if name not in self._tracks.latest]

    def _advance(self, wait: bool) -> None:
        newest = max(self._tracks.latest.values(), default=0)
        fewest = FEWEST_INTERVALS if wait else 1
        if self.waiting_for() or any(len(each) < fewest for each in self._intervals.values()):
            return self._tracks.forget(newest - LONGEST_WAIT)
        for name, samples in self._samples.items():
            times, values = np.array(list(islice(reversed(samples), RECENT_SAMPLES))[::-1]).T
            _check_clock(name, times, values, name in self._intervals, self._rate)
        signals = self._tracks.signals()
        quaternions = self.selection.quaternions
        self.no_rotations = sum(check_rotations(signals, names) for names in quaternions) > 0
        intervals = {name: float(median(each)) for name, each in self._intervals.items()}
        grid = Grid(signals, self.selection, self._rate, self._max_gap, intervals)
        until = self._settled(grid, newest, wait)
        if self._done is None or until > self._done:
            self._add_steps(grid, until)
            self._done = until
            self._tracks.forget(until - int(grid.step) - 2)

    def _settled(self, grid: Grid, newest: int, wait: bool) -> int:
        """The time up to which no message that is still to come can change a step."""
        if not wait:
            latest = [self._tracks.latest[name] for name in self.selection.state]
            return max(latest) if self.selection.may_be_missing() else min(latest)
        settled = []
        for name, times in self._tracks.times.items():
            # The latest sample may yet be replaced, and a state is interpolated towards it.
            own = times[-2] if name in grid.gaps and len(times) > 1 else times[-1] - 1
            settled.append(max(own, newest - LONGEST_DELAY - int(grid.gaps.get(name, 0)) - 1))
        return min(settled)

    def _add_steps(self, grid: Grid, until: int) -> None:
        starts, ends = grid.spans()
        origins, recent = grid.first_samples(starts), self._recent
        last = recent[-1] if recent else None
        if last:  # The episode that is under way keeps its beat, though its start is forgotten.
            origins[(starts <= last.time) & (last.time <= ends)] = last.episode_start
        ticks, first = grid.ticks(origins, np.minimum(ends, until), self._done)
        states, actions, _ = grid.at(ticks, first)
        for time, origin, state, action in zip(
            ticks.tolist(),
            origins[np.searchsorted(ends, ticks)].tolist(),
            states,
            actions,
            strict=True,
        ):
            if last and (last.episode_start != origin or time - last.time >= grid.step + 2):
                recent.clear()
            recent.append(last := _Step(time, origin, state, action))
            if len(recent) == recent.maxlen:
                before, acted, after = recent[0], recent[self._shift], recent[1]
                starts_one = before.time == origin
                self._ready.append(Transition(before.state, acted.action, after.state, starts_one))


def _check_clock(name: str, times: Floats, values: Floats, is_state: bool, rate: float) -> None:
    """Refuse a clock so coarse that different samples share a time, where the steps need them."""
    intervals = np.diff(times)
    shared = int(((intervals == 0) & (np.abs(np.diff(values)) > 0)).sum())
    ticks = intervals[intervals > 0]
    if shared <= max(len(intervals) / 3, FEWEST_INTERVALS) or not len(ticks):
        return
    if (tick := float(np.median(ticks)) / SECOND) * rate > (0.5 if is_state else 1.5):
        raise InputError(
            f"{shared / len(intervals):.0%} of the samples of {name} have the time of the one "
            f"before, as their clock ticks at only {1 / tick:.3g} Hz. Publish /clock at least as "
            "often as the state (in Gazebo, raise publish_rate), or try the other --time"
        )
