"""A quick test for a motor whose gain has jumped: an adaptive cumulative sum (Page's CUSUM).

For each motor there is one hypothesis: the robot is still the reference, but receives this action
times a gain. If that predicts better than the reference does, and about as well as the live model,
the motor gains evidence. A new motion fails the second condition. It also gains evidence if this
action alone has become a multiple of what the inverse model expects. The gain is estimated from
the samples before, so it cannot fit the noise of the sample that judges it.

Trying a gain costs an evaluation of the network. So the motors take turns, until one has some
evidence or the errors rise.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.health.residuals import LIVE, REFERENCE, Residuals, miss, unforetold
from oeelm.health.tuning import Tuning
from oeelm.health.usual import FRESH, LEAST, UNEXPLAINED, Usual, bounded
from oeelm.kernels.compiled import Flags, Floats, Ints, inlined, kernel

FIRST_TRIAL = 0.5
LEAST_GAIN, MOST_GAIN = -1.5, 5.0  # further out, scaled inputs leave the data
_LEAST_ODDS, _MOST_ODDS = 0.37, 3.0  # of one output at one sample, so that an alarm takes many
_FLOOR = 0.1  # of the usual squared error: differences among smaller errors are noise
_PRIOR = 0.02  # the weight of `FIRST_TRIAL` in an estimate, as a share of one clear sample
_AS_IS, _SCALED, _EXPECTED = range(3)


class Gains(NamedTuple):
    trials: Floats  # (motors,): the gain that the next sample tries
    tried: Flags  # at the sample before
    fit: Floats  # (2, motors): recent means of error times effect, and of the effect squared
    effects: Floats  # (motors, outputs): their trend
    squares: Floats  # (2 + motors, outputs): recent errors of `Residuals`, then of each hypothesis
    efforts: Floats  # (3, motors): the same for the inverse model, and its own recent square
    evidence: Floats  # (motors,)
    since: Ints  # samples for which that has been above zero


def new_gains(outputs: int, motors: int) -> Gains:
    return Gains(
        np.full(motors, FIRST_TRIAL),
        np.zeros(motors, np.bool_),
        np.zeros((2, motors)),
        np.zeros((motors, outputs)),
        np.zeros((2 + motors, outputs)),
        np.zeros((3, motors)),
        np.zeros(motors),
        np.zeros(motors, np.int64),
    )


@kernel
def surprise(gains: Gains, usual: Usual) -> float:
    """The reference's recent squared errors, over their usual size."""
    total, outputs = 0.0, gains.squares.shape[1]
    for k in range(outputs):
        total += gains.squares[REFERENCE, k] / (usual.means[FRESH, k] + LEAST)
    return float(total / outputs)


@kernel
def choose(gains: Gains, usual: Usual, age: int, motors: Ints, tuning: Tuning) -> int:
    """Fill the start of `motors` with those to try on the next sample. Returns how many."""
    count, turn = 0, age // tuning.turn % max(len(motors), 1)
    surprised = surprise(gains, usual) > tuning.surprise
    for m in range(len(motors)):
        odd = gains.efforts[_AS_IS, m] > tuning.surprise * usual.means[UNEXPLAINED, m]
        if surprised or odd or m == turn or gains.evidence[m] > 0:
            motors[count], count = m, count + 1
        else:
            gains.tried[m] = False
    return count


@kernel
def follow(gains: Gains, usual: Usual, residuals: Residuals, tuning: Tuning) -> float:
    """Take in the errors without a gain. Returns the evidence that no single motor is at fault."""
    rate, squares, efforts = 1 / tuning.error_memory, gains.squares, gains.efforts
    for row in (REFERENCE, LIVE):
        for k in range(squares.shape[1]):
            squares[row, k] += rate * (residuals.fresh[row, k] ** 2 + LEAST - squares[row, k])
    worst = second = 0.0
    for m in range(len(gains.trials)):
        error, expected = residuals.efforts[m], residuals.actions[m] - residuals.efforts[m]
        efforts[_AS_IS, m] += rate * (error * error + LEAST - efforts[_AS_IS, m])
        efforts[_EXPECTED, m] += rate * (expected**2 + LEAST - efforts[_EXPECTED, m])
        surprise = efforts[_AS_IS, m] / (usual.means[UNEXPLAINED, m] + LEAST)
        worst, second = max(worst, surprise), max(second, min(worst, surprise))
    return 2 * math.log(1 + second / 4)  # a load or a new motion changes several actions at once


