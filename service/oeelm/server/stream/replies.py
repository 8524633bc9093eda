"""A stream's replies on their way out: in order, and never before what they vouch for is stored."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Protocol

from starlette.websockets import WebSocket

SHORTCUT = "oeelm.shortcut"  # the key of a socket's `Shortcut` in its scope's state, if it has one

_MOST_HELD, _MOST_HELD_BYTES = 1024, 2**20  # past either, the stream reads no further

Commit = asyncio.Future[bool]  # says whether the changes so far were stored


class Shortcut(Protocol):
    """What `shortcut.ShortcutProtocol` offers beside ASGI."""

    take: Callable[[str | bytes], bool] | None

    def write(self, message: bytes | bytearray, binary: bool) -> None: ...

    def is_awaited(self) -> bool: ...

    async def drain(self) -> None: ...


class Replies:
    """A data folder has stored a sample when it is learned, so its replies go out at once.

    A database takes milliseconds to commit. Replies are held until then, while the stream goes on
    learning. Without the shortcut the stream waits for each commit instead.
    """

    def __init__(self, socket: WebSocket) -> None:
        self._socket = socket
        self.shortcut: Shortcut | None = socket.scope["state"].get(SHORTCUT)
        self.has_room = True
        self._held: deque[tuple[Commit | None, bytes | bytearray, bool]] = deque()
        self._bytes = 0
        self._none_held = asyncio.Event()
        self._none_held.set()
        self._lost = False  # a commit has failed, and no later reply may take the place of its own

    def put(self, reply: bytes | bytearray, binary: bool, commit: Commit | None) -> None:
        """Send through the shortcut, now or after `commit`."""
        assert self.shortcut
        if self._lost:
            return
        if commit is None and not self._held:
            return self.shortcut.write(reply, binary)
        if commit and not (self._held and self._held[-1][0] is commit):
            commit.add_done_callback(self._release)
        self._held.append((commit, reply, binary))
        self._bytes += len(reply)
        self._none_held.clear()
        self.has_room = len(self._held) < _MOST_HELD and self._bytes < _MOST_HELD_BYTES

    async def send(self, reply: bytes | bytearray, binary: bool, commit: Commit | None) -> None:
        """As `put`, and wait while too much is held or the peer does not read."""
        if self.shortcut and (commit or self._held):
            self.put(reply, binary, commit)
            await self.shortcut.drain()
            if not self.has_room:
                await self.until_sent()
            return
        if commit:
            self._none_held.clear()
            try:
                self._lost |= not await asyncio.shield(commit)
            finally:
                self._none_held.set()
        if not self._lost:
            content = {"bytes": reply} if binary else {"text": reply.decode()}
            await self._socket.send({"type": "websocket.send", **content})

    async def until_sent(self) -> None:
        """Wait until every held reply has been sent or given up."""
        await self._none_held.wait()

    def _release(self, _: Commit) -> None:
        assert self.shortcut
        while self._held and ((commit := self._held[0][0]) is None or commit.done()):
            _commit, reply, binary = self._held.popleft()
            self._bytes -= len(reply)
            self._lost |= commit is not None and not commit.result()
            if not self._lost:
                self.shortcut.write(reply, binary)
        if not self._held:
            self.has_room = True
            self._none_held.set()
