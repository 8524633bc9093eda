"""Rollouts in NumPy. `oeelm.model.rollout` is the compiled twin.

A rollout is a weighted mean of three *experts'* trajectories. The *plain* network is the best at
one step, but may feed on its own errors. The *steady* one has learned to come back from such
errors. *Hold* says that nothing changes. `Horizons` holds their weights.
"""

import numpy as np

from oeelm_client.encoding import Encoding, Fence
from oeelm_client.horizons import Horizons
from oeelm_client.limits import FARTHEST
from oeelm_client.network import Floats, Network


def roll_out(
    encoding: Encoding,
    networks: tuple[Network, Network],
    horizons: Horizons,
    fence: Fence,
    windows: Floats,
    plans: Floats,
) -> tuple[Floats, Floats]:
    """The states after `plans`, (B, H, S), and the variance among the experts, (B, H, outputs).

    `networks` are the plain and the steady one. `plans` are (B or 1, H, A), and the windows hold
    their first actions.
    """
    plain, steady = (iterate(encoding, net, fence, windows, plans) for net in networks)
    held = np.broadcast_to(windows[:, -1:, : encoding.states], plain.shape)
    apart = np.stack([encoding.change(plain, path) for path in (plain, steady, held)], axis=2)
    apart = np.clip(apart, -FARTHEST, FARTHEST)
    weights = horizons.weights[horizons.rows(plans.shape[1])]
    mean = (weights * apart).sum(axis=2)
    paths = encoding.advance(plain.reshape(-1, encoding.states), mean.reshape(-1, encoding.outputs))
    paths = paths.reshape(plain.shape)
    mean[:, :1], paths[:, :1] = 0.0, plain[:, :1]  # the first state is `predict`'s
    return paths, (weights * (apart - mean[:, :, None]) ** 2).sum(axis=2)


def iterate(
    encoding: Encoding, network: Network, fence: Fence, windows: Floats, plans: Floats
) -> Floats:
    """(B, H, S): one network's trajectory. After the first step, the states are fenced."""
    size, horizon = encoding.states, plans.shape[1]
    inputs, present = encoding.encode(windows), windows[:, -1]
    paths = np.empty((len(windows), horizon, size))
    for step in range(horizon):
        if step:
            before, present = present, np.empty_like(present)
            present[:, :size], present[:, size:] = paths[:, step - 1], plans[:, step]
            inputs = encoding.encode_next(inputs, before, present)
        states = encoding.advance(present[:, :size], network.predict(inputs))
        paths[:, step] = encoding.confine(states, fence) if step else states
    return paths
