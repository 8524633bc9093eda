"""Resampling: putting samples that came at their own times on one regular grid.

A state is interpolated linearly between its samples. An action is the last one at or before the
step (a zero-order hold), so no step sees a command from its future. A span is a stretch of time,
ends included, in which the channels are known; each span becomes one episode.
"""

from typing import NamedTuple

import numpy as np

from oeelm_client.core.errors import InputError
from oeelm_client.core.geometry import turn, turned, wrap
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import SECOND, Flags, Floats, Ints, Signal, Steps

GAP_INTERVALS = 5  # A gap is a silence of more than this many of a channel's usual intervals,
GAP_STEPS = 2  # and of more than this many steps.
MOST_STEPS_PER_SAMPLE = 20
BLOCK = 1 << 18  # steps resampled at a time
_NEVER = 2**62

Spans = tuple[Ints, Ints]  # starts and ends


class _Series(NamedTuple):
    """A signal on a timeline where its segments follow one another, with one sample at a time."""

    values: Floats
    times: Ints
    first: Flags  # of a segment


class Grid:
    """The signals of one log, resampled at `rate` Hz, or else at the fastest state channel's rate.

    `max_gap` is in seconds. `intervals` are the state channels' usual ones, for signals that are
    too short to show them.
    """

    def __init__(
        self,
        signals: dict[str, Signal],
        selection: Selection,
        rate: float | None = None,
        max_gap: float | None = None,
        intervals: dict[str, float] | None = None,
    ) -> None:
        self._selection = selection
        self._series, self._segment_ends = _on_one_timeline(signals)
        # How many good samples gave way to a later one of their time, in the channel with the most.
        self.replaced = max(
            int(np.isfinite(signals[name].values).sum() - np.isfinite(series.values).sum())
            for name, series in self._series.items()
        )
        intervals = intervals or {n: _usual_interval(n, self._series[n]) for n in selection.state}
        self.own_rates = {name: SECOND / interval for name, interval in intervals.items()}
        self._fastest = min(intervals, key=intervals.__getitem__)
        own_rate = self.own_rates[self._fastest]
        self.rate = rate or float(f"{own_rate:.3g}")
        if self.rate > MOST_STEPS_PER_SAMPLE * own_rate:
            raise InputError(
                f"the state has {own_rate:.3g} samples a second, far fewer than {self.rate:g}; "
                "lower --rate, or give the right --time-unit"
            )
        self.step = SECOND / self.rate
        self.gaps = {
            name: max_gap * SECOND
            if max_gap
            else max(GAP_INTERVALS * interval, GAP_STEPS * self.step)
            for name, interval in intervals.items()
        }

    def steps(self) -> Steps:
        starts, ends = self.spans()
        return self.at(*self.ticks(self.first_samples(starts), ends))

    def spans(self) -> Spans:
        optional = bool(self._selection.may_be_missing())
        spans = [_measured(self._series[name], gap, optional) for name, gap in self.gaps.items()]
        if optional:  # Any one state channel keeps the episode going.
            spans = [_covered(spans, 1)]
        spans += [self._held(self._series[name]) for name in self._selection.action]
        return _covered(spans, len(spans))

    def first_samples(self, starts: Ints) -> Ints:
        """An episode starts on a sample, so that a regular log is not interpolated at all."""
        names = self._selection.may_be_missing() or [self._fastest]
        clocks = (np.append(self._series[name].times, _NEVER) for name in names)
        return np.asarray(np.min([times[np.searchsorted(times, starts)] for times in clocks], 0))

    def ticks(self, starts: Ints, ends: Ints, after: int | None = None) -> tuple[Ints, Flags]:
        """The times of the steps of episodes, later than `after`, and which of them start one."""

        def steps_until(times: Ints | int) -> Ints:
            return np.maximum(np.ceil((times - starts + 0.5) / self.step), 0).astype(np.int64)

        earlier = np.zeros_like(starts) if after is None else steps_until(after)
        counts = np.maximum(steps_until(ends) - earlier, 0)
        ages = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts - earlier, counts)
        return np.repeat(starts, counts) + np.rint(ages * self.step).astype(np.int64), ages == 0

    def at(self, ticks: Ints, first: Flags) -> Steps:
        states = np.empty((len(ticks), len(self._selection.state)))
        actions = np.empty((len(ticks), len(self._selection.action)))
        for start in range(0, len(ticks), BLOCK):
            block = slice(start, start + BLOCK)
            states[block] = self._states_at(ticks[block])
            for place, name in enumerate(self._selection.action):
                series = self._series[name]
                actions[block, place] = series.values[_latest(series, ticks[block])]
        return Steps(states, actions, first)

    def unused(self) -> tuple[int, int]:
        """How many good samples of the fastest state channel lie in no episode, and of how many."""
        series = self._series[self._fastest]
        times = series.times[np.isfinite(series.values)]
        starts, ends = self.spans()
        counts = np.searchsorted(times, ends, side="right") - np.searchsorted(times, starts)
        return len(times) - int(counts[ends - starts + 1 >= self.step].sum()), len(times)

    def _held(self, series: _Series) -> Spans:
        """A command holds through any silence, until a failed one or the end of its segment."""
        firsts, lasts = _runs(np.isfinite(series.values), series.first)
        ends = self._segment_ends[np.searchsorted(self._segment_ends, series.times[lasts])]
        following = np.append(series.times, _NEVER)[lasts + 1]
        return series.times[firsts], np.minimum(following - 1, ends)

    @np.errstate(invalid="ignore")  # Missing values go through as NaN.
    def _states_at(self, ticks: Ints) -> Floats:
        names = self._selection.state
        before, after, share = (np.empty((len(ticks), len(names))) for _ in range(3))
        for place, name in enumerate(names):
            values, times, first = series = self._series[name]
            left = np.maximum(_latest(series, ticks), 0)
            elapsed = ticks - times[left]
            right = np.minimum(left + (elapsed > 0), len(times) - 1)
            interval = times[right] - times[left]
            between = (interval > 0) & (interval <= self.gaps[name]) & ~first[right]
            before[:, place], after[:, place] = values[left], values[right]
            share[:, place] = np.where(
                between | (elapsed == 0), elapsed / np.maximum(interval, 1), np.nan
            )

        change = after - before
        angles, periods = self._selection.angle_places()
        change[:, angles] = wrap(change[:, angles], periods)
        states = before + share * change
        for quaternion in self._selection.quaternions:
            q = [names.index(name) for name in quaternion]
            states[:, q] = turned(before[:, q], share[:, q[:1]] * turn(before[:, q], after[:, q]))
        return np.where(np.isfinite(states), states, np.nan)


