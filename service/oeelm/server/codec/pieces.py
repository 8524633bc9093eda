"""Cuts the arrays of rows out of a large request, so that they can be counted before they are
decoded, and decoded a piece at a time.

This module only finds where rows begin and end, and msgspec validates each piece. No parser that
is as quick can pause. On 15 MiB of JSON, msgspec holds the event loop for 70 ms with usual rows and
for 2.5 s with tiny ones, and for 35 and 200 ms if it only splits them (`list[Raw]`). This holds it
for under 1 ms at a time.
"""

import re
import secrets
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Raw

from oeelm.server.turns import Turn
from oeelm_client.wire.frames import Vector

ARRAYS = ("state", "action", "states", "actions", "next_states")  # fields that may hold rows
NONCE = secrets.randbelow(2**53)  # `[[NONCE, i]]` stands where the i-th array was cut out

Decode = Callable[[bytes, Any], Any]  # from a piece and a type to a value of that type
Run = tuple[list[Vector], bool]  # vectors, and whether they belong with those just before

_PIECE_BYTES = 16 * 1024
_LONGEST_VECTOR = 256 * 1024  # bytes


@dataclass
class Rows:
    """An array that is not decoded yet: rows of vectors (`ndim` 2), or a list of such (3)."""

    ndim: int
    vectors: int
    runs: Iterator[Run]  # raises `ValueError` or `msgspec.DecodeError` at a bad piece

    def __len__(self) -> int:
        return self.vectors


class Cut(NamedTuple):
    remainder: bytes  # the request, with a stand-in for each array
    arrays: list[Rows]
    values: int  # about how many the remainder holds


def _bounded(decode: Decode, piece: bytes, kind: Any) -> Any:
    if len(piece) > _PIECE_BYTES + _LONGEST_VECTOR:
        raise ValueError(f"a vector takes more than {_LONGEST_VECTOR} bytes")
    return decode(piece, kind)


# JSON

_KEY = re.compile(rf'"(?:{"|".join(ARRAYS)})"\s*:\s*(?=\[\s*(\[\s*[\[{{]|[\[{{]))'.encode())
_QUOTE = 2
_MARKS = bytes(  # as int8: what each byte adds to the depth, but for a quote
    {"[": 1, "{": 1, "]": 255, "}": 255, '"': _QUOTE}.get(chr(byte), 0) for byte in range(256)
)
_CONTAINER = 16  # an array or object costs as much to decode and check as so many numbers


async def cut_json(data: bytes | bytearray, decode: Decode) -> Cut:
    kept, position, turn = [], 0, Turn()
    arrays: list[Rows] = []
    while len(arrays) < len(ARRAYS) and (key := await _next_key(data, position, turn)):
        cuts, vectors = [(key.end(), 0)], 0
        async for end, depth, found in _outline(data, key.end(), turn):
            cuts.append((end, depth))
            vectors += found
        ndim = 2 if len(key[1]) == 1 else 3
        kept += [data[position : key.end()], b"[[%d,%d]]" % (NONCE, len(arrays))]
        arrays.append(Rows(ndim, vectors, _json_runs(data, cuts, ndim, decode)))
        position = cuts[-1][0]
    remainder, values = b"".join([*kept, memoryview(data)[position:]]), 0
    for start in range(0, len(remainder), _LONGEST_VECTOR):
        part = remainder[start : start + _LONGEST_VECTOR]
        values += part.count(b",") + _CONTAINER * (part.count(b"]") + part.count(b"}"))
        await turn.share()
    return Cut(remainder, arrays, values)


async def _next_key(data: bytes | bytearray, start: int, turn: Turn) -> re.Match[bytes] | None:
    for window in range(start, len(data), _PIECE_BYTES):
        found = _KEY.search(data, window, window + _PIECE_BYTES + 1024)
        if found and found.start() < window + _PIECE_BYTES:  # a later one may be cut short
            return found
        await turn.share()
    return None


async def _outline(
    data: bytes | bytearray, start: int, turn: Turn
) -> AsyncIterator[tuple[int, int, int]]:
    """For each piece of the array at `start`: its end, the depth there, and its count of vectors.

    A piece ends with a closing bracket. Brackets within strings do not count, and a vector is a
    closing bracket that follows an opening one.
    """
    depth = in_string = latest = 0
    while window := data[start : start + _PIECE_BYTES]:
        if b"\\" in window:
            window = window.replace(b"\\\\", b"__").replace(b'\\"', b"__")
            if window.endswith(b"\\"):  # it escapes the next byte
                window += b"_"
        marks = np.frombuffer(window.translate(_MARKS), np.int8)
        places = np.flatnonzero(marks != 0)
        quotes = marks[places] == _QUOTE
        places = places[~quotes & ((np.cumsum(quotes) + in_string) % 2 == 0)]
        in_string += int(quotes.sum())
        steps = marks[places]
        depths = depth + np.cumsum(steps)
        if (ends := np.flatnonzero(depths == 0)).size:
            steps = steps[: ends[0] + 1]
        if (closing := np.flatnonzero(steps < 0)).size:
            vectors = np.count_nonzero(np.append(latest, steps)[closing] > 0)
            yield start + int(places[closing[-1]]) + 1, int(depths[closing[-1]]), int(vectors)
        if ends.size:
            return
        if steps.size:
            depth, latest = int(depths[-1]), int(steps[-1])
        start += len(window)
        await turn.share()
    raise ValueError("an array is not closed")


