"""The hidden layer: a population of bump units `1 / (1 + a²)`, with `a = weights · inputs`.

As in an extreme learning machine they start at random, under a readout fitted by least squares.
A row of activations is `[standardised inputs, 1, padding | features, padding]`, and a readout
has one weight for each of its places. The padding stays zero.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, Singles, kernel
from oeelm.kernels.rng import Generator, below, normal, uniform
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default import tuning


class Features(NamedTuple):
    weights: Singles  # (inputs + 1, padded features); the last row is the bias
    momentum: Singles  # of the gradient steps, shaped like `weights`
    power: Singles  # recent squared length of each feature's gradient
    id: Ints
    parent: Ints
    birth: Ints
    utility: Floats
    archived: Flags


def new_features(inputs: int, count: int) -> Features:
    shape = (inputs + 1, padded(count))
    return Features(
        weights=aligned_zeros(shape),
        momentum=aligned_zeros(shape),
        power=aligned_zeros(shape[1:]),
        id=np.arange(count, dtype=np.int64),
        parent=np.full(count, -1, np.int64),
        birth=np.zeros(count, np.int64),
        utility=np.zeros(count),
        archived=np.zeros(count, np.bool_),
    )


@kernel
def draw(genome: Singles, inputs: int, generator: Generator) -> None:
    """Fill one feature's weights at random, on the first `inputs`: the present.

    Gradient steps then bring in the lags that matter. At random, the many others would be noise.
    """
    scale = tuning.WEIGHT_SCALE
    for j in range(len(genome)):
        genome[j] = 0.0
    sparse = uniform(generator) < tuning.SPARSE_SHARE
    for j in range(inputs):
        genome[j] = 0.0 if sparse else normal(generator) * scale / math.sqrt(inputs)
    if sparse and inputs:
        count = 1 + below(generator, min(inputs, tuning.SPARSE_INPUTS))
        for _ in range(count):
            genome[below(generator, inputs)] = normal(generator) * scale / math.sqrt(count)
    genome[-1] = normal(generator) * scale
