"""Logs with rows and columns: from blocks of cells to the chosen columns as numbers."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from oeelm.logs.log import Account, Log, examples
from oeelm.logs.options import LogOptions
from oeelm.logs.tables import ends
from oeelm.logs.tables.cells import Cells, Column
from oeelm.logs.tables.rows import Rows, to_signals
from oeelm_client.core.errors import InputError
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import Floats, Signal

# Columns that may say which of several sensors, joints or robots a row belongs to.
_SOURCE = re.compile(
    r"(.*[._ ])?(i|c|id|instance|name|frame|joint|motor|sensor|imu|robot|agent|topic|source|env)",
    re.IGNORECASE,
)
MOST_SOURCES = 64


class Block(NamedTuple):
    lines: pl.Series  # where each row stands in the file, from 1
    columns: list[pl.Series]
    first: bool = False  # It starts an episode, as the next file of a folder does.


class Table(Log):
    """A log whose format is left to a subclass."""

    place = "row"  # what a message calls a row
    own_rates = False  # whether an empty cell is known to mean "no new sample"
    episode: str | None = None  # the column that stands in for `--episode`

    @abstractmethod
    def blocks(self, places: Sequence[int], account: Account) -> Iterator[Block]:
        """The columns, and after them the aliases, at those places."""

    def reserved(self, options: LogOptions) -> list[str]:
        return self.named_by(options) + list(filter(ends.FLAG.fullmatch, self._markers(options)))

    def named_by(self, options: LogOptions) -> list[str]:
        return self._clock(options) + self._episodes(options) + list(self._filters(options))

    def read(
        self, selection: Selection, options: LogOptions, account: Account
    ) -> dict[str, Signal]:
        rows = self._gather(selection.state + selection.action, options, account)
        return to_signals(rows, selection, options, account, self.own_rates)

    def taking_turns(
        self, options: LogOptions, any_text: bool = False
    ) -> tuple[str, list[str]] | None:
        """A column which shows that the first rows come from several sources, and its values."""
        names = [
            name
            for name, numeric in zip(self.columns, self.numeric, strict=True)
            if _SOURCE.fullmatch(name) or ((any_text or name.startswith("column_")) and not numeric)
        ]
        if options.where or not names:
            return None
        block = next(self.blocks([self.columns.index(name) for name in names], Account()), None)
        for name, cells in zip(names, block.columns if block else (), strict=False):
            cells = cells.cast(pl.String).drop_nulls()
            values = cells.unique(maintain_order=True).to_list()
            few = 1 < len(values) <= min(MOST_SOURCES, len(cells) / 10)
            labels = few and not any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", each) for each in values)
            if labels and (cells != cells.shift()).sum() > len(cells) / 4:
                return name, values
        return None

    def _clock(self, options: LogOptions) -> list[str]:
        """The column with the time, or the two that have it between them."""
        if options.time is None:
            return []
        whole = self.choices().matches(options.time)
        names = [options.time] if whole else options.time.split(",")
        if len(names) > 2:
            raise InputError(f"--time takes one column or two, not {options.time!r}")
        return [self.choices().one(name, "--time") for name in names]

    def _episodes(self, options: LogOptions) -> list[str]:
        episode = options.episode or self.episode
        return self.choices().select([episode], "--episode") if episode else []

    def _markers(self, options: LogOptions) -> list[str]:
        """The columns that may show further ends of episodes."""
        return [
            name
            for name, numeric in zip(self.columns, self.numeric, strict=True)
            if numeric
            and (ends.FLAG.fullmatch(name) or (not options.time and ends.CLOCK.fullmatch(name)))
            and not options.join
            and self.columns.count(name) == 1
        ]

    def _filters(self, options: LogOptions) -> dict[str, str]:
        filters = {}
        for text in options.where:
            name, equals, value = text.partition("=")
            if not equals:
                raise InputError(f"--where takes COLUMN=VALUE, not {text!r}")
            filters[self.choices().one(name, "--where")] = value.strip()
        return filters

    def _place(self, name: str) -> int:
        return (self.columns + self.aliases).index(self.choices().one(name, "--state or --action"))

    def _gather(self, channels: list[str], options: LogOptions, account: Account) -> Rows:
        clock, filters = self._clock(options), self._filters(options)
        labels = self._episodes(options)
        markers: dict[str, list[Floats]] = {name: [] for name in self._markers(options)}
        wanted = list(dict.fromkeys([*channels, *self.named_by(options), *markers]))

        cells = Cells(options)
        values: dict[str, list[Floats]] = {name: [] for name in channels}
        lines, times, episodes, starts = [], [], [], []
        count = seen = 0
        for block in self.blocks([self._place(name) for name in wanted], account):
            seen += len(block.lines)
            for name, value in filters.items():
                kept = _equal(block.columns[wanted.index(name)], value)
                columns = [column.filter(kept) for column in block.columns]
                block = Block(block.lines.filter(kept), columns, block.first)
            found = {
                name: Column(name, column, block.lines, self.place)
                for name, column in zip(wanted, block.columns, strict=True)
            }
            cells.find_decimal_mark([found[name] for name in channels + clock])
            for name in channels:
                values[name].append(cells.numbers(found[name]))
            if clock:
                times.append(cells.microseconds(*(found[name] for name in clock)))
            if labels:
                frame = pl.DataFrame({str(n): found[name].cells for n, name in enumerate(labels)})
                episodes.append(frame.hash_rows().set(found[labels[0]].cells.is_null(), None))
            for name, parts in markers.items():
                parts.append(ends.marks(found[name].cells))
            starts += [count] * block.first
            lines.append(block.lines.to_numpy())
            count += len(block.lines)
            if options.most_rows and count >= options.most_rows:
                break
        if not count:
            raise InputError(
                "no row has " + " and ".join(options.where) if seen else "it has no rows"
            )
        if times and all(each.is_null().all() for each in times):
            raise InputError(f"--time: there is no time in {examples(map(repr, clock))}")
        if filters:
            account.notes.append(f"--where keeps {count:,} of {seen:,} rows.")
        elif (turns := self.taking_turns(options)) and turns[0] not in wanted:
            account.notes.append(
                f"The rows take turns between {turns[0]!r} = {examples(turns[1])}, so several "
                f"sources may be mixed. Choose one with --where '{turns[0]}={turns[1][0]}'."
            )
        return Rows(
            {name: np.concatenate(values.pop(name)) for name in channels},
            pl.concat(times) if times else None,
            pl.concat(episodes) if episodes else None,
            {name: np.concatenate(parts) for name, parts in markers.items()},
            [start for start in starts if start < count],
            np.concatenate(lines),
            self.place,
        )


def _equal(cells: pl.Series, value: str) -> pl.Series:
    """As text or as numbers, so that 1 finds 1.0."""
    text, number = cells.cast(pl.String), pl.Series([value]).cast(pl.Float64, strict=False)
    same = (text == value) | (text.cast(pl.Float64, strict=False) == number)
    return same.fill_null(False)
