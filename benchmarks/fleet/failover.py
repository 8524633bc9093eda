"""How long robots go without learning when their node is killed, stopped or paused."""

import signal
import threading
import time

import httpx
import numpy as np

from benchmarks.load import BETWEEN_CHECKPOINTS
from benchmarks.report import print_table
from benchmarks.speed.measure import SPEC, Workload, duration
from deploy.local.fleet import running_fleet
from oeelm_client import Client

FAULTS = {"Killed": signal.SIGKILL, "Stopped cleanly": signal.SIGTERM, "Paused": signal.SIGSTOP}


class Robots(threading.Thread):
    """Real clients that `send` at 100 Hz. Notes the longest that any has had no acknowledgement."""

    def __init__(self, models, work):
        super().__init__(daemon=True)
        self.models, self.longest, self.stopping = models, 0.0, threading.Event()
        self._samples = work.samples()

    def run(self):
        heard = [(model.samples, time.monotonic()) for model in self.models]
        while not self.stopping.wait(0.01):
            sample, now = next(self._samples), time.monotonic()
            for index, model in enumerate(self.models):
                model.send(*sample)
                self.longest = max(self.longest, now - heard[index][1])
                if model.samples != heard[index][0]:
                    heard[index] = model.samples, now

    def wait_until_caught_up(self):
        while any(model.pending > 10 for model in self.models):
            time.sleep(0.02)


def streams(node):
    text = httpx.get(f"{node.url}/metrics", trust_env=False, verify=False).text
    return sum(
        float(line.split()[-1]) for line in text.split("\n") if line[:14] == "oeelm_streams{"
    )


def failover(robots: int = 12, rounds: int = 3, scale: float = 1):
    """Three nodes, with journals of all lengths. Each round takes another node."""
    work, gaps = Workload(scale), {fault: [] for fault in (*FAULTS, "Joined")}
    with running_fleet(nodes=3) as fleet, Client(fleet.url) as client:
        models = [client.model(f"robot{number}", **SPEC) for number in range(robots)]
        for number, model in enumerate(models):
            model.learn_many(*work.batch(work.sized((number + 0.5) / robots * BETWEEN_CHECKPOINTS)))
        (running := Robots(models, work)).start()
        for node in (fleet.nodes * rounds)[:rounds]:
            for fault, number in FAULTS.items():
                running.wait_until_caught_up()
                running.longest = 0.0
                node.send(number)
                time.sleep(1)
                running.wait_until_caught_up()
                gaps[fault].append(running.longest)
                node.send(signal.SIGCONT) if fault == "Paused" else node.stop(number)
                (node if node.running else node.launch()).wait()
                running.longest, deadline = 0.0, time.monotonic() + 40
                while not streams(node) and time.monotonic() < deadline:
                    time.sleep(0.2)
                time.sleep(1.5)
                gaps["Joined"].append(running.longest)
        running.stopping.set()
        running.join()
    print_table(
        f"The longest that any of {robots} robots went without an acknowledgement",
        ["A node is", "Median", "Worst"],
        [[fault, duration(np.median(each)), duration(max(each))] for fault, each in gaps.items()],
    )
