"""Files of named arrays (NumPy's, MATLAB's, HDF5) as tables: variables with a value for each step.

A vector is a column, and a matrix is the columns `q[0]`, `q[1]`, ... whichever way it lies. A
struct's fields are `run.q`. Episodes are the first of three axes, or the items of a list of trials.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oeelm.logs.log import Account, ColumnError, examples
from oeelm.logs.options import LogOptions
from oeelm.logs.tables import lists
from oeelm.logs.tables.table import Block, Table
from oeelm_client.core.errors import InputError
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import Signal

Trials = list[NDArray[Any]]  # a variable's array in each episode

_PICKLES = "pickled objects, which could run code and are never loaded. Save plain arrays"


def read_numpy(path: Path) -> "ArrayTable":
    variables: dict[str, Any] = {}
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            variables["" if loaded.dtype.names else "data"] = loaded
        else:
            with loaded:
                for name in loaded.files:
                    variables[name] = None
                    with suppress(ValueError):  # It is a pickle.
                        variables[name] = loaded[name]
    except Exception as error:  # of NumPy, `zipfile` or `zlib`
        if "allow_pickle" in str(error):
            raise InputError(f"it holds {_PICKLES}, as with np.savez(FILE, x=x, u=u)") from None
        raise InputError(f"cannot be read as NumPy arrays: {error}") from None
    return ArrayTable(variables, f"images, or {_PICKLES}")


def read_matlab(path: Path) -> "ArrayTable":
    from scipy.io import loadmat

    try:
        variables = loadmat(path, simplify_cells=True, appendmat=False)
    except Exception as error:  # A damaged file raises whatever it runs into.
        raise InputError(f"cannot be read as a MATLAB file: {error}") from None
    return ArrayTable({name: each for name, each in variables.items() if name[:2] != "__"})


class ArrayTable(Table):
    """A variable is an array, a dict of variables, a list of them, or a tuple of known trials."""

    def __init__(self, variables: Any, others: str = "objects or images") -> None:
        found = dict(_flatten("", variables))
        self._arrays: dict[str, Trials] = {}  # each column's vectors
        for name, trials in _steps_first({name: each for name, each in found.items() if each}):
            shapes = {each.shape[1:] for each in trials}
            if shapes == {()}:
                self._arrays[name] = trials
            elif len(shapes) == 1 and (width := trials[0].shape[1]) <= lists.LONGEST:
                self._arrays |= {f"{name}[{n}]": [a[:, n] for a in trials] for n in range(width)}
            else:
                found[name] = None
        super().__init__(list(self._arrays), [])
        if unread := [repr(name) for name, each in found.items() if each is None]:
            self.advice = f"Not read: {examples(unread)}. These hold {others}"
            self.notes.append(self.advice + ".")
        if not self._arrays:
            raise InputError(f"it has no array with a number for each step. {self.advice}".strip())

        # The run is what most numbers belong to. Beside it there are settings, gains and the like.
        lengths = {name: self._lengths(name) for name in self._arrays}
        counts = Counter(lengths.values())
        usual = max(counts, key=lambda each: counts[each] * sum(each))
        steps = longer if (longer := tuple(n + 1 for n in usual)) in counts else usual
        self.commands = [name for name in lengths if _one_fewer(lengths[name], steps)]
        self.numeric = [
            trials[0].dtype.kind != "U" and (lengths[name] == steps or name in self.commands)
            for name, trials in self._arrays.items()
        ]

    def read(
        self, selection: Selection, options: LogOptions, account: Account
    ) -> dict[str, Signal]:
        """The last state has no action after it, so actions may be one fewer than the states."""
        states = [self.choices().one(name, "--state") for name in selection.state]
        actions = [self.choices().one(name, "--action") for name in selection.action]
        steps = self._lengths(states[0])
        for name in states + self.named_by(options) + actions:
            own = self._lengths(name)
            if own != steps and (name in states or not _one_fewer(own, steps)):
                raise ColumnError(
                    f"{name!r} has {sum(own):,} values, but {states[0]!r} has {sum(steps):,}; "
                    "the chosen variables must have one for each step of the same episodes",
                    [name],
                )
        return super().read(selection, options, account)

    def blocks(self, places: Sequence[int], account: Account) -> Iterator[Block]:
        row = 1
        for arrays in zip(*(self._arrays[self.columns[place]] for place in places), strict=False):
            steps = len(arrays[0])
            padded = (each[np.minimum(np.arange(steps), len(each) - 1)] for each in arrays)
            rows = pl.int_range(row, row + steps, eager=True)
            yield Block(rows, list(map(pl.Series, padded)), first=True)
            row += steps

    def _lengths(self, name: str) -> tuple[int, ...]:
        return tuple(map(len, self._arrays[name]))


def _one_fewer(lengths: tuple[int, ...], steps: tuple[int, ...]) -> bool:
    return tuple(n + 1 for n in lengths) == steps


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Trials | None]]:
    """Each array within a variable, or None for what is no array of numbers, times or texts."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    elif isinstance(value, np.ndarray) and value.dtype == object:  # MATLAB's cells
        value = list(value.flat)
    if isinstance(value, dict):
        for field, inner in value.items():
            yield from _flatten(f"{name}.{field}" if name else field, inner)
    elif isinstance(value, list | tuple):
        yield from _merged(name, value)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufUMm":
        if value.size > 1:
            yield name, [value.astype(value.dtype.newbyteorder("="), copy=False)]
    elif not isinstance(value, int | float | str | np.number):
        yield name, None


