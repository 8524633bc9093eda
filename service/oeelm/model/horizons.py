"""The record of backtests: how each expert has fared, for each number of steps ahead.

This is prediction with expert advice: an expert's weight falls with its recent squared error. The
factor on `std` follows a quantile of the errors, as in adaptive conformal prediction.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, inlined, kernel
from oeelm_client.core.limits import FARTHEST
from oeelm_client.predictor.horizons import GROWTH, HALFWAY, IGNORANCE, Horizons

STEPS = 30  # of a backtest
HOLD, BLEND = 2, 3  # after `PLAIN` and `STEADY`

_RATE = 0.04  # of the fading means, per outcome: they recall about 800 samples
_USUAL_RATE = 0.002  # of the usual motion, which a pause should not shrink
_MOST_GROWTH = 1000.0  # one outcome counts as at most this many times the worst expert's mean
_QUANTILE, _COVERAGE = 1.645, 0.9
_CALIBRATION_RATE = 0.25  # the step of the factor's logarithm
_LARGEST_LOG_FACTOR = 8.0


class Record(NamedTuple):
    """Each array has a row for each step, and a column for each output. Errors are mean squares."""

    learned: Ints  # outcomes that came while the model was learning
    errors: Floats  # (steps, 4, outputs): of each expert, and of their blend
    weights: Floats  # (steps, 3, outputs)
    log_factor: Floats
    motion: Floats  # the usual error of holding
    # For the status, which follows a paused model too.
    watched: Ints  # outcomes
    latest: Ints  # the model's count of samples observed at the last of them
    recent: Floats  # (steps, 2, outputs): errors of the blend, and of holding


def new_record(outputs: int) -> Record:
    learned, watched, latest = np.zeros((3, STEPS, outputs), np.int64)
    errors, weights, recent = (np.zeros((STEPS, rows, outputs)) for rows in (4, 3, 2))
    log_factor, motion = np.zeros((2, STEPS, outputs))
    weights[:, 0] = 1.0
    return Record(learned, errors, weights, log_factor, motion, watched, latest, recent)


def check(record: Record) -> None:
    """Raise `ValueError` unless backtests could have made this record."""
    counts = record.learned, record.watched, record.latest
    squares = record.errors, record.motion, record.recent
    if (
        any(((count < 0) | (count >= 2**62)).any() for count in counts)
        or any(((square < 0) | (square > FARTHEST**2)).any() for square in squares)
        or (np.abs(record.log_factor) > _LARGEST_LOG_FACTOR).any()
        or (record.weights < 0).any()
        or not np.allclose(record.weights.sum(axis=1), 1)
    ):
        raise ValueError("the record of backtests is out of range")


def reach(record: Record) -> int:
    """How many steps ahead it has an outcome."""
    return int(np.flatnonzero(record.learned.any(axis=1)).max(initial=-1)) + 1


def measured(record: Record, guess: Callable[[], Horizons], surprise: Floats) -> Horizons:
    """The steps that it reaches, of which there must be one. `guess` fills the gaps."""
    steps = slice(reach(record))
    factor, untested = np.exp(record.log_factor[steps]), record.learned[steps] == 0
    error, motion = np.sqrt(record.errors[steps, BLEND]), np.sqrt(record.motion[steps])
    if untested.any():  # of a channel that was not read
        guessed = np.minimum(guess().error * np.arange(1, len(error) + 1)[:, None], FARTHEST)
        error, motion = np.where(untested, guessed, (error, motion))
    return Horizons(record.weights[steps].copy(), error, factor, motion, surprise.copy())


@inlined
def _is_missed(
    record: Record, step: int, k: int, square: float, rolled: Floats, far: float, surprise: float
) -> bool:
    """Whether a squared error lies outside the interval that `Horizons.std` gave.

    `rolled` holds the disagreement and the motion, and `far` is the distance from the data.
    """
    usual, factor = record.motion[step, k], math.exp(2 * record.log_factor[step, k])
    familiar = factor * (record.errors[step, BLEND, k] + rolled[0, k]) + surprise * usual + 1e-300
    ignorant = IGNORANCE**2 * (usual * (1 + GROWTH * far) + rolled[1, k])
    excess = square / (_QUANTILE**2 * familiar)
    return bool(excess > 1 and excess > (ignorant / familiar) ** (far / (far + HALFWAY)))


@kernel
def watch(record: Record, step: int, squares: Floats, observed: int, stale: int) -> None:
    """Add an outcome to the status: `squares` is shaped as a step's `errors`, NaN where unknown.

    Outcomes from over `stale` samples ago no longer count.
    """
    recent = record.recent[step]
    for k in range(squares.shape[1]):
        if not math.isnan(squares[BLEND, k]):
            record.watched[step, k] *= observed - record.latest[step, k] <= stale
            record.watched[step, k] += 1
            record.latest[step, k] = observed
            rate = max(_RATE, 1 / record.watched[step, k])
            recent[0, k] += rate * (squares[BLEND, k] - recent[0, k])
            recent[1, k] += rate * (squares[HOLD, k] - recent[1, k])


@kernel
def learn(
    record: Record, step: int, squares: Floats, rolled: Floats, distance: float, surprise: Floats
) -> None:
    """Learn from the same outcome. The other arguments are what its `std` was made from."""
    errors, weights = record.errors[step], record.weights[step]
    for k in range(squares.shape[1]):
        if math.isnan(squares[BLEND, k]):
            continue
        if errors[BLEND, k] > 0:
            missed = _is_missed(record, step, k, squares[BLEND, k], rolled, distance, surprise[k])
            moved = record.log_factor[step, k] + _CALIBRATION_RATE * (missed - 1 + _COVERAGE)
            record.log_factor[step, k] = min(max(moved, -_LARGEST_LOG_FACTOR), _LARGEST_LOG_FACTOR)
        record.learned[step, k] += 1
        share = 1 / record.learned[step, k]
        record.motion[step, k] += max(_USUAL_RATE, share) * (
            squares[HOLD, k] - record.motion[step, k]
        )
        worst = max(errors[0, k], errors[1, k], errors[HOLD, k])
        most = _MOST_GROWTH * worst if worst > 0 else math.inf
        for expert in range(BLEND + 1):
            errors[expert, k] += max(_RATE, share) * (
                min(squares[expert, k], most) - errors[expert, k]
            )
        least, total = min(errors[0, k], errors[1, k], errors[HOLD, k]) + 1e-300, 0.0
        for expert in range(BLEND):
            weights[expert, k] = (least / (errors[expert, k] + 1e-300)) ** 2
            total += weights[expert, k]
        for expert in range(BLEND):
            weights[expert, k] /= total
