"""Where a model's data lie, and how far an input is from them. `oeelm.model.coverage` is the twin.

Two measures are added. The Mahalanobis distance sees a new combination of familiar values, such as
an action that the controller never took in that state. The distance beyond the range sees one
input among many that has a new value.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

FAR = 1e4  # no distance counts as more
BEYOND_RANGE = 2.0  # the weight of the second measure


class Coverage(NamedTuple):
    """Of the inputs that describe the present, which are the first ones."""

    centre: Floats  # (present,)
    gain: Floats  # (x - centre) * gain is standardised
    low: Floats  # the range learned, standardised
    high: Floats
    whitening: Floats  # (present, present)

    def distance(self, inputs: Floats) -> Floats:
        """(B, inputs) -> (B,): a squared distance, which is 1 at the rim of the data."""
        white, beyond = self._parts(inputs)
        squares = np.einsum("bi,bi->b", white, white), np.einsum("bi,bi->b", beyond, beyond)
        return np.asarray(np.minimum(squares[0] + BEYOND_RANGE * squares[1], FAR))

    def gradient(self, inputs: Floats) -> Floats:
        """Of `distance`: (B, inputs) -> (B, present)."""
        white, beyond = self._parts(inputs)
        slopes = 2 * (white @ self.whitening.T + BEYOND_RANGE * beyond) * self.gain
        return np.where(self.distance(inputs)[:, None] < FAR, slopes, 0.0)

    def _parts(self, inputs: Floats) -> tuple[Floats, Floats]:
        with np.errstate(over="ignore", invalid="ignore"):
            z = (inputs[:, : len(self.centre)] - self.centre) * self.gain
        z = np.fmin(np.fmax(z, -FAR), FAR)
        return z @ self.whitening, z - np.minimum(np.maximum(z, self.low), self.high)


def everywhere(present: int) -> Coverage:
    """For want of any knowledge of the data: every input is at distance 0."""
    return Coverage._make((*np.zeros((4, present)), np.zeros((present, present))))
