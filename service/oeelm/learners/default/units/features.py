"""The units of the hidden `layers`: the ramps, and the population of features above them.

As in an extreme learning machine they start at random, under a readout fitted by least squares.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, Singles, kernel
from oeelm.kernels.rng import Generator, normal
from oeelm.kernels.simd import aligned_zeros
from oeelm.learners.default.tuning import Tuning
from oeelm.learners.default.units.whitening import Whitening, new_whitening


class Layer(NamedTuple):
    weights: Singles
    momentum: Singles  # of the gradient steps, shaped like `weights`
    power: Singles  # recent squared length of each unit's gradient
    whitening: Whitening  # of what it sees


class Features(NamedTuple):
    """What evolution knows of each."""

    id: Ints
    parent: Ints
    birth: Ints
    utility: Floats
    archived: Flags


def new_layer(weights: Singles) -> Layer:
    whitening = new_whitening(len(weights) if weights.size else 0)
    return Layer(weights, aligned_zeros(weights.shape), aligned_zeros(weights.shape[1:]), whitening)


def new_features(count: int) -> Features:
    return Features(
        id=np.arange(count, dtype=np.int64),
        parent=np.full(count, -1, np.int64),
        birth=np.zeros(count, np.int64),
        utility=np.zeros(count),
        archived=np.zeros(count, np.bool_),
    )


@kernel
def draw(genome: Singles, present: int, ramps: int, generator: Generator, tuning: Tuning) -> None:
    """Fill one unit's weights at random, on the `present` inputs and on the `ramps` below it.

    Gradient steps then bring in the lags that matter. At random, the many others would be noise.
    """
    scale, bias = tuning.weight_scale, len(genome) - 1
    for j in range(bias):
        genome[j] = normal(generator) * scale / math.sqrt(present) if j < present else 0.0
    for j in range(bias - ramps, bias):
        genome[j] = normal(generator) * tuning.ramp_scale / math.sqrt(ramps)
    genome[bias] = normal(generator) * scale
