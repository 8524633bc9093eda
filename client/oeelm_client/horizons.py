"""What a model has found out about its own rollouts, for each number of steps ahead."""

from typing import NamedTuple

import numpy as np

from oeelm_client.encoding import Encoding, Ints
from oeelm_client.network import Floats


class Horizons(NamedTuple):
    """Each array has a row for each step that trial rollouts have reached, and at least one."""

    weights: Floats  # (steps, 3, outputs): of the plain, the steady and the holding expert
    error: Floats  # (steps, outputs): the root mean square error of their blend
    factor: Floats  # (steps, outputs): calibrates `std`

    def rows(self, horizon: int) -> Ints:
        """The row for each step. The last one also serves the steps beyond it."""
        return np.minimum(np.arange(horizon), len(self.weights) - 1)

    def std(self, encoding: Encoding, paths: Floats, spread: Floats) -> Floats:
        """(B, H, S), for `paths` on which the experts' variance is `spread`, (B, H, outputs).

        Beyond the steps that were tried, the error is taken to grow in proportion to the steps.
        """
        rows = self.rows(paths.shape[1])
        error = self.error[rows] * (np.arange(1, len(rows) + 1) / (rows + 1))[:, None]
        std = (self.factor[rows] * np.hypot(error, np.sqrt(spread))).reshape(-1, encoding.outputs)
        states = paths.reshape(-1, encoding.states)
        return encoding.spread(states, np.zeros_like(std), std).reshape(paths.shape)


def untried(low: Floats, high: Floats) -> Horizons:
    """Before any trial: the plain expert alone, and an error as large as the changes seen."""
    weights = np.zeros((1, 3, len(low)))
    weights[:, 0] = 1.0
    error = np.where(high > low, (high - low) / 6, 1.0)[None]
    return Horizons(weights, error, np.ones_like(error))
