"""Requests from bytes and replies to bytes, in JSON or MessagePack.

A large array is converted row by row, with a turn for the other sockets between. A thread would
do worse: it needs the interpreter's lock throughout, and the loop would queue for that lock after
every system call and kernel.
"""

import asyncio
import json
import secrets
import time
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw

from oeelm.kernels.compiled import Floats
from oeelm.server import pieces
from oeelm_client.errors import InputError

Data = str | bytes | bytearray

LARGE_BYTES = 256 * 1024  # about a millisecond of decoding
_LARGE_NUMBERS = 8192  # and of encoding
_PIECE_NUMBERS = 1024
_TURN_SECONDS = 0.0003
_GAP = secrets.token_bytes(16)  # stands for an array in a reply that is otherwise encoded
_UNREADABLE = (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError)


class MalformedError(InputError):
    """`fields` is whatever could be read of the message."""

    code = "malformed"

    def __init__(self, cause: object, fields: object) -> None:
        super().__init__(f"malformed request: {cause}")
        self.fields = fields if isinstance(fields, dict) else {}


class Codec:
    """Converts one large message at a time, which bounds their memory and the loop's round."""

    def __init__(
        self,
        module: ModuleType,
        lenient: Callable[[Any], Any],
        cut: Callable[[bytes | bytearray], tuple[bytes, dict[str, pieces.Rows]]],
        brackets: Callable[[int], tuple[bytes, bytes, bytes]],
    ) -> None:
        """`brackets` gives what stands before, between and after so many rows."""
        self._module = module
        self._cut = cut
        self._brackets = brackets
        self.encode: Callable[[object], bytes] = module.Encoder(enc_hook=np.ndarray.tolist).encode
        self._decoder: Callable[[Any], Any] = cache(lambda kind: module.Decoder(kind).decode)
        self._lenient = lenient
        self._large = asyncio.Lock()
        self._turn_ends = 0.0

    def decoder(self, kind: Any) -> Callable[[Data], Any]:
        """A function from a message to a `kind`, which raises `MalformedError`."""
        strict = self._decoder(kind)

        def decode(data: Data) -> Any:
            try:
                return strict(data)
            except _UNREADABLE:
                return self._second_look(data, kind)

        return decode

    async def read(self, data: Data, kind: Any) -> Any:
        """Decode a message of any size. Its large arrays may come as NumPy's."""
        if len(data) < LARGE_BYTES:
            return self.decoder(kind)(data)
        async with self._large:
            try:
                encoded = data.encode() if isinstance(data, str) else data
                return await self._decode_in_pieces(encoded, kind)
            except _UNREADABLE:  # not plain arrays of numbers
                return self.decoder(kind)(data)

    async def write(self, reply: object, numbers: int) -> bytes | bytearray:
        """Encode a reply that holds about so many numbers."""
        if numbers < _LARGE_NUMBERS:
            return self.encode(reply)
        arrays: list[Floats] = []

        def leave_gap(array: Floats) -> Raw:
            arrays.append(array)
            return Raw(_GAP)

        start, *parts = self._module.encode(reply, enc_hook=leave_gap).split(_GAP)
        output = bytearray(start)
        async with self._large:
            for array, part in zip(arrays, parts, strict=True):
                await self._encode_rows(array, output)
                output += part
        return output

    def _second_look(self, data: Data, kind: Any) -> Any:
        """Python writes `NaN`, which is not JSON. Let it through, for an error with its channel."""
        fields = None
        try:
            fields = self._lenient(data)
            json.dumps(fields, ensure_ascii=False, default=str).encode()  # no half surrogates
            return msgspec.convert(fields, kind, builtin_types=[bytes])
        except _UNREADABLE as error:
            raise MalformedError(error, fields) from None

    async def _share_the_loop(self) -> None:
        if time.perf_counter() > self._turn_ends:
            await asyncio.sleep(0)
            self._turn_ends = time.perf_counter() + _TURN_SECONDS

    async def _decode_in_pieces(self, data: bytes | bytearray, kind: Any) -> Any:
        rest, arrays = self._cut(data)
        request = self._decoder(kind)(rest)
        for name, rows in arrays.items():
            if getattr(request, name, None) != pieces.STAND_IN:
                raise ValueError("the array was not the request's own field")
            setattr(request, name, await self._decode_rows(rows))
        return request

    async def _decode_rows(self, rows: pieces.Rows) -> Floats:
        lengths: list[int] = []
        numbers, widths = bytearray(), set()
        for values, continues in rows:
            row = np.array(values, np.float64)
            numbers += row.tobytes()
            lengths.append(len(row) + (lengths.pop() if continues else 0))
            widths.add(row.shape[1:])
            await self._share_the_loop()
        (length,), (width,) = set(lengths), widths  # or the rows differ: a ValueError
        return np.frombuffer(numbers).reshape(len(lengths), length, *width)

    async def _encode_rows(self, array: Floats, output: bytearray) -> None:
        await self._share_the_loop()
        if array.ndim == 1 or array.size <= _PIECE_NUMBERS:
            output += self.encode(array)
            return
        opening, separator, closing = self._brackets(len(array))
        for index, row in enumerate(array):
            output += separator if index else opening
            await self._encode_rows(row, output)
        output += closing


JSON = Codec(msgspec.json, json.loads, pieces.cut_json, lambda _: (b"[", b",", b"]"))
MESSAGEPACK = Codec(
    msgspec.msgpack,
    msgspec.msgpack.decode,
    pieces.cut_messagepack,
    lambda rows: (b"\xdd" + rows.to_bytes(4), b"", b""),
)
