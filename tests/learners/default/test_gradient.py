"""The layers' gradients, against finite differences of the loss in plain NumPy."""

import numpy as np
import pytest
from numba import njit

from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default import Tuning
from oeelm.learners.default.batch import new_batch, schedule
from oeelm.learners.default.tuning import FRESH, LARGEST_BATCH
from oeelm.learners.default.units import gradient
from oeelm.learners.default.units.features import new_layer
from oeelm.learners.layers import activate, new_layers

INPUTS, PRESENT, OUTPUTS, FEATURES, SAMPLES = 5, 3, 3, 16, 10
FIRST, NOISE = padded(INPUTS + 1), np.array([0.1, 1.0, 5.0])


@njit
def step(work, batch, ramps, bumps, readout, noise, tuning):
    activate(ramps.weights, bumps.weights, FEATURES, batch.rows, batch.sums)
    for b, k in np.ndindex(batch.errors.shape):
        batch.errors[b, k] = batch.targets[b, k] - (batch.rows[b] * readout[k]).sum()
    gradient.backpropagate(work, batch, SAMPLES, ramps, bumps, readout, noise)
    gradient.descend(bumps, work.bumps, batch.sums.seen, 1e-4, np.inf, 1, tuning)
    gradient.descend(ramps, work.ramps, batch.rows, 1e-4, np.inf, 1, tuning)


@pytest.mark.parametrize("count", [0, 16])
def test_the_gradient_is_that_of_the_loss_and_a_step_lowers_it(count):
    rng, layers = np.random.default_rng(0), new_layers(INPUTS, PRESENT, count, FEATURES)
    batch, (ramps, bumps) = new_batch(*layers, OUTPUTS, SAMPLES), map(new_layer, layers)
    work = gradient.new_gradients(ramps, bumps, batch)
    readout = aligned_zeros((OUTPUTS, batch.rows.shape[1]))
    for array in (batch.rows[:, :INPUTS], batch.targets, readout, *layers):
        array[:] = 0.5 * rng.normal(size=array.shape)
    batch.rows[:, INPUTS] = 1
    z = batch.rows[:, : INPUTS + 1].astype(float)

    def loss(weights):
        a = z @ weights[: layers[0].size].reshape(layers[0].shape)
        below = a * (1 + a / np.sqrt(1 + a * a)) / 2
        seen = np.c_[z[:, : PRESENT if count else INPUTS], below, z[:, -1]]
        above = 1 / (1 + (seen @ weights[layers[0].size :].reshape(layers[1].shape)) ** 2)
        predicted = z @ readout[:, : INPUTS + 1].T + np.c_[below, above] @ readout[:, FIRST:].T
        return ((batch.targets - predicted) ** 2 / (2 * np.sqrt(NOISE))).sum()

    def flat(arrays):
        return np.concatenate(arrays, axis=None, dtype=float)

    before = flat(layers)
    step(work, batch, ramps, bumps, readout, NOISE, Tuning(sparsity=0.0))
    nudges = 1e-6 * np.eye(before.size)
    downhill = np.array([loss(before - nudge) - loss(before + nudge) for nudge in nudges]) / 2e-6
    np.testing.assert_allclose(
        flat([work.ramps.gradient, work.bumps.gradient]), downhill, atol=1e-3
    )
    promised = downhill @ (flat(layers) - before)
    assert loss(before) - loss(flat(layers)) > 0.9 * promised > 0.01


def test_no_batch_is_larger_than_the_working_space_that_trials_read():
    for rehearsals in range(1025):
        turns, sizes = schedule(rehearsals, True, Tuning())
        assert FRESH <= sizes.min() <= sizes.max() == sizes[0] <= LARGEST_BATCH
        assert turns.min() >= 1
