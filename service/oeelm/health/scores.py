"""A score test for a lasting change of any kind: the local approach of Basseville and Nikiforov.

Each family has a statistic for each channel: the recent mean of a value that a healthy robot keeps
at its usual level, over the usual size of that very mean. The evidence is the root of the sum of
their squares. A sample's part in it is bounded, so an alarm takes many samples. And on a robot
whose model is often wrong for long stretches, nothing can stand out, so nothing is reported.

| Family | The hypothesis | The value |
|---|---|---|
| `LEARNING` | An output has had to be relearned | The reference's error over the live model's |
| `NOISE` | It is harder to predict, as in vibration | The size of the live model's error |
| `EFFORT` | The same motion takes more or less of an action | The inverse model's error |
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.health.residuals import LIVE, REFERENCE, Residuals
from oeelm.health.tuning import Tuning
from oeelm.health.usual import (
    FAMILIES,
    LEAST,
    LEVEL,
    SINGLE,
    SQUARE,
    STALENESS,
    STATISTIC,
    UNEXPLAINED,
    Usual,
    bounded,
)
from oeelm.kernels.compiled import Floats, inlined, kernel

LEARNING, NOISE, EFFORT = range(FAMILIES)
_KNEE = 2.0  # in standard deviations: a larger error counts no more than this
_QUIETEST, _LOUDEST = 0.3, 25.0  # a squared error counts between these, over its usual one


class Scores(NamedTuple):
    """Recent means."""

    evidence: Floats  # (families, outputs or motors)


def new_scores(outputs: int, motors: int) -> Scores:
    return Scores(np.zeros((FAMILIES, max(outputs, motors))))


@kernel
def weigh(
    scores: Scores,
    usual: Usual,
    residuals: Residuals,
    scales: Floats,
    spreads: Floats,
    trust: float,
    t: Tuning,
) -> float:
    """Add a sample, as far as it has `trust`. Returns the evidence of all families together.

    `scales` are the standard deviations of the outputs, and `spreads` those of the actions.
    """
    errors, means, outputs = residuals.errors, usual.means, len(scales)
    of_outputs = of_motors = 0.0
    for k in range(outputs):
        precision = 1 / (means[SQUARE, k] + bounded(t.negligible * scales[k]) ** 2 + LEAST)
        live = errors[LIVE, k] ** 2 * precision
        ratio = (errors[REFERENCE, k] ** 2 * precision + _QUIETEST) / (live + _QUIETEST)
        value = bounded(math.log(ratio), _KNEE)
        usual.sums[SINGLE, STALENESS] += value / outputs
        rise = _rise(scores, usual, LEARNING, k, value, trust, t)
        of_outputs += t.learning_weight**2 * rise
        value = math.log(min(live, _LOUDEST) + _QUIETEST)
        rise = _rise(scores, usual, NOISE, k, value, trust, t)
        of_outputs += t.noise_weight**2 * rise
    for m in range(len(residuals.efforts)):
        square = means[UNEXPLAINED, m] + (t.negligible * spreads[m]) ** 2
        error = residuals.efforts[m] / math.sqrt(square + LEAST) * (spreads[m] > 0)
        effort = _follow(scores, EFFORT, m, trust * bounded(error / _KNEE, 1.0), t)
        of_motors += t.effort_weight**2 * _square(usual, EFFORT, m, effort, t)
    return math.sqrt(of_outputs / outputs + of_motors / max(len(residuals.efforts), 1))


@inlined
def _follow(scores: Scores, family: int, i: int, value: float, tuning: Tuning) -> float:
    scores.evidence[family, i] += (value + LEAST - scores.evidence[family, i]) / tuning.score_memory
    return float(scores.evidence[family, i])


@inlined
def _square(usual: Usual, family: int, i: int, statistic: float, tuning: Tuning) -> float:
    """A statistic's square, over its usual one."""
    usual.sums[STATISTIC + family, i] += statistic**2
    return float(statistic**2 / (usual.means[STATISTIC + family, i] + tuning.least_spread**2))


@inlined
def _rise(
    scores: Scores, usual: Usual, family: int, i: int, value: float, trust: float, tuning: Tuning
) -> float:
    """`_square` for a family in which only a rise above the usual level is evidence."""
    usual.sums[LEVEL + family, i] += value
    statistic = _follow(scores, family, i, trust * (value - usual.means[LEVEL + family, i]), tuning)
    return _square(usual, family, i, statistic, tuning) * (statistic > 0)
