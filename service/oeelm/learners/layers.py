"""The hidden layers, as training, queries and rollouts all compute them.

The *ramps* are smooth rectifiers of all the inputs. The *features* above them are bumps, which see
the ramps and the inputs of the present. Without ramps, the features see all the inputs.

A row of activations is `[standardised inputs, 1, padding | ramps | features, padding]`, and a
readout has one weight for each of its places. The padding stays zero. A layer's weights have a
column for each unit, and a row for each thing that it sees. The last row is the bias.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from oeelm.kernels.compiled import Singles, inlined, kernel
from oeelm.kernels.matrices import Matrix, multiply
from oeelm.kernels.simd import aligned_zeros, padded

_ONE, _HALF = np.float32(1), np.float32(0.5)


class Sums(NamedTuple):
    """Working space beside some rows of activations."""

    seen: Matrix  # by the features: `[inputs | ramps | 1, padding]`
    ramps: Matrix  # each unit's weighted sum `a`
    features: Matrix


def new_layers(
    inputs: int, present: int, ramps: int, features: int, dtype: DTypeLike = np.float32
) -> tuple[Matrix, Matrix]:
    """Zeros for the weights of the ramps, whose number is rounded up, and of the features."""
    seen = present + padded(ramps) if ramps else inputs
    below = aligned_zeros((inputs + 1, padded(ramps)), dtype)
    return below, aligned_zeros((seen + 1, padded(features)), dtype)


def row_length(ramps: Matrix, features: Matrix) -> int:
    return int(padded(len(ramps)) + ramps.shape[1] + features.shape[1])


def new_sums(ramps: Matrix, features: Matrix, rows: int, dtype: DTypeLike = np.float32) -> Sums:
    lengths = padded(len(features)), ramps.shape[1], features.shape[1]
    return Sums(*(aligned_zeros((rows, length), dtype) for length in lengths))


@inlined
def shown(ramps: Matrix, features: Matrix) -> int:
    """How many of the inputs the features see directly."""
    return int(len(features) - 1 - ramps.shape[1])


@inlined
def bump(a: np.float32) -> np.float32:
    return _ONE / (_ONE + a * a)


@inlined
def ramp(a: np.float32) -> np.float32:
    """Near 0 below zero and near `a` above: a SiLU, with a root in place of the exponential."""
    root: np.float32 = np.sqrt(_ONE + a * a)
    return _HALF * a * (_ONE + a / root)


@inlined
def ramp_slope(a: np.float32) -> np.float32:
    root: np.float32 = _ONE / np.sqrt(_ONE + a * a)
    return _HALF * (_ONE + a * root * (_ONE + root * root))


@kernel
def activate(ramps: Singles, features: Singles, count: int, rows: Matrix, sums: Sums) -> None:
    """Complete rows of activations whose inputs are in place, with `count` features."""
    direct, first = shown(ramps, features), rows.shape[1] - features.shape[1]
    multiply(rows, ramps, sums.ramps[: len(rows)])
    for b in range(len(rows)):
        a, row, seen = sums.ramps[b], rows[b], sums.seen[b]
        for j in range(direct):
            seen[j] = row[j]
        hidden, passed = row[first - len(a) :], seen[direct:]
        for i in range(len(a)):
            hidden[i] = passed[i] = ramp(a[i])
        passed[len(a)] = 1.0
    multiply(sums.seen, features, sums.features[: len(rows)])
    for b in range(len(rows)):
        a, hidden = sums.features[b], rows[b, first:]
        for i in range(count):
            hidden[i] = bump(a[i])
