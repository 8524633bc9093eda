"""Makes a forward model of an online regressor, with the care that its user would take."""

import numpy as np

CLIP = 6.0  # deviations; without it, rollouts run away


class Peer:
    """Feeds a regressor standardised inputs and history, with the change of state as its target.

    A regressor has `predict(z)` for a row and `learn(z, y)` for many, which returns what it
    predicted before each. The last input is always 1. Row t of a running statistic uses no
    later row.
    """

    def __init__(self, log, history, regressor, **settings):
        self.log = log
        rows = np.arange(len(log.age))[:, None]
        earlier = rows - np.minimum(np.arange(history + 1), log.age[:, None])
        self.windows = np.hstack((log.state, log.action))[earlier]  # newest step first
        x = _inputs(self.windows)
        shifted = x - x[0]  # so that a large offset does not cancel in the variance
        mean = shifted.cumsum(axis=0) / (rows + 1)
        variance = (shifted**2).cumsum(axis=0) / (rows + 1) - mean**2
        self.centre, self.spread = x[0] + mean, np.sqrt(np.maximum(variance, 1e-24))
        self.z = self._standardise(x, slice(None))

        change = log.next_state - log.state
        self.regressor = regressor(self.z.shape[1], change.shape[1], **settings)
        size = np.sqrt((change**2).cumsum(axis=0) / (rows + 1)) + 1e-30
        size = size if regressor.needs_scaled_targets else np.ones_like(size)
        self.y, self.size_before = change / size, np.vstack((np.zeros_like(size[:1]), size))

    def learn(self, rows):
        predicted = self.regressor.learn(self.z[rows], self.y[rows])
        return self.log.state[rows] + predicted * self.size_before[rows]

    def rollout(self, row, steps):
        state, window = self.log.state[row], np.roll(self.windows[row], -1, axis=0)
        path = []
        for action in self.log.action[row : row + steps]:
            window = np.concatenate(([np.concatenate((state, action))], window[:-1]))
            z = self._standardise(_inputs(window), row)
            state = state + self.regressor.predict(z) * self.size_before[row]
            path.append(state)
        return np.array(path)

    def _standardise(self, x, rows):
        z = np.ones((*x.shape[:-1], x.shape[-1] + 1))
        z[..., :-1] = np.fmin(np.fmax((x - self.centre[rows]) / self.spread[rows], -CLIP), CLIP)
        return z


def _inputs(windows):
    """The newest step, then the differences between steps, which are far less collinear."""
    x = windows.copy()
    x[..., 1:, :] = windows[..., :-1, :] - windows[..., 1:, :]
    return x.reshape(*x.shape[:-2], -1)
