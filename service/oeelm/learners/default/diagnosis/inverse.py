"""A second opinion on each motor: a small inverse model, which tells the action from the motion.

An industrial arm's torque follows from its motion, so a forward model hardly needs it, and does
not notice when it doubles. An inverse model does. No action is among its regressors, so a fault
shows in one motor's error alone. They are the state, its change, and fixed random bumps of the
state. Where it finds an action as usual, it also speaks against the forward test's suspicion.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Singles, kernel
from oeelm.kernels.matrices import add_scaled
from oeelm.kernels.simd import aligned_zeros
from oeelm.learners.default.bodies import NONE
from oeelm.learners.default.diagnosis import regression, tuning
from oeelm.learners.default.diagnosis.regression import Regression, new_regression
from oeelm.learners.default.diagnosis.residuals import odds
from oeelm.learners.default.diagnosis.wiring import Wiring
from oeelm_client.limits import CLIP

_LOGGED, _PRODUCT, _EXPECTED = range(3)


class Inverse(NamedTuple):
    bumps: Singles  # (inputs of the state + 1, features); the last row is the bias
    regression: Regression
    leverage: Floats  # of recent samples
    moments: Floats  # (motors, 3): recent means of logged², logged * expected and expected²
    usual: Floats  # each motor's squared error
    evidence: Floats  # a cumulative sum for each


def regressors(wiring: Wiring, outputs: int) -> int:
    return tuning.INVERSE_FEATURES + wiring.present - len(wiring.motor_inputs) + outputs + 1


def new_inverse(wiring: Wiring, outputs: int, slots: int) -> Inverse:
    motors, states = len(wiring.motor_inputs), wiring.first_action
    rng, shape = np.random.default_rng(0), (states + 1, tuning.INVERSE_FEATURES)
    bumps = aligned_zeros(shape)
    bumps[-1] = rng.normal(0, 0.9, shape[1])
    for weights in bumps.T if states else ():  # like the learner's own, each starts on few inputs
        count = min(int(rng.integers(1, 4)), states)
        weights[rng.choice(states, count, replace=False)] = rng.normal(0, 0.9 / count**0.5, count)
    size = regressors(wiring, outputs)
    fit = new_regression(slots, motors, size, tuning.INVERSE_PRIOR, tuning.INVERSE_EVERY)
    return Inverse(
        bumps, fit, np.zeros(1), np.zeros((motors, 3)), np.ones(motors), np.zeros(motors)
    )


@kernel
def describe(inverse: Inverse, wiring: Wiring, z: Floats) -> None:
    """Fill in the regressors for `z`, a row of the delay."""
    row, one = inverse.regression.scratch.row, np.float32(1)
    hidden, at = row[: tuning.INVERSE_FEATURES], tuning.INVERSE_FEATURES
    for i in range(at):
        hidden[i] = inverse.bumps[-1, i]
    for j in range(wiring.first_action):
        add_scaled(hidden, min(max(z[j], -CLIP), CLIP), inverse.bumps[j])
    for i in range(at):
        hidden[i] = one / (one + hidden[i] * hidden[i])
    for j in range(len(z)):
        if (
            j >= wiring.recent
            or j < wiring.first_action
            or (j < wiring.present and wiring.motor_of_action[j - wiring.first_action] == NONE)
        ):
            row[at] = min(max(z[j], -CLIP), CLIP)
            at += 1
    row[at] = 1.0


@kernel
def note_leverage(inverse: Inverse) -> None:
    rate = tuning.ERROR_RATE * tuning.LEVERAGE_EVERY
    now = regression.leverage(inverse.regression)
    inverse.leverage[0] += rate * (now - inverse.leverage[0])


@kernel
def weigh(
    inverse: Inverse, m: int, slot: int, action: float, mean: float, weight: float, age: int
) -> float:
    """One sample's evidence for motor `m`. `action` is standardised, and lacks its `mean`."""
    logged, expected = action + mean, regression.predict(inverse.regression, slot, m) + mean
    moments, usual = inverse.moments[m], inverse.usual[m]
    moments[_LOGGED] += tuning.ERROR_RATE * (logged * logged + 1e-30 - moments[_LOGGED])
    moments[_PRODUCT] += tuning.ERROR_RATE * (logged * expected + 1e-30 - moments[_PRODUCT])
    moments[_EXPECTED] += tuning.ERROR_RATE * (expected * expected + 1e-30 - moments[_EXPECTED])
    error, step = _error(moments, 1.0), weight * max(tuning.INVERSE_USUAL_STEP, 5 / (age + 50))
    inverse.usual[m] = max(usual * (1 + 2 * step if error > usual else 1 - step), 1e-9)
    floor = usual * (tuning.INVERSE_FLOOR + tuning.INVERSE_LEVERAGE * inverse.leverage[0])
    best = tuning.LEAST_ODDS if error < tuning.INVERSE_MARGIN * usual else 1.0
    for gain in tuning.INVERSE_GAINS:
        good = tuning.INVERSE_MARGIN * (floor + usual / gain**2)
        best = max(best, odds(floor + error, floor + _error(moments, gain), good))
    return math.log(min(best, tuning.INVERSE_MOST_ODDS)) if usual < tuning.INVERSE_USABLE else 0.0


@kernel
def estimate(inverse: Inverse, m: int) -> float:
    """The gain that turns the logged action into the one that the motion calls for."""
    moments = inverse.moments[m]
    gain = moments[_EXPECTED] / moments[_PRODUCT] if moments[_PRODUCT] != 0 else 0.0
    return float(min(max(gain, tuning.LEAST_GAIN), tuning.MOST_GAIN))


@kernel
def _error(moments: Floats, gain: float) -> float:
    """The mean square of `logged - expected / gain`."""
    total = moments[_LOGGED] - 2 * moments[_PRODUCT] / gain + moments[_EXPECTED] / gain**2
    return float(max(total, 0.0))
