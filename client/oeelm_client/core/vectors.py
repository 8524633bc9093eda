"""Reads a user's vectors, given as array-likes or as mappings by name."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.ma import MaskedArray
from numpy.typing import ArrayLike, NDArray

from oeelm_client.core.errors import InputError
from oeelm_client.predictor.network import Floats

# One vector or many. A mapping holds a number for each channel, or a column of them.
Vectors: TypeAlias = ArrayLike | Mapping[str, ArrayLike] | Sequence[Any] | None

_NAMES_SHOWN = 12
_DEEPEST = 3  # (batch, step, channel)


def listed(names: Sequence[str]) -> str:
    """Names for a message, cut short if there are many."""
    shown = ", ".join(map(repr, names[:_NAMES_SHOWN])) or "none"
    return shown + (", ..." if len(names) > _NAMES_SHOWN else "")


def unknown_channel(what: str, name: object, names: Sequence[str]) -> InputError:
    close = get_close_matches(str(name)[:64], names[:256], n=1)  # bounded: it is slow
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    return InputError(
        f"{what} has the unknown channel {name!r:.200}{hint}; the channels are {listed(names)}",
        "unknown_channel",
    )


def place(what: str, index: Sequence[int]) -> str:
    """Where a vector stands in an argument, for a message: `states (row 3)`."""
    return f"{what} (row {', '.join(str(i) for i in index)})" if len(index) else what


def all_finite(values: Floats) -> bool:
    return 0 not in np.isfinite(values).tobytes()  # on one sample, much faster than `all`


def read_vectors(
    value: Vectors, names: Sequence[str], what: str, ndims: Sequence[int], missing: bool = False
) -> Floats:
    """A new array of finite numbers, whose last axis follows `names`.

    `ndims` lists the numbers of axes that it may have, and `what` names it in messages. If values
    may be `missing`, those that are NaN, `None` or masked become NaN.
    """
    array: Any = value
    if not (type(value) is np.ndarray and value.ndim and value.dtype.kind == "f"):
        given = _none_to_nan(value) if missing and value is not None else value
        array = _gather(given, names, what, ())
    if array.shape == (0,) and 1 not in ndims:
        array = array.reshape(0, len(names))
    if array.ndim not in ndims:
        shapes = {1: "({},)", 2: "(rows, {})", 3: "(rows, steps, {})"}
        expected = " or ".join(shapes[ndim].format(len(names)) for ndim in ndims)
        raise InputError(f"{what} has shape {array.shape}; expected {expected}", "wrong_length")
    if array.shape[-1] != len(names):
        raise _wrong_length(place(what, [0] * (array.ndim - 1)), array.shape[-1], names)
    numbers = np.array(array, np.float64, order="C")
    if not all_finite(numbers) and (not missing or np.isinf(numbers).any()):
        wrong = np.isinf(numbers) if missing else ~np.isfinite(numbers)
        *row, channel = index = np.argwhere(wrong)[0]
        number = numbers[tuple(index)]
        found = "masked or nan" if np.isnan(number) and _has_mask(value) else number
        raise InputError(
            f"channel {names[channel]!r} of {place(what, row)} is {found};"
            " expected a finite number",
            "not_finite",
        )
    return numbers


def _none_to_nan(value: Any, depth: int = _DEEPEST) -> Any:
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.tolist()
    if depth and isinstance(value, Mapping):
        return {name: _none_to_nan(item, depth - 1) for name, item in value.items()}
    if depth and isinstance(value, list | tuple):
        return [_none_to_nan(item, depth - 1) for item in value]
    return np.nan if value is None or value is np.ma.masked else value


def _has_mask(value: Any, depth: int = _DEEPEST) -> bool:
    """Whether `value` is a masked array, or holds one no more than `depth` levels down."""
    level = [value]
    for _ in range(depth):
        if any(isinstance(item, MaskedArray) for item in level):
            return True
        nested = (item for item in level if isinstance(item, list | tuple | Mapping))
        level = list(
            chain.from_iterable(i.values() if isinstance(i, Mapping) else i for i in nested)
        )
    return any(isinstance(item, MaskedArray) for item in level)


def _gather(value: Any, names: Sequence[str], what: str, row: tuple[int, ...]) -> NDArray[Any]:
    """The numbers of `value`, looking into each row only if NumPy cannot read the whole."""
    if isinstance(value, Mapping):
        return _by_name(value, names, place(what, row))
    if value is None:
        return np.empty(0)
    array = _numbers(value)
    if array is not None:
        return array if array.ndim else array.reshape(1)
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, list | tuple) or len(row) == _DEEPEST:
        raise _not_a_number(place(what, row), value)
    if not any(isinstance(item, Mapping | list | tuple | np.ndarray) for item in value):
        if len(value) != len(names):
            raise _wrong_length(place(what, row), len(value), names)
        return _by_name(dict(zip(names, value, strict=True)), names, place(what, row))
    rows = [_gather(item, names, what, (*row, i)) for i, item in enumerate(value)]
    for i, item in enumerate(rows):
        if item.shape[-1] != len(names):
            raise _wrong_length(place(what, (*row, i)), item.shape[-1], names)
        if item.shape != rows[0].shape:
            raise InputError(
                f"{place(what, (*row, i))} has shape {item.shape}, unlike the first row's"
                f" {rows[0].shape}",
                "wrong_length",
            )
    return np.stack(rows)


def _by_name(values: Mapping[Any, Any], names: Sequence[str], what: str) -> NDArray[Any]:
    if len(values) == len(names):
        array = _numbers([values.get(name) for name in names])
        if array is not None and array.ndim == 1:
            return array
    known = set(names)
    for name in values:
        if name not in known:
            raise unknown_channel(what, name, names)
    if missing := [name for name in names if name not in values]:
        raise InputError(f"{what} has no value for {listed(missing)}", "missing_channel")
    columns: list[NDArray[Any]] = []
    for name in names:
        column = _numbers(values[name])
        if column is None or column.ndim >= _DEEPEST:
            raise _not_a_number(f"channel {name!r} of {what}", values[name])
        if columns and column.shape != columns[0].shape:
            raise InputError(
                f"channel {name!r} of {what} has shape {column.shape}, and {names[0]!r} has"
                f" {columns[0].shape}",
                "wrong_length",
            )
        columns.append(column)
    return np.moveaxis(np.array(columns), 0, -1)


def _numbers(value: Any) -> NDArray[Any] | None:
    """`value` as an array of real numbers, NaN where masked, or `None` if it is anything else."""
    if type(value) is int and value.bit_length() >= 64:  # which NumPy keeps as an object
        value = float(value) if value.bit_length() < 1024 else np.inf
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, np.ma.MaskError):
        return None
    if array.dtype.kind not in "fiub":
        return None
    if isinstance(value, MaskedArray):  # `asarray` has dropped the mask
        return np.where(np.ma.getmaskarray(value), np.nan, array)
    if array.ndim > 1 and isinstance(value, list | tuple) and _has_mask(value, array.ndim - 1):
        return np.array([_numbers(item) for item in value])
    return array


def _wrong_length(what: str, length: int, names: Sequence[str]) -> InputError:
    return InputError(
        f"{what} has length {length}; expected {len(names)} ({listed(names)})", "wrong_length"
    )


def _not_a_number(what: str, value: object) -> InputError:
    return InputError(f"{what} is {value!r:.60}; expected a finite number", "not_finite")
