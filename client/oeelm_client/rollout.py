"""Rollouts in NumPy. `oeelm.model.rollout` is the compiled twin."""

from collections.abc import Callable

import numpy as np

from oeelm_client.encoding import Encoding, Fence
from oeelm_client.network import Floats


def roll_out(
    encoding: Encoding,
    predict: Callable[[Floats], Floats],
    fence: Fence,
    windows: Floats,
    plans: Floats,
) -> Floats:
    """(B, H, S): the states after `plans`, (B or 1, H, A), whose first actions the windows hold.

    `predict` gives the changes for a batch of inputs. After the first step, the states are fenced.
    """
    size, horizon = encoding.states, plans.shape[1]
    inputs, present = encoding.encode(windows), windows[:, -1]
    paths = np.empty((len(windows), horizon, size))
    for step in range(horizon):
        if step:
            before, present = present, np.empty_like(present)
            present[:, :size], present[:, size:] = paths[:, step - 1], plans[:, step]
            inputs = encoding.encode_next(inputs, before, present)
        states = encoding.advance(present[:, :size], predict(inputs))
        paths[:, step] = encoding.confine(states, fence) if step else states
    return paths
