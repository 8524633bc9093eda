"""Small nonlinear least squares within bounds, for a batch of independent problems.

Each minimises |residual(u)|² + (RIDGE |u|)² over `low <= u <= high`, by the Gauss-Newton method
in a trust region that is a box. The variables should be of about unit size, and the residuals
scaled so that 1 is negligible. Derivatives are finite differences, which cost one batched call.

B is the number of problems, M that of variables, and N that of residuals.
"""

from collections.abc import Callable

import numpy as np

from oeelm_client.network import Floats

Residual = Callable[[Floats], Floats]  # (B, K, M) -> (B, K, N), at K points of each problem

ITERATIONS = 20  # of one descent, at most
RIDGE = 0.01  # weak enough to decide only between points whose residuals are equally good
_DIFFERENCE = 1e-4  # large enough to show beside a coordinate of millions
_FIRST_RADIUS = 2.0
_NEGLIGIBLE = 1e-4  # a descent ends when a step would lower the cost by less than this,
_NEGLIGIBLE_SHARE = 1e-9  # plus this share of it
_PROBES = np.array([0.0, -0.5, 0.5, -1.0, 1.0])


def most_evaluations(variables: int) -> int:
    """Of the residual, for one problem: the probes, two descents, and the answer."""
    return (len(_PROBES) - 1) * variables + 1 + 2 * (ITERATIONS + 1) * (variables + 1) + 1


def probes(low: Floats, high: Floats) -> Floats:
    """(B, K, M): zero first, then points along each axis, all moved into the bounds."""
    size = low.shape[-1]
    points = (_PROBES[:, None, None] * np.eye(size)).reshape(-1, size)[size - 1 :]
    return np.minimum(np.maximum(points, low[:, None]), high[:, None])


def minimise(
    residual: Residual, low: Floats, high: Floats, points: Floats, residuals: Floats
) -> Floats:
    """(B, M), given the `probes` as `points` and the residuals there.

    The descent starts from the first point, so that similar problems get similar answers. If
    another point is better than where it ends, that is a local minimum, and it starts again there.
    """
    best, least = _descend(residual, points[:, 0], low, high)
    costs = _cost(points, residuals)
    trapped = costs.min(axis=1) < least - 1
    if trapped.any():
        start = points[np.arange(len(points)), costs.argmin(axis=1)]
        best = np.where(trapped[:, None], _descend(residual, start, low, high)[0], best)
    return best


def _cost(u: Floats, r: Floats) -> Floats:
    return np.asarray((r * r).sum(axis=-1) + RIDGE**2 * (u * u).sum(axis=-1))


def _descend(residual: Residual, u: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The point where the descent from `u` ends, and its cost."""
    size = u.shape[1]
    stencil, ridge = _DIFFERENCE * np.eye(size + 1, size, -1), RIDGE**2 * np.eye(size)

    def expand(at: Floats) -> tuple[Floats, Floats, Floats]:
        """The cost, and half of its gradient and of its Gauss-Newton Hessian."""
        values = residual(at[:, None] + stencil)
        r = values[:, 0]
        slopes = (values[:, 1:] - values[:, :1]) / _DIFFERENCE  # (B, M, N)
        gradient = _times(slopes, r) + RIDGE**2 * at
        return _cost(at, r), gradient, slopes @ slopes.swapaxes(1, 2) + ridge

    cost, gradient, hessian = expand(u)
    radius = np.full((len(u), 1), _FIRST_RADIUS)
    for _ in range(ITERATIONS):
        down, up = np.maximum(low - u, -radius), np.minimum(high - u, radius)
        step = _step_in_box(gradient, hessian, down, up)
        expected = -(step * (2 * gradient + _times(hessian, step))).sum(axis=1)
        going = expected > _NEGLIGIBLE + _NEGLIGIBLE_SHARE * cost
        if not going.any():
            break
        trial = np.minimum(np.maximum(u + step, low), high)
        new_cost, new_gradient, new_hessian = expand(trial)
        gained, length = cost - new_cost, np.abs(step).max(axis=1, keepdims=True)
        trusted = (gained > expected / 4)[:, None]
        resized = np.where(trusted, np.maximum(radius, 3 * length), length / 4)
        radius = np.where(going[:, None], resized, radius)
        better = going & (gained > 0)
        if better.all():
            u, cost, gradient, hessian = trial, new_cost, new_gradient, new_hessian
        else:
            u, cost = np.where(better[:, None], trial, u), np.where(better, new_cost, cost)
            gradient[better], hessian[better] = new_gradient[better], new_hessian[better]
    return u, cost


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
