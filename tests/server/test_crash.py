"""SIGKILL and power cuts under real clients, while an operator deletes and restores a model.

`pytest -s tests/server/test_crash.py --kill-rounds 100` runs more rounds.
"""

import itertools
import random
import shutil
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import pytest

from oeelm import ForwardModel
from oeelm_client import Client
from tests.server.wire import OWN, SPEC, fed, in_process, snapshot, swing
from tests.serving import START_SECONDS, Server, wait_until
from tests.store import power, stores

EPISODE = 500


class Robot:
    """Gives each sample to a remote model, and to one in process that is never interrupted."""

    def __init__(self, client, verb):
        self.verb = verb
        self.remote = client.model(verb, **SPEC)
        self.local = ForwardModel(**SPEC)
        episodes = (zip(*swing(EPISODE, seed), strict=True) for seed in itertools.count())
        self._samples = itertools.chain.from_iterable(episodes)

    def run(self, stop):
        while not stop.is_set():
            batch = list(itertools.islice(self._samples, 1 if self.verb == "learn" else 70))
            columns = [np.array(column) for column in zip(*batch, strict=True)]
            self.local.learn_many(*columns, OWN)
            if self.verb == "learn_many":
                self.remote.learn_many(*columns)
            elif self.verb == "learn":
                self.remote.learn(*batch[0])
            else:
                assert all(self.remote.send(*sample) for sample in batch)
                self.remote.flush()


class Operator:
    """Deletes a model and undoes that, or swaps it with its last version, until the server dies."""

    URL = "/v1/models/kept"

    def __init__(self, server):
        self.server, self.doing = server, None
        self.files = {fed(server, "kept", 30).to_bytes(), other := in_process(10).to_bytes()}
        server.http.put(f"{self.URL}/snapshot", content=other).raise_for_status()

    def run(self):
        http = httpx.Client(base_url=self.server.url, trust_env=False, timeout=60)
        with http, suppress(httpx.TransportError):
            while True:
                kept = http.get(f"{self.URL}/versions").json()["versions"]
                self.doing = "restore"
                http.post(f"{self.URL}/restore", json={"id": kept[0]["id"]}).raise_for_status()
                self.doing = "deletion"
                http.delete(self.URL).raise_for_status()
                self.doing = "undo"
                http.post(f"{self.URL}/restore").raise_for_status()

    def check(self):
        if self.server.http.get(self.URL).status_code == 404:
            self.server.http.post(f"{self.URL}/restore").raise_for_status()
        assert snapshot(self.server, "kept") in self.files
        assert self.server.http.get(f"{self.URL}/versions").json()["versions"][0]["samples"] == 30


@pytest.mark.skipif(sys.platform != "linux", reason="the ledger of syncs reads /proc")
def test_a_killed_server_ends_with_the_model_of_an_uninterrupted_run(tmp_path, request):
    rounds, chance, met = request.config.getoption("--kill-rounds"), random.Random(0), Counter()
    server, ledger = Server(tmp_path / "data", checkpoint_samples=200), tmp_path / "ledger"
    server.command = sys.executable, power.__file__, ledger
    with (
        server,
        Client(server.url, timeout=START_SECONDS) as client,
        ThreadPoolExecutor(4) as pool,
    ):
        robots = [Robot(client, verb) for verb in ("learn", "learn_many", "send")]
        operator = Operator(server)

        def drafts():
            return set(server.data_dir.glob("models/[ls]*/checkpoint.draft"))

        for number in range(rounds):
            stop, stale = threading.Event(), drafts()
            running = [pool.submit(robot.run, stop) for robot in robots]
            operating = pool.submit(operator.run)
            try:
                time.sleep(chance.uniform(0.05, 0.5))
                aim = ("restore", "deletion", "checkpoint", "undo")[number % 4]
                deadline = time.monotonic() + 10
                while time.monotonic() < deadline and not (
                    drafts() - stale if aim == "checkpoint" else operator.doing == aim
                ):
                    time.sleep(0.0005)
                time.sleep(0 if aim == "checkpoint" else chance.uniform(0, 0.02))
                server.kill()
                operating.result()
                met.update([operator.doing, *["checkpoint"] * bool(drafts() - stale)])
                if number % 3 != 1:
                    power.Ledger(ledger).after_the_cut(server.data_dir, tmp_path / "left")
                    shutil.rmtree(server.data_dir)
                    (tmp_path / "left").rename(server.data_dir)
                    met["power cut"] += 1
                server.start()
                wait_until(lambda: server.metric("oeelm_streams") == len(robots))
            finally:
                stop.set()
            operator.check()
            for robot, run in zip(robots, running, strict=True):
                run.result()
                robot.remote.flush()
                assert snapshot(server, robot.verb) == robot.local.to_bytes()
                assert robot.remote.lost == 0
        assert server.metric("oeelm_damaged_models") == 0
    samples = [robot.local.samples for robot in robots]
    assert min(samples) > 0
    print(f"{rounds} kills, of them {dict(met)}; samples: {samples}")


@pytest.mark.skipif(sys.platform != "linux", reason="the ledger of syncs reads /proc")
def test_what_flush_and_commands_have_returned_from_outlasts_the_client(tmp_path):
    server = Server(tmp_path / "data")
    server.command = sys.executable, power.__file__, tmp_path / "ledger"
    with server, Client(server.url, timeout=60) as client:
        arm, left = client.model("arm", **SPEC), []
        steps = [
            lambda: (arm.learn_many(*swing(40)), arm.flush()),
            lambda: arm.set_body("drill"),
            lambda: setattr(arm, "learning", False),
        ]
        for step in steps:
            step()
            left.append(tmp_path / f"left-{len(left)}")
            power.Ledger(tmp_path / "ledger").after_the_cut(server.data_dir, left[-1])
    states = [stores.run(place).models["arm"].model.status() for place in left]
    assert [(state.samples, state.body_name, state.learning) for state in states] == [
        (40, None, True),
        (40, "drill", True),
        (40, "drill", False),
    ]
