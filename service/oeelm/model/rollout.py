"""Rollouts, compiled. This is the twin of `oeelm_client.rollout`."""

from collections.abc import Callable

import numpy as np

from oeelm.kernels.compiled import Floats, entry_kernel
from oeelm.kernels.handle import Handle
from oeelm.kernels.matrices import fetch
from oeelm.model.core import encode_all
from oeelm.model.encoding import Layout, advance, confine, copy, encode_next, shift, state_size

_AHEAD = 4  # paths: the steps of a long rollout lie far apart in memory


def roll_out(
    layout: Handle[Layout],
    predict: Callable[[Floats], Floats],
    fence: tuple[Floats, Floats],
    windows: Floats,
    plans: Floats,
) -> Floats:
    """(B, H, S): the states after `plans`, whose first actions the windows hold.

    `predict` gives the changes for a batch of inputs. After the first step, the states are fenced.
    `plans` (rows, H, A) and the fence (rows, S) have one row for each path, or one for all.
    """
    x = encode_all(layout, windows)
    latest = windows[:, -2:].copy()  # the steps before these live on as the lags in `x`
    paths = np.empty((len(windows), plans.shape[1], fence[0].shape[1]))
    for step in range(plans.shape[1]):
        _roll_on(layout, step, predict(x), plans, *fence, latest, x, paths)
    return paths


@entry_kernel
def _roll_on(
    handle: Handle[Layout],
    step: int,
    changes: Floats,
    plans: Floats,
    floor: Floats,
    ceiling: Floats,
    latest: Floats,
    x: Floats,
    paths: Floats,
) -> None:
    """Write one step of `paths`, and move `latest` and `x` on to the next."""
    layout = handle.state
    size = state_size(layout)
    for i in range(len(latest)):
        window, state = latest[i], paths[i, step]
        fetch(paths[min(i + _AHEAD, len(paths) - 1), step : step + 1])
        fetch(plans[min(i + _AHEAD, len(plans) - 1), step + 1 : step + 2])
        advance(layout, window[-1], changes[i], state)
        if step > 0:
            row = min(i, len(floor) - 1)
            confine(layout, state, floor[row], ceiling[row])
        if step + 1 < paths.shape[1]:
            shift(window)
            copy(state, window[-1])
            copy(plans[min(i, len(plans) - 1), step + 1], window[-1, size:])
            encode_next(layout, window, x[i])
