"""Logs as transitions, from a folder of CSV files or from the simulated robots."""

import hashlib
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks import robots
from benchmarks.accuracy.cache import source_digest
from benchmarks.accuracy.scoring import MOVING, WARM_UP
from oeelm_client.core.errors import InputError

LEAST_TRANSITIONS = 1000


class Transitions(NamedTuple):
    """One row a transition."""

    name: str
    state: np.ndarray
    action: np.ndarray
    next_state: np.ndarray
    age: np.ndarray  # earlier transitions of its episode
    body: np.ndarray  # a number; all the same unless the log says when the body changes

    def digest(self):
        arrays = (repr(array.shape).encode() + array.tobytes() for array in self[1:])
        return hashlib.sha256(b"".join(arrays)).hexdigest()

    def body_changes(self):
        """Each first row of a body, and whether that body was seen before."""
        rows = np.flatnonzero(np.diff(self.body)) + 1
        return [(row, self.body[row] in self.body[:row]) for row in rows.tolist()]

    def with_irrelevant_inputs(self, count):
        noise = np.random.default_rng(0).normal(size=(len(self.action), count))
        return self._replace(action=np.hstack((self.action, noise)))


def read_folder(folder, state="s.*", action="a.*"):
    """Every CSV file of the folder, with the columns that match the two patterns.

    A column `episode` is optional. In a file named `*_damage.csv`, `regime` names the body.
    """
    paths = sorted(folder.glob("*.csv"))
    if not paths:
        raise InputError(f"{folder} holds no .csv file")
    logs = []
    for path in paths:
        try:
            logs.append(_read(path, state, action))
        except (InputError, pl.exceptions.PolarsError) as error:
            raise InputError(f"{path}: {str(error).splitlines()[0]}") from None
    return logs


def simulated(cache):
    """The tuning robots' logs and the held-out ones', recorded anew when their code changes."""
    folder, sets = cache / f"robots-{source_digest(robots)[:12]}", {}
    folder.mkdir(parents=True, exist_ok=True)
    for title, names in (("Tuning robots", robots.TUNING), ("Held-out robots", robots.HELD_OUT)):
        paths = [folder / f"{name}.csv" for name in names]
        for path in paths:
            if not path.exists():
                robots.record(path.stem).write_csv(path.with_suffix(".part"))
                path.with_suffix(".part").replace(path)
        sets[title] = [_read(path, "s.*", "a.*") for path in paths]
    return sets


def _read(path, state_pattern, action_pattern):
    table = pl.read_csv(path, infer_schema=False).rename(str.strip)
    table = table.select(pl.all().str.strip_chars()).filter(pl.any_horizontal(pl.all() != ""))
    state, action = _numbers(table, state_pattern), _numbers(table, action_pattern)
    for pattern, values in ((state_pattern, state), (action_pattern or None, action)):
        if pattern is not None and not values.shape[1]:
            raise InputError(f"no column matches {pattern!r} among {table.columns}")
    episode = _labels(table, "episode")
    body = _labels(table, "regime") * path.stem.endswith("_damage")
    rows = np.flatnonzero(episode[:-1] == episode[1:])
    if len(rows) < LEAST_TRANSITIONS:
        raise InputError(f"{len(rows)} transitions are too few; {LEAST_TRANSITIONS} are needed")
    if (state[rows + 1] - state[rows])[WARM_UP:].var(axis=0).max() <= MOVING:
        raise InputError("the state never changes, or always by the same amount")
    starts = np.r_[True, np.diff(rows) > 1]
    age = rows - rows[starts][starts.cumsum() - 1]
    return Transitions(path.stem, state[rows], action[rows], state[rows + 1], age, body[rows])


def _numbers(table, pattern):
    names = [name for name in table.columns if fnmatchcase(name, pattern)]
    values = np.empty((len(table), len(names)))
    for column, name in enumerate(names):
        values[:, column] = table[name].cast(pl.Float64, strict=False).to_numpy()
    for row, column in np.argwhere(~np.isfinite(values))[:1].tolist():
        cell = table[names[column]][row] or ""
        raise InputError(f"{names[column]} is {cell!r} in data row {row + 1}, not a finite number")
    return values


def _labels(table, name):
    if name not in table.columns:
        return np.zeros(len(table), np.int64)
    return table[name].fill_null("").rank("dense").to_numpy().astype(np.int64)
