"""The record of trial rollouts: how each expert has fared, for each number of steps ahead.

This is prediction with expert advice: an expert's weight falls with its recent squared error. The
factor on `std` follows a quantile of the errors, as in adaptive conformal prediction.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, kernel
from oeelm_client.horizons import Horizons
from oeelm_client.limits import FARTHEST

STEPS = 30  # of a trial
REPORTED = 10, 30  # the horizons in the status
HOLD, BLEND = 2, 3  # after `PLAIN` and `STEADY`

_RATE = 0.04  # of the fading means, per trial: they recall about 800 samples
_USUAL_RATE = 0.002  # of each output's scale, which a pause in its motion should not shrink
_MOST_GROWTH = 1000.0  # one trial counts as at most this many times the worst expert's mean
_QUANTILE, _COVERAGE = 1.645, 0.9
_CALIBRATION_RATE = 0.25  # the step of the factor's logarithm
_LARGEST_LOG_FACTOR = 8.0


class Record(NamedTuple):
    """Each array has a row for each step. Errors are mean squares."""

    trials: Ints  # that have reached this step while the model was learning
    errors: Floats  # (steps, 4, outputs): of each expert, and of their blend
    weights: Floats  # (steps, 3, outputs)
    log_factor: Floats  # (steps, outputs)
    # For the status, which follows a paused model too.
    watched: Ints  # trials
    recent: Floats  # (steps, 3, outputs): errors of the blend, of holding, and of holding as usual


def new_record(outputs: int) -> Record:
    record = Record(
        np.zeros(STEPS, np.int64),
        np.zeros((STEPS, 4, outputs)),
        np.zeros((STEPS, 3, outputs)),
        np.zeros((STEPS, outputs)),
        np.zeros(STEPS, np.int64),
        np.zeros((STEPS, 3, outputs)),
    )
    record.weights[:, 0] = 1.0
    return record


def check(record: Record) -> None:
    """Raise `ValueError` unless trials could have made this record."""
    counts, squares = (record.trials, record.watched), (record.errors, record.recent)
    if (
        any(((count < 0) | (count >= 2**62)).any() for count in counts)
        or any(((square < 0) | (square > FARTHEST**2)).any() for square in squares)
        or (np.abs(record.log_factor) > _LARGEST_LOG_FACTOR).any()
        or (record.weights < 0).any()
        or not np.allclose(record.weights.sum(axis=1), 1)
    ):
        raise ValueError("the record of trial rollouts is out of range")


def measured(record: Record) -> Horizons:
    """The steps that have been tried, of which there must be one."""
    steps = np.count_nonzero(record.trials)
    error, factor = np.sqrt(record.errors[:steps, BLEND]), np.exp(record.log_factor[:steps])
    return Horizons(record.weights[:steps].copy(), error, factor)


def skills(record: Record) -> dict[str, float | None]:
    """The share of the error of "nothing changes" that rollouts lately removed."""
    result: dict[str, float | None] = dict.fromkeys(map(str, REPORTED))
    for steps in REPORTED:
        if record.watched[steps - 1]:
            recent = record.recent[steps - 1]
            with np.errstate(over="ignore"):
                ratios = np.divide(
                    recent[:2], recent[2], np.zeros_like(recent[:2]), where=recent[2] > 0
                )
            error, held = np.minimum(ratios, 1e12).sum(axis=1).tolist()
            result[str(steps)] = 1 - error / max(held, 1e-12) if held else 0.0
    return result


@kernel
def enter(record: Record, step: int, squares: Floats, spread: Floats, learning: bool) -> None:
    """Add the outcome of one step: `squares` is shaped as its `errors`, NaN where unknown."""
    record.watched[step] += 1
    record.trials[step] += learning
    errors, recent, weights = record.errors[step], record.recent[step], record.weights[step]
    rate, watching = max(_RATE, 1 / max(record.trials[step], 1)), 1 / record.watched[step]
    for k in range(len(spread)):
        if math.isnan(squares[BLEND, k]):
            continue
        recent[0, k] += max(_RATE, watching) * (squares[BLEND, k] - recent[0, k])
        recent[1, k] += max(_RATE, watching) * (squares[HOLD, k] - recent[1, k])
        recent[2, k] += max(_USUAL_RATE, watching) * (squares[HOLD, k] - recent[2, k])
        if not learning:
            continue
        if errors[BLEND, k] > 0:
            variance = math.exp(2 * record.log_factor[step, k]) * (errors[BLEND, k] + spread[k])
            missed = squares[BLEND, k] > _QUANTILE**2 * variance
            moved = record.log_factor[step, k] + _CALIBRATION_RATE * (missed - 1 + _COVERAGE)
            record.log_factor[step, k] = min(max(moved, -_LARGEST_LOG_FACTOR), _LARGEST_LOG_FACTOR)
        worst = max(errors[0, k], errors[1, k], errors[HOLD, k])
        most = _MOST_GROWTH * worst if worst > 0 else math.inf
        for expert in range(BLEND + 1):
            errors[expert, k] += rate * (min(squares[expert, k], most) - errors[expert, k])
        least, total = min(errors[0, k], errors[1, k], errors[HOLD, k]) + 1e-300, 0.0
        for expert in range(BLEND):
            weights[expert, k] = (least / (errors[expert, k] + 1e-300)) ** 2
            total += weights[expert, k]
        for expert in range(BLEND):
            weights[expert, k] /= total
