"""Single requests that could hurt the others, each on a new server beside the robot.

A case runs in another process. It times some requests that should be quick, and yields while a
harmful one is in progress: that is when the server gets SIGTERM.
"""

import gc
import json
import multiprocessing
import socket
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import msgspec
import numpy as np
from websockets.sync.client import connect

from benchmarks.load import PERIOD, Robot, drive
from benchmarks.overload.frames import ACTIONS, STATES, learn_frames
from oeelm_client.wire import frames
from tests.serving import Server

MIB, ROWS = 2**20, 50_000
SMALL = {"state": 2, "action": 1}
STALL_SECONDS = 3

QUERY = json.dumps({"state": [0, 0], "action": [[0]] * ROWS}, separators=(",", ":")).encode()


class Peer:
    """A client of the overloaded server, which times the answers that should be quick."""

    def __init__(self, url):
        self.url, self.seconds = url, {}
        self.http = httpx.Client(base_url=f"{url}/v1/models", timeout=600, trust_env=False)

    @contextmanager
    def timing(self, what):
        """The longest time counts."""
        began = time.perf_counter()
        yield
        self.seconds[what] = max(self.seconds.get(what, 0), time.perf_counter() - began)

    def expect(self, what, status, method, path, **content):
        with self.timing(what):
            response = self.http.request(method, path, **content)
        assert response.status_code == status, response.text[:200]

    def stream(self, name):
        url = f"ws{self.url.removeprefix('http')}/v1/models/{name}/stream"
        return connect(url, compression=None, proxy=None, max_size=None, ping_interval=None)

    def begin(self, method, path, content, length=None):
        """A connection that has sent a request, or the start of one, and reads nothing."""
        address = urlsplit(self.url)
        connection = socket.create_connection((address.hostname, address.port))
        head = f"{method} /v1/models{path} HTTP/1.1\r\nHost: localhost\r\n"
        connection.sendall(f"{head}Content-Length: {length or len(content)}\r\n\r\n".encode())
        connection.sendall(content)
        return connection


@contextmanager
def linearize(peer):
    """`linearize` of 50,000 rows on the large model"""
    peer.http.post("/large/linearize", content=QUERY).raise_for_status()
    with peer.begin("POST", "/large/linearize", QUERY):
        yield


@contextmanager
def batch(peer):
    """`learn_many` of 50,000 rows on it"""
    random = np.random.default_rng(0)
    states, actions, after = (frames.pack(random.normal(size=(ROWS, size))) for size in (2, 1, 2))
    frame = frames.LearnMany(seq=1, states=states, actions=actions, next_states=after)
    with peer.stream("large") as stream:
        stream.send(frames.encode_binary(frame))
        time.sleep(1)
        peer.expect("creating a model", 201, "PUT", "/other", json=SMALL)
        peer.expect("deleting it", 204, "DELETE", "/other")
        time.sleep(2)
        yield


@contextmanager
def oversized(peer):
    """Batches of millions of rows, as requests and as frames"""
    for row in (b"[0,0]", b"{}", b"0"):
        rows = (row + b",") * ((16 * MIB - 20) // (len(row) + 1)) + row
        content = b'{"state":[%b]}' % rows
        peer.expect("a refusal", 413, "POST", "/large/predict", content=content)
    frame = {"type": "learn_many", "seq": 1, "next_states": []}
    binary = msgspec.msgpack.encode(frame | {"states": [{}] * (4 * MIB - 100)})
    text = msgspec.json.encode(frame | {"seq": 2, "states": [{}] * (4 * MIB // 3 - 100)}).decode()
    with peer.stream("large") as stream:
        stream.recv()
        for message in (binary, text):
            with peer.timing("a refusal"):
                stream.send(message)
                assert frames.decode_reply(stream.recv()).code == "limit"
    with peer.begin("POST", "/large/predict", content):
        yield


@contextmanager
def abandoned(peer):
    """Eight predictions of 50,000 rows whose clients have gone, and one whose client waits"""
    for _ in range(8):
        with peer.begin("POST", "/large/predict", QUERY):
            time.sleep(0.2)
    few = {"state": [0, 0], "action": [[0]] * 20}
    peer.expect("the model's next large query", 200, "POST", "/large/predict", json=few)
    with peer.begin("POST", "/large/predict", QUERY):
        plans = {"state": [0] * STATES, "actions": [[[0] * ACTIONS] * 30] * 100}
        for _ in range(5):
            peer.expect("another model's", 200, "POST", "/robot/rollout", json=plans)
        yield


@contextmanager
def stalled(peer):
    """An upload that stalls with the budget of pending bytes used up"""
    with peer.begin("PUT", "/other/snapshot", bytes(80 * MIB), 100 * MIB):
        peer.expect("a download's refusal", 429, "GET", "/robot/snapshot")
        time.sleep(STALL_SECONDS + 0.5)
        peer.expect("the download afterwards", 200, "GET", "/robot/snapshot")
    with peer.begin("PUT", "/other/snapshot", bytes(MIB), 100 * MIB):
        yield


CASES = {case.__name__: case for case in (linearize, batch, oversized, abandoned, stalled)}


def run_case(name, url, results):
    peer = Peer(url)
    with CASES[name](peer):
        results.send(peer.seconds)
        time.sleep(600)  # until it is ended


def beside_the_robot(server, name):
    """The robot's longest wait, the growth of memory, the case's timings, and those of the stop."""
    context = multiprocessing.get_context("spawn")
    results, childs_end = context.Pipe(duplex=False)
    child = context.Process(target=run_case, args=(name, server.url, childs_end))
    robot = Robot(server.stream_url("robot"), learn_frames())

    with robot.socket:
        drive([robot], 0.5)
        robot.prepare(round(600 / PERIOD))  # or the case would start first
        gc.freeze()  # a full collection in this process would count against the server
        memory = server.reset_peak_memory()
        child.start()
        childs_end.close()  # so that a case that fails ends the drive
        try:
            longest = drive([robot], 600, lambda: not results.poll()).max()
            seconds, growth = results.recv(), server.peak_memory() - memory
            began = time.perf_counter()
            assert server.stop() == 0, server.log
            return longest, growth, seconds, time.perf_counter() - began
        finally:
            child.kill()


def measure(name, features):
    limits = {"max_pending_bytes": 64 * MIB, "max_stall_seconds": STALL_SECONDS}
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "data", **limits) as server:
        specs = {"robot": {"state": STATES, "action": ACTIONS}}
        for model, spec in (specs | {"large": SMALL | {"features": features}}).items():
            server.http.put(f"/v1/models/{model}", json=spec).raise_for_status()
        longest, growth, seconds, stopping = beside_the_robot(server, name)
        if name == "batch":  # most of which is still in the journal
            peer = Peer(server.start().url)
            peer.expect("the robot's model after the restart", 200, "GET", "/robot")
            seconds |= peer.seconds
    return longest, growth, seconds, stopping


def report(names, features):
    print("\n| Beside | The robot's longest wait | Growth of memory | SIGTERM | Other answers |")
    print("|---|---|---|---|---|")
    for name in names:
        longest, growth, seconds, stopping = measure(name, features)
        others = "; ".join(f"{what}: {1e3 * taken:.0f} ms" for what, taken in seconds.items())
        figures = f"{1e3 * longest:.0f} ms | {growth / 1e6:.0f} MB | {stopping:.1f} s"
        print(f"| {CASES[name].__doc__} | {figures} | {others} |", flush=True)
