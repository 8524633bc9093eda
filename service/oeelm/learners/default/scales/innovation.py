"""Judges a sample by its *innovation*, the error of the prediction that was made before it.

An innovation far above the usual is *surprising*. It is learned only in part, as with Huber's loss,
so a small jump does little harm. The usual size grows with each, so a lasting change is soon
learned in full.
"""

import math

from oeelm.kernels.compiled import Floats, inlined, kernel
from oeelm.learners.default.tuning import Tuning


@kernel
def is_surprising(
    usual: Floats, y: Floats, predicted: Floats, gain: Floats, tuning: Tuning
) -> bool:
    """`usual` holds each output's mean squared innovation, standardised by `gain`."""
    surprising = False
    for k in range(len(y)):
        surprising |= ((y[k] - predicted[k]) * gain[k]) ** 2 > tuning.surprising**2 * usual[k]
    return surprising


@inlined
def excess(usual: Floats, k: int, error: float, variance: float, tuning: Tuning) -> float:
    """Note an output's innovation, and return the part of it that is not to be learned.

    More is learned at unfamiliar inputs, where the predictive `variance` is large.
    """
    limit = tuning.surprising * math.sqrt(usual[k])
    usual[k] += tuning.innovation_rate * (min(abs(error), limit) ** 2 + 1e-12 - usual[k])
    limit *= math.sqrt(variance)
    return error - min(max(error, -limit), limit)
