"""The hidden layer: a population of bump units `1 / (1 + a²)`, with `a = weights · inputs`.

A row of activations is `[standardised inputs, 1, padding | features, padding]`, and a readout
has one weight for each of its places. The padding stays zero.
"""

import math
from typing import NamedTuple

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, Singles, kernel
from oeelm.kernels.matrices import Matrix, multiply
from oeelm.kernels.rng import Generator, below, normal, uniform
from oeelm.kernels.simd import aligned_zeros, padded

_SCALE = 0.9  # of a random feature's weights and bias
_SPARSE_SHARE = 0.8  # of random features start on a few inputs
_SPARSE_INPUTS = 4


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
def draw(genome: Singles, generator: Generator) -> None:
    """Fill one feature's weights at random."""
    inputs = len(genome) - 1
    sparse = uniform(generator) < _SPARSE_SHARE
    for j in range(inputs):
        genome[j] = 0.0 if sparse else normal(generator) * _SCALE / math.sqrt(inputs)
    if sparse:
        count = 1 + below(generator, min(inputs, _SPARSE_INPUTS))
        for _ in range(count):
            genome[below(generator, inputs)] = normal(generator) * _SCALE / math.sqrt(count)
    genome[inputs] = normal(generator) * _SCALE


@kernel
def activate(weights: Singles, count: int, rows: Matrix, sums: Matrix) -> None:
    """Complete rows of activations whose inputs are in place. `sums` receives each `a`."""
    first = rows.shape[1] - weights.shape[1]
    multiply(rows, weights, sums)
    one = np.float32(1)
    for b in range(len(rows)):
        a, hidden = sums[b], rows[b, first:]
        for i in range(count):
            hidden[i] = one / (one + a[i] * a[i])
