"""The physics' part in a prediction, compiled. The twin of `oeelm_client.predictor.residual`."""

import math

import numpy as np

from oeelm.kernels.compiled import Flags, Floats, Singles, entry_kernel, inlined, kernel
from oeelm.kernels.handle import Handle
from oeelm.model import coverage
from oeelm.model.coverage import Coverage
from oeelm.model.encoding import Layout, change
from oeelm.model.physics.interpreter import LANES, evaluate
from oeelm_client.physics.program import WILDEST_GUESS
from oeelm_client.predictor.residual import HALF_TRUSTED

SHARE, _PRODUCT, _SQUARE = range(3)  # the rows of `Coverage.trust`
_RATE = 1 / 300
_TINY = 1e-200  # keeps a fading product from becoming a slow, subnormal number
# Slopes at which the share is 0 and 1. The slope itself would be too much: it is measured right
# after the latest sample, where a learner is at its best.
_USELESS, _USEFUL = 0.4, 0.9


@inlined
def has_physics(layout: Layout) -> bool:
    return len(layout.physics.result) > 0


@kernel
def guess(layout: Layout, steps: Floats, x: Floats, lanes: Floats, failed: Flags | None) -> None:
    """Put the physics' guess at each of `steps` into that row of `x`, or 0 where it has `failed`.

    `lanes` is working space, as `new_lanes` makes it.
    """
    code = layout.physics
    answer = lanes[code.size :]
    for start in range(0, len(steps), LANES):
        evaluate(code, steps[start : start + LANES], lanes)
        for row in range(start, min(start + LANES, len(steps))):
            for c, at in enumerate(code.result):
                value = lanes[at + row - start]
                answer[c] = value if abs(value) < WILDEST_GUESS else math.nan
            out = x[row, layout.guessed :]
            for k in range(change(layout, steps[row], answer, out)):
                if not abs(out[k]) < WILDEST_GUESS:
                    out[k] = 0.0
                    if failed is not None:
                        failed[k] = True


@kernel
def add_guess(
    layout: Layout, data: Coverage, x: Floats, space: Singles, distance: Floats, changes: Floats
) -> None:
    """Make the predicted residuals the robot's `changes`. `space` and `distance` are spare."""
    coverage.measure(data, x, space, distance)
    for b in range(len(x)):
        fade = _fade(distance[b])
        for k in range(changes.shape[1]):
            changes[b, k] = x[b, layout.guessed + k] + data.trust[SHARE, k] * fade * changes[b, k]


@kernel
def judge(data: Coverage, y: Floats, predicted: Floats, distance: float) -> None:
    """Regress the true residuals `y` on the `predicted` ones, which gives those their share."""
    trust = data.trust
    for k in range(len(y)):
        faded = _fade(distance) * predicted[k]
        if abs(y[k]) + abs(faded) < WILDEST_GUESS:  # which a missing value is not
            trust[_PRODUCT, k] += _RATE * (faded * y[k] + _TINY - trust[_PRODUCT, k])
            trust[_SQUARE, k] += _RATE * (faded * faded + 4 * _TINY - trust[_SQUARE, k])
            slope = trust[_PRODUCT, k] / trust[_SQUARE, k]
            trust[SHARE, k] = min(max((slope - _USELESS) / (_USEFUL - _USELESS), 0.0), 1.0)


@inlined
def _fade(distance: float) -> float:
    return 1 / (1 + (distance / HALF_TRUSTED) ** 2)


@entry_kernel
def guess_all(layout: Handle[Layout], windows: Floats, x: Floats) -> None:
    code = layout.state.physics
    guess(layout.state, windows[:, -1], x, np.empty(code.size + len(code.result)), None)


@entry_kernel
def add_guess_to_all(
    layout: Handle[Layout], data: Handle[Coverage], x: Floats, changes: Floats
) -> None:
    space = np.zeros((2, len(x), data.state.whitening.shape[1]), np.float32)
    add_guess(layout.state, data.state, x, space, np.empty(len(x)), changes)
