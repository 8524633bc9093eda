"""From a table's rows to signals: which rows are of no use, and where the log is cut."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oeelm.logs.log import MOST_EXAMPLES, Account, counted, examples, refuse_empty
from oeelm.logs.options import LogOptions
from oeelm.logs.tables import ends
from oeelm.logs.wild import wild_note, wild_times, wild_values
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import SECOND, Flags, Floats, Ints, Signal

SPARSE = 1 / 3  # A column with this share of empty cells has a rate of its own.
# Rows are regular if no time is further than this share of an interval from a straight line, and
# if their rate differs from a round one, or from a multiple of `--rate`, by at most this share.
MOST_JITTER = 0.05
MOST_DRIFT = 0.005
HEAD_ROWS = 10_000  # that are looked at first, to spare a long log the work


class Rows(NamedTuple):
    values: dict[str, Floats]  # NaN for an empty cell, and infinity for a value that is not finite
    times: pl.Series | None  # microseconds
    episodes: pl.Series | None  # a number that changes with the episode
    markers: dict[str, Floats]  # see `ends`
    starts: list[int]  # further rows that start an episode
    lines: Ints  # where each row stands in the file
    place: str  # the word for that

    def where(self, flags: Flags) -> str:
        return f"{self.place}{'s' * (int(flags.sum()) > 1)} {examples(self.lines[flags])}"

    def where_each(self, flags: dict[str, Flags]) -> str:
        found = [f"{name!r} on {self.where(each)}" for name, each in flags.items() if each.any()]
        more = len(found) - MOST_EXAMPLES // 2
        return "; ".join(found[: MOST_EXAMPLES // 2]) + f"; and {more} more columns" * (more > 0)


def to_signals(
    rows: Rows, selection: Selection, options: LogOptions, account: Account, own_rates: bool
) -> dict[str, Signal]:
    values = rows.values
    refuse_empty(values)
    account.rows += len(rows.lines)
    empty_shares = (np.isnan(column).mean() for column in values.values())
    sparse = rows.times is not None and (own_rates or max(empty_shares) >= SPARSE)
    if sparse:
        account.notes.append(
            "A chosen column is often empty, so an empty cell was taken for 'no new sample'."
        )
    failed = _failed(rows, selection, options, account, sparse)

    starts = np.zeros_like(failed)
    starts[[0, *rows.starts]] = True
    unplaced = np.zeros_like(failed)  # in time or in an episode
    if rows.episodes is not None:
        unplaced |= rows.episodes.is_null().to_numpy() & (not sparse)
        starts[1:] |= np.diff(_filled(rows.episodes)) != 0
    clock = None
    if rows.times is not None:
        # A row with no chosen value is some other sensor's, whose clock is of no concern.
        used = ~_all_of([np.isnan(column) for column in values.values()]) | (not sparse)
        one_rate = not (sparse or options.join)
        clock, timeless = _clock(rows.times, used, one_rate)
        clock = _regular(clock, options.rate) if one_rate else clock
        unplaced |= timeless
        # Rows that are sorted by channel go back in time, although no channel does.
        if not sparse or any(
            (np.diff(clock[~np.isnan(column)]) < 0).any() for column in values.values()
        ):
            starts[1:] |= np.diff(clock) < 0
    for name, marks in rows.markers.items():
        if (more := ends.new_starts(name, marks, starts)).any():
            starts |= more
            account.notes.append(f"Episodes end where {name!r} shows it.")
    if (unplaced & ~failed).any():
        account.notes.append(
            f"Skipped for an empty or wild time or episode: {rows.where(unplaced & ~failed)}."
        )
    account.skipped += int((failed | unplaced).sum())

    if clock is not None and (sparse or options.join):
        signals = {}
        for name, column in values.items():
            own = np.flatnonzero(~(sparse & np.isnan(column)) & ~unplaced)
            signals[name] = Signal(column[own], clock[own], np.searchsorted(own, _bounds(starts)))
        return signals
    # A bad row is a segment of its own, so nothing is held or interpolated across it.
    bad = failed | unplaced
    starts[1:] |= bad[1:] != bad[:-1]
    for column in values.values():
        column[bad] = np.nan
    segments = _bounds(starts)
    return {name: Signal(column, clock, segments) for name, column in values.items()}


def _failed(
    rows: Rows, selection: Selection, options: LogOptions, account: Account, sparse: bool
) -> Flags:
    """The rows that lack a value which is needed. A wild value becomes a failed reading."""
    needed = [name for name in rows.values if name not in selection.may_be_missing()]
    lacking = {name: (np.isinf if sparse else _not_finite)(rows.values[name]) for name in needed}
    checked = {} if options.keep_wild else rows.values
    wild = {name: wild_values(each, selection.period(name)) for name, each in checked.items()}
    if count := int(_any_of(list(wild.values()), len(rows.lines)).sum()):
        account.notes.append(wild_note(counted(count, "row"), rows.where_each(wild)))
        for name, flags in wild.items():
            rows.values[name][flags] = np.inf
    if where := rows.where_each(lacking):
        states = any(lacking[name].any() for name in selection.state if name in lacking)
        advice = " With --missing predict, a row can do without a state value." * states
        account.notes.append(f"Skipped for an empty or non-finite value: {where}.{advice}")
    flags_of_needed = [*lacking.values(), *(wild[name] for name in needed if name in wild)]
    return _any_of(flags_of_needed, len(rows.lines))


def _clock(times: pl.Series, used: Flags, regular: bool) -> tuple[Ints, Flags]:
    """A time for every row, and the used rows that had none to trust."""
    timeless = times.is_null().to_numpy() & used
    known = np.flatnonzero(used & ~timeless)
    timeless[known[wild_times(times.gather(known).to_numpy(), regular)]] = True
    return _filled(times.set(pl.Series(timeless | ~used), None)), timeless


def _regular(clock: Ints, rate: float | None) -> Ints:
    """The times of rows that come at a steady rate, without their rounding and their drift.

    A row that is a microsecond late for its step would otherwise have its action put on the next.
    """
    head = clock[:HEAD_ROWS]
    if len(head) < len(clock) and _regular(head, rate) is head:
        return clock
    intervals = np.diff(clock)
    if not (intervals > 0).any():
        return clock
    counts = np.rint(intervals / np.median(intervals[intervals > 0]))
    if not (single := counts == 1).any():
        return clock
    own = SECOND / intervals[single].mean()
    nominal = rate * max(round(own / rate), 1) if rate else float(f"{own:.3g}")
    if abs(nominal / own - 1) > MOST_DRIFT:
        return clock
    exact = np.empty_like(clock)
    for start, end in pairwise([0, *(np.flatnonzero(intervals < 0) + 1), len(clock)]):
        elapsed = clock[start:end] - clock[start]
        numbers = np.append(0, np.cumsum(counts[start : end - 1]))
        line = numbers * (elapsed[-1] / max(numbers[-1], 1))
        if np.abs(elapsed - line).max() > MOST_JITTER * SECOND / own:
            return clock
        exact[start:end] = clock[start] + np.rint(numbers * (SECOND / nominal)).astype(np.int64)
    return exact


def _not_finite(values: Floats) -> Flags:
    return ~np.isfinite(values)


def _any_of(flags: list[Flags], size: int) -> Flags:
    return np.asarray(np.logical_or.reduce([np.zeros(size, dtype=bool), *flags]))


def _all_of(flags: list[Flags]) -> Flags:
    return np.asarray(np.logical_and.reduce(flags))


def _filled(column: pl.Series) -> NDArray[Any]:
    filled = column.fill_null(strategy="forward").fill_null(strategy="backward")
    return filled.fill_null(0).to_numpy()


def _bounds(starts: Flags) -> Ints:
    return np.append(np.flatnonzero(starts), len(starts))
