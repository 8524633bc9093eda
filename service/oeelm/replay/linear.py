"""The linear model that a replay is judged against: recursive least squares on the same inputs."""

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Ints, entry_kernel
from oeelm_client.core.geometry import rotation_matrix, turn, turned, wrap
from oeelm_client.signals.selection import Selection
from oeelm_client.signals.steps import Steps

FORGETTING = (1.0, 0.999, 0.99)  # One filter each. The report takes the best in hindsight.
SHORT_HISTORIES = (0, 2)  # that it also tries where the model finds its own, with `auto`
PRIOR = 100.0  # the variance of a weight on standardised inputs, before any sample
SCALING_ROWS = 100_000


class LinearModels:
    """Predicts the change of state from the state, the action and `history` earlier steps.

    It sees an angle's sine and cosine, and a quaternion's rotation matrix. Its inputs are
    standardised over the whole log. Where a state value is missing it sees the last known one, and
    does not learn that output. Results have a leading axis over `FORGETTING`.
    A window is the row numbers of at least `history` steps before a step, and then its own.
    """

    def __init__(self, steps: Steps, channels: Selection, history: int) -> None:
        self._known_states = steps.states
        self._steps = steps = steps._replace(states=steps.held())
        self._history = history
        index = channels.state.index
        self._angles, self._periods = channels.angle_places()
        self._quaternions = [[index(name) for name in names] for names in channels.quaternions]
        turning = {place for places in self._quaternions for place in places}
        self._added = [place for place in range(len(channels.state)) if place not in turning]
        self._plain = [place for place in self._added if place not in self._angles]

        some = slice(None, None, len(steps.states) // SCALING_ROWS + 1)
        inputs = self._encode(steps.states[some], steps.actions[some])
        # Quantiles, so that one wild reading does not squash the rest.
        low, self._centre, high = np.quantile(inputs, (0.01, 0.5, 0.99), axis=0)
        spread = np.where(high > low, high - low, np.ptp(inputs, axis=0)) / 4
        self._spread = np.where(spread > 0, spread, 1.0)

        size = inputs.shape[1] * (history + 1) + 1
        outputs = len(self._added) + 3 * len(self._quaternions)
        self._weights = np.zeros((len(FORGETTING), size, outputs))
        self._covariances = np.tile(PRIOR * np.eye(size), (len(FORGETTING), 1, 1))

    def learn(self, windows: Ints) -> Floats:
        """The state after each window, predicted before it is learned."""
        windows, rows = windows[:, -1 - self._history :], windows[:, -1]
        states, actions, _ = self._steps
        x = self._inputs(states[windows], actions[windows])
        y = self._change(self._known_states[rows], self._known_states[rows + 1])
        known = ~np.isnan(y)
        predicted = np.empty((len(FORGETTING), *y.shape))
        for n, forgetting in enumerate(FORGETTING):
            _learn(self._weights[n], self._covariances[n], forgetting, x, y, known, predicted[n])
        return self._changed(states[rows], predicted)

    def rollout(self, window: Ints, horizon: int) -> Floats:
        """The state `horizon` steps after the window's last row."""
        rows = np.append(window[-1 - self._history :], window[-1] + np.arange(1, horizon + 1))
        states = np.tile(self._steps.states[rows], (len(FORGETTING), 1, 1))
        actions = np.tile(self._steps.actions[rows], (len(FORGETTING), 1, 1))
        for now in range(self._history, self._history + horizon):
            seen = slice(now - self._history, now + 1)
            x = self._inputs(states[:, seen], actions[:, seen])
            change = np.einsum("fi,fio->fo", x, self._weights)
            states[:, now + 1] = self._changed(states[:, now], change)
        return states[:, -1]

    def _encode(self, states: Floats, actions: Floats) -> Floats:
        angles = states[..., self._angles] * (2 * np.pi / self._periods)
        parts = [states[..., self._plain], actions, np.sin(angles), np.cos(angles)]
        parts += [rotation_matrix(states[..., q]) for q in self._quaternions]
        return np.concatenate(parts, axis=-1)

    def _inputs(self, states: Floats, actions: Floats) -> Floats:
        """(B, history + 1, ...) -> (B, inputs)."""
        scaled = (self._encode(states, actions) - self._centre) / self._spread
        inputs = np.ones((len(scaled), self._weights.shape[1]))
        inputs[:, :-1] = scaled.reshape(len(scaled), -1)
        return inputs

    def _change(self, before: Floats, after: Floats) -> Floats:
        change = after - before
        change[:, self._angles] = wrap(change[:, self._angles], self._periods)
        turns = [turn(before[:, q], after[:, q]) for q in self._quaternions]
        return np.ascontiguousarray(np.concatenate([change[:, self._added], *turns], axis=-1))

    def _changed(self, before: Floats, change: Floats) -> Floats:
        after = np.broadcast_to(before, (*change.shape[:-1], before.shape[-1])).copy()
        count = len(self._added)
        after[..., self._added] += change[..., :count]
        for n, q in enumerate(self._quaternions):
            after[..., q] = turned(after[..., q], change[..., count + 3 * n : count + 3 * n + 3])
        return after


@entry_kernel
def _learn(
    weights: Floats,
    covariance: Floats,
    forgetting: float,
    x: Floats,
    y: Floats,
    known: Flags,
    predicted: Floats,
) -> None:
    """One update of recursive least squares for each row, with exponential forgetting."""
    size, outputs = weights.shape
    gain = np.empty(size)
    for row in range(len(x)):
        leverage = 0.0
        largest = 0.0
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += covariance[i, j] * x[row, j]
            gain[i] = total
            leverage += total * x[row, i]
            largest = max(largest, covariance[i, i])
        # Forgetting pauses while it would wind up a direction that the data does not excite.
        kept = forgetting if largest < 100 * PRIOR else 1.0
        share = 1.0 / (kept + leverage)
        for output in range(outputs):
            total = 0.0
            for i in range(size):
                total += weights[i, output] * x[row, i]
            predicted[row, output] = total
            for i in range(size if known[row, output] else 0):
                weights[i, output] += gain[i] * share * (y[row, output] - total)
        for i in range(size):
            for j in range(i + 1):
                covariance[i, j] = (covariance[i, j] - gain[i] * gain[j] * share) / kept
                covariance[j, i] = covariance[i, j]
