"""Putting samples that came at their own times on one regular grid.

A state is interpolated between its samples. An action is the last one at or before the step, so
no step sees a command from its future. Times are whole microseconds.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints
from oeelm.logs.columns import Channels
from oeelm.logs.signals import Signal
from oeelm.logs.steps import Steps
from oeelm_client.errors import InputError
from oeelm_client.geometry import turn, turned, wrap

SECOND = 1_000_000
GAP_INTERVALS = 5  # A gap is a silence of more than this many of a channel's usual intervals,
GAP_STEPS = 2  # and of more than this many steps.
MOST_STEPS_PER_SAMPLE = 20
BLOCK = 1 << 18  # steps resampled at a time


class _Line(NamedTuple):
    """A signal on a timeline where its parts follow one another, with one sample at a time."""

    values: Floats
    times: Ints
    opens: Flags  # the first sample of a part


class Grid:
    """The signals of one log, ready to be sampled at any rate."""

    def __init__(self, signals: dict[str, Signal], channels: Channels) -> None:
        self._channels = channels
        self._lines, self._part_ends = _on_one_timeline(signals)
        self._intervals = {name: _usual_interval(self._lines[name]) for name in channels.state}
        for name, interval in self._intervals.items():
            if interval == 0:
                raise InputError(f"{name!r} has no two samples in a row at rising times")

    def rates(self) -> dict[str, float]:
        """How often each state channel is usually sampled, in Hz."""
        return {name: SECOND / interval for name, interval in self._intervals.items()}

    def steps(self, rate: float, max_gap: float | None) -> Steps:
        own_rate = max(self.rates().values())
        if rate > MOST_STEPS_PER_SAMPLE * own_rate:
            raise InputError(
                f"the state has {own_rate:.3g} samples a second, far fewer than {rate:g}; "
                "lower --rate, or give the right --time-unit"
            )
        ticks, first = self._ticks(SECOND / rate, max_gap)
        states = np.empty((len(ticks), len(self._channels.state)))
        actions = np.empty((len(ticks), len(self._channels.action)))
        for start in range(0, len(ticks), BLOCK):
            block = slice(start, start + BLOCK)
            states[block] = self._states_at(ticks[block])
            for place, name in enumerate(self._channels.action):
                line = self._lines[name]
                actions[block, place] = line.values[_latest(line, ticks[block])]
        return Steps(states, actions, first)

    def _ticks(self, step: float, max_gap: float | None) -> tuple[Ints, Flags]:
        """The time of each step, and whether it starts an episode."""
        spans = [self._held_spans(self._lines[name]) for name in self._channels.action]
        for name, interval in self._intervals.items():
            usual = max(GAP_INTERVALS * interval, GAP_STEPS * step)
            gap = usual if max_gap is None else max_gap * SECOND
            spans.append(_measured_spans(self._lines[name], gap))
        starts, ends = _overlap(spans)

        # An episode starts on a sample, so that a regular log is not interpolated at all.
        fastest = self._lines[min(self._intervals, key=self._intervals.__getitem__)]
        starts = fastest.times[np.searchsorted(fastest.times, starts)]
        counts = np.maximum(np.ceil((ends - starts + 0.5) / step), 0).astype(np.int64)
        ages = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return np.repeat(starts, counts) + np.rint(ages * step).astype(np.int64), ages == 0

    def _held_spans(self, line: _Line) -> tuple[Ints, Ints]:
        """A command holds through any silence, until a failed one or the end of its part."""
        firsts, lasts = _runs(np.isfinite(line.values), line.opens)
        part_ends = self._part_ends[np.searchsorted(self._part_ends, line.times[lasts])]
        following = np.append(line.times, np.iinfo(np.int64).max)[lasts + 1]
        return line.times[firsts], np.minimum(following - 1, part_ends)

    def _states_at(self, ticks: Ints) -> Floats:
        names = self._channels.state
        before, after, share = (np.empty((len(ticks), len(names))) for _ in range(3))
        for place, name in enumerate(names):
            line = self._lines[name]
            left = _latest(line, ticks)
            elapsed = ticks - line.times[left]
            right = left + (elapsed > 0)
            before[:, place], after[:, place] = line.values[left], line.values[right]
            share[:, place] = elapsed / np.maximum(line.times[right] - line.times[left], 1)

        change = after - before
        angles = [names.index(name) for name in self._channels.angles]
        change[:, angles] = wrap(change[:, angles])
        states = before + share * change
        for quaternion in self._channels.quaternions:
            q = [names.index(name) for name in quaternion]
            states[:, q] = turned(before[:, q], share[:, q[:1]] * turn(before[:, q], after[:, q]))
        return states


def _on_one_timeline(signals: dict[str, Signal]) -> tuple[dict[str, _Line], Ints]:
    """Shift each part to just after the one before it. Also gives the time at which each ends."""
    # The columns of a table share their times, which are kept once.
    clocks = {
        id(signal.times): (signal.times, signal.parts)
        for signal in signals.values()
        if signal.times is not None
    }
    count = len(next(iter(signals.values())).parts) - 1
    earliest, latest = np.full(count, 2**62 - 1), np.full(count, 1 - 2**62)
    for times, parts in clocks.values():
        used = parts[1:] > parts[:-1]
        earliest[used] = np.minimum(earliest[used], times[parts[:-1][used]])
        latest[used] = np.maximum(latest[used], times[parts[1:][used] - 1])
    ends = np.cumsum(np.maximum(latest - earliest, 0) + 1)

    shifted = {}
    for key, (times, parts) in clocks.items():
        times = times + np.repeat(ends - latest, np.diff(parts))
        kept = np.diff(times, append=2**62) > 0  # Of samples with one time, the last counts.
        times = times[kept]
        shifted[key] = kept, times, np.diff(np.searchsorted(ends, times), prepend=-1) > 0
    lines = {}
    for name, signal in signals.items():
        kept, times, opens = shifted[id(signal.times)]
        lines[name] = _Line(signal.values if kept.all() else signal.values[kept], times, opens)
    return lines, ends


def _usual_interval(line: _Line) -> float:
    intervals = np.diff(line.times)[~line.opens[1:]]
    return float(np.median(intervals)) if len(intervals) else 0.0


def _measured_spans(line: _Line, gap: float) -> tuple[Ints, Ints]:
    breaks = line.opens | (np.diff(line.times, prepend=0) > gap)
    firsts, lasts = _runs(np.isfinite(line.values), breaks)
    return line.times[firsts], line.times[lasts]


def _runs(good: Flags, breaks: Flags) -> tuple[Ints, Ints]:
    """The first and last index of each run of good samples. A break comes before its sample."""
    continues = np.zeros(len(good) + 1, dtype=bool)
    continues[1:-1] = good[1:] & good[:-1] & ~breaks[1:]
    return np.flatnonzero(good & ~continues[:-1]), np.flatnonzero(good & ~continues[1:])


def _overlap(spans: list[tuple[Ints, Ints]]) -> tuple[Ints, Ints]:
    """The spans of time, ends included, in which every channel is known."""
    starts, ends = (np.concatenate(edges) for edges in zip(*spans, strict=True))
    edges = np.concatenate((starts, ends))
    order = np.argsort(edges, kind="stable")  # At one time, starts come before ends.
    known = np.cumsum(np.where(order < len(starts), 1, -1))
    complete = np.flatnonzero(known == len(spans))
    return edges[order[complete]], edges[order[complete + 1]]


def _latest(line: _Line, ticks: Ints) -> Ints:
    return np.searchsorted(line.times, ticks, side="right") - 1
