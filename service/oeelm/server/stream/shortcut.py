"""uvicorn's WebSocket protocol, made fair to the other sockets and quick for small frames.

This is the only module that leans on uvicorn's internals. `run.py` tries it out at each start, and
serves through plain ASGI if the installed uvicorn has changed too much.
"""

import asyncio
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from uvicorn.server import ServerState
from websockets.asyncio.client import connect
from websockets.frames import apply_mask  # type: ignore[attr-defined]
from websockets.protocol import OPEN

from oeelm.server.stream.replies import SHORTCUT
from oeelm.server.turns import TURN_SECONDS
from oeelm_client.wire.frames import SHORT_BYTES

# A frame's header (RFC 6455, 5.2). Its first byte is FINAL and an opcode. Its second is MASKED and
# a length, or a sign that the length follows in two or eight bytes. Then come four of the mask.
_FINAL = _MASKED = 0x80
_TEXT, _BINARY, _FIRST_CONTROL = _FINAL | 1, _FINAL | 2, 8
_TWO_BYTES, _EIGHT_BYTES = 126, 127


class ShortcutProtocol(WebSocketsSansIOProtocol):
    """Parses what was read only as fast as the application takes the messages.

    One read from a flooding client holds hundreds of frames, and uvicorn would parse them all
    before any other socket had a turn. Here they wait, and nothing more is read meanwhile.

    While the application waits for a message, a small one in a single frame is first offered to
    `take`. That spares the parser, the queue, the middleware and two rounds of the loop, which
    cost more than learning. Every other frame is the parser's, and so is every error.
    """

    take: Callable[[str | bytes], bool] | None = None  # says whether it has dealt with the message

    _latest_reader = 0  # the `id` of the connection that had the latest data, shared by all
    _alone = False  # whether no other has had any since this one's previous data
    _unparsed = b""
    _at = 0  # in `_unparsed`
    _last = False  # whether nothing has come after the message on offer
    _owed = 0  # bytes of a frame whose start the parser has
    _fragmented = _awaited = _going_on = False

    def data_received(self, data: bytes) -> None:
        if not self.handshake_initiated:
            return super().data_received(data)
        self._unparsed = self._unparsed[self._at :] + data if self._unparsed else data
        self._at, self._alone = 0, ShortcutProtocol._latest_reader == id(self)
        ShortcutProtocol._latest_reader = id(self)
        self._parse_some()

    async def run_asgi(self) -> None:
        self.scope["state"][SHORTCUT] = self
        await super().run_asgi()

    async def receive(self) -> Any:
        self._awaited = True
        try:
            message = await super().receive()
        finally:
            self._awaited = False
        self._go_on_soon()
        return message

    def write(self, message: bytes | bytearray, binary: bool) -> None:
        """Send at once, however much the peer has yet to read."""
        if self.conn.state is not OPEN or self.transport.is_closing():
            return
        first, size = _BINARY if binary else _TEXT, len(message)
        if size < _TWO_BYTES:
            header = bytes((first, size))
        elif size < 2**16:
            header = bytes((first, _TWO_BYTES, size >> 8, size & 0xFF))
        else:
            header = bytes((first, _EIGHT_BYTES)) + size.to_bytes(8)
        data = header + message
        if self.is_awaited():  # the loop would write only when this turn is over
            with suppress(OSError):  # which the transport then meets, and handles
                data = data[os.write(self.transport.get_extra_info("socket").fileno(), data) :]
        if data:
            self.transport.write(data)

    def is_awaited(self) -> bool:
        """Whether the peer seems to wait for a reply, which `write` would then send at once.

        Among many busy peers, that would cost more CPU time than sending a turn's replies together.
        """
        waits = self._last and self._alone and self.scheme == "ws"
        return waits and not self.transport.get_write_buffer_size()

    async def drain(self) -> None:
        """Wait while the peer has too much to read."""
        await self.writable.wait()

    def _parse_some(self) -> None:
        """Stops at a queued message, after which uvicorn reads no more until `receive`."""
        turn_ends = time.perf_counter() + TURN_SECONDS
        while not (self.read_paused or self.transport.is_closing()) and self._parse_one():
            if self._at == len(self._unparsed):
                self._unparsed, self._at = b"", 0
                return
            if time.perf_counter() > turn_ends:
                return self._go_on_soon()

    def _go_on_soon(self) -> None:
        if self._unparsed and not (self._going_on or self.transport.is_closing()):
            self.transport.pause_reading()
            self._going_on = True
            self.loop.call_soon(self._go_on)

    def _go_on(self) -> None:
        self._going_on = False
        self._parse_some()
        if not (self._going_on or self.read_paused or self.transport.is_closing()):
            self.transport.resume_reading()

    def _parse_one(self) -> bool:
        """A frame, or as much of it as has come. Returns false if not even its length has."""
        data, start = self._unparsed, self._at
        if not self._owed:
            if len(data) < start + 2:
                return False
            first, second = data[start], data[start + 1]
            size, mask = second & ~_MASKED, start + 2
            if size >= _TWO_BYTES:
                mask += 2 if size == _TWO_BYTES else 8
                if len(data) < mask:
                    return False
                size = int.from_bytes(data[start + 2 : mask])
            end = mask + 4 + size
            if first in (_TEXT, _BINARY) and second & _MASKED and end <= len(data):
                self._last = end == len(data)
                taken = self._offer(first, data[mask : mask + 4], data[mask + 4 : end])
                self._last = False
                if taken:
                    self._at = end
                    return True
            if first & 0x0F < _FIRST_CONTROL:
                self._fragmented = not first & _FINAL
            self._owed = end - start
        piece = data[start : start + self._owed]
        self._at, self._owed = start + len(piece), self._owed - len(piece)
        super().data_received(piece)
        return True

    def _offer(self, first: int, mask: bytes, masked: bytes) -> bool:
        """Only a message with none before it, and while the peer takes its replies."""
        if not (self._awaited and self.take) or self._fragmented or not self.writable.is_set():
            return False
        if len(masked) > min(SHORT_BYTES, self.config.ws_max_size) or self.conn.state is not OPEN:
            return False
        message = apply_mask(masked, mask)
        if first == _BINARY:
            return self.take(message)
        return message.isascii() and self.take(message.decode())


async def check() -> None:
    """Raises unless messages take the shortcut and the usual way in order, on a pair of sockets."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        websocket = WebSocket(scope, receive, send)
        await websocket.accept()
        protocol = scope["state"][SHORTCUT]

        def take(message: str | bytes) -> bool:
            if message == "short":
                protocol.write(b"taken", False)
            return message == "short"

        protocol.take = take
        async for message in websocket.iter_text():
            await websocket.send_text(message)

    config = uvicorn.Config(
        app, ws=ShortcutProtocol, ws_per_message_deflate=False, log_config=None, proxy_headers=False
    )
    ours, theirs = socket.socketpair()
    with ours, theirs:
        await asyncio.get_running_loop().connect_accepted_socket(
            lambda: ShortcutProtocol(config, ServerState(), {}), ours
        )
        async with connect("ws://localhost", sock=theirs, close_timeout=0.1) as peer:
            for message in ("short", "usual", "short"):
                await peer.send(message)
            replies = [await peer.recv() for _ in range(3)]
    if replies != ["taken", "usual", "taken"]:
        raise RuntimeError(f"the replies were {replies}")
