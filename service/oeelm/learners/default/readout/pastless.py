"""The pastless readout, which answers a query whose past is unknown.

A network that has learned to lean on the past is far off when it is given none. So a third readout
over the same features learns from samples whose lags are blanked, and has errors and a `std` of its
own. A model without history has no use for it.
"""

from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Floats, Ints
from oeelm.learners.default.readout.least_squares import Covariance


class Pastless(NamedTuple):
    covariance: Covariance
    noise: Floats  # each output's mean squared error in rehearsal
    updates: Ints  # of the covariance
    usual_error: Floats  # as in `Bodies`
    calibration: Floats  # as in `State`


def new_pastless(covariance: Covariance, outputs: int, slots: int) -> Pastless:
    errors = np.zeros((slots, outputs)), np.zeros(outputs)
    return Pastless(covariance, np.ones(outputs), np.zeros(1, np.int64), *errors)
