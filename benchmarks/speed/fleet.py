"""How many robots at 100 Hz one server process carries, with a model each.

Real robots have a computer each. Here they share one core, so they are as light as can be: plain
sockets, with frames that are encoded beforehand and replies that are checked afterwards.
"""

import gc
import select
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice

import numpy as np
from websockets.client import ClientProtocol
from websockets.frames import Opcode
from websockets.uri import parse_uri

from benchmarks.speed import bare, first_release
from benchmarks.speed.measure import SPEC, Row, Target, Workload, duration
from oeelm.demo.process import temporary_server
from oeelm.server.settings import Settings
from oeelm_client import Client

SIZES = (4, 8, 12, 16, 20, 24, 28, 32, 40, 48, 64, 96)
RELEASES = "This release", "First release"
PERIOD = 0.01
MOST_P99 = 0.01
RUNS = 3  # of five seconds for each size; their median counts


class Robot:
    def __init__(self, url: str, frames: Iterator[bytes]) -> None:
        uri = parse_uri(url)
        self.socket = socket.create_connection((uri.host, uri.port), timeout=120)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.replies: list[tuple[float, bytes]] = []
        self._frames, self._protocol = frames, ClientProtocol(uri)
        self._protocol.send_request(self._protocol.connect())
        self.socket.sendall(self._written())
        events = 0
        while events < 2:  # the handshake's answer and the greeting
            events += len(self._read())

    def prepare(self, steps: int) -> list[bytes]:
        self.replies = []
        return [self._written(frame) for frame in islice(self._frames, steps)]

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


def fleet(work: Workload) -> Iterator[Row]:
    """Both releases grow in step, each until it has missed the bound at two sizes in a row."""
    rng, steps = np.random.default_rng(0), work.sized(500, least=20)
    between_checkpoints = Settings.model_fields["checkpoint_samples"].default
    with ExitStack() as stack:
        urls = [stack.enter_context(temporary_server())[0]]
        with first_release.for_new_processes():
            urls.append(stack.enter_context(temporary_server())[0])
        groups, carried, misses = ([], []), [0, 0], [0, 0]
        gc.freeze()  # a full collection in this process would count against the server
        for size in SIZES:
            running = [i for i in range(2) if misses[i] < 2]
            # Models of all ages, so that checkpoints come at their usual rate.
            while running and len(groups[running[0]]) < size:
                age = work.sized(rng.integers(between_checkpoints))
                for i in running:
                    groups[i].append(_join(urls[i], f"robot{len(groups[i])}", work, age))
                    stack.enter_context(groups[i][-1].socket)
            runs = [[_p99(groups[i], steps, rng) for i in running] for _ in range(RUNS)]
            for i, p99 in zip(running, np.median(runs, axis=0), strict=True):
                print(f"  {size} robots, {RELEASES[i]}: p99 {duration(p99)}", file=sys.stderr)
                carried[i], misses[i] = (size, 0) if p99 < MOST_P99 else (carried[i], misses[i] + 1)
    ours, theirs = carried
    what, ratio = "Robots at 100 Hz on one core, with a p99 under 10 ms", ours / max(theirs, 1)
    yield Row(
        what, str(ours), RELEASES[1], str(theirs), ratio, "{:.2f} times as many", Target(1, 3)
    )


def _join(url: str, name: str, work: Workload, age: int) -> Robot:
    with Client(url) as client:
        client.model(name, **SPEC).learn_many(*work.batch(age))
    return Robot(bare.stream_url(url, name), bare.learn_frames(work, age))


def _p99(robots: list[Robot], steps: int, rng: np.random.Generator) -> float:
    """Each delay counts from when its sample was due, so a stall counts for all it holds up."""
    frames = [robot.prepare(steps) for robot in robots]
    by_socket = {robot.socket: robot for robot in robots}
    phases = np.sort(rng.uniform(0, PERIOD, len(robots)))
    due = time.perf_counter() + 0.1 + phases + PERIOD * np.arange(steps)[:, None]

    def listen(seconds: float) -> None:
        for ready in select.select(by_socket, [], [], seconds)[0]:
            by_socket[ready].listen()

    for step, moments in enumerate(due.tolist()):
        for robot, own, moment in zip(robots, frames, moments, strict=True):
            while (early := moment - time.perf_counter()) > 0:
                listen(early)
            robot.socket.sendall(own[step])
    while any(len(robot.replies) < steps for robot in robots):
        listen(1.0)
    for robot in robots:
        for _, reply in robot.replies:
            bare.check_learned(reply)
    came = np.array([[moment for moment, _ in robot.replies] for robot in robots])
    return float(np.percentile(came - due.T, 99))
