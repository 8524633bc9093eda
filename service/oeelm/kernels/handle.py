"""How a kernel reaches its state.

A state is a `NamedTuple` of arrays, constant numbers and such tuples. Kernels change its arrays in
place, so a number that changes is an array of one element. Passing the state itself from Python
would unpack every array on every call. A `Handle` unpacks them once, into a table of 64-bit words,
and a kernel receives only that table's address.

Inside a kernel, a state and each tuple within it stay addresses too, and a field is loaded where
it is read. So passing one costs nothing, and no code is compiled for the fields that a kernel does
not use. The price is that they can only be read by name, and not unpacked or indexed.
"""

import zlib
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
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)
from numpy.typing import NDArray

State = TypeVar("State")

_TYPES: dict[object, "_HandleType"] = {}  # by `_layout`, since Numba is slow to find a type


class Handle(int, Generic[State]):
    """The table's address. A kernel reads the state as `handle.state`, which is kept alive."""

    state: State
    _words: NDArray[np.int64]
    _numba_type_: "_HandleType"

    def __new__(cls, state: State) -> Self:
        words = np.array(list(_to_words(state)), np.int64)
        handle = super().__new__(cls, words.ctypes.data)
        handle.state, handle._words = state, words
        layout = _layout(state)
        if layout not in _TYPES:
            _TYPES[layout] = _HandleType(typeof(state))
        handle._numba_type_ = _TYPES[layout]
        return handle

    def copy(self, state: State) -> "Handle[State]":
        """A handle to a copy of `state`, which shares no array with it."""
        return Handle(_copied(state))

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


def _layout(value: Any) -> object:
    """All that the Numba type of a state depends on."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable
    return (type(value), *map(_layout, value)) if isinstance(value, tuple) else type(value)


def _to_words(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for member in value:
            yield from _to_words(member)
    elif isinstance(value, np.ndarray):
        yield from (value.ctypes.data, *value.shape, *value.strides)
    else:
        yield int(np.float64(value).view(np.int64) if isinstance(value, float) else value)


def _word_count(kind: Any) -> int:
    """How many words `_to_words` makes of a value of this type."""
    if isinstance(kind, types.BaseTuple):
        return sum(map(_word_count, kind))
    return 1 + 2 * int(kind.ndim) if isinstance(kind, types.Array) else 1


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


class _AddressType(types.Type):
    """The address of the words of a named tuple."""

    def __init__(self, state: Any) -> None:
        self.state = state
        kind, layout = state.instance_class, zlib.crc32(str(state).encode())
        super().__init__(f"{type(self).__name__}({kind.__module__}.{kind.__name__}, {layout})")


class _HandleType(_AddressType):
    """What Python passes. It has one attribute, `state`."""


class _StateType(_AddressType):
    """What a kernel reads by the names of its fields."""


register_model(_HandleType)(models.OpaqueModel)
register_model(_StateType)(models.OpaqueModel)
typeof_impl.register(Handle, lambda handle, _: handle._numba_type_)


@unbox(_HandleType)
def _unbox(kind: _HandleType, handle: Any, c: Any) -> Any:
    return NativeValue(c.pyapi.long_as_voidptr(handle))


@infer_getattr
class _HandleAttributes(AttributeTemplate):
    key = _HandleType

    def resolve_state(self, handle: _HandleType) -> Any:
        return _StateType(handle.state)


@infer_getattr
class _StateAttributes(AttributeTemplate):
    key = _StateType

    def generic_resolve(self, kind: _StateType, name: str) -> Any:
        if name not in kind.state.fields:
            return None
        member = kind.state[kind.state.fields.index(name)]
        return _StateType(member) if isinstance(member, types.BaseNamedTuple) else member


@lower_getattr_generic(_HandleType)
def _read_state(context: Any, builder: Any, kind: _HandleType, address: Any, name: str) -> Any:
    return address


@lower_getattr_generic(_StateType)
def _read_field(context: Any, builder: Any, kind: _StateType, address: Any, name: str) -> Any:
    word, place = ir.IntType(64), kind.state.fields.index(name)
    start = sum(_word_count(member) for member in tuple(kind.state)[:place])
    table = builder.gep(builder.bitcast(address, word.as_pointer()), [word(start)])
    if isinstance(kind.state[place], types.BaseNamedTuple):
        return builder.bitcast(table, address.type)

    def load(i: int) -> Any:
        value = builder.load(builder.gep(table, [word(i)]))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # leaves any loop
        return value

    return _from_words(context, builder, kind.state[place], map(load, count()))
