"""Products of small matrices, in the precision of their result.

BLAS would be as fast, but its last bits may depend on its threads and on the shape of a batch.
Here a row's result depends on that row alone. Blocks at an edge repeat the last row or column.
"""

from typing import Any

from numpy.typing import NDArray

from oeelm.kernels.compiled import inlined, kernel
from oeelm.kernels.simd import fma, lane_count, load, prefetch, repeat, store, total

Matrix = NDArray[Any]


@kernel
def multiply(a: Matrix, b: Matrix, out: Matrix) -> None:
    """`out = a @ b`. `a` has any strides, and the rows of `b` and `out` are padded."""
    rows, columns = out.shape
    lanes = lane_count(out)
    if 0 < rows <= 2:
        _multiply_two(a[0], a[rows - 1], b, out[0], out[rows - 1])
        return
    for j0 in range(0, columns, 2 * lanes):
        j1 = min(j0 + lanes, columns - lanes)
        for i0 in range(0, rows, 4):
            i1, i2, i3 = min(i0 + 1, rows - 1), min(i0 + 2, rows - 1), min(i0 + 3, rows - 1)
            a0, a1, a2, a3 = a[i0], a[i1], a[i2], a[i3]
            s00 = s01 = s10 = s11 = s20 = s21 = s30 = s31 = repeat(0, out)
            for k in range(len(b)):
                b0, b1 = load(b[k], j0, out), load(b[k], j1, out)
                x0, x1 = repeat(a0[k], out), repeat(a1[k], out)
                x2, x3 = repeat(a2[k], out), repeat(a3[k], out)
                s00, s01 = fma(x0, b0, s00), fma(x0, b1, s01)
                s10, s11 = fma(x1, b0, s10), fma(x1, b1, s11)
                s20, s21 = fma(x2, b0, s20), fma(x2, b1, s21)
                s30, s31 = fma(x3, b0, s30), fma(x3, b1, s31)
            store(out[i0], j0, s00), store(out[i0], j1, s01)
            store(out[i1], j0, s10), store(out[i1], j1, s11)
            store(out[i2], j0, s20), store(out[i2], j1, s21)
            store(out[i3], j0, s30), store(out[i3], j1, s31)


@kernel
def _multiply_two(a: Matrix, other: Matrix, b: Matrix, out: Matrix, other_out: Matrix) -> None:
    """The same for two rows, or one twice, for which a wide block wastes less than a tall one."""
    lanes = lane_count(out)
    last = len(out) - lanes
    for j0 in range(0, len(out), 4 * lanes):
        j1, j2, j3 = min(j0 + lanes, last), min(j0 + 2 * lanes, last), min(j0 + 3 * lanes, last)
        s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = repeat(0, out)
        for k in range(len(b)):
            x, y, row = repeat(a[k], out), repeat(other[k], out), b[k]
            b0, b1 = load(row, j0, out), load(row, j1, out)
            b2, b3 = load(row, j2, out), load(row, j3, out)
            s0, s1, s2, s3 = fma(x, b0, s0), fma(x, b1, s1), fma(x, b2, s2), fma(x, b3, s3)
            t0, t1, t2, t3 = fma(y, b0, t0), fma(y, b1, t1), fma(y, b2, t2), fma(y, b3, t3)
        store(out, j0, s0), store(out, j1, s1), store(out, j2, s2), store(out, j3, s3)
        store(other_out, j0, t0), store(other_out, j1, t1)
        store(other_out, j2, t2), store(other_out, j3, t3)


@kernel
def multiply_rows(a: Matrix, b: Matrix, out: Matrix) -> None:
    """`out = a @ b.T`, over the length of the rows of `b`, which are padded."""
    rows, columns = out.shape
    if rows % 3 == 1:
        rows -= 1
        _multiply_rows_by_one(a[rows], b, out[rows])
    for i0 in range(0, rows, 3):
        i1, i2 = min(i0 + 1, rows - 1), min(i0 + 2, rows - 1)
        a0, a1, a2 = a[i0], a[i1], a[i2]
        for j0 in range(0, columns, 3):
            j1, j2 = min(j0 + 1, columns - 1), min(j0 + 2, columns - 1)
            b0, b1, b2 = b[j0], b[j1], b[j2]
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = repeat(0, out)
            for k in range(0, b.shape[1], lane_count(out)):
                x0, x1, x2 = load(a0, k, out), load(a1, k, out), load(a2, k, out)
                y0, y1, y2 = load(b0, k, out), load(b1, k, out), load(b2, k, out)
                s00, s01, s02 = fma(x0, y0, s00), fma(x0, y1, s01), fma(x0, y2, s02)
                s10, s11, s12 = fma(x1, y0, s10), fma(x1, y1, s11), fma(x1, y2, s12)
                s20, s21, s22 = fma(x2, y0, s20), fma(x2, y1, s21), fma(x2, y2, s22)
            out[i0, j0], out[i0, j1], out[i0, j2] = total(s00), total(s01), total(s02)
            out[i1, j0], out[i1, j1], out[i1, j2] = total(s10), total(s11), total(s12)
            out[i2, j0], out[i2, j1], out[i2, j2] = total(s20), total(s21), total(s22)


@kernel
def _multiply_rows_by_one(a: Matrix, b: Matrix, out: Matrix) -> None:
    last = len(out) - 1
    for j0 in range(0, len(out), 4):
        j1, j2, j3 = min(j0 + 1, last), min(j0 + 2, last), min(j0 + 3, last)
        b0, b1, b2, b3 = b[j0], b[j1], b[j2], b[j3]
        s0 = s1 = s2 = s3 = repeat(0, out)
        for k in range(0, b.shape[1], lane_count(out)):
            x = load(a, k, out)
            s0, s1 = fma(x, load(b0, k, out), s0), fma(x, load(b1, k, out), s1)
            s2, s3 = fma(x, load(b2, k, out), s2), fma(x, load(b3, k, out), s3)
        out[j0], out[j1], out[j2], out[j3] = total(s0), total(s1), total(s2), total(s3)


@kernel
def dot(a: Matrix, b: Matrix) -> float:
    """`a @ b` for padded vectors, in the precision of `a`."""
    sums = repeat(0, a)
    for k in range(0, len(b), lane_count(a)):
        sums = fma(load(a, k, a), load(b, k, a), sums)
    return float(total(sums))


@kernel
def add_scaled(row: Matrix, factor: float, other: Matrix) -> None:
    """`row += factor * other` for padded vectors."""
    scale = repeat(factor, row)
    for k in range(0, len(row), lane_count(row)):
        store(row, k, fma(scale, load(other, k, row), load(row, k, row)))


@kernel
def add_products(row: Matrix, a: Matrix, b: Matrix) -> None:
    """`row += a * b` for padded vectors."""
    for k in range(0, len(row), lane_count(row)):
        store(row, k, fma(load(a, k, row), load(b, k, row), load(row, k, row)))


@inlined
def fetch(vector: Matrix) -> None:
    """Start to load a vector into the cache, without waiting for it."""
    for k in range(0, len(vector), 64 // vector.itemsize):
        prefetch(vector, k)
