"""How kernels are compiled, and the arrays that they work on."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, typeof
from numpy.typing import NDArray

from oeelm.kernels.cache import SourceCache

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast math: the last bits must not depend on how a kernel was optimised, and that differs
# between a fresh compilation and a load from the cache.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a step of an algorithm, which only other kernels can call.

    It allocates nothing and counts no references, which would cost more than a short step.
    """
    return cast(Function, njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A `kernel` that is merged into its callers, because a call would cost more than it does."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, njit(**options, **_OPTIONS)(function))


def entry_kernel(function: Function) -> Function:
    """Compile a function that Python calls. It may read a `Handle` and create arrays."""
    return _cached(function, allocates=True)


def sample_kernel(function: Function) -> Function:
    """An `entry_kernel` that every sample calls. It creates no arrays, which makes a call cheap."""
    return _cached(function, allocates=False)


def _cached(function: Function, allocates: bool) -> Function:
    dispatcher = njit(_nrt=allocates, nogil=True, **_OPTIONS)(function)
    dispatcher._cache = SourceCache(function)
    return cast(Function, dispatcher)


def unchecked(entry: Function, *example: object) -> Function:
    """An entry kernel for arguments of exactly the example's types, which it no longer looks at.

    For the calls that every sample makes: looking costs several microseconds.
    """
    dispatcher: Any = entry
    signature = tuple(map(typeof, example))
    if signature not in dispatcher.overloads:
        dispatcher.compile(signature)
    return cast(Function, dispatcher.overloads[signature].entry_point)
