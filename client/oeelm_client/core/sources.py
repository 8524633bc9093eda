"""Checks of what comes with a sample: its source, and whether it starts an episode."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from oeelm_client.core.errors import InputError

Source: TypeAlias = str | int | None  # 3 is the same source as "3", and `None` as ""
Sources: TypeAlias = Source | Sequence[Source] | NDArray[Any]
Firsts: TypeAlias = Sequence[bool | None] | NDArray[Any] | None

UNKNOWN, AMBIGUOUS = -1, -2  # the search for a query's past found no source, or several


def check_source(source: object) -> str:
    """A source's name."""
    if source is None:
        return ""
    if isinstance(source, str | int | np.integer):
        return str(source)
    raise InputError(f"source is {source!r:.60}; expected a string or an integer")


def is_named(source: str) -> bool:
    """Whether a user chose this name. A server names each stream's own source "#0", "#1", ..."""
    return source[:1] not in ("", "#")


def check_first(first: object) -> bool | None:
    """Whether a sample starts an episode; `None` leaves that to its state."""
    if first is None:
        return None
    if isinstance(first, int | np.integer | np.bool_) and first in (0, 1):
        return bool(first)
    raise InputError(f"first is {first!r:.60}; expected True, False or None")


def check_sources(sources: object, rows: int) -> list[str]:
    """A source for each row of a batch, from one for all or from one for each."""
    if sources is None or isinstance(sources, str | int | np.integer):
        return [check_source(sources)] * rows
    return [check_source(source) for source in _one_per_row(sources, "sources", rows)]


def check_firsts(first: object, rows: int) -> list[bool | None]:
    """`first` for each row of a batch."""
    if first is None:
        return [None] * rows
    return [check_first(flag) for flag in _one_per_row(first, "first", rows)]


def _one_per_row(values: object, what: str, rows: int) -> list[object]:
    array = np.asarray(values, dtype=object)
    if array.shape != (rows,):
        raise InputError(
            f"{what} has shape {array.shape}; expected one value for each of the {rows} rows",
            "wrong_length",
        )
    return list(array)
