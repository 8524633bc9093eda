"""How freely each action varies. An action's effect can be learned only from such variation.

Under tight feedback an action is a function of the state, and the data cannot tell the two apart.
An action's *excitation* is the share of its variance that is left after a linear regression on the
state and the other actions: 1 - R², or the inverse of the variance inflation factor.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints, inlined
from oeelm_client.core.files import Arrays

EVERY = 3  # samples between updates, since neighbours say nearly the same
RATE = 0.0015  # an update: the moments cover about the last 2,000 samples
_CEILING = 1e100  # on a value, so that products stay finite
_TINY = 1e-200  # keeps a fading product from becoming a slow, subnormal number
_ROUNDING = 1e-9  # of a mean: a smaller deviation is no variation
_RIDGE = 1e-9  # on the correlations, since a state may hold one signal twice


class Moments(NamedTuple):
    """Fading averages over the inputs that describe the present."""

    mean: Floats
    covariance: Floats
    updates: Ints
    deviation: Floats  # working space


def new_moments(present: int) -> Moments:
    square, updates = np.zeros((present, present)), np.zeros(1, np.int64)
    return Moments(np.zeros(present), square, updates, np.zeros(present))


def named_arrays(moments: Moments) -> Arrays:
    return {"mean": moments.mean, "covariance": moments.covariance, "updates": moments.updates}


def check(moments: Moments) -> None:
    sane = np.abs(moments.mean).max() <= _CEILING and np.abs(moments.covariance).max() < 1e250
    if not (sane and 0 <= moments.updates[0] < 2**62):
        raise ValueError("the moments of the inputs are out of range")


@inlined
def observe(moments: Moments, x: Floats, least_rate: float) -> None:
    moments.updates[0] += 1
    rate, deviation = max(least_rate, 1 / moments.updates[0]), moments.deviation
    for i in range(len(deviation)):
        deviation[i] = min(max(x[i], -_CEILING), _CEILING) - moments.mean[i]
        moments.mean[i] += rate * deviation[i]
    for i in range(len(deviation)):
        row, scaled = moments.covariance[i], rate * deviation[i]
        for j in range(len(deviation)):
            row[j] = (1 - rate) * (row[j] + scaled * deviation[j]) + _TINY


def of_actions(moments: Moments, actions: int, guessed: slice) -> list[float]:
    """From 0 to 1 for each action. They are the last inputs, and a constant one has 0.

    A physics' guess is left out: it follows from the actions, and so would seem to explain them.
    """
    deviation = np.sqrt(np.abs(moments.covariance.diagonal()))
    varies = deviation > _ROUNDING * np.abs(moments.mean) + 1e-90
    varies[guessed] = False
    scale = np.outer(deviation[varies], deviation[varies])
    correlation = (moments.covariance[np.ix_(varies, varies)] / scale).clip(-1, 1)
    shares = np.zeros(len(varies))
    precision = np.linalg.inv(correlation + _RIDGE * np.eye(len(scale))).diagonal()
    shares[varies] = 1 / precision.clip(min=1)
    return [round(share, 6) for share in shares[len(shares) - actions :].tolist()]