def _on_one_timeline(signals: dict[str, Signal]) -> tuple[dict[str, _Series], Ints]:
    """Shift each segment to just after the one before it. Also gives the time at which each ends.

    The first segment keeps its times.
    """
    # The columns of a table share their times, which are kept once.
    clocks = {
        id(signal.times): (signal.times, signal.segments)
        for signal in signals.values()
        if signal.times is not None
    }
    count = len(next(iter(signals.values())).segments) - 1
    earliest, latest = np.full(count, _NEVER - 1), np.full(count, 1 - _NEVER)
    for times, segments in clocks.values():
        used = segments[1:] > segments[:-1]
        earliest[used] = np.minimum(earliest[used], times[segments[:-1][used]])
        latest[used] = np.maximum(latest[used], times[segments[1:][used] - 1])
    ends = np.cumsum(np.maximum(latest - earliest, 0) + 1)
    if earliest[0] <= latest[0]:
        ends += earliest[0] - 1

    shifted = {}
    for key, (times, segments) in clocks.items():
        times = times + np.repeat(ends - latest, np.diff(segments))
        kept = np.diff(times, append=_NEVER) > 0  # Of samples with one time, the last counts.
        times = times[kept]
        shifted[key] = kept, times, np.diff(np.searchsorted(ends, times), prepend=-1) > 0
    series = {}
    for name, signal in signals.items():
        kept, times, first = shifted[id(signal.times)]
        series[name] = _Series(signal.values if kept.all() else signal.values[kept], times, first)
    return series, ends


def _usual_interval(name: str, series: _Series) -> float:
    intervals = np.diff(series.times)[~series.first[1:]]
    if not len(intervals):
        raise InputError(
            f"{name!r} has no two samples in a row at rising times; leave it out, or see --time"
        )
    return float(np.median(intervals))


def _measured(series: _Series, gap: float, failed_too: bool) -> Spans:
    breaks = series.first | (np.diff(series.times, prepend=0) > gap)
    firsts, lasts = _runs(np.isfinite(series.values) | failed_too, breaks)
    return series.times[firsts], series.times[lasts]


def _runs(good: Flags, breaks: Flags) -> tuple[Ints, Ints]:
    """The first and last index of each run of good samples. A break comes before its sample."""
    continues = np.zeros(len(good) + 1, dtype=bool)
    continues[1:-1] = good[1:] & good[:-1] & ~breaks[1:]
    return np.flatnonzero(good & ~continues[:-1]), np.flatnonzero(good & ~continues[1:])


def _covered(spans: list[Spans], least: int) -> Spans:
    """The stretches of time that at least so many of the channels' spans cover."""
    starts, ends = (np.concatenate(edges) for edges in zip(*spans, strict=True))
    edges = np.concatenate((starts, ends))
    order = np.argsort(edges, kind="stable")  # At one time, starts come before ends.
    enough = np.cumsum(np.where(order < len(starts), 1, -1)) >= least
    turns = edges[order[np.flatnonzero(np.diff(enough, prepend=False))]]
    return turns[::2], turns[1::2]


def _latest(series: _Series, ticks: Ints) -> Ints:
    return np.searchsorted(series.times, ticks, side="right") - 1
