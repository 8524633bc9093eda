"""The errors that the tests read: the reference's, the live model's and the inverse model's."""

from typing import NamedTuple

import numpy as np

from oeelm.health.usual import (
    FRESH,
    LAGGED,
    LEAST,
    SQUARE,
    UNEXPLAINED,
    Usual,
    add_square,
    bounded,
)
from oeelm.kernels.compiled import Flags, Floats, inlined, kernel

REFERENCE, LIVE = 0, 1
FREEDOM = 4.0  # of the Student's t that errors are taken to follow, since robots meet impacts
_TREND_RATE = 0.3
_MOST_PERSISTENCE = 0.8  # or a lasting error, which a fault makes, would be foretold altogether


class Residuals(NamedTuple):
    """The first three have a row for `REFERENCE` and for `LIVE`. A missing output's error is 0."""

    errors: Floats
    trend: Floats  # the mean of the last few
    fresh: Floats  # an error less what its trend foretold
    persistence: Floats  # the share of a trend that usually lasts
    actions: Floats  # (motors,)
    efforts: Floats  # each of those less what the inverse model expected


def new_residuals(outputs: int, motors: int) -> Residuals:
    errors, trend, fresh = np.zeros((3, 2, outputs))
    return Residuals(errors, trend, fresh, np.zeros(outputs), np.zeros(motors), np.zeros(motors))


@kernel
def measure(
    residuals: Residuals, usual: Usual, y: Floats, known: Flags, expected: Floats, live: Floats
) -> None:
    """Take in a sample, with the reference's prediction of it and the live model's."""
    errors, fresh, means = residuals.errors, residuals.fresh, usual.means
    for k in range(len(y)):
        error = errors[REFERENCE, k] = miss(y[k], expected[k], known[k])
        errors[LIVE, k] = miss(y[k], live[k], known[k])
        share = add_square(usual, SQUARE, k, error * error)
        usual.sums[LAGGED, k] += share * error * residuals.trend[REFERENCE, k]
        lasts = means[LAGGED, k] / (means[SQUARE, k] + LEAST)
        lasts = residuals.persistence[k] = min(max(lasts, 0.0), _MOST_PERSISTENCE)
        for row in (REFERENCE, LIVE):
            fresh[row, k] = unforetold(residuals.trend[row], k, errors[row, k], lasts)
        add_square(usual, FRESH, k, fresh[REFERENCE, k] ** 2)
    for m in range(len(residuals.efforts)):
        add_square(usual, UNEXPLAINED, m, residuals.efforts[m] ** 2)


@inlined
def miss(measured: float, predicted: float, known: bool) -> float:
    return bounded(measured - predicted) if known else 0.0


@inlined
def unforetold(trend: Floats, k: int, value: float, persistence: float) -> float:
    """The value less the lasting part of its trend, which then follows it."""
    rest = value - persistence * trend[k]
    trend[k] += _TREND_RATE * (value + LEAST - trend[k])
    return float(rest)