def _merged(name: str, items: Sequence[Any]) -> Iterator[tuple[str, Trials | None]]:
    """The arrays of a list, whose items are either whole trials or single steps."""
    trials = [found for each in items if (found := dict(_flatten(name, each)))]
    fields = {field: [each.get(field) for each in trials] for each in trials[:1] for field in each}
    arrays = {f: [a for part in parts for a in part or ()] for f, parts in fields.items()}
    whole = {field: found for field, found in arrays.items() if all(fields[field])}
    if isinstance(items, tuple) or _are_trials(list(whole.values())):
        yield from ((field, whole.get(field)) for field in fields)
    elif items and all(isinstance(each, dict) for each in items):
        for field in items[0]:
            yield from _merged(f"{name}.{field}", [each.get(field) for each in items])
    else:
        try:
            steps = np.array(items)
        except ValueError:
            steps = np.array(None)
        yield from [(name, None)] if steps.dtype == object else _flatten(name, steps)


def _are_trials(fields: list[Trials]) -> bool:
    """Time runs along the items' own arrays if these differ in length, or change more smoothly."""
    votes = 0
    for arrays in fields:
        if len({each.shape for each in arrays}) > 1:
            votes += 1
        elif len(arrays) > 1 and arrays[0].dtype.kind in "iuf":
            stack = np.array(arrays, float)
            across, along = (
                np.abs(np.diff(stack, axis=axis)).mean()
                for axis in (0, 1 + int(np.argmax(stack.shape[1:])))
            )
            length = max(stack.shape[1:])
            votes += 1 if length > 10 and (length > len(stack) or not 0 < across < along) else -1
    return votes > 0


def _steps_first(variables: dict[str, Trials]) -> Iterator[tuple[str, Trials]]:
    """The same variables, as a vector or a matrix for each episode, with a row for each step."""
    firsts = [trials[0] for trials in variables.values()]
    lengths = Counter(max(array.shape) for array in firsts if array.ndim <= 2)
    # Where three axes start with a length that others have, there is a matrix for each step.
    episodes = {len(a) for a in firsts if a.ndim == 3 and a.shape[1] > a.shape[2]} - set(lengths)
    episodes |= {len(a) for a in firsts if a.ndim == 3 and a.shape[1] > max(len(a), a.shape[2])}
    for name, trials in variables.items():
        first = trials[0]
        if len(trials) == 1 and first.ndim > 1 and len(first) in episodes:
            trials = list(first)
        elif all(each.ndim == 2 for each in trials):
            # The steps are along the length that differs among trials, or that variables share.
            rows, columns = (
                (len({each.shape[axis] for each in trials}), lengths[size], size)
                for axis, size in enumerate(first.shape)
            )
            trials = [each.T for each in trials] if columns > rows else trials
            trials = [each[:, 0] if each.shape[1] == 1 else each for each in trials]
        yield name, [each.reshape(len(each), -1) if each.ndim > 2 else each for each in trials]
