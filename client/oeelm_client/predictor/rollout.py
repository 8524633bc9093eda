"""Rollouts in NumPy. `oeelm.model.rollout` is the compiled twin.

A rollout is a weighted mean of three *experts'* trajectories. The *plain* network is the best at
one step, but may feed on its own errors. The *steady* one has learned to come back from such
errors. *Hold* says that nothing changes. `Horizons` holds their weights.

With a physics, holding counts only near the data: it wins on any channel that has not moved yet,
where the physics knows better.
"""

from collections.abc import Iterator

import numpy as np

from oeelm_client.core.encoding import Encoding, Fence
from oeelm_client.core.limits import FARTHEST
from oeelm_client.predictor.file import Parts
from oeelm_client.predictor.horizons import HALFWAY, Rolled
from oeelm_client.predictor.network import Floats, SinglePrecision


class Rollouts:
    def __init__(self, encoding: Encoding, parts: Parts) -> None:
        self._encoding, self._parts = encoding, parts
        self._plain, self._steady = SinglePrecision(parts.network), SinglePrecision(parts.steady)
        self._alike = parts.network.predicts_as(parts.steady)
        self._channel, self._newer, self._older = encoding.spans(parts.network.selection)

    def __call__(
        self, windows: Floats, plans: Floats, first: Floats, with_std: bool
    ) -> tuple[Floats, Rolled]:
        """The states after `plans`, (B, H, S), and `with_std` what their `std` is made from.

        `plans` are (B or 1, H, A). The windows hold their first actions, and `first` are the
        states that `predict` gives.
        """
        encoding, parts, horizon = self._encoding, self._parts, plans.shape[1]
        starts, described = windows[:, -1, : encoding.states], (len(windows), horizon * with_std)
        paths = np.empty((len(windows), horizon, encoding.states))
        rolled = Rolled._make((*np.empty((2, *described, encoding.outputs)), np.empty(described)))
        # A physics holds beyond the data too.
        fence = None if parts.trust else encoding.fence(starts, *parts.input_range)
        plains = self._iterate(self._plain, fence, windows, plans, first)
        steadies = self._iterate(self._steady, fence, windows, plans, None)

        for step, weights in enumerate(parts.horizons.weights[parts.horizons.rows(horizon)]):
            plain, inputs = next(plains)
            steady, inputs = (plain, inputs) if self._alike else next(steadies)
            to_steady, to_start = encoding.change(plain, steady), encoding.change(plain, starts)
            holding = weights[2]
            if parts.trust:
                holding = holding / (1 + (parts.coverage.distance(inputs)[:, None] / HALFWAY) ** 2)
            mean = (weights[1] * to_steady + holding * to_start) if step else 0 * to_start
            paths[:, step] = encoding.advance(plain, mean) if step else plain
            if with_std:
                to_steady, to_start, mean = np.clip(
                    (to_steady, to_start, mean), -FARTHEST, FARTHEST
                )
                rolled.motion[:, step] = motion = (to_start - mean) ** 2
                networks = weights[0] * mean**2 + weights[1] * (to_steady - mean) ** 2
                rolled.disagreement[:, step] = networks + weights[2] * motion
                rolled.distance[:, step] = parts.coverage.distance(inputs)
        return paths, rolled

    def _iterate(
        self,
        network: SinglePrecision,
        fence: Fence | None,
        windows: Floats,
        plans: Floats,
        first: Floats | None,
    ) -> Iterator[tuple[Floats, Floats]]:
        """Each state of one network's trajectory, with the present inputs that led to it.

        A lag is a sum of changes, and so the difference of two running totals. Those are kept with
        the batch as their last axis, so that picking the lags in use copies whole rows.
        """
        encoding, (count, steps, _), horizon = self._encoding, windows.shape, plans.shape[1]
        size, width, step = encoding.states, encoding.lag_size, windows[:, -1]
        inputs, used = encoding.encode(windows), np.empty((len(network), count))
        totals = np.empty((steps + horizon if steps > 1 else 0, width, count))
        newer, older = (self._channel - width * back for back in (self._newer, self._older))
        rows, lags = totals.reshape(len(totals) * width, count), used[encoding.present :]
        if steps > 1:
            with np.errstate(over="ignore", invalid="ignore"):
                changes = inputs[:, encoding.present :].T.reshape(steps - 1, width, count)
                totals[0] = 0.0
                for back in range(1, steps):
                    np.add(totals[back - 1], changes[-back], out=totals[back])
        for ahead, now in enumerate(range(steps - 1, steps - 1 + horizon)):
            used[: encoding.present] = inputs[:, : encoding.present].T
            if ahead == 0 and first is not None:
                states = first
            else:
                with np.errstate(over="ignore", invalid="ignore"):
                    np.subtract(rows[now * width + newer], rows[now * width + older], out=lags)
                changes = network.predict(used.T)
                if trust := self._parts.trust:
                    changes = trust.changes(inputs, changes)
                states = encoding.advance(step[:, :size], changes)
            states = encoding.confine(states, fence) if ahead and fence else states
            yield states, inputs
            before, step = step, np.empty_like(step)
            step[:, :size], step[:, size:] = states, plans[:, min(ahead + 1, horizon - 1)]
            inputs = encoding.encode(step[:, None])
            if steps > 1:
                with np.errstate(over="ignore", invalid="ignore"):
                    np.add(totals[now], encoding.lag(before, step).T, out=totals[now + 1])
