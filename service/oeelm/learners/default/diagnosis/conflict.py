"""Tests for a change that no single motor explains, such as a load.

A rise in error alone proves nothing, since every new motion brings one. But a new motion adds to
what the model knows, while a new body contradicts it. So while the reference errs on the new
samples, a stored sample from before is put to both models. If the live one has become far worse
at it, on the same output, the old and the new cannot both be true of one body.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, kernel
from oeelm.learners.default.diagnosis import tuning
from oeelm.learners.default.diagnosis.cusum import Sums, new_sums
from oeelm.learners.default.diagnosis.residuals import REFERENCE, Residuals


class Conflict(NamedTuple):
    forgotten: Floats  # each output's mean logarithm of the live error over the reference's
    sums: Sums  # one


def new_conflict(outputs: int) -> Conflict:
    return Conflict(np.zeros(outputs), new_sums(1))


@kernel
def compare(conflict: Conflict, k: int, live: float, reference: float, noise: float) -> None:
    """Add the two models' errors on a stored sample."""
    floor = tuning.CONFLICT_FLOOR * noise + tuning.LEAST_USUAL
    ratio = math.log((floor + live * live) / (floor + reference * reference))
    conflict.forgotten[k] += tuning.CONFLICT_RATE * (ratio - conflict.forgotten[k])


@kernel
def weigh(conflict: Conflict, residuals: Residuals) -> float:
    """One sample's evidence, from the output that is both most surprising and most forgotten."""
    best = 0.0
    for k in range(len(conflict.forgotten)):
        if conflict.forgotten[k] > best:
            surprise = math.log(residuals.recent[REFERENCE, k] / residuals.usual[k] + 1e-30)
            best = max(best, min(conflict.forgotten[k], surprise))
    return best


@kernel
def fade(conflict: Conflict) -> None:
    """In place of a check, while nothing is surprising."""
    for k in range(len(conflict.forgotten)):
        conflict.forgotten[k] += tuning.CONFLICT_RATE * (1e-30 - conflict.forgotten[k])
