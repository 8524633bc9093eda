"""Light robots at 100 Hz, with models of all ages, so that checkpoints come at their usual rate."""

import select
import time

import numpy as np

from benchmarks.speed import bare
from benchmarks.speed.fleet import PERIOD, Robot
from benchmarks.speed.measure import SPEC
from oeelm.server.settings import Settings
from oeelm_client import Client

BETWEEN_CHECKPOINTS = Settings.model_fields["checkpoint_samples"].default


def connect(url, count, work):
    robots = []
    with Client(url, timeout=120) as client:
        for number in range(count):
            name, age = f"robot{number}", work.sized((number + 0.5) / count * BETWEEN_CHECKPOINTS)
            client.model(name, **SPEC).learn_many(*work.batch(age))
            robots.append((bare.stream_url(url, name), bare.learn_frames(work, age)))
    return [Robot(*robot) for robot in robots]


def drive(robots, seconds):
    """Each sample's delay from when it was due until its acknowledgement."""
    steps, sockets = round(seconds / PERIOD), {robot.socket: robot for robot in robots}
    frames = [
        frame for step in zip(*(r.prepare(steps) for r in robots), strict=True) for frame in step
    ]
    phases = np.sort(np.random.default_rng().uniform(0, PERIOD, len(robots)))
    due = time.perf_counter() + 0.1 + np.add.outer(PERIOD * np.arange(steps), phases)
    sent, moments = 0, due.ravel().tolist()
    while sent < len(frames) or any(len(robot.replies) < steps for robot in robots):
        wait = moments[sent] - time.perf_counter() if sent < len(frames) else 1.0
        if wait <= 0:
            robots[sent % len(robots)].socket.sendall(frames[sent])
            sent += 1
        else:
            for ready in select.select(sockets, [], [], wait)[0]:
                sockets[ready].listen()
    for robot in robots:
        bare.check_learned(robot.replies[-1][1])
    return (np.array([[moment for moment, _ in robot.replies] for robot in robots]).T - due).ravel()
