"""A model with a physics: the physics' guess at the change, plus the residual that was learned.

The guess is also among the network's inputs, since most of a residual goes with it: a mass that is
a fifth too small makes every acceleration a quarter too large.

The residual counts only as far as it has proved right, since a young network mostly fits noise.
Away from the data it fades, as a Gaussian process returns to its prior.
`oeelm.model.physics.residual` is the compiled twin.
"""

from typing import NamedTuple

import numpy as np

from oeelm_client.predictor.coverage import Coverage
from oeelm_client.predictor.network import Floats

HALF_TRUSTED = 500.0  # the distance from the data at which half of the residual is left


class Trust(NamedTuple):
    """change = x[guessed] + residual * share / (1 + (distance(x) / HALF_TRUSTED)²)"""

    guessed: slice
    coverage: Coverage
    share: Floats  # (outputs,), from 0 to 1

    def changes(self, x: Floats, residuals: Floats) -> Floats:
        """(B, present or more), (B, outputs) -> (B, outputs)."""
        return x[:, self.guessed] + self._factors(x)[0] * residuals

    def jacobian(self, x: Floats, residuals: Floats, d_residuals: Floats) -> Floats:
        """Of `changes`, given that of the residuals: (B, outputs, inputs)."""
        (factors, slopes), d_distance = self._factors(x), self.coverage.gradient(x)
        result = factors[..., None] * d_residuals
        result[..., : d_distance.shape[1]] += (slopes * residuals)[..., None] * d_distance[:, None]
        result[..., self.guessed] += np.eye(len(self.share))
        return result

    def _factors(self, x: Floats) -> tuple[Floats, Floats]:
        """On the residuals, with their derivatives by the distance."""
        ratio = self.coverage.distance(x)[:, None] / HALF_TRUSTED
        fade = 1 / (1 + ratio**2)
        return self.share * fade, self.share * (-2 * ratio / HALF_TRUSTED * fade**2)
