"""Compiled quaternions, as tuples (w, x, y, z). The twin of `oeelm_client.core.geometry`."""

import math

from oeelm.kernels.compiled import Floats, Ints, inlined

Quaternion = tuple[float, float, float, float]
Matrix = tuple[float, float, float, float, float, float, float, float, float]  # row by row


@inlined
def read(state: Floats, index: Ints) -> Quaternion:
    """The normalised quaternion whose components stand at `index`."""
    w, x, y, z = state[index[0]], state[index[1]], state[index[2]], state[index[3]]
    scale = 1.0 / math.sqrt(w * w + x * x + y * y + z * z)
    return w * scale, x * scale, y * scale, z * scale


@inlined
def product(a: Quaternion, b: Quaternion) -> Quaternion:
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


@inlined
def aligned(q: Quaternion, to: Quaternion) -> Quaternion:
    """Whichever of `q` and `-q` is nearer to `to`."""
    if q[0] * to[0] + q[1] * to[1] + q[2] * to[2] + q[3] * to[3] < 0:
        return -q[0], -q[1], -q[2], -q[3]
    return q


@inlined
def rotation_matrix(q: Quaternion) -> Matrix:
    """It is the same for `q` and `-q`."""
    w, x, y, z = q
    first = 1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)
    second = 2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)
    third = 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)
    return first + second + third


@inlined
def turn(before: Quaternion, after: Quaternion, out: Floats) -> None:
    """The shortest rotation vector, in the body's frame, from one orientation to another."""
    inverse = before[0], -before[1], -before[2], -before[3]
    w, x, y, z = product(inverse, aligned(after, before))
    sine = math.sqrt(x * x + y * y + z * z)
    scale = 2 * math.atan2(sine, w) / sine if sine > 0 else 2.0
    out[0], out[1], out[2] = scale * x, scale * y, scale * z


@inlined
def turned(q: Quaternion, by: Floats) -> Quaternion:
    """The orientation after the rotation vector `by[:3]`, with the sign of `q`."""
    angle = math.sqrt(by[0] * by[0] + by[1] * by[1] + by[2] * by[2])
    scale = math.sin(angle / 2) / angle if angle > 0 else 0.5
    return product(q, (math.cos(angle / 2), scale * by[0], scale * by[1], scale * by[2]))
