"""What a served sample costs, when many robots `send` theirs."""

import time
from collections.abc import Iterator

import numpy as np
import psutil

from benchmarks.speed.measure import SPEC, Row, Workload, longer
from oeelm import ForwardModel
from oeelm.demo.process import temporary_server
from oeelm_client import Client

ROBOTS, PERIOD, ROUNDS = 20, 0.01, 5


def sending(work: Workload) -> Iterator[Row]:
    """All the server's CPU time counts, checkpoints and syncs too. Rounds alternate with a local
    model's, which learns the same samples."""
    steps, served, alone = work.sized(500), [], []
    local, samples = work.warmed(ForwardModel(**SPEC)), work.samples()
    with temporary_server() as (url, pid), Client(url, timeout=120) as client:
        server = psutil.Process(pid)
        robots = [work.warmed(client.model(f"robot{n}", **SPEC)) for n in range(ROBOTS)]
        for _ in range(ROUNDS):
            round_ = [next(samples) for _ in range(steps)]
            before, began = sum(server.cpu_times()[:2]), time.perf_counter()
            for step, sample in enumerate(round_):
                for number, robot in enumerate(robots):
                    due = began + PERIOD * (step + number / ROBOTS)
                    time.sleep(max(due - time.perf_counter(), 0))
                    robot.send(*sample)
            for robot in robots:
                robot.flush()
            served.append((sum(server.cpu_times()[:2]) - before) / (ROBOTS * steps))
            before = time.thread_time()
            for sample in round_:
                local.learn(*sample)
            alone.append((time.thread_time() - before) / steps)
    what = f"The server's CPU for a sample, from {ROBOTS} robots that `send` at 100 Hz"
    yield longer(what, np.median(served), "A local sample", np.median(alone))
