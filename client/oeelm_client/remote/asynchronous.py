"""The I/O of the asyncio client."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any

import httpx

from oeelm_client.remote.endpoint import Operation, T
from oeelm_client.remote.outbox import Ticket
from oeelm_client.remote.session import Session

_WATCH = 0.25  # seconds between looks at a silent connection


async def run(operation: Operation[T], http: httpx.AsyncClient, link: "Link | None" = None) -> T:
    """Carry out an operation in the caller's task."""
    answer: Any = None
    try:
        while True:
            wait, answer = operation.send(answer), None
            if isinstance(wait, tuple):
                assert link
                await link.wait(*wait)
            elif isinstance(wait, httpx.Request):
                try:
                    answer = await http.send(wait)
                except httpx.RequestError as error:
                    answer = error
            else:
                await asyncio.sleep(wait)
    except StopIteration as finished:
        result: T = finished.value
        return result
    finally:
        operation.close()


async def stop(tasks: Collection[asyncio.Task[None]]) -> None:
    """Cancel the tasks until they have ended, in case a library swallows one cancellation."""
    while running := [task for task in tasks if task.cancel()]:
        await asyncio.wait(running, timeout=_WATCH)


class Link:
    """Keeps a session connected, in a task of its own."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._loop = asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._notified = False
        self._timer: asyncio.TimerHandle | None = None  # for a burst that is not due yet
        self._changed = asyncio.Event()
        self.task = self._loop.create_task(self._serve())

    def notify(self) -> None:
        """The outbox has a request that nobody waits for."""
        if not self._notified:
            self._notified = True
            self._loop.call_soon(self._write)

    async def wait(self, ticket: Ticket, seconds: float) -> None:
        def expire() -> None:
            timer.cancel()
            self._changed.set()

        self._write()
        timer = self._loop.call_later(seconds, expire)
        try:
            while not (ticket.done or timer.cancelled()):
                self._changed.clear()
                await self._changed.wait()
        finally:
            timer.cancel()

    async def close(self) -> None:
        """Call it once the session has ended."""
        await stop([self.task])
        self._changed.set()

    def leave_parent(self) -> None:
        """In a forked child: never write to the parent's connection."""
        self._transport = None

    async def _serve(self) -> None:
        while not self._session.outbox.ended:
            await asyncio.sleep(self._session.pause())
            try:
                await self._use_one_connection()
            except (OSError, asyncio.TimeoutError) as error:
                self._session.disconnected(error)
            self._changed.set()

    async def _use_one_connection(self) -> None:
        session, reader = self._session, _Reader(self._receive)
        self._transport, _ = await asyncio.wait_for(
            self._loop.create_connection(
                lambda: reader, *session.endpoint.address, ssl=session.endpoint.tls
            ),
            session.connect_seconds,
        )
        try:
            session.begin()
            self._write()
            while not session.outbox.ended:
                await asyncio.wait([reader.failure], timeout=_WATCH)
                if reader.failure.done():
                    raise reader.failure.result()
                session.watch()
                self._write()
        finally:
            reader.failure.cancel()
            if transport := self._transport:
                if session.outbox.ended and not transport.is_closing():
                    transport.write(session.close_frame())
                self._transport = None
                transport.abort()

    def _receive(self, data: bytes) -> None:
        if self._transport:  # a server says nothing before it is asked
            try:
                self._session.receive(data)
            except OSError:
                self._transport.abort()  # at once, so that nothing more is written
                raise
            self._write()
            self._changed.set()

    def _write(self) -> None:
        """What the transport may have to hold is bounded by the outbox's window."""
        self._notified, transport = False, self._transport
        while transport and not transport.is_closing() and (data := self._session.outgoing()):
            transport.write(data)
        if transport and not self._timer and (seconds := self._session.outbox.patience()):
            self._timer = self._loop.call_later(seconds, self._write_burst)

    def _write_burst(self) -> None:
        self._timer = None
        self._write()


class _Reader(asyncio.Protocol):
    """Hands on what a connection receives, until `failure` says why it is of no more use."""

    def __init__(self, receive: Callable[[bytes], None]) -> None:
        self.failure: asyncio.Future[OSError] = asyncio.get_running_loop().create_future()
        self._receive = receive

    def data_received(self, data: bytes) -> None:
        if not self.failure.done():
            try:
                self._receive(data)
            except OSError as error:
                self.failure.set_result(error)

    def connection_lost(self, error: Exception | None) -> None:
        if not self.failure.done():
            self.failure.set_result(ConnectionError(error or "the connection was closed"))