@kernel
def forward(
    gains: Gains,
    usual: Usual,
    residuals: Residuals,
    m: int,
    expected: Floats,
    tried: Floats,
    known: Flags,
    tuning: Tuning,
) -> tuple[float, float]:
    """A sample's evidence for a motor, with whose trial the reference predicts `tried`.

    The second result leaves out the comparison with the live model.
    """
    squares, fresh, outputs = gains.squares, residuals.fresh[REFERENCE], len(known)
    change, rate = gains.trials[m] - 1, 1 / tuning.error_memory
    evidence, plain, odds, plain_odds, along, size = 0.0, 0.0, 1.0, 1.0, 0.0, 0.0
    for k in range(outputs):
        effect = miss(tried[k], expected[k], known[k]) / change
        if not gains.tried[m]:
            gains.effects[m, k], squares[2 + m, k] = effect, squares[REFERENCE, k]
        effect = unforetold(gains.effects[m], k, effect, residuals.persistence[k])
        error = fresh[k] - change * effect
        squares[2 + m, k] += rate * (error * error + LEAST - squares[2 + m, k])
        floor = _FLOOR * usual.means[FRESH, k] + LEAST
        precision = 1 / (floor + squares[2 + m, k])
        better = (floor + squares[REFERENCE, k]) * precision
        good = min(tuning.live_margin * (floor + squares[LIVE, k]) * precision, 1.0)
        odds *= min(max(better * good, _LEAST_ODDS), _MOST_ODDS)
        plain_odds *= min(max(better, _LEAST_ODDS), _MOST_ODDS)
        along, size = along + fresh[k] * effect * precision, size + effect * effect * precision
        if k % 128 == 127 or k == outputs - 1:  # before a product can overflow
            evidence, plain = evidence + math.log(odds), plain + math.log(plain_odds)
            odds = plain_odds = 1.0
    if not gains.tried[m]:
        gains.efforts[_SCALED, m], gains.tried[m] = gains.efforts[_AS_IS, m], True
    rate = _fit_rate(gains, m)
    gains.fit[0, m] += rate * (bounded(along) + LEAST - gains.fit[0, m])
    gains.fit[1, m] += rate * (bounded(size) + LEAST - gains.fit[1, m])
    return evidence / math.sqrt(outputs) - tuning.gain_slack, plain / math.sqrt(outputs)


@kernel
def backward(
    gains: Gains, usual: Usual, residuals: Residuals, m: int, spread: float, tuning: Tuning
) -> float:
    """The same by the inverse model, for an action whose standard deviation is `spread`."""
    action, error, efforts = residuals.actions[m], residuals.efforts[m], gains.efforts
    left = (gains.trials[m] - 1) * action + error
    efforts[_SCALED, m] += (left * left + LEAST - efforts[_SCALED, m]) / tuning.error_memory
    floor = 2 * usual.means[UNEXPLAINED, m] + tuning.inverse_floor * spread**2 + LEAST
    precision, rate = 1 / (floor + efforts[_SCALED, m]), _fit_rate(gains, m)
    gains.fit[0, m] -= rate * bounded(error * action * precision)
    gains.fit[1, m] += rate * bounded(action * action * precision)
    # A small gain fits any action for which the inverse model expects nothing.
    return math.log((floor + min(efforts[_AS_IS, m], efforts[_EXPECTED, m])) * precision)


@inlined
def add(gains: Gains, m: int, evidence: float, tuning: Tuning) -> None:
    """Add a sample's evidence, and choose the nearest gain that is worth trying next."""
    gains.evidence[m] = max(gains.evidence[m] + evidence, 0.0)
    gains.since[m] = gains.since[m] + 1 if gains.evidence[m] > 0 else 0
    gain = 1 + (gains.fit[0, m] + _PRIOR * (FIRST_TRIAL - 1)) / (gains.fit[1, m] + _PRIOR)
    weak, strong = 1 / tuning.least_change, tuning.least_change
    if weak < gain < strong:
        gain = weak if 2 * gain < weak + strong else strong
    gains.trials[m] = min(max(gain, LEAST_GAIN), MOST_GAIN)


@inlined
def _fit_rate(gains: Gains, m: int) -> float:
    """Of the secant method: quick to lock on, and slower as the suspicion lasts."""
    return float(1 / min(5 + gains.since[m] / 2, 100))
