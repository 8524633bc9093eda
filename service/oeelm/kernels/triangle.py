"""A symmetric matrix, of which one triangle is stored, in the order in which a product reads it.

With many models in a server, each product fetches its matrix from main memory, and one unbroken
run comes twice as fast as separate rows. The run is a list of tiles of 4 rows by `BLOCK` columns.
Each row goes to the end of the block that holds its diagonal, so near the diagonal both of two
mirror images are stored.
"""

import numpy as np

from oeelm.kernels.compiled import Ints, Singles, entry_kernel, inlined, kernel
from oeelm.kernels.simd import (
    BLOCK,
    aligned_zeros,
    fma,
    lane_count,
    load,
    prefetch,
    repeat,
    store,
    total,
)

_TILE = 4 * BLOCK
_AHEAD = 16 * _TILE  # how far ahead of its use a tile is fetched


def stored_size(size: int) -> int:
    """How many numbers are stored for a matrix of this padded size."""
    return size * (size + BLOCK) // 2


def new_triangle(diagonal: Singles) -> Singles:
    p = aligned_zeros((stored_size(len(diagonal)),))
    p[diagonal_places(len(diagonal))] = diagonal
    return p


def diagonal_places(count: int) -> list[int]:
    return [place.py_func(i, i) for i in range(count)]  # type: ignore[attr-defined]


@inlined
def place(i: int, j: int) -> int:
    """Where entry `(i, j)` stands, for a `j` in the block of `i` or before it."""
    block = i // BLOCK
    tiles_before = (block + 1) * (2 * block + i % BLOCK // 4) + j // BLOCK
    return tiles_before * _TILE + i % 4 * BLOCK + j % BLOCK


@inlined
def entry(p: Singles, i: int, j: int) -> float:
    return float(p[place(max(i, j), min(i, j))])


@inlined
def put(p: Singles, i: int, j: int, value: float) -> None:
    """Set entry `(i, j)` and its mirror image."""
    p[place(max(i, j), min(i, j))] = value
    if i // BLOCK == j // BLOCK:
        p[place(min(i, j), max(i, j))] = value


@entry_kernel
def pack(p: Singles, used: Ints) -> Singles:
    """The plain lower triangle, row by row, of the rows and columns in the ascending `used`."""
    packed = np.empty(len(used) * (len(used) + 1) // 2, np.float32)
    for i in range(len(used)):
        for j in range(i + 1):
            packed[i * (i + 1) // 2 + j] = p[place(used[i], used[j])]
    return packed


@entry_kernel
def unpack(p: Singles, used: Ints, packed: Singles) -> None:
    """Undo `pack`."""
    for i in range(len(used)):
        for j in range(i + 1):
            put(p, used[i], used[j], packed[i * (i + 1) // 2 + j])


@kernel
def stretch(p: Singles, factors: Singles) -> None:
    """Multiply entry `(i, j)` by `factors[i] * factors[j]`."""
    at, zero = 0, repeat(0, p)
    for i in range(0, len(factors), 4):
        for j in range(0, i + 1, BLOCK):
            for row in range(i, i + 4):
                for column in range(j, j + BLOCK, lane_count(p)):
                    both = fma(repeat(factors[row], p), load(factors, column, p), zero)
                    store(p, at, fma(load(p, at, p), both, zero))
                    at += lane_count(p)


@kernel
def multiply_symmetric(p: Singles, x: Singles, out: Singles, minus: Singles | None) -> None:
    """`out = p @ x`, after `p -= outer(minus, minus)` if that is given: one pass does both."""
    for i in range(0, len(x), 4):
        _multiply_strip(p, i, x, out, minus)


@kernel
def multiply_each(p: Singles, xs: Singles, outs: Singles) -> None:
    """`multiply_symmetric` for each row of `xs`, in one pass over `p`."""
    for i in range(0, xs.shape[1], 4):
        for k in range(len(xs)):
            _multiply_strip(p, i, xs[k], outs[k], None)


@inlined
def _multiply_strip(p: Singles, i: int, x: Singles, out: Singles, minus: Singles | None) -> None:
    """The part of the product that rows `i` to `i + 3` make. The earlier rows' must be in `out`."""
    at = place(i, 0)
    x0, x1 = repeat(x[i], p), repeat(x[i + 1], p)
    x2, x3 = repeat(x[i + 2], p), repeat(x[i + 3], p)
    s0 = s1 = s2 = s3 = m0 = m1 = m2 = m3 = repeat(0, p)
    if minus is not None:
        m0, m1 = repeat(-minus[i], p), repeat(-minus[i + 1], p)
        m2, m3 = repeat(-minus[i + 2], p), repeat(-minus[i + 3], p)
    for block in range(0, i + 1, BLOCK):
        if minus is not None:
            for line in range(0, _TILE, BLOCK):
                prefetch(p, at + line + _AHEAD)
        for lane in range(0, BLOCK, lane_count(p)):
            j, a0 = block + lane, at + lane
            a1, a2, a3 = a0 + BLOCK, a0 + 2 * BLOCK, a0 + 3 * BLOCK
            v0, v1, v2, v3 = load(p, a0, p), load(p, a1, p), load(p, a2, p), load(p, a3, p)
            if minus is not None:
                m = load(minus, j, p)
                v0, v1, v2, v3 = fma(m0, m, v0), fma(m1, m, v1), fma(m2, m, v2), fma(m3, m, v3)
                store(p, a0, v0), store(p, a1, v1), store(p, a2, v2), store(p, a3, v3)
            xj = load(x, j, p)
            s0, s1, s2, s3 = fma(v0, xj, s0), fma(v1, xj, s1), fma(v2, xj, s2), fma(v3, xj, s3)
            if block + BLOCK <= i:  # these numbers also stand for their mirror images
                store(out, j, fma(v0, x0, fma(v1, x1, fma(v2, x2, fma(v3, x3, load(out, j, p))))))
        at += _TILE
    out[i], out[i + 1], out[i + 2], out[i + 3] = total(s0), total(s1), total(s2), total(s3)
