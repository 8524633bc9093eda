"""The features' gradient, against finite differences of the loss in plain NumPy."""

import numpy as np
from numba import njit

from oeelm.kernels.simd import aligned_zeros, padded
from oeelm.learners.default import gradient
from oeelm.learners.default.batch import new_batch
from oeelm.learners.default.features import new_features
from oeelm.learners.packed import activate

INPUTS, OUTPUTS, FEATURES, SAMPLES = 5, 3, 19, 10
FIRST = padded(INPUTS + 1)


@njit
def step(work, batch, features, readout, noise, whitening):
    activate(features.weights, FEATURES, batch.rows, batch.sums)
    for b, k in np.ndindex(batch.errors.shape):
        batch.errors[b, k] = batch.targets[b, k] - (batch.rows[b] * readout[k]).sum()
    gradient.backpropagate(work, batch, readout, noise)
    gradient.refine_features(work, features, whitening, SAMPLES, 1_000_000, 1)


def test_the_gradient_is_that_of_the_loss_and_a_step_lowers_it():
    rng, size = np.random.default_rng(0), (INPUTS, OUTPUTS, FEATURES, SAMPLES)
    batch, work = new_batch(*size), gradient.new_gradients(*size)
    features, readout = new_features(INPUTS, FEATURES), aligned_zeros((OUTPUTS, len(batch.rows.T)))
    for array in (batch.rows[:, :INPUTS], batch.targets, readout, features.weights[:, :FEATURES]):
        array[:] = 0.5 * rng.normal(size=array.shape)
    batch.rows[:, INPUTS] = 1
    z, noise = batch.rows[:, : INPUTS + 1].astype(float), np.array([0.1, 1.0, 5.0])
    before = features.weights[:, :FEATURES].astype(float)

    def loss(weights):
        hidden = 1 / (1 + (z @ weights) ** 2)
        predicted = z @ readout[:, : INPUTS + 1].T + hidden @ readout[:, FIRST:][:, :FEATURES].T
        return ((batch.targets - predicted) ** 2 / (2 * np.sqrt(noise))).sum()

    step(work, batch, features, readout, noise, np.eye(INPUTS + 1, FIRST, dtype=np.float32))
    nudges = 1e-6 * np.eye(before.size).reshape(-1, *before.shape)
    downhill = np.array([loss(before - nudge) - loss(before + nudge) for nudge in nudges]) / 2e-6
    np.testing.assert_allclose(work.plain[:, :FEATURES].ravel(), downhill, atol=1e-4)
    after = features.weights[:, :FEATURES]
    promised = downhill @ (after - before).ravel()
    assert loss(before) - loss(after) > 0.9 * promised > 0.1
