"""A TCP proxy on loopback that behaves like bad Wi-Fi."""

import contextlib
import random
import socket
import threading


class Proxy:
    """With `budget=(low, high)`, each direction of a stream passes that many bytes and then fails.

    It is cut, or every `stall_every`th time it goes silent. The switches act on all connections.
    """

    def __init__(self, port, budget=None, stall_every=4):
        self.requests_flow, self.replies_flow = threading.Event(), threading.Event()
        self.requests_flow.set()
        self.replies_flow.set()
        self.cuts = self.stalls = self.held = 0
        self._port, self._budget, self._stall_every = port, budget, stall_every
        self._random = random.Random(0)
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _close(self._listener)
        self.cut()
        self.requests_flow.set()
        self.replies_flow.set()

    def cut(self):
        sockets, self._sockets = self._sockets, []
        _close(*sockets)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self._port))
                except ConnectionError:  # it is restarting
                    _close(client)
                    continue
                self._sockets += client, server
                stalled = threading.Event()
                for route in (
                    (client, server, self.requests_flow),
                    (server, client, self.replies_flow),
                ):
                    route[1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    budget = self._random.randint(*self._budget) if self._budget else 2**60
                    arguments = (*route, budget, stalled)
                    threading.Thread(target=self._carry, args=arguments, daemon=True).start()

    def _carry(self, source, sink, flow, budget, stalled):
        with contextlib.suppress(OSError):
            while budget and (data := source.recv(min(budget, 65536))):
                self.held += not flow.is_set()
                flow.wait()
                if stalled.is_set():
                    return
                sink.sendall(data)
                budget -= len(data)
        if not budget and (self.cuts + self.stalls + 1) % self._stall_every == 0:
            self.stalls += 1
            stalled.set()
        elif not stalled.is_set():
            self.cuts += not budget
            _close(source, sink)


def _close(*sockets):
    for one in sockets:
        with contextlib.suppress(OSError):
            one.shutdown(socket.SHUT_RDWR)
        one.close()
