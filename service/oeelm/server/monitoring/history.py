"""A model's error and health over its whole life, in a bounded space.

When the readings fill it, old ones are merged. A reading then covers a stretch in proportion to its
age, so that the last minute and last night can both be seen, and it tells the worst of its stretch.
"""

import logging
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oeelm.kernels.compiled import Floats
from oeelm_client.core import files
from oeelm_client.core.errors import InputError

log = logging.getLogger("oeelm")

MOST_BYTES = 240 * 1024
FEWEST_READINGS, MOST_READINGS = 16, 2000

_KIND, _FORMAT = "history", 1
_KEPT_SHARE = 0.75  # of the space, at most, after a merge
_RECENT_SAMPLES = 20_000  # the age from which a reading's stretch grows with it


class Reading(NamedTuple):
    """A figure is NaN where it is not known. The last three have one for each action."""

    sample: int
    learned: int  # less than `sample` by those that came while learning was paused
    time: float
    body: int
    features_replaced: int
    skill: float
    normalised_error: float
    score: float
    gain: Floats
    gain_std: Floats
    offset: Floats


def _row(actions: int) -> "np.dtype[np.void]":
    kinds: list[Any] = ["i8", "i8", "f8", "i8", "i8", "f8", "f8", "f8", *[("f4", (actions,))] * 3]
    return np.dtype(list(zip(Reading._fields, kinds, strict=True)))


class History:
    def __init__(self, actions: int) -> None:
        row = _row(actions)
        length = min(max(MOST_BYTES // row.itemsize, FEWEST_READINGS), MOST_READINGS)
        self._rows, self._count = np.zeros(length, row), 0

    def add(self, reading: Reading) -> None:
        if self._count == len(self._rows):
            self._keep(_merged(self._rows, int(_KEPT_SHARE * self._count)))
        with np.errstate(over="ignore"):
            self._rows[self._count] = reading
        self._count += 1

    def after(self, sample: int) -> NDArray[np.void]:
        """A copy of the readings at later samples, oldest first, with the fields of `Reading`."""
        rows = self._rows[: self._count]
        return rows[np.searchsorted(rows["sample"], sample, side="right") :].copy()

    def to_bytes(self) -> bytes:
        rows = self.after(0)
        return files.pack(_KIND, _FORMAT, None, {name: rows[name] for name in Reading._fields})

    def restore(self, data: bytes, observed: int) -> None:
        """Take up what `to_bytes` gave, as far as the model has come. It is no loss to the model if
        that cannot be read, so the history then begins anew."""
        try:
            _, columns, _ = files.unpack(_KIND, _FORMAT, type(None), data)
            rows = np.zeros(len(columns["sample"]), self._rows.dtype)
            for name in Reading._fields:
                rows[name] = columns[name]
        except (InputError, KeyError, ValueError) as error:
            log.warning("A model's history of error and health begins anew: %s", error)
        else:
            self._keep(rows[rows["sample"] <= observed][-len(self._rows) :])

    def _keep(self, rows: NDArray[np.void]) -> None:
        self._rows[: len(rows)], self._count = rows, len(rows)


def _merged(rows: NDArray[np.void], most: int) -> NDArray[np.void]:
    """At most `most` readings, evenly spread over the logarithm of their age in samples."""
    age = np.log1p((rows["sample"][-1] - rows["sample"]) / _RECENT_SAMPLES)
    stretch = np.floor(age / age[0] * (most - 1))  # the oldest is alone in its own, and so stays
    starts = np.flatnonzero(np.diff(stretch, prepend=most))
    merged: NDArray[np.void] = rows[np.append(starts[1:], len(rows)) - 1]  # each one's last
    merged["skill"] = np.fmin.reduceat(rows["skill"], starts)
    low, high = (extreme.reduceat(rows["offset"], starts) for extreme in (np.fmin, np.fmax))
    merged["offset"] = np.where(-low > high, low, high)
    for name in ("normalised_error", "score"):
        merged[name] = np.fmax.reduceat(rows[name], starts)
    return merged
