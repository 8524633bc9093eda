"""Operations that keep a loop vectorised, where the usual ones would not."""

from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from oeelm.kernels.compiled import Floats, Function, inner

BLOCK = 32  # numbers that `bits_at_most` compares at once


def inlined(function: Function) -> Function:
    """Compile a step into its callers: at 100 features, a call costs more than the step.

    Its sums may be reordered, so that they vectorise.
    """
    return inner(function, forceinline=True, fastmath={"reassoc", "contract", "nsz"})


if TYPE_CHECKING:

    def count_bits(word: Any) -> int: ...
    def bits_at_most(values: Floats, start: int, limit: float) -> int: ...

else:

    @intrinsic
    def count_bits(_typing_context, word):
        """The number of ones in an integer."""
        return word(word), lambda _context, builder, _signature, words: builder.ctpop(words[0])

    @intrinsic
    def bits_at_most(_typing_context, values, start, limit):
        """An integer whose bit b says `values[start + b] <= limit`, for b below `BLOCK`."""

        def generate(context, builder, _signature, arguments):
            block = ir.VectorType(ir.DoubleType(), BLOCK)
            data = context.make_array(values)(context, builder, arguments[0]).data
            address = builder.bitcast(builder.gep(data, [arguments[1]]), block.as_pointer())
            limits = ir.Constant(block, None)
            for lane in range(BLOCK):
                limits = builder.insert_element(limits, arguments[2], ir.IntType(32)(lane))
            flags = builder.fcmp_ordered("<=", builder.load(address, align=8), limits)
            return builder.zext(builder.bitcast(flags, ir.IntType(BLOCK)), ir.IntType(64))

        return types.int64(values, types.int64, types.float64), generate


@inlined
def exp_near_zero(x: float) -> float:
    """e^x by its series, exact to rounding for |x| <= 0.04."""
    tail = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))
    return 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * tail)))


@inlined
def logistic_slope(a: float) -> float:
    """sigma(a) (1 - sigma(a)), to within 1e-13."""
    e = exp_near_zero(-min(abs(a), 40.0) / 256)
    for _ in range(8):
        e *= e
    return e / ((1 + e) * (1 + e))
