"""The I/O of the blocking client."""

import contextlib
import selectors
import socket
import ssl
import threading
import time
from typing import Any

import httpx

from oeelm_client.remote.endpoint import Operation, T
from oeelm_client.remote.outbox import BURST_SECONDS, Ticket
from oeelm_client.remote.session import Session

_TICK = 0.002  # seconds between the thread's rounds while a reply is to come
_IDLE = 1.0  # and while nothing is sent, which is often enough to answer pings
_LONGEST_HOLD = 0.05  # the longest that a caller keeps the socket to itself
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


def run(operation: Operation[T], http: httpx.Client, link: "Link | None" = None) -> T:
    """Carry out an operation in the caller's thread."""
    answer: Any = None
    try:
        while True:
            wait, answer = operation.send(answer), None
            if isinstance(wait, tuple):
                assert link
                link.wait(*wait)
            elif isinstance(wait, httpx.Request):
                try:
                    answer = http.send(wait)
                except httpx.RequestError as error:
                    answer = error
            elif link:
                link.stopped.wait(wait)
            else:
                time.sleep(wait)
    except StopIteration as finished:
        result: T = finished.value
        return result
    finally:
        operation.close()


class Link:
    """Keeps a session connected.

    A caller that waits for a reply works the socket itself, so a round trip involves no other
    thread. The link's own thread connects, and works the socket when nobody else does. While
    samples are being sent it comes round by the clock, which spares `send` a system call.
    """

    def __init__(self, session: Session) -> None:
        self.stopped = threading.Event()
        self._session = session
        self._socket: socket.socket | None = None
        self._readable: selectors.BaseSelector
        self._unsent = bytearray()
        self._lock = threading.RLock()  # its holder may use the socket and the session
        self._wake = threading.Event()
        self._connected = threading.Event()
        self._notified = 0.0
        self._asleep = True  # until it is woken
        self._dozing = False  # until a burst is due
        self._unstarted = [
            threading.Thread(target=self._serve, name=f"oeelm {session.name}", daemon=True)
        ]

    def notify(self) -> None:
        """The outbox has a request that nobody waits for."""
        self._notified = time.monotonic()
        if self._asleep or (self._dozing and not self._session.outbox.gathering):
            self._start()
            self._asleep = self._dozing = False
            self._wake.set()

    def wait(self, ticket: Ticket, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not ticket.done:
            if (left := deadline - time.monotonic()) <= 0:
                return self.notify()
            if self._socket is None:
                self._start()
                self._connected.wait(min(left, _LONGEST_HOLD))
                continue
            try:  # around `acquire` too, or a Ctrl-C just after it would keep the lock for ever
                if self._lock.acquire(timeout=_TICK) and not ticket.done:
                    self._exchange(min(left, _LONGEST_HOLD))
            finally:
                try:  # noqa: SIM105, as a Ctrl-C could also strike within `suppress`
                    self._lock.release()
                except RuntimeError:  # it was not acquired
                    pass

    def close(self) -> None:
        """Call it once the session has ended."""
        self.stopped.set()
        with self._lock:
            if self._socket:
                with contextlib.suppress(OSError):
                    self._socket.send(self._unsent + self._session.close_frame())
                self._drop(ConnectionError("closed"))

    def leave_parent(self) -> None:
        """In a forked child: close its copy of the socket, which does not end the connection."""
        if self._socket:
            self._readable.close()
            self._socket.close()

    def _start(self) -> None:
        """At the first request, so that a forked child that makes none opens no connection."""
        with contextlib.suppress(IndexError):
            self._unstarted.pop().start()  # of several callers, only one gets the thread

    def _serve(self) -> None:
        while not self._session.outbox.ended:
            if self._socket is None:
                if not self.stopped.wait(self._session.pause()):
                    self._connect()
                continue
            heard = False
            if self._lock.acquire(blocking=False):
                try:
                    heard = self._exchange(0)
                finally:
                    self._lock.release()
            if not heard:
                self._sleep()
        self.close()

    def _sleep(self) -> None:
        outbox = self._session.outbox
        self._asleep = self._dozing = True  # before looking for work, so that no notify is missed
        if not outbox.is_attended():
            seconds = outbox.patience() or _TICK
        else:
            seconds = BURST_SECONDS if time.monotonic() - self._notified < _IDLE else _IDLE
        self._asleep, self._dozing = seconds == _IDLE, seconds > _TICK
        self._wake.wait(seconds)
        self._wake.clear()

    def _connect(self) -> None:
        endpoint = self._session.endpoint
        try:
            connection = socket.create_connection(endpoint.address, self._session.connect_seconds)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if endpoint.tls:
                host = endpoint.address[0]
                connection = endpoint.tls.wrap_socket(connection, server_hostname=host)
        except OSError as error:
            return self._session.disconnected(error)
        connection.setblocking(False)
        with self._lock:
            self._session.begin()
            self._readable = selectors.DefaultSelector()
            self._readable.register(connection, selectors.EVENT_READ)
            self._socket = connection
            self._connected.set()

    def _exchange(self, seconds: float) -> bool:
        """Write, then read what comes within `seconds`. Returns whether anything came."""
        if self._socket is None:
            return False
        try:
            self._unsent += self._session.outgoing()
            if self._unsent:
                try:
                    del self._unsent[: self._socket.send(self._unsent)]
                except _WOULD_BLOCK:
                    pass
                except ConnectionError:
                    self._unsent.clear()  # the server's last words may still be there to read
            if seconds:
                self._readable.select(min(seconds, _TICK) if self._unsent else seconds)
            try:
                data = self._socket.recv(65536)
            except _WOULD_BLOCK:
                self._session.watch()
                return False
            self._session.receive(data)
        except OSError as error:
            self._drop(error)
        except BaseException as error:  # such as Ctrl-C, halfway through a frame
            self._drop(error)
            raise
        return True

    def _drop(self, cause: BaseException) -> None:
        assert self._socket
        self._session.disconnected(cause)
        self._readable.close()
        self._socket.close()
        self._unsent.clear()
        self._connected.clear()
        self._socket = None
        self._wake.set()
