"""How a kernel reaches its state.

A state is a `NamedTuple` of arrays, constant numbers and such tuples. Kernels change its arrays in
place, so a number that changes is an array of one element. Passing the state itself from Python
would unpack every array on every call. A `Handle` unpacks them once, into a table of 64-bit words,
and a kernel receives only that table's address.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any, Generic, Self, TypeVar

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr,
    models,
    register_model,
    typeof_impl,
    unbox,
)
from numpy.typing import NDArray

State = TypeVar("State")


class Handle(int, Generic[State]):
    """The table's address. A kernel reads the state as `handle.state`, which is kept alive."""

    state: State
    _words: NDArray[np.int64]
    _numba_type_: "_HandleType"

    def __new__(cls, state: State, kind: "_HandleType | None" = None) -> Self:
        words = np.array(list(_to_words(state)), np.int64)
        handle = super().__new__(cls, words.ctypes.data)
        handle.state, handle._words = state, words
        handle._numba_type_ = kind or _HandleType(typeof(state))
        return handle

    def copy(self, state: State) -> "Handle[State]":
        """A handle to a copy of `state`, whose arrays have the types of this one's."""
        return Handle(_copied(state), self._numba_type_)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy points to the copied arrays."""
        return Handle, (self.state,)


def named_arrays(state: Any, prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """Each array of a state, not copied, under its dotted name."""
    for name, value in state._asdict().items():
        if isinstance(value, np.ndarray):
            yield prefix + name, value
        elif hasattr(value, "_asdict"):
            yield from named_arrays(value, f"{prefix}{name}.")


def _copied(value: Any) -> Any:
    if hasattr(value, "_make"):
        return value._make(map(_copied, value))
    return value.copy() if isinstance(value, np.ndarray) else value


def _to_words(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for member in value:
            yield from _to_words(member)
    elif isinstance(value, np.ndarray):
        yield from (value.ctypes.data, *value.shape, *value.strides)
    else:
        yield int(np.float64(value).view(np.int64) if isinstance(value, float) else value)


def _from_words(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    """The code that undoes `_to_words`."""
    if isinstance(kind, types.BaseTuple):
        members = [_from_words(context, builder, member, words) for member in kind]
        return context.make_tuple(builder, kind, members)
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder)
        data = builder.inttoptr(next(words), array.data.type)
        shape, strides = ([next(words) for _ in range(kind.ndim)] for _ in range(2))
        itemsize = context.get_abi_sizeof(context.get_data_type(kind.dtype))
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
        )
        return array._getvalue()
    if isinstance(kind, types.Float):
        return builder.bitcast(next(words), ir.DoubleType())
    return context.cast(builder, next(words), types.int64, kind)


class _HandleType(types.Type):
    def __init__(self, state: Any) -> None:
        self.state = state
        super().__init__(f"Handle({state.instance_class.__module__}.{state})")


register_model(_HandleType)(models.OpaqueModel)
typeof_impl.register(Handle, lambda handle, _: handle._numba_type_)


@unbox(_HandleType)
def _unbox(kind: _HandleType, handle: Any, c: Any) -> Any:
    return NativeValue(c.pyapi.long_as_voidptr(handle))


@infer_getattr
class _HandleAttributes(AttributeTemplate):
    key = _HandleType

    def resolve_state(self, handle: _HandleType) -> Any:
        return handle.state


@lower_getattr(_HandleType, "state")
def _read_state(context: Any, builder: Any, kind: _HandleType, address: Any) -> Any:
    word = ir.IntType(64)
    table = builder.bitcast(address, word.as_pointer())
    words = (builder.load(builder.gep(table, [word(i)])) for i in count())
    return _from_words(context, builder, kind.state, words)