def _json_runs(
    data: bytes | bytearray, cuts: list[tuple[int, int]], ndim: int, decode: Decode
) -> Iterator[Run]:
    """Each piece gets the brackets that are open around it, and a `[]` for its comma to follow."""
    for (start, depth), (end, still_open) in pairwise(cuts):
        if still_open >= ndim:
            raise ValueError("the rows are not all nested alike")
        opening = b"[" * depth + b"[]" if depth else b""
        piece = b"".join([opening, memoryview(data)[start:end], b"]" * still_open])
        if ndim == 2:
            yield _bounded(decode, piece, list[Vector])[depth:], depth > 0
            continue
        first, *others = _bounded(decode, piece, list[list[Vector]])
        if depth != 1:
            yield (first[1:], True) if depth else (first, False)
        for vectors in others:
            yield vectors, False


# MessagePack

_MOST_FIELDS = 16
_ARRAY_16, _ARRAY_32, _MAP_16, _MAP_32 = range(0xDC, 0xE0)
_BINARY = (0xC4, 0xC5, 0xC6)


def array_header(length: int) -> bytes:
    return bytes([_ARRAY_32]) + length.to_bytes(4)


async def cut_messagepack(data: bytes | bytearray, decode: Decode) -> Cut:
    """Skipping over MessagePack is quick, and each array begins with its length."""
    arrays: list[Rows] = []
    values = 0

    def cut(encoded: memoryview, outermost: bool) -> dict[str, object]:
        nonlocal values
        if _header(encoded).length > _MOST_FIELDS:
            raise ValueError("there are too many fields")
        fields: dict[str, Any] = msgspec.msgpack.decode(encoded, type=dict[str, Raw])
        for name, raw in fields.items():
            field = memoryview(raw)
            if name == "past" and outermost and _header(field).kind is dict:
                fields[name] = cut(field, False)
            elif name in ARRAYS and (rows := _messagepack_rows(field, decode)) is not None:
                fields[name] = [[NONCE, len(arrays)]]
                arrays.append(rows)
            elif name in ARRAYS and field[0] not in _BINARY:
                _bounded(decode, bytes(field), Vector)  # so no rows hide behind a first number
            else:
                values += _header(field).length
        return fields

    fields = cut(memoryview(data), True)
    return Cut(msgspec.msgpack.encode(fields) if arrays else bytes(data), arrays, values)


class _Header(NamedTuple):
    kind: type | None  # `list`, `dict`, or `None` for any other value
    length: int
    content: memoryview


def _header(value: memoryview) -> _Header:
    first = value[0] if value else 0
    if 0x80 <= first <= 0x9F:
        return _Header(list if first >= 0x90 else dict, first & 0x0F, value[1:])
    if _ARRAY_16 <= first <= _MAP_32:
        size = 3 if first in (_ARRAY_16, _MAP_16) else 5
        kind = list if first <= _ARRAY_32 else dict
        return _Header(kind, int.from_bytes(value[1:size]), value[size:])
    return _Header(None, 0, value[:0])


def _messagepack_rows(field: memoryview, decode: Decode) -> Rows | None:
    outer = _header(field)
    inner = _header(outer.content)
    if outer.kind is not list or inner.kind is None:
        return None
    nested = inner.kind is list and inner.length > 0 and _header(inner.content).kind is not None

    def runs() -> Iterator[Run]:
        rows = msgspec.msgpack.decode(field, type=list[Raw])
        if nested:
            yield from ((_bounded(decode, bytes(row), list[Vector]), False) for row in rows)
            return
        start = size = 0
        for end, row in enumerate(rows, 1):
            size += len(row)
            if size >= _PIECE_BYTES or end == len(rows):
                piece = b"".join([array_header(end - start), *rows[start:end]])
                yield _bounded(decode, piece, list[Vector]), start > 0
                start, size = end, 0

    return Rows(3, outer.length * inner.length, runs()) if nested else Rows(2, outer.length, runs())
