"""Bounds on the memory that HTTP requests and replies take, and on how long they may hold it."""

import asyncio
import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oeelm.server.http.refusals import refusal
from oeelm.server.settings import Settings
from oeelm_client.core.errors import BusyError, OeelmError, UnavailableError

SMALL = 64 * 1024  # so many bytes are never turned away for lack of room
_PIECE = 256 * 1024
_SNAPSHOT = re.compile(r"/v1/models/[^/]+/snapshot")


class ByteBudget:
    """ASGI middleware. A request's bytes count as pending until its client has the whole reply."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self.settings = settings
        self.pending = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        exchange = _Exchange(self, scope, receive, send)
        try:
            await self._app(scope, exchange.receive, exchange.send)
        except asyncio.CancelledError:  # only a server that stops cancels a request
            await exchange.refuse(UnavailableError("the server is stopping"))
        finally:
            self.pending -= exchange.held


class _Exchange:
    """One request and its reply. The errors of `receive` come out where a route reads."""

    def __init__(self, budget: ByteBudget, scope: Scope, receive: Receive, send: Send) -> None:
        self._budget, self._settings = budget, budget.settings
        self._scope, self._receive, self._send = scope, receive, send
        snapshot = _SNAPSHOT.fullmatch(scope["path"])
        self._limit = "max_snapshot_bytes" if snapshot else "max_body_bytes"
        self.held = 0
        self._due: tuple[int, float] | None = None  # so many bytes must have come by then
        self._read_all = self._replying = self._refused = False

    async def receive(self) -> Message:
        if self._read_all:  # the route is only watching for the client to go
            return await self._receive()
        self._settings.enforce(self._limit, _length(Headers(scope=self._scope)))
        seconds = self._settings.max_stall_seconds
        if self._due is None or self.held >= self._due[0]:
            self._due = self.held + SMALL, asyncio.get_running_loop().time() + seconds
        try:
            async with asyncio.timeout_at(self._due[1]):
                message = await self._receive()
        except TimeoutError:
            raise OeelmError(
                f"the upload has stalled: fewer than {SMALL} bytes came in {seconds:g} s"
                " (OEELM_MAX_STALL_SECONDS)",
                "stalled",
                retryable=True,
            ) from None
        self._read_all = not message.get("more_body")
        self._hold(len(message.get("body", b"")))
        self._settings.enforce(self._limit, self.held)
        return message

    async def send(self, message: Message) -> None:
        """A large reply goes out in pieces, each when the client has taken the one before."""
        if self._refused:
            return
        content = message.get("body", b"")
        if message["type"] == "http.response.start":
            try:
                if (size := _length(Headers(raw=message["headers"]))) > SMALL:
                    self._hold(size)
            except BusyError as error:
                return await self.refuse(error)
            self._replying = True
        elif len(content) > _PIECE:
            for start in range(0, len(content), _PIECE):
                piece = content[start : start + _PIECE]
                await self._send({**message, "body": piece, "more_body": True})
                await asyncio.sleep(0)
            message = {**message, "body": b""}
        await self._send(message)

    async def refuse(self, error: OeelmError) -> None:
        """Answer in the route's place, unless its reply has begun."""
        if not self._replying:
            self._replying = self._refused = True
            await refusal(error)(self._scope, self._receive, self._send)

    def _hold(self, size: int) -> None:
        most = self._settings.max_pending_bytes
        if self.held + size > SMALL and self._budget.pending - self.held > most:
            raise BusyError(
                f"other requests hold more than {most} bytes (OEELM_MAX_PENDING_BYTES);"
                " try again later"
            )
        self.held += size
        self._budget.pending += size


def _length(headers: Headers) -> int:
    return int(headers.get("content-length", 0))
