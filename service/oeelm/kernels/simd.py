"""Explicit vector instructions for kernels: a register full of numbers, worked on at once.

Left to itself the compiler keeps no block of a matrix in registers, and products run at a third
of the speed. LLVM maps these operations to whatever vectors the processor has. Arrays are rows
with no gaps, and nothing here checks a bound.
"""

import mmap
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model
from numpy.typing import DTypeLike, NDArray

BLOCK = 16  # singles in a cache line; every row that is worked on is padded to a multiple
_LINE = 64  # bytes
_LARGE = 2**19
# With wider vectors than the processor has, a block's sums no longer fit into its registers.
_BYTES = 64 if "+avx512f" in get_host_cpu_features() else 32


def padded(length: int) -> int:
    return -(-length // BLOCK) * BLOCK


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no load straddles two.

    A large array gets pages of its own, each only once it is written to. From the heap it would
    take them all at once, and keep the freed space around it from going back to the system.
    """
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    if size >= _LARGE:
        return np.ndarray(shape, dtype, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))
    raw = np.zeros(size + _LINE, np.uint8)
    start = -raw.ctypes.data % _LINE
    return raw[start : start + size].view(dtype).reshape(shape)


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, _BYTES * 8 // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, lanes.count))


def _pointer(context: Any, builder: Any, row_type: Any, args: Any, count: int) -> Any:
    row, start = args[:2]
    data = context.make_array(row_type)(context, builder, row).data
    vector = ir.VectorType(context.get_value_type(row_type.dtype), count)
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(vector, vector, mask)


@intrinsic
def lane_count(typing: Any, like: Any) -> Any:
    """How many numbers of the array's precision are worked on at once."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant(types.intp, _Lanes(like.dtype).count)

    return types.intp(like), build


@intrinsic
def load(typing: Any, row: Any, start: Any, like: Any) -> Any:
    """`row[start:]` as lanes of the precision of the array `like`, which is no lower."""
    lanes = _Lanes(like.dtype)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = builder.load(_pointer(context, builder, row, args, lanes.count), align=4)
        same = row.dtype == like.dtype
        return vector if same else builder.fpext(vector, context.get_value_type(lanes))

    return lanes(row, types.intp, like), build


@intrinsic
def store(typing: Any, row: Any, start: Any, lanes: Any) -> Any:
    """Write the lanes to `row[start:]`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, row, args, lanes.count), align=4)

    return types.void(row, types.intp, lanes), build


@intrinsic
def prefetch(typing: Any, row: Any, start: Any) -> Any:
    """Ask for the cache line of `row[start]`, without waiting. It may lie outside the row."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_pointer(context, builder, row, args, 1), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, soon, data

    return types.void(row, types.intp), build


@intrinsic
def repeat(typing: Any, number: Any, like: Any) -> Any:
    """The number in every lane, in the precision of the array `like`."""
    lanes = _Lanes(like.dtype)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = ir.Constant(context.get_value_type(lanes), None)
        first = builder.insert_element(empty, args[0], ir.IntType(32)(0))
        return _shuffle(builder, first, [0] * lanes.count)

    return lanes(like.dtype, like), build


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, lane by lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(args[0].type, [args[0].type] * 3)
        name = f"llvm.fmuladd.v{a.count}f{a.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return a(a, b, c), build


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, by halves."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, count = args[0], lanes.count
        while count := count // 2:
            halves = (list(range(count)), list(range(count, 2 * count)))
            vector = builder.fadd(*(_shuffle(builder, vector, half) for half in halves))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return lanes.dtype(lanes), build
