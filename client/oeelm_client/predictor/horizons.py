"""What a model has found out about its own rollouts, for each number of steps ahead.

Among its data, a rollout errs as backtests lately did. Far from them, it errs by about as much as
the robot moves. Its `std` goes over from the one to the other as a geometric mean does, since the
two may be a thousand times apart.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# These were fitted to the errors of arms, pendulums, cars and linear systems, driven up to four
# times as far as they had learned to go. See `oeelm_client.predictor.coverage` for the distance.
HALFWAY = 4.5  # the mean distance from the data at which a rollout's std is halfway
IGNORANCE = 1.6  # the std far from the data, over the robot's motion
GROWTH = 0.01  # of the square of the usual motion, for each unit of distance


class Rolled(NamedTuple):
    """What a rollout's `std` is made from. Squares are (B, H, outputs)."""

    disagreement: Floats  # the variance among the experts
    motion: Floats  # the square of the change since the start
    distance: Floats  # (B, H): of each step's input from the data


class Horizons(NamedTuple):
    """Each array has a row for each step that backtests have reached, and at least one."""

    weights: Floats  # (steps, 3, outputs): of the plain, the steady and the holding expert
    error: Floats  # (steps, outputs): the root mean square error of their blend
    factor: Floats  # (steps, outputs): calibrates `std`
    motion: Floats  # (steps, outputs): the root mean square of the robot's usual change
    surprise: Floats  # (outputs,): the squared share of that which the latest predictions missed

    def rows(self, horizon: int) -> NDArray[np.int64]:
        """The row for each step. The last one also serves the steps beyond it."""
        return np.minimum(np.arange(horizon), len(self.weights) - 1)

    def std(self, rolled: Rolled) -> Floats:
        """(B, H, outputs). It uses up the arrays of `rolled`.

        Beyond the steps that were tested, errors are taken to grow in proportion to the steps.
        """
        familiar, ignorant, distance = rolled
        rows, steps = self.rows(distance.shape[1]), np.arange(1, distance.shape[1] + 1)
        beyond, so_far = (steps / (rows + 1))[:, None], distance.cumsum(axis=1) / steps
        with np.errstate(over="ignore", invalid="ignore"):
            familiar += np.square(self.error[rows] * beyond) + 1e-300
            familiar *= np.square(self.factor[rows])
            usual = np.minimum(np.square(self.motion[rows] * beyond), 1e300)
            familiar += self.surprise * usual
            ignorant += usual * (1 + GROWTH * so_far)[..., None]
            ignorant /= np.minimum(familiar, 1e300, out=familiar)
        widening = np.clip(ignorant, IGNORANCE**-2, 1e30, out=ignorant).astype(np.float32)
        widening *= np.float32(IGNORANCE**2)
        np.log(widening, out=widening)
        widening *= (so_far / (so_far + HALFWAY) / 2).astype(np.float32)[..., None]
        std = np.sqrt(familiar, out=familiar)
        std *= np.exp(widening, out=widening)
        return std


def untested(low: Floats, high: Floats) -> Horizons:
    """Before any backtest: the plain expert alone, and an error as large as the changes seen."""
    weights = np.zeros((1, 3, len(low)))
    weights[:, 0] = 1.0
    error = np.where(high > low, (high - low) / 6, 1.0)[None]
    return Horizons(weights, error, np.ones_like(error), error, np.zeros(len(low)))
