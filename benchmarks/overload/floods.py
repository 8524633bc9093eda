"""Three clients that never let up.

One floods a model with frames, one sends frames and never reads, and one asks the robot's own model
for the largest rollouts allowed. They run in another process, and do next to no work of their own.
"""

import gc
import itertools
import multiprocessing
import socket
import struct
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import msgspec
import numpy as np
import psutil
from websockets.client import ClientProtocol
from websockets.sync.client import connect
from websockets.uri import parse_uri

from benchmarks.load import Robot, drive
from benchmarks.overload.frames import ACTIONS, STATES, learn_frames
from oeelm_client.wire import frames
from tests.serving import Server

HORIZON = 50


def on_the_wire(payload):
    """A binary WebSocket frame whose mask is zero, which takes no work to apply."""
    if len(payload) < 2**16:
        return struct.pack("!BBH4x", 0x82, 0xFE, len(payload)) + payload
    return struct.pack("!BBQ4x", 0x82, 0xFF, len(payload)) + payload


def flood(url, rows, reads):
    """Send as fast as the server takes it, and come back when dropped for answering no pings."""
    uri = parse_uri(url)
    while True:
        with socket.create_connection((uri.host, uri.port)) as raw, suppress(ConnectionError):
            raw.sendall(ClientProtocol(uri).connect().serialize())
            raw.recv(4096)
            if reads:
                threading.Thread(target=discard, args=(raw,), daemon=True).start()
            source = map(on_the_wire, learn_frames(rows))
            while True:
                raw.sendall(b"".join(itertools.islice(source, 1024 // rows + 1)))


def discard(raw):
    with suppress(OSError):
        while raw.recv(2**20):
            time.sleep(0.005)


def roll_out(url, steps):
    plans = np.random.default_rng(1).normal(size=(steps // HORIZON, HORIZON, ACTIONS))
    body = msgspec.json.encode({"state": [0.0] * STATES, "actions": plans.tolist()})
    with httpx.Client(timeout=600, trust_env=False) as http:
        while True:
            http.post(url, content=body).raise_for_status()


def abuse(jobs, seconds):
    for job, *arguments in jobs:
        threading.Thread(target=job, args=arguments, daemon=True).start()
    time.sleep(seconds)


def watch(server, pinger, seconds):
    """Five times a second: the time of a probe, that of a ping, and the server's memory."""
    process, readings, end = psutil.Process(server.process.pid), [], time.monotonic() + seconds
    while time.monotonic() < end:
        probe = server.http.get("/readyz").raise_for_status().elapsed.total_seconds()
        assert pinger.ping().wait(60)
        readings.append((probe, pinger.latency, process.memory_info().rss))
        time.sleep(0.2)
    return np.array(readings).T


def measure(server, seconds, rows):
    for name in ("robot", "flooded", "unread"):
        spec = {"state": STATES, "action": ACTIONS}
        server.http.put(f"/v1/models/{name}", json=spec).raise_for_status()
    robot = Robot(server.stream_url("robot"), learn_frames())
    with robot.socket, connect(server.stream_url("robot"), compression=None, proxy=None) as pinger:
        hello = frames.decode_reply(pinger.recv())
        gc.freeze()  # a full collection in this process would count against the server
        alone = drive([robot], seconds / 4)
        jobs = [
            (flood, server.stream_url("flooded"), rows, True),
            (flood, server.stream_url("unread"), 1, False),
            (roll_out, f"{server.url}/v1/models/robot/rollout", hello.max_batch),
        ]
        abusers = multiprocessing.get_context("spawn").Process(
            target=abuse, args=(jobs, 2 * seconds + 60)
        )
        abusers.start()
        try:
            drive([robot], seconds / 4)
            with ThreadPoolExecutor(1) as pool:
                watching = pool.submit(watch, server, pinger, seconds)
                return alone, drive([robot], seconds), *watching.result()
        finally:
            abusers.kill()


def report(seconds, rows):
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "data") as server:
        alone, loaded, probes, pings, memory = measure(server, seconds, rows)
        flooded, unread = (
            server.metric("oeelm_samples_learned_total", model=name)
            for name in ("flooded", "unread")
        )
        rollouts = server.metric("oeelm_request_duration_seconds_count", operation="rollout") or 0

    print("| Milliseconds | Median | p99 | Longest |\n|---|---|---|---|")
    timed = {"Robot, alone": alone, "Robot, overloaded": loaded, "Probe": probes, "Ping": pings}
    for what, delays in timed.items():
        figures = 1e3 * np.percentile(delays, [50, 99, 100])
        print(f"| {what} | " + " | ".join(f"{figure:.2f}" for figure in figures) + " |")
    early, late = (half.max() / 2**20 for half in np.array_split(memory, 2))
    print(f"\nPeak memory: {early:.0f} MiB in the first half, {late:.0f} MiB in the second.")
    print(f"Load: {flooded:.0f} samples flooded, {unread:.0f} unread, {rollouts:.0f} rollouts.")
