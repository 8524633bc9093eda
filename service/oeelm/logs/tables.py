"""Logs with rows and columns: from blocks of cells to signals."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oeelm.kernels.compiled import Flags, Floats, Ints
from oeelm.logs.cells import Cells, Column
from oeelm.logs.columns import position
from oeelm.logs.options import LogOptions
from oeelm.logs.signals import Signal
from oeelm_client.errors import InputError

SPARSE = 1 / 3  # A column with this share of empty cells has a rate of its own.


class Block(NamedTuple):
    lines: pl.Series  # where each row stands in the file, from 1
    columns: list[pl.Series]


class Table(ABC):
    """A `Log` whose format is left to a subclass."""

    place: str  # what a message calls a row

    def __init__(self, columns: list[str], numeric: list[bool]) -> None:
        self.columns = columns
        self.numeric = numeric
        self.advice = ""
        self.notes: list[str] = []
        self.rows = 0
        self.skipped = 0

    @abstractmethod
    def blocks(self, places: Sequence[int]) -> Iterator[Block]:
        """The columns at those places. A row that it leaves out is added to `skipped`."""

    def read(self, channels: list[str], options: LogOptions) -> dict[str, Signal]:
        values, times, episodes = self._gather(channels, options)
        rows = len(values[channels[0]])
        self.rows = rows + self.skipped
        sparse = times is not None and any(
            np.isnan(column).mean() >= SPARSE for column in values.values()
        )

        failed = np.zeros(rows, dtype=bool)
        for column in values.values():
            failed |= np.isinf(column) if sparse else ~np.isfinite(column)
        unplaced = np.zeros(rows, dtype=bool)
        starts = np.zeros(rows, dtype=bool)
        starts[0] = True
        if episodes is not None:
            if not sparse:
                unplaced |= episodes.is_null().to_numpy()
            starts[1:] |= np.diff(_filled(episodes)) != 0
        clock = None
        if times is not None:
            unplaced |= times.is_null().to_numpy()
            clock = _filled(times)
            starts[1:] |= np.diff(clock) < 0
        self.skipped += int((failed | unplaced).sum())

        if sparse and clock is not None:
            self.notes.append(
                "A chosen column is often empty, so an empty cell was taken for 'no new sample'."
            )
            parts = _bounds(starts)
            return {
                name: _own_samples(column, clock, parts, unplaced)
                for name, column in values.items()
            }
        # A bad row is a part of its own, so nothing is held or interpolated across it.
        bad = failed | unplaced
        starts[1:] |= bad[1:] != bad[:-1]
        for column in values.values():
            column[bad] = np.nan
        parts = _bounds(starts)
        return {name: Signal(column, clock, parts) for name, column in values.items()}

    def _gather(
        self, channels: list[str], options: LogOptions
    ) -> tuple[dict[str, Floats], pl.Series | None, pl.Series | None]:
        """The channels' numbers, the times, and a number for each row's episode."""
        wanted = dict.fromkeys(channels, "--state or --action")
        if options.time is not None:
            wanted[options.time] = "--time"
        numeric = list(wanted)
        if options.episode is not None:
            wanted[options.episode] = "--episode"
        places = [position(name, self.columns, option) for name, option in wanted.items()]

        cells = Cells(options)
        values: dict[str, list[Floats]] = {name: [] for name in channels}
        times, episodes = [], []
        for lines, columns in self.blocks(places):
            block = {
                name: Column(name, column, lines, self.place)
                for name, column in zip(wanted, columns, strict=True)
            }
            cells.find_decimal_mark([block[name] for name in numeric])
            for name in channels:
                values[name].append(cells.numbers(block[name]))
            if options.time is not None:
                times.append(cells.microseconds(block[options.time]))
            if options.episode is not None:
                labels = block[options.episode].cells
                episodes.append(labels.hash().set(labels.is_null(), None))
        if not sum(map(len, values[channels[0]])):
            raise InputError("it has no rows")
        return (
            {name: np.concatenate(values.pop(name)) for name in channels},
            pl.concat(times) if times else None,
            pl.concat(episodes) if episodes else None,
        )


def _filled(column: pl.Series) -> NDArray[Any]:
    filled = column.fill_null(strategy="forward").fill_null(strategy="backward")
    return filled.fill_null(0).to_numpy()


def _bounds(starts: Flags) -> Ints:
    return np.append(np.flatnonzero(starts), len(starts))


def _own_samples(column: Floats, clock: Ints, parts: Ints, unplaced: Flags) -> Signal:
    rows = np.flatnonzero(~np.isnan(column))
    values = np.where(unplaced[rows], np.nan, column[rows])
    return Signal(values, clock[rows], np.searchsorted(rows, parts))
