"""Robots at 100 Hz, with a model each, for every benchmark that loads a server.

Real robots have a computer each. Here they share one core, so they are as light as can be: plain
sockets, with frames that are encoded beforehand and replies that are checked afterwards.
"""

import select
import socket
import time
from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np
from websockets.client import ClientProtocol
from websockets.frames import Opcode
from websockets.uri import parse_uri

from benchmarks.speed import bare
from benchmarks.speed.measure import SPEC, Workload
from oeelm.server.settings import Settings
from oeelm_client import Client

PERIOD = 0.01
BETWEEN_CHECKPOINTS = Settings.model_fields["checkpoint_samples"].default


class Robot:
    def __init__(self, url: str, frames: Iterator[bytes]) -> None:
        uri = parse_uri(url)
        self.socket = socket.create_connection((uri.host, uri.port), timeout=120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies: list[tuple[float, bytes]] = []
        self._prepared: deque[bytes] = deque()
        self._frames, self._protocol = frames, ClientProtocol(uri)
        self._protocol.send_request(self._protocol.connect())
        self.socket.sendall(self._written())
        events = 0
        while events < 2:  # the handshake's answer and the greeting
            events += len(self._read())

    def prepare(self, steps: int) -> None:
        """Have so many frames ready."""
        missing = max(steps - len(self._prepared), 0)
        self._prepared += map(self._written, islice(self._frames, missing))
        self.replies = []

    def send(self) -> None:
        self.socket.sendall(self._prepared.popleft())

    def listen(self) -> None:
        events = self._read()
        now = time.perf_counter()
        self.replies += [(now, event.data) for event in events if event.opcode is Opcode.BINARY]
        if pong := self._written():
            self.socket.sendall(pong)

    def _read(self) -> list:
        if not (data := self.socket.recv(65536)):
            raise ConnectionError("the server closed a robot's socket")
        self._protocol.receive_data(data)
        return self._protocol.events_received()

    def _written(self, frame: bytes | None = None) -> bytes:
        if frame:
            self._protocol.send_binary(frame)
        return b"".join(self._protocol.data_to_send())


def connect(url: str, count: int, work: Workload, first: int = 0) -> list[Robot]:
    """Their models are of all ages, so that checkpoints come at their usual rate."""
    streams = []
    with Client(url, timeout=120) as client:
        for number in range(count):
            name = f"robot{first + number}"
            age = work.sized((number + 0.5) / count * BETWEEN_CHECKPOINTS)
            client.model(name, **SPEC).learn_many(*work.batch(age))
            streams.append((bare.stream_url(url, name), bare.learn_frames(work, age)))
    return [Robot(*stream) for stream in streams]


def drive(robots: list[Robot], seconds: float, going=lambda: True) -> np.ndarray:
    """Each sample's delay until its acknowledgement. It ends early unless `going()` stays true.

    A delay counts from when its sample was due, so a stall counts for all that it holds up.
    """
    steps, by_socket = round(seconds / PERIOD), {robot.socket: robot for robot in robots}
    for robot in robots:
        robot.prepare(steps)
    phases = np.sort(np.random.default_rng().uniform(0, PERIOD, len(robots)))
    due = time.perf_counter() + 0.1 + np.add.outer(PERIOD * np.arange(steps), phases)

    def listen(patience: float) -> None:
        for ready in select.select(by_socket, [], [], patience)[0]:
            by_socket[ready].listen()

    sent = 0
    while sent < steps and going():
        for robot, moment in zip(robots, due[sent].tolist(), strict=True):
            while (early := moment - time.perf_counter()) > 0:
                listen(early)
            robot.send()
        sent += 1
    while any(len(robot.replies) < sent for robot in robots):
        listen(1.0)
    for robot in robots:
        for _, reply in robot.replies:
            bare.check_learned(reply)
    came = np.array([[moment for moment, _ in robot.replies] for robot in robots])
    return (came.T - due[:sent]).ravel()
