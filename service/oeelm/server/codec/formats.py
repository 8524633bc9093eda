"""Requests from bytes and replies to bytes, in JSON or MessagePack.

A large array is converted a piece at a time, with a turn for the other sockets between. A thread
would do worse: it needs the interpreter's lock throughout, and the loop would queue for that lock
after every system call and kernel.
"""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable, Iterator
from contextlib import nullcontext, suppress
from functools import cache
from operator import methodcaller
from types import ModuleType
from typing import Any

import msgspec
from msgspec import Raw, Struct

from oeelm.kernels.compiled import Floats
from oeelm.server.codec import pieces
from oeelm.server.turns import Turn
from oeelm_client.core.errors import InputError, LimitError
from oeelm_client.wire.frames import Past, Request

Data = str | bytes | bytearray

LARGE_BYTES = 16 * 1024  # whatever a smaller message holds is decoded and checked in milliseconds
UNREADABLE = (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError)

_LARGE_NUMBERS = 8192  # about a millisecond of encoding
_HUGE_NUMBERS = 500_000  # replies of this size are encoded one at a time, to bound their memory
_PIECE_NUMBERS = 1024
_LENIENT_BYTES = 128 * 1024  # the most that gets a second look
_MOST_VALUES = 40_000  # in a request, besides those of its rows: enough for the largest settings
_GAP = secrets.token_bytes(16)  # stands for an array in a reply that is otherwise encoded

plain = methodcaller("tolist")  # of NumPy's arrays and scalars, for an encoder


class MalformedError(InputError):
    """`fields` is whatever could be read of the message."""

    code = "malformed"

    def __init__(self, cause: object, fields: object = None, code: str | None = None) -> None:
        super().__init__(str(cause) if code else f"malformed request: {cause}", code)
        self.cause = cause
        self.fields = fields if isinstance(fields, dict) else {}


class _Label(Struct):
    """What a refusal needs of a frame. Its other fields are skipped, and take no memory."""

    type: str | None = None
    seq: int | None = None


class Codec:
    def __init__(
        self,
        module: ModuleType,
        lenient: Callable[[Any], Any],
        cut: Callable[[bytes | bytearray, pieces.Decode], Awaitable[pieces.Cut]],
        brackets: Callable[[int], tuple[bytes, bytes, bytes]],
    ) -> None:
        """`brackets` gives what stands before, between and after so many rows."""
        self._module = module
        self._cut = cut
        self._brackets = brackets
        self.encode: Callable[[object], bytes] = module.Encoder(enc_hook=plain).encode
        self._strict: Callable[[Any], Any] = cache(lambda kind: module.Decoder(kind).decode)
        self._lenient = lenient
        self._huge = asyncio.Lock()

    def decoder(self, kind: Any) -> Callable[[Data], Any]:
        """A function from a small message to a `kind`, which raises `MalformedError`."""
        strict = self._strict(kind)

        def decode(data: Data) -> Any:
            try:
                return strict(data)
            except UNREADABLE as error:
                return self._second_look(data, kind, error)

        return decode

    async def read(self, data: Data, kind: Any, per_row: int = 0) -> Any:
        """Decode a message of any size. The arrays of a large one come as `pieces.Rows`.

        It may have `per_row` more values outside those arrays, such as a source for each row.
        """
        if len(data) < LARGE_BYTES:
            return self.decoder(kind)(data)
        try:
            encoded = data.encode() if isinstance(data, str) else data
            data, arrays, values = await self._cut(encoded, self._decode_piece)
        except UNREADABLE as error:
            raise MalformedError(error, self._label(data, kind)) from None
        if values > (most := _MOST_VALUES + per_row):
            cause = f"the limit is about {most} values besides the rows of states and actions"
            raise MalformedError(cause, self._label(data, kind), LimitError.code)
        request = self.decoder(kind)(data)
        for holder, name, value in array_fields(request):
            match value:
                case [[pieces.NONCE, float(index)]]:
                    setattr(holder, name, arrays[int(index)])
        return request

    async def write(self, reply: object, numbers: int) -> bytes | bytearray:
        """Encode a reply that holds about so many numbers."""
        if numbers < _LARGE_NUMBERS:
            return self.encode(reply)
        arrays: list[Floats] = []

        def leave_gap(array: Floats) -> Raw:
            arrays.append(array)
            return Raw(_GAP)

        start, *parts = self._module.encode(reply, enc_hook=leave_gap).split(_GAP)
        output, turn = bytearray(start), Turn()
        async with self._huge if numbers >= _HUGE_NUMBERS else nullcontext():
            for array, part in zip(arrays, parts, strict=True):
                await self._encode_rows(array, output, turn)
                output += part
        return output

    def _decode_piece(self, piece: bytes, kind: Any) -> Any:
        try:
            return self.decoder(kind)(piece)
        except MalformedError as error:
            raise ValueError(error.cause) from None

    def _second_look(self, data: Data, kind: Any, first_error: Exception) -> Any:
        """Python writes `NaN`, which is not JSON. Let it through, for the model to judge."""
        if len(data) > _LENIENT_BYTES:
            raise MalformedError(first_error, self._label(data, kind))
        fields = None
        try:
            fields = self._lenient(data)
            json.dumps(fields, ensure_ascii=False, default=str).encode()  # no half surrogates
            return msgspec.convert(fields, kind, builtin_types=[bytes])
        except UNREADABLE as error:
            raise MalformedError(error, fields) from None

    def _label(self, data: Data, kind: Any) -> dict[str, Any]:
        if kind is Request:
            with suppress(*UNREADABLE):
                return msgspec.structs.asdict(self._strict(_Label)(data))
        return {}

    async def _encode_rows(self, array: Floats, output: bytearray, turn: Turn) -> None:
        await turn.share()
        if array.ndim == 1 or array.size <= _PIECE_NUMBERS:
            output += self.encode(array)
            return
        opening, separator, closing = self._brackets(len(array))
        for index, row in enumerate(array):
            output += separator if index else opening
            await self._encode_rows(row, output, turn)
        output += closing


def array_fields(request: object) -> Iterator[tuple[object, str, Any]]:
    """Each field that may hold rows: the request or its `past`, the field's name, and its value."""
    past = getattr(request, "past", None)
    for holder in (request, past) if type(past) is Past else (request,):
        for name in pieces.ARRAYS:
            if hasattr(holder, name):
                yield holder, name, getattr(holder, name)


JSON = Codec(msgspec.json, json.loads, pieces.cut_json, lambda _: (b"[", b",", b"]"))
MESSAGEPACK = Codec(
    msgspec.msgpack,
    msgspec.msgpack.decode,
    pieces.cut_messagepack,
    lambda rows: (pieces.array_header(rows), b"", b""),
)
