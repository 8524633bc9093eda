"""How much worse than usual the latest predictions were.

Backtests take hundreds of samples to notice that the robot has changed, and one-step errors show it
at once. A model that suddenly misses a share of one step's motion is taken to miss that share of
every longer motion too. The *surprise* is that share, squared.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, inlined, kernel
from oeelm.model.horizons import BLEND, HOLD, Record
from oeelm_client.core.limits import FARTHEST

_RATE = 0.1  # of the latest errors' mean square
_STEP = 0.004  # by which the usual one moves towards it, as a factor; it finds the median so
_MARGIN = 4.0  # times the usual: up to this the latest errors are no surprise
_FADING = 0.98  # a sample, at most: rollouts stay wrong for longer than single steps do
_NEW_BODY = 0.1  # the surprise when the user names another body, before its first sample


class Surprise(NamedTuple):
    """For each output."""

    latest: Floats  # the mean square of the latest one-step errors
    usual: Floats
    share: Floats  # the surprise itself


def check(errors: Surprise, earlier: Floats) -> None:
    if any(((part < 0) | (part > 10 * FARTHEST**2)).any() for part in errors) or not all(
        ((share >= 0) & (share <= 2)).all() for share in (errors.share, earlier)
    ):
        raise ValueError("a mean of the latest errors is out of range")


@inlined
def note(
    errors: Surprise, record: Record, y: Floats, predicted: Floats, learned: int, learning: bool
) -> None:
    """Add a sample, after so many were `learned`. A young model's errors fall fast."""
    step = 1 + max(_STEP, 3 / (learned + 1)) * learning
    for k in range(len(y)):
        if not math.isnan(y[k]):
            square = min(abs(y[k] - predicted[k]), FARTHEST) ** 2 + 1e-300
            latest = errors.latest[k] = errors.latest[k] + _RATE * (square - errors.latest[k])
            usual = errors.usual[k] if errors.usual[k] > 1e-290 else latest
            errors.usual[k] = usual * step if latest > usual else usual / step
    _update(errors, record)


@kernel
def _update(errors: Surprise, record: Record) -> None:
    """An error in one channel soon spreads, so each output also gets the mean of them all.

    That leaves out a channel which is never predicted well, such as a sensor that seldom ticks.
    """
    shared = weights = 0.0
    for k in range(len(errors.share)):
        if record.errors[0, BLEND, k] < record.errors[0, HOLD, k]:
            weight = (1 - record.errors[0, BLEND, k] / record.errors[0, HOLD, k]) ** 2
            shared, weights = shared + weight * _own(errors, record, k), weights + weight
    for k in range(len(errors.share)):
        found = _own(errors, record, k) + shared / max(weights, 1.0)
        errors.share[k] = max(found, _FADING * errors.share[k] - 1e-30)


@inlined
def _own(errors: Surprise, record: Record, k: int) -> float:
    excess, motion = errors.latest[k] - _MARGIN * errors.usual[k], record.motion[0, k]
    return min(float(excess / motion), 1.0) if excess > 0 and motion > 0 else 0.0


def expect_change(errors: Surprise) -> None:
    np.maximum(errors.share, _NEW_BODY, out=errors.share)
