"""Ridge regression from a running mean and covariance, for health's two small linear models.

The *inverse* model tells each motor's action from `[state | change | their signs]`. Under tight
feedback a fault changes the actions and leaves the motion as it was. And an industrial arm logs a
torque that follows from its motion, so a forward model hardly needs that action, and does not
notice when it doubles. The inverse model notices both. The signs, smoothed, are there for friction.

The *linear* model tells the change from the inputs of the present and of two steps before. It is
too simple to follow the latest samples, so those of two bodies compete on equal terms.
"""

from typing import NamedTuple

import numpy as np

from oeelm.health.elimination import eliminate
from oeelm.health.tuning import MOST_FEATURES, Tuning
from oeelm.health.usual import LEAST, bounded
from oeelm.kernels.compiled import Floats, Ints, inlined, kernel
from oeelm.kernels.matrices import add_scaled, dot
from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.packed import Packed

HELD, CANDIDATE, NEWEST = range(3)  # fits, which are as old as the copies of the network
_SIGN = 0.2  # of a channel's standard deviation: the width of its smoothed sign
_BUDGET = 1000  # products a sample: a larger model learns only some of the samples


class Regression(NamedTuple):
    mean: Floats  # of the features, followed by the targets
    covariance: Floats
    samples: Ints  # that they stand for
    weights: Floats  # (3, targets, padded features): on the features, and then on a 1
    unexplained: Floats  # the variance of each target's error
    excitation: Floats  # the share of its variance that the first features leave
    features: int  # 0 for a robot that is too large to have this model
    every: int  # samples between those that it learns


def new_regression(features: int, targets: int) -> Regression:
    features *= features <= MOST_FEATURES
    size = features + targets if features else 0
    return Regression(
        np.zeros(size),
        aligned_zeros((size, padded(size)), np.float64),
        np.zeros(1, np.int64),
        aligned_zeros((3, targets, padded(features + 1)), np.float64),
        np.zeros(targets),
        np.ones(targets),
        features,
        (1 + size**2 // _BUDGET) | 1 if size**2 >= _BUDGET else 1,
    )


@kernel
def describe(network: Packed, x: Floats, states: Ints, y: Floats, features: Floats) -> None:
    """Fill the inverse model's `features` for a sample whose state is `x[states]`."""
    half = len(states) + len(y)
    for j in range(half):
        if j < len(states):
            value, scale = bounded(x[states[j]]), 1 / (network.inputs[1, states[j]] + LEAST)
        else:
            value, scale = bounded(y[j - len(states)]), network.outputs[1, j - len(states)]
        features[j], features[half + j] = value, value / (_SIGN * scale + abs(value) + LEAST)
    features[2 * half] = 1.0


@inlined
def expect(weights: Floats, features: Floats) -> float:
    return bounded(dot(weights, features))


@kernel
def learn(model: Regression, features: Floats, targets: Floats, row: Floats, t: Tuning) -> None:
    """Welford's update, with forgetting. `row` is padded working space."""
    mean, first = model.mean, model.features
    model.samples[0] = min(model.samples[0] + 1, int(t.memory / model.every) + 1)
    rate = 1 / model.samples[0]
    for j in range(len(mean)):
        row[j] = bounded(features[j] if j < first else targets[j - first]) - mean[j]
        mean[j] += rate * (row[j] + LEAST)
    for j in range(len(mean), model.covariance.shape[1]):
        row[j] = 0.0
    for j in range(len(mean)):
        add_scaled(model.covariance[j], -rate, model.covariance[j])
        add_scaled(model.covariance[j], rate * (1 - rate) * row[j], row)


@kernel
def solve(model: Regression, first: int, signs: int, space: Floats, tuning: Tuning) -> None:
    """Make the `NEWEST` fit. The last so many features are `signs`, which need no scaling."""
    covariance, weights, features = model.covariance, model.weights[NEWEST], model.features
    system, size = space[: len(covariance)], len(covariance)
    for j in range(size):
        row, source = system[j], covariance[j]
        for i in range(len(row)):
            row[i] = source[i] if i < size else 0.0
        if j < features:
            row[j] += tuning.ridge * (row[j] if j < features - signs else 1.0) + LEAST
    eliminate(system, 0, first)
    for j in range(features, size):
        model.excitation[j - features] = bounded(system[j, j] / (covariance[j, j] + LEAST), 1.0)
    eliminate(system, first, features)
    for k in range(size - features):
        model.unexplained[k] = abs(bounded(system[features + k, features + k], 1e100))
        weights[k, features] = model.mean[features + k]
        for j in range(features):
            weights[k, j] = bounded(system[j, features + k])
            weights[k, features] -= weights[k, j] * model.mean[j]
