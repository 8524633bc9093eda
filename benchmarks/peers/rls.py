"""Recursive least squares on the inputs, and on random Fourier features: an online sparse GP."""

import numpy as np
from numba import njit

LINEAR_PRIOR, FEATURE_PRIOR = 10.0, 0.3  # variances of a weight, over that of the noise


class Rls:
    needs_scaled_targets = False

    def __init__(self, inputs, outputs, forgetting, features=0, frequency=1.0):
        rng = np.random.default_rng(0)
        self.projection = rng.normal(0, frequency / np.sqrt(inputs - 1), (inputs, features))
        self.projection[-1] = rng.uniform(-np.pi, np.pi, features)
        self.prior = np.repeat([LINEAR_PRIOR, FEATURE_PRIOR], [inputs, features])
        self.covariance = np.diag(self.prior)
        self.weights = np.zeros((outputs, inputs + features))
        self.forgetting = forgetting

    def predict(self, z):
        return self.weights @ self._expand(z)

    def learn(self, z, y):
        return _learn(
            self.weights, self.covariance, self.prior, self.forgetting, self._expand(z), y
        )

    def _expand(self, z):
        return np.concatenate((z, np.cos(z @ self.projection)), axis=-1)


@njit(cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _learn(weights, covariance, prior, forgetting, rows, y):
    """Keeps the lower triangle. A variance at its prior is not inflated, so nothing winds up."""
    predicted, gain, inflation = np.empty_like(y), np.empty_like(prior), np.empty_like(prior)
    for t in range(len(rows)):
        f = rows[t]
        for i in range(len(f)):
            row, total, value = covariance[i], covariance[i, i] * f[i], f[i]
            for j in range(i):
                total += row[j] * f[j]
                gain[j] += row[j] * value
            gain[i] = total
            inflation[i] = forgetting**-0.5 if row[i] < prior[i] else 1.0
        innovation = 1 + gain @ f
        predicted[t] = weights @ f
        for k in range(len(weights)):
            step = (y[t, k] - predicted[t, k]) / innovation
            for j in range(len(f)):
                weights[k, j] += step * gain[j]
        for i in range(len(f)):
            row, share, factor = covariance[i], gain[i] / innovation, inflation[i]
            for j in range(i + 1):
                row[j] = (row[j] - share * gain[j]) * factor * inflation[j]
    return predicted
