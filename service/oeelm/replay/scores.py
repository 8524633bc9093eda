"""The errors of the model, of the linear one, of "nothing changes", and of a physics alone."""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints
from oeelm_client.core.geometry import wrap
from oeelm_client.signals.selection import Selection

PREDICTORS = ("model", "linear", "no_change", "physics")  # the last only if the model has one
BINS = 150


class Errors(NamedTuple):
    """Each array has a row for each of `PREDICTORS`. What cannot be known is NaN.

    A normalised error is the squared error over the variance of the true change. A channel whose
    change never varies has none, and is left out of the means.
    """

    scored: int
    rms: Floats  # (predictors, S), in each channel's own units
    normalised: Floats  # (predictors, S)
    mean: Floats  # (predictors,): of the channels' normalised errors
    forgetting: float  # of the linear model that did best
    history: int = 0  # likewise


class Tally:
    """Sums of squared errors, in a memory that does not grow with the log.

    Predictions are numbered from 0 to `total`, and those from `warm_up` on are scored. A channel
    is not scored where its value before or after is missing. `filters` are the history and the
    forgetting factor of each linear model.
    """

    def __init__(
        self,
        channels: Selection,
        total: int,
        warm_up: int,
        filters: list[tuple[int, float]],
        physics: bool,
    ) -> None:
        self._channels, size = channels, len(channels.state)
        self._warm_up = warm_up
        self._bin_size = max(-(-total // BINS), 10)
        self._filters = filters
        self._bin_rows = np.zeros(BINS)
        self._bin_counts = np.zeros((BINS, size))
        # The model, each linear filter, "nothing changes", and the physics.
        self._bin_squares = np.zeros((BINS, len(filters) + 2 + physics, size))
        self._squares = np.zeros(self._bin_squares.shape[1:])
        self._scored = 0
        self._counts = np.zeros(size)
        self._mean_change = np.zeros(size)
        self._change_deviations = np.zeros(size)

    def add(
        self,
        numbers: Ints,
        before: Floats,
        after: Floats,
        model: Floats,
        linear: Floats,
        *physics: Floats,
    ) -> None:
        """(N,), and then (N, S) but for the linear models, which are (filters, N, S)."""
        errors = difference(np.stack([model, *linear, before, *physics]), after, self._channels)
        known = ~np.isnan(errors[1 + len(linear)])
        squares = np.where(known, np.square(errors), 0).swapaxes(0, 1)
        np.add.at(self._bin_squares, numbers // self._bin_size, squares)
        np.add.at(self._bin_counts, numbers // self._bin_size, known)
        np.add.at(self._bin_rows, numbers // self._bin_size, 1)

        scored = numbers >= self._warm_up
        if not scored.any():
            return
        self._squares += squares[scored].sum(axis=0)
        self._scored += int(scored.sum())
        self._counts += known[scored].sum(axis=0)
        # The variance of the change, by Welford's method.
        change = np.where(known, difference(after, before, self._channels), self._mean_change)[
            scored
        ]
        deviations = change - self._mean_change
        self._mean_change += deviations.sum(axis=0) / np.maximum(self._counts, 1)
        self._change_deviations += (deviations * (change - self._mean_change)).sum(axis=0)

    def errors(self) -> Errors:
        squares = self._squares[self._rows()] / self._counts
        normalised = squares / self._variance()
        history, forgetting = self._filters[self._rows()[1] - 1]
        mean = self._mean(squares)
        return Errors(self._scored, np.sqrt(squares), normalised, mean, forgetting, history)

    def curve(self) -> tuple[Floats, Floats]:
        """The predictions made by the end of each bin, and its mean normalised errors."""
        used = self._bin_rows > 0
        squares = self._bin_squares[used][:, self._rows()] / self._bin_counts[used, None]
        return np.cumsum(self._bin_rows[used]), self._mean(squares)

    def _rows(self) -> list[int]:
        end = 1 + len(self._filters)
        linear = np.nan_to_num(self._mean(self._squares[1:end] / self._counts), nan=np.inf)
        return [0, 1 + int(linear.argmin()), *range(end, len(self._squares))]

    def _variance(self) -> Floats:
        variance = self._change_deviations / self._counts
        varies = np.isfinite(variance) & (variance > np.square(1e-9 * self._mean_change))
        return np.where(varies, variance, np.nan)

    def _mean(self, squares: Floats) -> Floats:
        variance = self._variance()
        varies = ~np.isnan(variance)
        return np.asarray((squares / variance)[..., varies].sum(axis=-1) / varies.sum())


def difference(a: Floats, b: Floats, channels: Selection) -> Floats:
    """`a - b`, whatever the wrap of an angle or the sign of a quaternion."""
    result = a - b
    angles, periods = channels.angle_places()
    result[..., angles] = wrap(result[..., angles], periods)
    for names in channels.quaternions:
        q = list(map(channels.state.index, names))
        opposed = (a[..., q] * b[..., q]).sum(axis=-1, keepdims=True) < 0
        result[..., q] = np.where(opposed, -a[..., q], a[..., q]) - b[..., q]
    return result
