"""Turns the `Rows` of a large request into NumPy's arrays, unless there are too many of them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from oeelm.kernels.compiled import Floats
from oeelm.server.codec.formats import UNREADABLE, MalformedError, array_fields
from oeelm.server.codec.pieces import Rows
from oeelm.server.settings import Settings
from oeelm.server.turns import Turn
from oeelm_client.core.channels import Channels
from oeelm_client.core.errors import InputError
from oeelm_client.core.vectors import place, read_vectors
from oeelm_client.wire.frames import Past


async def decode_rows(request: object, channels: Channels, settings: Settings) -> int:
    """Replace each `Rows` in `request`, and return how many numbers they hold.

    Null becomes NaN, for the model's checks to judge.
    """
    found = [field for field in array_fields(request) if type(field[2]) is Rows]
    for holder, _, rows in found:
        steps = max(channels.history, 1) if type(holder) is Past else 1
        settings.enforce("max_batch", -(-len(rows) // steps))
    for holder, name, rows in found:
        names = channels.action if name.startswith("action") else channels.state
        what = f"past {name}" if type(holder) is Past else name
        setattr(holder, name, await _array(rows, names, what))
    return sum(getattr(holder, name).size for holder, name, _ in found)


async def _array(rows: Rows, names: Sequence[str], what: str) -> Floats:
    numbers, turn = bytearray(), Turn()
    lengths: list[int] = []  # of each list of vectors; with two axes there is only one
    try:
        for vectors, continues in rows.runs:
            if not continues:
                _check_last(lengths, len(names), what)
                lengths.append(0)
            outer = [len(lengths) - 1] * (rows.ndim - 2)
            numbers += _numbers(vectors, names, what, outer, lengths[-1])
            lengths[-1] += len(vectors)
            await turn.share()
    except InputError:
        raise
    except UNREADABLE as error:
        raise MalformedError(f"in {what}, after {sum(lengths)} vectors: {error}") from None
    _check_last(lengths, len(names), what)
    return np.frombuffer(numbers).reshape((len(lengths), lengths[0], len(names))[-rows.ndim :])


def _check_last(lengths: list[int], width: int, what: str) -> None:
    if lengths and lengths[-1] != lengths[0]:
        raise InputError(
            f"{place(what, [len(lengths) - 1])} has shape {(lengths[-1], width)}, unlike the first"
            f" row's {(lengths[0], width)}",
            "wrong_length",
        )


def _numbers(
    vectors: list[Any], names: Sequence[str], what: str, outer: list[int], first: int
) -> bytes:
    """`outer` and `first` say where these vectors stand in `what`, for a message."""
    with suppress(TypeError, ValueError):  # some are by name, or of another length
        array = np.array(vectors, np.float64)
        if array.shape == (len(vectors), len(names)):
            return array.tobytes()
    ordered: list[Any] = []
    known = set(names)
    for row, vector in enumerate(vectors, first):
        if type(vector) is dict and vector.keys() == known:
            ordered.append([vector[name] for name in names])
        elif type(vector) is list and len(vector) == len(names):
            ordered.append(vector)
        else:  # this raises, in the words that a small request would get
            ordered.append(read_vectors(vector, names, place(what, [*outer, row]), (1,)))
    return np.array(ordered, np.float64).tobytes()
