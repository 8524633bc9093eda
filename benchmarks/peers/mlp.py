"""Two hidden layers of ReLU units beside a linear path, trained by Adam one sample at a time."""

import numpy as np
from numba import njit

WIDTH = 64
MEMORY = 4096  # the latest samples, which replay draws from

compiled = njit(cache=True, fastmath={"reassoc", "contract", "afn"}, error_model="numpy")


class Mlp:
    needs_scaled_targets = True

    def __init__(self, inputs, outputs, rate, replays=0):
        self.rng = np.random.default_rng(0)
        shapes = (WIDTH, inputs), (WIDTH, WIDTH), (outputs, WIDTH + inputs)
        # Each layer is its weights, and Adam's two moments of their gradient.
        self.layers = tuple(np.zeros((3, *shape), np.float32) for shape in shapes)
        for layer in self.layers[:2]:
            layer[0] = self.rng.normal(0, layer.shape[2] ** -0.5, layer.shape[1:])
        self.memory = tuple(np.zeros((MEMORY, size), np.float32) for size in (inputs, outputs))
        self.rate, self.replays, self.seen = rate, replays, 0

    def predict(self, z):
        return _forward(self.layers, z.astype(np.float32))[2]

    def learn(self, z, y):
        draws = self.rng.random((len(z), self.replays))
        predicted = _learn(self.layers, self.memory, z, y, draws, self.rate, self.seen)
        self.seen += len(z)
        return predicted


@compiled
def _learn(layers, memory, z, y, draws, rate, seen):
    predicted, (inputs, targets) = np.empty_like(y), memory
    steps = seen * (1 + draws.shape[1])
    for t in range(len(z)):
        newest, stored = (seen + t) % MEMORY, min(seen + t + 1, MEMORY)
        inputs[newest], targets[newest] = z[t], y[t]
        predicted[t] = _forward(layers, inputs[newest])[2]
        for turn in range(draws.shape[1] + 1):
            row = int(draws[t, turn] * stored) if turn < draws.shape[1] else newest
            steps += 1
            unbiased = rate * np.sqrt(1 - 0.999**steps) / (1 - 0.9**steps)
            _train(layers, inputs[row], targets[row], np.float32(unbiased))
    return predicted


@compiled
def _forward(layers, z):
    hidden = np.maximum(layers[0][0] @ z, np.float32(0))
    top = np.concatenate((np.maximum(layers[1][0] @ hidden, np.float32(0)), z))
    return hidden, top, layers[2][0] @ top


@compiled
def _train(layers, z, y, rate):
    hidden, top, predicted = _forward(layers, z)
    d_output = np.minimum(np.maximum(predicted - y, np.float32(-10)), np.float32(10))
    d_top = (d_output @ layers[2][0])[:WIDTH] * np.sign(top[:WIDTH])
    d_hidden = (d_top @ layers[1][0]) * np.sign(hidden)
    _adam(layers[0], d_hidden, z, rate)
    _adam(layers[1], d_top, hidden, rate)
    _adam(layers[2], d_output, top, rate)


@compiled
def _adam(layer, d_output, x, rate):
    # `tiny` keeps a dead unit's moments from decaying into slow subnormal numbers.
    fast, slow, epsilon, tiny = (
        np.float32(0.1),
        np.float32(1e-3),
        np.float32(1e-8),
        np.float32(1e-30),
    )
    for i, d in enumerate(d_output):
        weights, mean, square = layer[0, i], layer[1, i], layer[2, i]
        for j in range(len(x)):
            gradient = d * x[j]
            mean[j] += fast * (gradient - mean[j]) + tiny
            square[j] += slow * (gradient * gradient - square[j]) + tiny
            weights[j] -= rate * mean[j] / (np.sqrt(square[j]) + epsilon)
