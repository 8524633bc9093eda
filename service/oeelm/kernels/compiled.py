"""How kernels are compiled, and the arrays that they work on."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar, cast

import numpy as np
from numba import njit, typeof
from numba.core.registry import CPUDispatcher
from numpy.typing import NDArray

from oeelm.kernels.cache import SourceCache
from oeelm.kernels.linking import LinkOnly

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast math: the last bits must not depend on how a kernel was optimised, and that differs
# between a fresh compilation and a load from the cache. It is refused outright, or a kernel would
# inherit it from whichever caller happened to be compiled first.
_OPTIONS = {"error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}


class _Inner(CPUDispatcher):  # type: ignore[misc]
    """It has no wrapper for Python, to save compilation. Numba's own call would crash."""

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(
            f"{self.py_func.__name__} is an inner kernel, which only other kernels can call;"
            " wrap it in numba.njit, or use its py_func"
        )


def inner(function: Function, **options: object) -> Function:
    """Compile a function that only kernels can call, with more of Numba's options."""
    always = {"nopython": True, "_nrt": False, "no_cpython_wrapper": True}
    options = _OPTIONS | always | options
    return cast(Function, _Inner(function, targetoptions=options, pipeline_class=LinkOnly))


def kernel(function: Function) -> Function:
    """Compile a step of an algorithm, which only other kernels can call.

    It allocates nothing and counts no references, which would cost more than a short step.
    """
    return inner(function)


def inlined(function: Function) -> Function:
    """A `kernel` that is merged into its callers, because a call would cost more than it does."""
    return inner(function, forceinline=True)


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
