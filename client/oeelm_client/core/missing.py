"""Stand-ins for the values that a query lacks, in a model with `missing="predict"`."""

from collections.abc import Callable

import numpy as np

from oeelm_client.core.channels import Channels
from oeelm_client.core.errors import InputError
from oeelm_client.predictor.network import Floats


def fill_windows(channels: Channels, windows: Floats, step: Callable[[Floats], Floats]) -> None:
    """Replace each NaN, oldest first, by what `step` predicts from the steps before it.

    Before a channel's first value in its window, that value stands in.
    """
    states = windows[..., : len(channels.state)]
    lacking = np.isnan(states)
    if not lacking.any():
        return
    if (unknown := lacking.all(axis=1)).any():
        raise InputError(
            f"channel {channels.state[np.argwhere(unknown)[0, 1]]!r} of the state is missing, and"
            " no earlier value is known to predict it from; give the prediction that the step"
            " before returned, or a past that holds a value",
            "not_finite",
        )
    steps, first = np.arange(windows.shape[1]), lacking.argmin(axis=1)[:, None]
    np.copyto(states, np.take_along_axis(states, first, axis=1), where=steps[:, None] < first)
    for at in steps[1:]:
        lacking = np.isnan(states[:, at])
        if (rows := lacking.any(axis=1)).any():
            earlier = windows[rows].take(np.maximum(steps + at - len(steps), 0), axis=1)
            states[rows, at] = np.where(lacking[rows], step(earlier), states[rows, at])
