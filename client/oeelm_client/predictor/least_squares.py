"""Small nonlinear least squares within bounds, for a batch of independent problems.

Each minimises |residual(u)|² + (RIDGE |u|)² over `low <= u <= high`, by the Gauss-Newton method
in a trust region that is a box. The variables should be of about unit size, and the residuals
scaled so that 1 is negligible. Derivatives are finite differences, which cost one batched call.

Whole batches are stepped at once, in as few calls of NumPy as may be: a single problem's time is
all in those calls. B is the number of problems, M that of variables, and N that of residuals.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from oeelm_client.predictor.network import Floats

Residual = Callable[[Floats], Floats]  # (B, K, M) -> (B, K, N), at K points of each problem

ITERATIONS = 20  # of one descent, at most
RIDGE = 0.01  # weak enough to decide only between points whose residuals are equally good
_DIFFERENCE = 1e-3  # large enough for single precision, and beside a coordinate of millions
_FIRST_RADIUS = 2.0
_LAST_STEP = 3e-3  # one this short is taken on trust, and ends the descent
_PROBES = (-0.5, 0.5, -1.0, 1.0)


def most_evaluations(variables: int) -> int:
    """Of the residual, for one problem: the probes, two descents, and the answer."""
    return len(_PROBES) * variables + 2 * (ITERATIONS + 1) * (variables + 1) + 1


@lru_cache(maxsize=16)
def _patterns(size: int) -> tuple[Floats, Floats]:
    """The stencil of the differences, and the probes."""
    probes = np.concatenate([distance * np.eye(size) for distance in _PROBES])
    return _DIFFERENCE * np.eye(size + 1, size, -1), probes


def first_points(low: Floats, high: Floats) -> Floats:
    """(B, K, M): zero, which the bounds must hold, its stencil, and probes along each axis."""
    stencil, probes = _patterns(low.shape[1])
    points = np.empty((len(low), len(stencil) + len(probes), low.shape[1]))
    points[:, : len(stencil)] = stencil
    points[:, len(stencil) :] = np.minimum(np.maximum(probes, low[:, None]), high[:, None])
    return points


def minimise(
    residual: Residual, low: Floats, high: Floats, points: Floats, residuals: Floats
) -> Floats:
    """(B, M), given the `first_points` and the residuals there.

    The descent starts from zero, so that similar problems get similar answers. If the way to a
    probe promises better than where it ends, that is a local minimum, and it starts again there.
    """
    first = low.shape[1] + 1
    best, least = _descend(residual, points[:, :first], residuals[:, :first], low, high)
    if least.max(initial=0) <= 1:
        return best
    origin, ways = residuals[:, :1], residuals[:, first:] - residuals[:, :1]
    along = -(origin * ways).sum(axis=2) / (np.square(ways).sum(axis=2) + 1e-300)
    costs = np.square(origin + np.clip(along, 0, 1)[..., None] * ways).sum(axis=2)
    trapped = costs.min(axis=1) < 0.99 * least - 1
    if trapped.any():
        # A little short of the probe, which may lie at the data's edge, where slopes mislead.
        around = 0.9 * points[np.arange(len(points)), first + costs.argmin(axis=1), None]
        around = around + points[:, :first]
        again, cost = _descend(residual, around, residual(around), low, high)
        best = np.where((trapped & (cost < least))[:, None], again, best)
    return best


def _expand(points: Floats, residuals: Floats) -> Floats:
    """The cost's quadratic model, from a stencil: [[cost, gradient / 2], [., Hessian / 2]]."""
    rows = np.concatenate((residuals, RIDGE * points), axis=2)
    rows[:, 1:] = (rows[:, 1:] - rows[:, :1]) / _DIFFERENCE  # the terms, then their derivatives
    return rows @ rows.swapaxes(1, 2)


def _descend(
    residual: Residual, points: Floats, residuals: Floats, low: Floats, high: Floats
) -> tuple[Floats, Floats]:
    """From a stencil and its residuals, to the point where the descent ends and its cost."""
    u, model, stencil = points[:, 0], _expand(points, residuals), _patterns(low.shape[1])[0]
    radius = np.full((len(u), 1), _FIRST_RADIUS)
    for _ in range(ITERATIONS):
        cost, gradient, hessian = model[:, :1, 0], model[:, 0, 1:], model[:, 1:, 1:]
        down, up = np.maximum(low - u, -radius), np.minimum(high - u, radius)
        step = _step_in_box(gradient, hessian, down, up)
        length = np.abs(step).max(axis=1, keepdims=True)
        going, slope = length > _LAST_STEP, gradient + _times(hessian, step)
        expected = -_times(step[:, None], gradient + slope)  # the fall in the cost
        if not going.any():
            return u + step, (cost - expected)[:, 0]
        points = (u + step)[:, None] + stencil
        trial = _expand(points, residual(points))
        gained = cost - trial[:, :1, 0]
        trusted = going & (4 * gained > expected)
        if trusted.all():
            u, model, radius = points[:, 0], trial, np.maximum(radius, 3 * length)
            continue
        better = going & (gained > 0)
        u, model = np.where(better, points[:, 0], u), np.where(better[:, None], trial, model)
        resized = np.where(trusted, np.maximum(radius, 3 * length), length / 4)
        radius = np.where(going, resized, radius)
    return u, model[:, 0, 0]


def _step_in_box(gradient: Floats, hessian: Floats, down: Floats, up: Floats) -> Floats:
    """A step that lowers the quadratic model of the cost, by an active-set method.

    It heads for the model's minimum. A variable that meets its bound stays there, and the others
    head for the minimum that remains.
    """
    newton = -_solve(hessian, gradient)
    if ((down <= newton) & (newton <= up)).all():
        return newton
    step, identity = np.zeros_like(gradient), np.eye(gradient.shape[1])
    free = np.where(gradient > 0, down < 0, up > 0)
    for _ in identity:
        reduced = np.where(free[:, None] & free[:, :, None], hessian, identity)
        direction = -_solve(reduced, free * (gradient + _times(hessian, step)))
        room = np.where(direction > 0, up, down) - step
        blocked = free & (np.abs(direction) > np.abs(room))
        shares = np.divide(room, direction, out=np.ones_like(room), where=blocked)
        share = shares.min(axis=1, keepdims=True)
        met = blocked & (shares == share)
        step, free = step + np.where(met, room, share * direction), free & ~met
        if not (met.any() and free.any()):
            break
    return step


def _times(matrix: Floats, vector: Floats) -> Floats:
    return (matrix @ vector[..., None])[..., 0]


def _solve(matrix: Floats, vector: Floats) -> Floats:
    return np.asarray(np.linalg.solve(matrix, vector[..., None]))[..., 0]
