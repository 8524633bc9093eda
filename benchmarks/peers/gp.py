"""Exact Gaussian process regression, as GP-MPC uses it for a physics' residual.

Each output has its own squared-exponential kernel, with a length for each input. Those maximise the
marginal likelihood of up to `TUNED_ON` samples, and the prediction then uses all the samples.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

TUNED_ON = 500


def fit(x, y):
    """(N, inputs), (N, outputs) -> the function that gives the posterior mean at other rows."""
    centre, scale, size = x.mean(axis=0), x.std(axis=0), np.sqrt(np.mean(y**2, axis=0))
    z, some = (x - centre) / scale, np.linspace(0, len(x) - 1, min(len(x), TUNED_ON)).astype(int)
    fitted = []
    for target in (y / size).T:
        start = np.log([*[5.0] * x.shape[1], 1.0, 0.1])
        bounds = [(-2, 8)] * x.shape[1] + [(-6, 6), (-9, 1)]
        given, options = (z[some], target[some]), {"maxiter": 40}
        logs = minimize(_loss, start, given, "L-BFGS-B", True, bounds=bounds, options=options).x
        matrix = _kernel(logs, z, z)
        matrix[np.diag_indices(len(z))] += np.exp(logs[-1])
        fitted.append((logs, cho_solve(cho_factor(matrix, overwrite_a=True), target)))

    def predict(rows):
        rows = (rows - centre) / scale
        return size * np.column_stack([_kernel(logs, rows, z) @ alpha for logs, alpha in fitted])

    return predict


def _kernel(logs, a, b):
    """`logs` are the logarithms of the lengths, of the signal's variance and of the noise's."""
    lengths = np.exp(logs[:-2])
    return np.exp(logs[-2] - cdist(a / lengths, b / lengths, "sqeuclidean") / 2)


def _loss(logs, z, target):
    """The negative log marginal likelihood, and its gradient."""
    kernel, noise, identity = _kernel(logs, z, z), np.exp(logs[-1]), np.eye(len(z))
    factor = cho_factor(kernel + noise * identity)
    inverse = cho_solve(factor, identity)
    alpha = inverse @ target
    d_matrix = (inverse - np.outer(alpha, alpha)) / 2
    weighted, scaled = d_matrix * kernel, z / np.exp(logs[:-2])
    d_lengths = 2 * (weighted.sum(axis=1) @ scaled**2 - (scaled * (weighted @ scaled)).sum(axis=0))
    gradient = np.r_[d_lengths, weighted.sum(), noise * np.trace(d_matrix)]
    return target @ alpha / 2 + np.log(np.diag(factor[0])).sum(), gradient
