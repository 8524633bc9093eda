"""`--join`: tables that were recorded side by side, one for each topic, read as one log."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import numpy as np

from oeelm.logs.log import Account, ColumnError, Log, counted, examples
from oeelm.logs.options import LogOptions
from oeelm.logs.tables.table import Table
from oeelm.logs.topics import rising
from oeelm_client.core.errors import InputError
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import SECOND, Signal


class JoinedTables(Log):
    """A column is also called `file.column`, and only that if several files have its name."""

    def __init__(self, files: Mapping[Path, Table], refusals: Sequence[str] = ()) -> None:
        """`refusals` say why further files could not be opened."""
        paths, tables = list(files), list(files.values())
        stems = [path.name.partition(".")[0] for path in paths]
        if len(set(stems)) < len(stems):
            stems = [f"{path.resolve().parent.name}/{path.name}" for path in paths]
        if len(set(stems)) < len(stems):
            stems = list(map(str, paths))
        self.tables = dict(zip(stems, tables, strict=True))
        counts = Counter(name for table in tables for name in set(table.columns + table.aliases))
        self._sources: dict[str, tuple[str, str]] = {}
        listed, numeric = [], []
        for stem, table in self.tables.items():
            for name in table.columns + table.aliases:
                self._sources[f"{stem}.{name}"] = stem, name
                self._sources |= {name: (stem, name)} if counts[name] == 1 else {}
            listed += [name if counts[name] == 1 else f"{stem}.{name}" for name in table.columns]
            numeric += table.numeric
        super().__init__(listed, numeric, sorted(self._sources.keys() - set(listed)))
        self.advice = "With --join, a name that several files share has its file's name before it"
        self.notes = [f"{stem}: {n}" for stem, table in self.tables.items() for n in table.notes]
        if refusals:
            self.notes.append(f"Not read: {examples(refusals)}.")
            self.advice += f". Not read: {examples(refusals)}"
        words = zip(*(stem.split("_") for stem in stems), strict=False)
        shared = takewhile(lambda each: len(set(each)) == 1, words)
        self._run = "".join(f"{each[0]}_" for each in shared)  # what all the stems start with

    def full_name(self, name: str) -> str:
        """With its topic, which is what its file's name has of its own."""
        stem, inner = self._sources[name]
        return f"{stem.removeprefix(self._run).removesuffix('_0')}.{inner}"

    def reserved(self, options: LogOptions) -> list[str]:
        taken = set()
        for stem, table in self.tables.items():
            try:
                taken |= {(stem, name) for name in table.reserved(self._options(table, options))}
            except InputError:
                continue  # That matters only if one of its columns is chosen.
        return [name for name, source in self._sources.items() if source in taken]

    def read(
        self, selection: Selection, options: LogOptions, account: Account
    ) -> dict[str, Signal]:
        if options.time is None:
            raise InputError("--join needs --time, the column by which the files are joined")
        files: dict[str, dict[str, Signal]] = {}
        for stem, table in self.tables.items():
            state, action = (
                {name: self._sources[name][1] for name in names if self._sources[name][0] == stem}
                for names in (selection.state, selection.action)
            )
            if not (names := state | action):
                continue
            own = selection._replace(state=list(state.values()), action=list(action.values()))
            try:
                signals = table.read(own, self._options(table, options), part := Account())
            except ColumnError as error:
                blamed = [name for name, inner in names.items() if inner in error.columns]
                raise ColumnError(f"{stem}: {error}", blamed) from None
            except InputError as error:
                raise InputError(f"{stem}: {error}", error.code) from None
            account.add(part, f"{stem}: ")
            files[stem] = {name: signals[inner] for name, inner in names.items()}

        # Files whose clocks go back equally often hold the same runs, one after the other.
        if len({len(s.segments) for signals in files.values() for s in signals.values()}) > 1:
            files = {stem: _one_segment(stem, signals, account) for stem, signals in files.items()}
        _check_overlap(files)
        return {name: signal for signals in files.values() for name, signal in signals.items()}

    def _options(self, table: Table, options: LogOptions) -> LogOptions:
        """A file needs only one of the columns in `--time`, and none of those in `--where`."""
        columns, time = table.choices(), options.time
        if time and not columns.matches(time):
            time = ",".join(filter(columns.matches, time.split(","))) or time
        where = [
            text
            for text in options.where
            if columns.matches(name := text.partition("=")[0])
            or not any(other.choices().matches(name) for other in self.tables.values())
        ]
        return replace(options, time=time, where=where)


def _one_segment(stem: str, signals: dict[str, Signal], account: Account) -> dict[str, Signal]:
    lost, result = 0, {}
    for name, (values, times, _) in signals.items():
        assert times is not None
        kept = rising(times)
        lost = max(lost, int((~kept).sum()))
        result[name] = Signal(values[kept], times[kept], np.array([0, kept.sum()]))
    if lost:
        account.skipped += lost
        account.notes.append(
            f"{stem}: skipped {counted(lost, 'row')} whose time goes back, as that of the other "
            "files does not. Sort the file, or replay one run at a time."
        )
    return result


def _check_overlap(files: dict[str, dict[str, Signal]]) -> None:
    spans = {}
    for stem, signals in files.items():
        times = np.concatenate([each.times for each in signals.values() if each.times is not None])
        if len(np.unique(times)) > 1:  # A single command may be of any age.
            spans[stem] = times.min() / SECOND, times.max() / SECOND
    early = min(spans, key=lambda stem: spans[stem][1], default=None)
    late = max(spans, key=lambda stem: spans[stem][0], default=None)
    if early and late and spans[early][1] < spans[late][0]:
        raise InputError(
            f"the clocks do not overlap: {early} ends at {spans[early][1]:,.3f} s, and {late} "
            f"starts at {spans[late][0]:,.3f} s. --join needs one clock, in the same --time-unit"
        )
