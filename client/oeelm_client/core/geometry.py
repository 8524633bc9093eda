"""Angles and quaternions in NumPy, with derivatives. Any leading axes are a batch.

A quaternion is (w, x, y, z) and of nearly unit length: each function normalises it. A turn is a
rotation vector in the body's frame. `d_f` is the Jacobian of `f`.
"""

import numpy as np

from oeelm_client.core.limits import LARGEST
from oeelm_client.predictor.network import Floats

_CONJUGATE = np.array([1.0, -1.0, -1.0, -1.0])
# Hamilton's product, as (a * b)[i] = sum(_PRODUCT[i, j, k] * a[j] * b[k]).
_SIGNS = np.array([[1, -1, -1, -1], [1, 1, 1, -1], [1, -1, 1, 1], [1, 1, -1, 1]], np.float64)
_PRODUCT = _SIGNS[:, :, None] * np.eye(4)[np.arange(4)[:, None] ^ np.arange(4)]
# The rotation matrix, row by row, as nine quadratic forms: v -> q * v * conjugate(q).
_MATRIX = np.einsum("imb,maj,b->ijab", _PRODUCT, _PRODUCT, _CONJUGATE)[1:, 1:].reshape(9, 4, 4)


def add(a: Floats, b: Floats) -> Floats:
    """A sum that stays finite."""
    with np.errstate(over="ignore"):
        total = a + b
    return np.clip(total, -LARGEST, LARGEST) if np.isinf(total).any() else total


def scale(values: Floats, factors: Floats | float) -> Floats:
    """A product that stays finite."""
    with np.errstate(over="ignore"):
        return np.clip(values * factors, -LARGEST, LARGEST)


def wrap(angle: Floats, period: Floats | float = 2 * np.pi) -> Floats:
    """To within half a period of zero."""
    half = period / 2
    return np.where(np.abs(angle) <= half, angle, (angle + half) % period - half)


def rotation_matrix(q: Floats) -> Floats:
    """(4,) -> (9,), row by row. It is the same for `q` and `-q`."""
    unit = _unit(q)
    return _apply(np.tensordot(unit, _MATRIX, (-1, 2)), unit)


def d_rotation_matrix(q: Floats) -> Floats:
    return np.tensordot(_unit(q), _MATRIX + _MATRIX.swapaxes(1, 2), (-1, 2)) @ _d_unit(q)


def turn(before: Floats, after: Floats) -> Floats:
    """The shortest turn from one orientation to another."""
    relative, _ = _relative(before, after)
    return _angle_over_sine(relative) * relative[..., 1:]


def d_turn(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """With respect to `before`, and to `after`."""
    relative, sign = _relative(before, after)
    w, v = relative[..., :1], relative[..., 1:]
    d_v = _stretch(v, across=_angle_over_sine(relative), along=2 * w)
    d_relative = sign[..., None] * np.concatenate((-2 * v[..., None], d_v), axis=-1)
    return (
        d_relative @ (_right(_unit(after)) * _CONJUGATE) @ _d_unit(before),
        d_relative @ _left(_unit(before) * _CONJUGATE) @ _d_unit(after),
    )


def turned(q: Floats, by: Floats) -> Floats:
    """The orientation after a turn, with the sign of `q`."""
    return _apply(_left(_unit(q)), _quaternion(by))


def d_turned(q: Floats, by: Floats) -> tuple[Floats, Floats]:
    """With respect to `q`, and to `by`."""
    step = _quaternion(by)
    d_v = _stretch(by, across=_sine_over_angle(by), along=step[..., :1] / 2)
    d_step = np.concatenate((-step[..., None, 1:] / 2, d_v), axis=-2)
    return _right(step) @ _d_unit(q), _left(_unit(q)) @ d_step


def _length(v: Floats) -> Floats:
    return np.asarray(np.linalg.norm(v, axis=-1, keepdims=True))


def _unit(q: Floats) -> Floats:
    return q / _length(q)


def _d_unit(q: Floats) -> Floats:
    return _stretch(q, across=1 / _length(q), along=np.zeros(1))


def _stretch(axis: Floats, across: Floats, along: Floats) -> Floats:
    """The matrix that scales by `along` in the direction of `axis`, and by `across` in others."""
    length = _length(axis)
    direction = axis / np.where(length > 0, length, 1.0)
    projection = direction[..., :, None] * direction[..., None, :]
    return across[..., None] * np.eye(axis.shape[-1]) + (along - across)[..., None] * projection


def _apply(matrix: Floats, vector: Floats) -> Floats:
    return np.asarray(np.einsum("...ij,...j->...i", matrix, vector))


def _left(a: Floats) -> Floats:
    """The matrix of b -> a * b."""
    return np.tensordot(a, _PRODUCT, (-1, 1))


def _right(b: Floats) -> Floats:
    """The matrix of a -> a * b."""
    return np.tensordot(b, _PRODUCT, (-1, 2))


def _relative(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """conjugate(before) * after with w >= 0, and the sign that made it so."""
    product = _apply(_left(_unit(before) * _CONJUGATE), _unit(after))
    sign = np.where(product[..., :1] < 0, -1.0, 1.0)
    return sign * product, sign


def _angle_over_sine(q: Floats) -> Floats:
    half_angle = np.arctan2(_length(q[..., 1:]), q[..., :1])
    return np.asarray(2 / np.sinc(half_angle / np.pi))


def _sine_over_angle(by: Floats) -> Floats:
    return np.asarray(np.sinc(_length(by) / (2 * np.pi)) / 2)


def _quaternion(by: Floats) -> Floats:
    return np.concatenate((np.cos(_length(by) / 2), _sine_over_angle(by) * by), axis=-1)
