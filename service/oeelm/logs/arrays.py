"""NumPy's `.npz` and `.npy`, and MATLAB's `.mat`: variables that have a value for each step.

A vector is a column, and a matrix is the columns `q[0]`, `q[1]`, ... whichever way it lies. An
array of three axes is episodes, steps and items. A struct's fields are `run.q`.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oeelm.logs import lists
from oeelm.logs.log import Account, ColumnError, examples
from oeelm.logs.options import LogOptions
from oeelm.logs.tables import Block, Table
from oeelm_client.errors import InputError
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import Signal


def read_numpy(path: Path) -> "ArrayTable":
    variables: dict[str, Any] = {}
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return ArrayTable({"" if loaded.dtype.names else "data": loaded})
        with loaded:
            for name in loaded.files:
                try:
                    variables[name] = loaded[name]
                except ValueError:  # It is a pickle, which could run any code.
                    variables[name] = None
    except InputError:
        raise
    except Exception as error:  # of NumPy, `zipfile` or `zlib`
        raise InputError(f"cannot be read as NumPy arrays: {error}") from None
    return ArrayTable(variables)


def read_matlab(path: Path) -> "ArrayTable":
    from scipy.io import loadmat

    try:
        variables = loadmat(path, simplify_cells=True, appendmat=False)
    except Exception as error:  # A damaged file raises whatever it runs into.
        raise InputError(f"cannot be read as a MATLAB file: {error}") from None
    return ArrayTable({name: each for name, each in variables.items() if name[:2] != "__"})


class ArrayTable(Table):
    def __init__(self, variables: dict[str, Any]) -> None:
        found = dict(pair for name, value in variables.items() for pair in _flatten(name, value))
        arrays = {name: each for name, each in found.items() if each is not None and each.size > 1}
        self._arrays: dict[str, NDArray[Any]] = {}  # each of (episodes, steps)
        for name, array in _by_episode_and_step(arrays):
            if array.ndim == 2:
                self._arrays[name] = array
            elif array.ndim == 3 and array.shape[2] <= lists.LONGEST:
                self._arrays |= {f"{name}[{n}]": array[..., n] for n in range(array.shape[2])}
            else:
                found[name] = None
        super().__init__(list(self._arrays), [a.dtype.kind != "U" for a in self._arrays.values()])
        if unread := [repr(name) for name, each in found.items() if each is None]:
            self.advice = f"These hold objects or images, and are not read: {examples(unread)}"
            self.notes.append(self.advice + ".")
        if not self._arrays:
            raise InputError(f"it has no array with a number for each step. {self.advice}".strip())

    def read(
        self, selection: Selection, options: LogOptions, account: Account
    ) -> dict[str, Signal]:
        """The last state has no action after it, so actions may be one fewer than the states."""
        names = [self.choices().one(name, "--state or --action") for name in selection.state]
        actions = [self.choices().one(name, "--state or --action") for name in selection.action]
        names += self.reserved(options) + actions
        episodes, steps = self._arrays[names[0]].shape
        for name in names:
            shape = self._arrays[name].shape
            if shape != (episodes, steps) and (
                name not in actions or shape != (episodes, steps - 1)
            ):
                raise ColumnError(
                    f"{name!r} has {np.prod(shape):,} values, but {names[0]!r} has "
                    f"{episodes * steps:,}; the chosen variables must have one for each step",
                    [name],
                )
        return super().read(selection, options, account)

    def blocks(self, places: Sequence[int], account: Account) -> Iterator[Block]:
        arrays = [self._arrays[self.columns[place]] for place in places]
        episodes, steps = arrays[0].shape
        for episode in range(episodes):
            columns = [pl.Series(np.resize(array[episode], steps)) for array in arrays]
            rows = pl.int_range(episode * steps + 1, (episode + 1) * steps + 1, eager=True)
            yield Block(rows, columns, first=True)


def _flatten(name: str, value: Any) -> Iterator[tuple[str, NDArray[Any] | None]]:
    """Each array within a variable, or None for what is no array of numbers, times or texts."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    elif isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        try:  # a struct for each step
            value = {field: np.array([each[field] for each in value]) for field in value[0]}
        except (KeyError, ValueError):
            value = None
    if isinstance(value, dict):
        for field, inner in value.items():
            yield from _flatten(f"{name}.{field}" if name else field, inner)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufUMm":
        yield name, value.astype(value.dtype.newbyteorder("="), copy=False)
    elif not isinstance(value, int | float | str):
        yield name, None


def _by_episode_and_step(arrays: dict[str, NDArray[Any]]) -> Iterator[tuple[str, NDArray[Any]]]:
    """The same arrays, with episodes and steps as their first two axes."""
    episodes = {a.shape[0] for a in arrays.values() if a.ndim == 3 and a.shape[1] > a.shape[2]}
    lengths = Counter(max(array.shape) for array in arrays.values() if array.ndim <= 2)
    episodes -= set(lengths)  # Such an array has a matrix for each step.
    for name, array in arrays.items():
        if array.ndim > 1 and len(array) in episodes:
            yield name, array
            continue
        if array.ndim == 2:  # The steps are along the length that most variables share.
            rows, columns = ((lengths[size], size) for size in array.shape)
            array = array.T if columns > rows else array
            array = array[:, 0] if array.shape[1] == 1 else array
        yield name, (array.reshape(len(array), -1) if array.ndim > 2 else array)[None]
